"""The real generators, on a few events. Each test is skipped where its programs are absent."""

import gzip
import shutil

import awkward as ak
import numpy as np
import pandas as pd
import pytest
import uproot

from shapcore.errors import InputError
from shapcore.runtime.config.loading import load_config
from toptag import generate_events, write_jets
from toptag.generation import delphes, pythia
from toptag.generation.chain import SimulationChain
from toptag.generation.event_files import index_events
from toptag.generation.programs import ProgramError, create_workspace
from toptag.generation.sample import MINIMUM_BIAS_FILE
from toptag.generation.settings import GenerationSettings


def require_programs(*programs):
    missing = [name for name in ("DelphesPythia8", *programs) if not shutil.which(name)]
    return pytest.mark.skipif(bool(missing), reason=f"not on PATH: {', '.join(missing)}")


def read_leaf(sample, leaf):
    branch = f"{leaf.partition('.')[0]}/{leaf}"
    return ak.concatenate([uproot.open({path: "Delphes"})[branch].array() for path in sample.files])


@require_programs("mg5_aMC")
def test_generate_top_gives_t_w_above_cut(tmp_path):
    sample = generate_events({"process": "top", "events": 40, "parton_pt": 600}, tmp_path)
    pid, status, pt, serial, daughter = (
        read_leaf(sample, f"Particle.{leaf}") for leaf in ("PID", "Status", "PT", "fUniqueID", "D1")
    )
    born = (abs(pid) == 6) & (status == 22)
    assert sample.events == 40
    assert set(ak.flatten(pid[born]).tolist()) == {6, -6}
    assert ak.min(pt[born]) >= 600
    assert ak.all(ak.sum((abs(pid) < 6) & (status == 23), axis=1) == 3)
    assert ak.all(abs(pid[serial == daughter[born][:, 0] + 1][:, 0]) == 6)
    assert ak.all(read_leaf(sample, "Event.Weight") == 1)
    # About 8 fb above 450 GeV, falling as about the sixth power of the cut.
    assert 1.2e-3 < sample.cross_section.value < 1.9e-3


@require_programs("mg5_aMC")
@pytest.mark.parametrize(
    ("process", "pid", "mass"), [("W", 24, 80.4), ("Z", 23, 91.2), ("H", 25, 125)]
)
def test_generate_boson_has_matched_decay_quarks(tmp_path, process, pid, mass):
    config = {"process": process.lower(), "events": 60, "parton_pt": 520}
    sample = generate_events(config, tmp_path / "sample", jobs=1)
    pids, status, pt, masses = (
        read_leaf(sample, f"Particle.{leaf}") for leaf in ("PID", "Status", "PT", "Mass")
    )
    is_boson = (abs(pids) == pid) & (status == 22)
    assert ak.all(ak.any(is_boson, axis=1))
    assert ak.min(pt[is_boson]) >= 520
    assert np.median(ak.flatten(masses[is_boson]).to_numpy()) == pytest.approx(mass, abs=1.5)
    assert ak.all(ak.sum((abs(pids) < 6) & (status == 23), axis=1) == 2)
    write_jets(sample.folder, tmp_path / "jets.parquet", label=process, jobs=1)
    distances = pd.read_parquet(tmp_path / "jets.parquet")["max_quark_dr"]
    assert distances.notna().all()
    assert distances.median() < 0.6


@require_programs()
def test_generate_grown_sample_equals_single_run(tmp_path, make_lhe_text):
    weights = [0.5, -1, 1.5, 2, 2.5]
    path = tmp_path / "my [best] $events.lhe"
    path.write_text(make_lhe_text(weights))
    config = {"file": path, "events_per_shard": 3, "particle_flow": True}
    kept = generate_events(config | {"events": 4}, tmp_path / "grown", jobs=1).files[0]
    written = kept.stat().st_mtime_ns
    grown = generate_events(config, tmp_path / "grown", jobs=1)
    at_once = generate_events(config, tmp_path / "at once", jobs=2)

    assert kept.stat().st_mtime_ns == written
    assert sorted(grown.folder.glob("*.root")) == list(grown.files)
    assert read_leaf(grown, "Tower.ET").tolist() == read_leaf(at_once, "Tower.ET").tolist()
    assert ak.flatten(read_leaf(grown, "Event.Weight")).tolist() == weights
    assert ak.all(ak.sum(read_leaf(grown, "EFlowTrack.PT"), axis=1) > 100)
    hard = read_leaf(grown, "EFlowTrack.PT") > 1
    pulls = read_leaf(grown, "EFlowTrack.D0")[hard] / read_leaf(grown, "EFlowTrack.ErrorD0")[hard]
    # The median of a unit Gaussian's size is 0.67, and a few tracks are truly displaced.
    assert 0.55 < np.median(np.abs(ak.flatten(pulls).to_numpy())) < 1
    assert str(grown).endswith("events 5, files 2, cross section 0.4 ± 0.05 pb")
    with pytest.raises(InputError, match="seed was 0, now 1"):
        generate_events(config | {"seed": 1}, grown.folder)


