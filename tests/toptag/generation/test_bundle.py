"""The bundled jets are what the docs say."""

from pathlib import Path

import pandas as pd
import pytest

import toptag

DATA = Path(toptag.__file__).with_name("data")


@pytest.fixture(scope="module")
def jets():
    return pd.read_parquet(DATA / "jets.parquet")


def test_bundled_jets_are_distinct_with_truth_for_tops(jets):
    assert jets["label"].value_counts().to_dict() == {"top": 4500, "gluon": 3500, "quark": 2000}
    assert jets["event"].is_unique
    assert (jets["max_quark_dr"].notna() == (jets["label"] == "top")).all()
    assert sum(path.stat().st_size for path in DATA.iterdir()) < 8e6


@pytest.mark.parametrize("label", ["top", "gluon"])
def test_bundled_delphes_files_share_no_event_with_parquet(tmp_path, jets, label):
    toptag.write_jets(DATA / f"{label}.root", tmp_path / "jets.parquet", label=label, jobs=1)
    events = pd.read_parquet(tmp_path / "jets.parquet")["event"]
    assert len(events) >= 20
    assert not events.isin(jets["event"]).any()
