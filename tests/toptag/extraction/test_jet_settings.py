"""A result records only the jet settings that were applied."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import toptag
from shapcore.errors import InputError
from shapcore.runtime.execution.executor import Executor
from toptag.demo import DATA
from toptag.extraction.feature_directory import read_feature_definition
from toptag.extraction.plan import plan_jets
from toptag.extraction.runner import write_scratch_shards
from toptag.extraction.tasks import JetTask
from toptag.settings import ExtractionSettings, JetSettings


def extract(path, out, **jets):
    toptag.extract_features(path, out, config={"jets": jets, "features": {"names": "mass"}})
    return toptag.read_features(out), read_feature_definition(out)


def test_ready_made_jets_record_observed_pt_range_and_no_definition(jets_file, out):
    table, definition = extract(jets_file("a"), out)
    recorded = json.loads((out / "_run.json").read_text())["settings"]["jets"]
    assert {key for key, value in recorded.items() if value is not None} == {"energy_scale"}
    assert definition.pt_range == (table.jet_pt.min(), table.jet_pt.max())
    assert definition.settings.jets.describe() == "ready-made jets"


def test_explicit_cuts_apply_to_ready_made_jets(jets_file, tmp_path):
    path = jets_file("a", 200)
    everything, _ = extract(path, tmp_path / "all")
    jets = pd.read_parquet(path)
    pz = np.array([(pt * np.sinh(eta)).sum() for pt, eta in zip(jets.pt, jets.eta, strict=True)])
    passes = (everything.jet_pt >= 400) & (np.abs(np.arcsinh(pz / everything.jet_pt)) < 0.1)
    table, definition = extract(path, tmp_path / "cut", pt_min=400, eta_max=0.1)
    assert 0 < len(table) < 100
    assert table.entry.tolist() == np.flatnonzero(passes).tolist()
    applied = definition.settings.jets
    assert (applied.pt_min, applied.pt_max, applied.eta_max) == (400, None, 0.1)
    assert extract(path, tmp_path / "high", pt_min=700, energy_scale=2)[0].jet_pt.min() >= 700


@pytest.mark.parametrize(
    "jets",
    [{"radius": 1.0}, {"algorithm": "kt"}, {"select": "leading"}, {"muon_veto": True}],
    ids=str,
)
def test_inapplicable_setting_on_ready_made_jets_is_rejected(jets_file, out, jets):
    with pytest.raises(InputError, match=rf"jets\.{next(iter(jets))}.* cannot be applied"):
        extract(jets_file("a"), out, **jets)


def test_written_jets_accept_only_tighter_cuts(tmp_path):
    toptag.write_jets(DATA / "top.root", path := tmp_path / "jets.parquet")
    table, definition = extract(path, tmp_path / "tighter", radius=1.0, pt_min=550)
    assert definition.settings.jets.model_dump() == JetSettings(pt_min=550).model_dump()
    assert table.jet_pt.min() >= 550
    for jets in ({"pt_min": 400}, {"pt_max": None}, {"muon_veto": False}, {"radius": 0.8}):
        with pytest.raises(InputError, match="cannot be applied to ready-made jets, made with"):
            extract(path, tmp_path / "looser", **jets)
    with pytest.raises(InputError, match="give cross_section to that command"):
        toptag.extract_features(path, tmp_path / "scaled", overrides={"cross_section": 1})


def test_energy_scale_moves_recorded_window_of_written_jets(tmp_path):
    toptag.write_jets(DATA / "top.root", path := tmp_path / "jets.parquet")
    table, definition = extract(path, tmp_path / "scaled", energy_scale=2)
    assert (definition.settings.jets.pt_min, definition.settings.jets.pt_max) == (1000, 1200)
    assert table.jet_pt.between(1000, 1200).all()
    table, definition = extract(path, tmp_path / "cut", energy_scale=1.1, pt_min=500, pt_max=600)
    assert (definition.settings.jets.pt_min, definition.settings.jets.pt_max) == (550, 600)
    assert table.jet_pt.between(550, 600).all()


def test_empty_default_pt_window_on_events_is_rejected(out):
    with pytest.raises(InputError, match=r"the pT window is empty \(700 to 600 GeV\)"):
        extract(DATA / "top.root", out, pt_min=700)


def test_old_directory_loses_definition_that_its_jets_contradict(jets_file, out, make_old):
    table, _ = extract(path := jets_file("a"), out)
    make_old(out)
    definition = read_feature_definition(out)
    assert not definition.settings.jets.is_defined
    assert definition.pt_range == (table.jet_pt.min(), table.jet_pt.max())
    assert extract(path, out)[0].mass.equals(table.mass)


def test_custom_task_receives_constituent_attributes(tmp_path):
    def sum_charges(selected, batch):
        charges = batch.attributes["charge"][selected.constituent_index]
        return {"charge": selected.jets.sum_by_list(charges)}

    lists = {"pt": [[5.0, 0.0, 3.0]] * 2, "eta": [[0.0] * 3] * 2, "phi": [[0.0] * 3] * 2}
    pd.DataFrame(lists | {"q": [[1, 9, 1], [1, 9, -1]]}).to_parquet(tmp_path / "jets.parquet")
    settings = ExtractionSettings(columns={"charge": "q"})
    plan = plan_jets(tmp_path / "jets.parquet", tmp_path / "out", None, settings)
    plan = replace(plan, task=JetTask("Charges", sum_charges, needs_attributes=True))
    _, (shard,) = write_scratch_shards(plan, tmp_path / "out", Executor())
    assert pd.read_parquet(shard).charge.tolist() == [2, 0]
