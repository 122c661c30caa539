import pytest

from shapcore import InputError
from shapcore.runtime.config.loading import load_config
from toptag.io.discovery import find_files
from toptag.studies.settings import Grid, StudySettings

SAMPLES = [{"files": "a.root"}]


def test_sample_pattern_in_a_directory_with_brackets_matches(tmp_path):
    (directory := tmp_path / "run [2]: é").mkdir()
    (directory / "top.root").touch()
    (directory / "study.yaml").write_text("samples: [{Files: '*.root', Label: Top}]")
    (sample,) = load_config(StudySettings, directory / "study.yaml").samples
    assert (find_files(sample.files), sample.label) == ([str(directory / "top.root")], "top")


def test_grid_in_any_letter_case_is_canonical_except_custom_labels():
    grid = {
        "Sets": "Tau,d",
        "groomings": "Both",
        "matches": "1,None",
        "backgrounds": "Gluon,Wjets",
    }
    assert load_config(StudySettings, {"samples": SAMPLES, "grid": grid}).grid == Grid(
        sets=("tau", "D"), groomings=("both",), matches=(1, None), backgrounds=("gluon", "Wjets")
    )


def test_variation_with_invalid_jets_is_refused_on_loading():
    variations = {"1 TeV": {"samples": SAMPLES, "jets": {"PT_min": "1e3", "pt_max": 600}}}
    with pytest.raises(InputError, match=r"variations\.1 TeV\.jets: the pT window is empty"):
        load_config(StudySettings, {"samples": SAMPLES, "variations": variations})


def test_tagger_and_shown_features_in_any_letter_case_are_canonical():
    overrides = {"Training.Features": "Combined", "training.background": "Quark", "shown": "Mass,m"}
    settings = load_config(StudySettings, {"samples": SAMPLES}, overrides)
    assert (settings.training.choices, settings.training.background) == (["combined"], "quark")
    assert settings.shown == ("mass", "M2_b1", "M2_b2", "M3_b1", "M3_b2")


@pytest.mark.parametrize(("key", "value"), [("signal", "W"), ("cross_validation", 5)])
def test_reference_tagger_with_an_unsupported_key_is_refused(key, value):
    with pytest.raises(InputError, match=f"{key} cannot be set in a study"):
        load_config(StudySettings, {"samples": SAMPLES, "training": {key: value}})
