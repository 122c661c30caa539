import runpy
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_settings_reference_is_current():
    """To update the page, run `make docs`."""
    script = runpy.run_path(str(ROOT / "scripts/generate_settings_reference.py"))
    assert (ROOT / "docs/reference/settings.md").read_text("utf-8") == script["render_reference"]()
