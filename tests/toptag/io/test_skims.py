"""Skims in the layout of RDataFrame's Snapshot: a flat tree with branches like Tower_ET."""

from importlib.resources import files

import awkward as ak
import pytest
import uproot

import toptag
from shapcore.errors import InputError

ORIGINAL = files("toptag") / "data/top.root"
TOWER = ["Tower.ET", "Tower.Eta", "Tower.Phi", "Tower.Eem", "Tower.Ehad"]
PARTICLE = ["PID", "Status", "M1", "D1", "D2", "PT", "Eta", "Phi", "fUniqueID"]
NEEDED = [*TOWER, "Event.Weight", "Event.Number", *(f"Particle.{leaf}" for leaf in PARTICLE)]


@pytest.fixture
def skim(tmp_path):
    """Write the bundled tops, less some branches, as changed by a function of the arrays."""

    def write(*without, change=lambda arrays: arrays):
        with uproot.open({ORIGINAL: "Delphes"}) as tree:
            kept = {n.replace(".", "_"): tree[n].array() for n in NEEDED if n not in without}
        with uproot.recreate(tmp_path / "skim.root") as file:
            file.mktree("Events", change(kept))
        return tmp_path / "skim.root"

    return write


def test_skim_with_documented_branches_equals_original(skim, extract):
    found, expected = (extract(path).drop(columns="source") for path in (skim(), ORIGINAL))
    assert found.equals(expected)
    assert not any("caveat" in toptag.inspect_file(path).details for path in (skim(), ORIGINAL))


@pytest.mark.parametrize(
    ("branch", "effect"),
    [
        ("Event.Weight", "all weights are 1"),
        ("Particle.D2", "jets may have no truth"),
        ("Particle.fUniqueID", "jets may have no truth"),
    ],
)
def test_skim_without_optional_branch_prints_effect(skim, extract, capsys, branch, effect):
    extract(skim(branch))
    assert effect in capsys.readouterr().err
    inspection = toptag.inspect_file(skim(branch))
    assert inspection.usable
    assert f"without {branch}, {effect}; keep" in str(inspection)


def test_skim_without_deposits_requires_disabled_muon_veto(skim, extract):
    with pytest.raises(InputError, match=r"without Tower\.Eem, .*jets\.muon_veto=false"):
        extract(skim("Tower.Eem"))
    found = extract(skim("Tower.Eem"), muon_veto=False)
    assert found.muon_fraction.isna().all()
    assert found.mass.equals(extract(ORIGINAL, muon_veto=False).mass)


@pytest.mark.parametrize("branch", ["Tower_Eta", "Tower_Eem", "Particle_M1"])
@pytest.mark.parametrize("entry", [3, 100])
def test_skim_with_cut_on_one_branch_is_rejected(skim, extract, branch, entry):
    def cut(arrays):
        lists = arrays[branch].tolist()
        lists[entry + 1].append(lists[entry].pop())  # the total stays, so only the counts tell
        return arrays | {branch: ak.Array(lists)}

    with pytest.raises(InputError, match=rf"{branch.replace('_', '.')} differ .* entry {entry};"):
        extract(skim(change=cut))


def test_skim_with_missing_or_renamed_momentum_is_rejected(skim, extract):
    with pytest.raises(InputError, match=r"no Tower\.Phi branch; .*keep them in a skim"):
        extract(skim("Tower.Phi", "Particle.Phi"))
    with pytest.raises(InputError, match="keep Delphes' names"):
        extract(skim(change=lambda arrays: {name.lower(): a for name, a in arrays.items()}))


def test_empty_skim_needs_no_towers(tmp_path, extract):
    with uproot.recreate(tmp_path / "empty.root") as file:
        file.mktree("Delphes", {"Tower_size": "int32"})
    assert extract([tmp_path / "empty.root", ORIGINAL]).equals(extract(ORIGINAL))
    with pytest.raises(InputError, match="has no entries; give another file, or loosen the cuts"):
        extract(tmp_path / "empty.root")
