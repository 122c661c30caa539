"""The jet settings and the truth particle that an extraction applies to its inputs."""

import inspect

import pytest

import toptag
from shapcore.errors import InputError
from toptag.demo import DATA
from toptag.extraction.samples import open_samples

MASS = {"features.names": "mass"}


def test_extract_features_scaled_events_beside_jets_record_enclosing_window(tmp_path, out):
    toptag.write_jets(DATA / "top.root", tmp_path / "jets.parquet", label="top")
    inputs = [DATA / "gluon.root", tmp_path / "jets.parquet"]
    overrides = MASS | {"jets.energy_scale": 1.02}
    toptag.extract_features(inputs, out, label="top", overrides=overrides)
    jets = open_samples(out)[0].definition.settings.jets
    assert (jets.pt_min, jets.pt_max) == (500, 612)


def test_extract_features_scaled_events_beside_jets_of_other_window_are_rejected(tmp_path, out):
    path = tmp_path / "jets.parquet"
    toptag.write_jets(DATA / "top.root", path, label="top", overrides={"jets.pt_min": 520})
    overrides = MASS | {"jets.energy_scale": 1.02}
    with pytest.raises(InputError, match="pt_min"):
        toptag.extract_features([DATA / "gluon.root", path], out, label="top", overrides=overrides)


def test_extract_features_label_variant_selects_truth_particle(tmp_path):
    distances = {}
    for label in ("W", "W_boson", "top"):
        toptag.extract_features(DATA / "top.root", tmp_path / label, label=label, overrides=MASS)
        distances[label] = toptag.read_features(tmp_path / label).max_quark_dr
    assert distances["W_boson"].equals(distances["W"])
    assert not distances["W_boson"].equals(distances["top"])


@pytest.mark.parametrize("name", ["compute_features", "read_features"])
def test_signature_public_function_resolves_annotations(name):
    assert inspect.signature(getattr(toptag, name)).return_annotation.__name__ == "DataFrame"