@require_programs()
@pytest.mark.parametrize("version", [2, 3])
def test_generate_hepmc_pions_hit_fine_hadronic_cells(tmp_path, make_hepmc_text, version):
    (tmp_path / "pions.hepmc").write_text(make_hepmc_text(version, 6))
    config = {"file": tmp_path / "pions.hepmc", "events_per_shard": 4}
    sample = generate_events(config, tmp_path / "out", jobs=1)
    eta_low, eta_high, phi_low, phi_high = np.array(read_leaf(sample, "Tower.Edges[4]")[:, 0]).T
    np.testing.assert_allclose([eta_high - eta_low, phi_high - phi_low], 0.1, rtol=0.02)
    np.testing.assert_allclose(read_leaf(sample, "Tower.Phi")[:, 0], np.arange(6) / 10, atol=0.11)
    assert ak.flatten(read_leaf(sample, "Event.Weight")).tolist() == [1, 2, 3, 4, 5, 6]


@require_programs()
def test_write_shard_with_pileup_adds_towers(tmp_path, make_hepmc_text, monkeypatch):
    monkeypatch.setattr("toptag.generation.delphes._MINIMUM_BIAS_EVENTS", 100)
    (tmp_path / "pions.hepmc").write_text(make_hepmc_text(2, 5))
    settings = load_config(
        GenerationSettings, {"file": tmp_path / "pions.hepmc", "pileup": 50, "energy": 14000}
    )
    delphes.generate_minimum_bias(settings, tmp_path / MINIMUM_BIAS_FILE)
    SimulationChain(settings, index_events(settings.file), tmp_path).write_shard(
        range(5), tmp_path / "a.root"
    )
    towers = ak.num(uproot.open(tmp_path / "a.root")["Delphes/Tower/Tower.ET"].array())
    assert 1500 < ak.mean(towers) < 4000


@require_programs()
def test_simulate_pythia_discarded_events_raise_without_crash():
    card = pythia.build_minimum_bias_card(GenerationSettings(process="top", events=1), 10)
    card += "SoftQCD:inelastic = off\nHardQCD:all = on\nPhaseSpace:pTHatMin = 50\n"  # starts sooner
    with (
        create_workspace() as work_directory,
        pytest.raises(ProgramError, match=r"only \d of 10 events"),
    ):
        (work_directory / "card.tcl").write_text("set ExecutionPath {}")
        delphes.simulate_pythia(work_directory, card + "Check:epTolErr = 1e-15\n", 10)


@require_programs()
@pytest.mark.parametrize("kind", ["lhe", "hepmc2", "hepmc3"])
def test_write_shard_staged_input_needs_only_output_directory(
    tmp_path, make_lhe_text, make_hepmc_text, kind
):
    """The input has Windows line endings, and its path has Tcl and shell metacharacters."""
    text = make_lhe_text([1, 2, 3]) if kind == "lhe" else make_hepmc_text(int(kind[-1]), 3)
    path, out = tmp_path / '=é: [exit] $a "b"\n<c>.gz', tmp_path / "é: [exit] $out"
    path.write_bytes(gzip.compress(text.replace("\n", "\r\n").encode("utf-8-sig")))
    out.mkdir()
    settings = load_config(GenerationSettings, {"file": path})
    with SimulationChain(settings, index_events(path), out).stage_input() as chain:
        path.unlink()
        chain.write_shard(range(1, 3), out / "a.root")
    (shard,) = out.iterdir()
    assert uproot.open({shard: "Delphes"})["Event.Weight"].array().tolist() == [[2], [3]]


@require_programs("Herwig")
def test_generate_herwig_keeps_events_and_weight_signs(tmp_path, make_lhe_text, monkeypatch):
    (tmp_path / "é: [a] $b").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "é: [a] $b"))
    (tmp_path / "a.lhe").write_text(make_lhe_text([0.4, -0.4, 0.4]))
    sample = generate_events({"file": tmp_path / "a.lhe", "shower": "herwig"}, tmp_path / "out")
    assert ak.flatten(read_leaf(sample, "Event.Weight")).tolist() == [1, -1, 1]
    assert ak.all(ak.sum(read_leaf(sample, "Tower.ET"), axis=1) > 900)
    assert 11 in ak.flatten(
        read_leaf(sample, "Particle.Status")
    )  # Herwig's code for all but hadrons


@require_programs("mg5_aMC", "Herwig")
def test_generate_herwig_tops_keep_decay_quarks(tmp_path):
    sample = generate_events({"process": "top", "events": 60, "shower": "herwig"}, tmp_path / "top")
    write_jets(sample.folder, tmp_path / "jets.parquet", label="top", jobs=1)
    distance = pd.read_parquet(tmp_path / "jets.parquet")["max_quark_dr"]
    assert distance.notna().all()
    assert distance.median() < 1.2
