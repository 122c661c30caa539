"""A self-contained HTML report, whose figures and tables are also saved as files."""

import base64
import io
import re
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from shapcore.runtime.files import write_atomically

REPORT_OUTPUTS = ("report.html", "figures", "tables")
_SCREEN_DPI, _PRINT_DPI = 120, 200
_NEGATIVE_ESTIMATE = re.compile(r"-[\d.]+ ± [\d.]+")


def _render_png_and_pdf(figure: Figure) -> tuple[bytes, bytes]:
    png, pdf = io.BytesIO(), io.BytesIO()
    figure.set_dpi(_SCREEN_DPI)
    # The layout is computed once, because savefig draws twice while a layout engine is set.
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    with matplotlib.rc_context({"figure.constrained_layout.use": False}):
        figure.set_layout_engine(None)
        figure.savefig(png, format="png", dpi=_SCREEN_DPI)
        figure.savefig(pdf, format="pdf", dpi=_PRINT_DPI, metadata={"CreationDate": None})
    return png.getvalue(), pdf.getvalue()


def _escape_formula(cell: Any) -> Any:
    """Prefix an apostrophe to text that a spreadsheet would evaluate as a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "@", "+", "-"))
    return f"'{cell}" if is_formula and not _NEGATIVE_ESTIMATE.fullmatch(cell) else cell


@dataclass
class Report:
    """A page built in reading order. All text is plain, and is escaped.

    The names of figures and tables become file names, so they must not contain a user's text.
    """

    title: str
    subtitle: str = ""
    notice: str = ""
    findings: list[str] = field(default_factory=list)
    _blocks: list[dict[str, Any]] = field(default_factory=list, init=False)
    _files: dict[str, bytes] = field(default_factory=dict, init=False)

    def add_section(self, heading: str, *paragraphs: str) -> None:
        self._blocks.append({"kind": "heading", "text": heading})
        self.add_text(*paragraphs)

    def add_text(self, *paragraphs: str) -> None:
        self._blocks += [{"kind": "text", "text": paragraph} for paragraph in paragraphs]

    def add_figure(self, name: str, figure: Figure, caption: str) -> None:
        """Show a figure, and save it as figures/`name`.pdf."""
        file = f"figures/{name}.pdf"
        png, self._files[file] = _render_png_and_pdf(figure)
        self._blocks.append({
            "kind": "figure",
            "text": caption,
            "file": file,
            "png": base64.b64encode(png).decode(),
            "width": round(80 * figure.get_figwidth()),
        })  # fmt: skip

    def add_table(
        self,
        name: str,
        table: pd.DataFrame,
        caption: str,
        *,
        shown: int = 100,
        saved: pd.DataFrame | None = None,
    ) -> None:
        """Show a table's first rows, and save it (or `saved`, if given) as tables/`name`.csv."""
        file = f"tables/{name}.csv"
        escaped = (table if saved is None else saved).map(_escape_formula)
        self._files[file] = escaped.rename(columns=_escape_formula).to_csv(index=False).encode()
        if len(table) > shown:
            caption += f" The first {shown} of {len(table)} rows are shown."
        html = table.head(shown).to_html(
            index=False, border=0, na_rep="–", float_format="{:.4g}".format
        )
        self._blocks.append({"kind": "table", "text": caption, "file": file, "html": html})

    def save(self, directory: Path) -> Path:
        """Write the figures, the tables and last the page, whose path is returned."""
        loader = jinja2.PackageLoader("shapcore.runtime.reporting", ".")
        template = jinja2.Environment(loader=loader, autoescape=True).get_template("report.html")
        page = template.render(report=self, blocks=self._blocks, version=version("hepshap"))
        for name, content in {**self._files, "report.html": page.encode()}.items():
            with write_atomically(directory / name) as partial:
                partial.write_bytes(content)
        return directory / "report.html"
