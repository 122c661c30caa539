"""Features and the whole extraction, beside fastjet's array API, which runs FastJet contrib.

The peer computes each distinct sum once, in one call for all jets. Both sides run on one thread,
excluding start-up, and their results must agree.
"""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from importlib.resources import files
from pathlib import Path

import awkward as ak
import fastjet
import numpy as np
import pandas as pd
import uproot

import toptag
from benchmarks.measure import Comparison, measure_min_time
from toptag.features.calculator import FeatureCalculator
from toptag.features.families.correlators import Correlator
from toptag.features.families.kinematics import KinematicVariable
from toptag.features.families.subjettiness import Tau
from toptag.features.sets import SETS
from toptag.settings import FeatureSettings

JET_COUNT = 1000
UNIT = "CPU ms per jet"
BUNDLED = Path(str(files("toptag") / "data"))
RECORD = ("fUniqueID", "PID", "Status", "M1", "D1", "D2", "PT", "Eta", "Phi")
ONE_JET = fastjet.JetDefinition(fastjet.cambridge_algorithm, 1000.0)


def to_cartesian(pt: ak.Array, eta: ak.Array, phi: ak.Array) -> ak.Array:
    pt, eta, phi = (ak.values_astype(column, np.float64) for column in (pt, eta, phi))
    px, py = pt * np.cos(phi), pt * np.sin(phi)
    return ak.zip({"px": px, "py": py, "pz": pt * np.sinh(eta), "E": pt * np.cosh(eta)})


def compute_peer_features(jets: ak.Array, names: Sequence[str]) -> pd.DataFrame:
    sequence = fastjet.ClusterSequence(jets, ONE_JET)
    calculator = FeatureCalculator(names, FeatureSettings())
    e, px, py, pz = (ak.to_numpy(ak.sum(jets[part], axis=1)) for part in ("E", "px", "py", "pz"))
    sums = {KinematicVariable("mass"): np.sqrt(np.abs(e**2 - px**2 - py**2 - pz**2))}
    taus = calculator.list_quantities(Tau)
    for beta in {tau.beta for tau in taus}:
        group = [tau for tau in taus if tau.beta == beta]
        counts = [tau.axis_count for tau in group]
        values = sequence.njettiness("UnnormalizedMeasure", "OnePass_KT_Axes", counts, beta)
        sums |= zip(group, ak.to_numpy(values).T, strict=True)
    for quantity in calculator.list_quantities(Correlator):
        angles = -1 if quantity.uses_all_angles else quantity.angles
        sums[quantity] = ak.to_numpy(
            sequence.exclusive_jets_energy_correlator(1, quantity.beta, quantity.points, angles)
        )
    with np.errstate(all="ignore"):
        features = calculator.features.items()
        return pd.DataFrame(
            {k: f.formula(*(sums[quantity] for quantity in f.inputs)) for k, f in features}
        )


def prune_with_fastjet(jets: ak.Array) -> ak.Array:
    pruner, pruned = fastjet.Pruner(fastjet.cambridge_algorithm, 0.1, 0.5), []
    for jet in jets.to_list():
        parts = [fastjet.PseudoJet(p["px"], p["py"], p["pz"], p["E"]) for p in jet]
        sequence = fastjet.ClusterSequence(parts, ONE_JET)
        kept = pruner(sequence.inclusive_jets()[0]).constituents()
        pruned.append([{"px": p.px(), "py": p.py(), "pz": p.pz(), "E": p.E()} for p in kept])
    return ak.Array(pruned)


def extract_with_peer(path: Path, out: Path) -> None:
    """A plain script. It reads three branches, and does no truth matching and no muon veto."""
    with uproot.open({path: "Delphes"}) as tree:
        towers = to_cartesian(*(tree[f"Tower.{leaf}"].array() for leaf in ("ET", "Eta", "Phi")))
    definition = fastjet.JetDefinition(fastjet.cambridge_algorithm, 1.0)
    sequence = fastjet.ClusterSequence(towers, definition)
    found = sequence.inclusive_jets()
    pt = np.hypot(found.px, found.py)
    pt = ak.where(abs(np.arcsinh(found.pz / pt)) < 2.5, pt, 0)
    is_chosen = (pt == ak.max(pt, axis=1)) & (pt >= 500) & (pt < 600)
    jets = ak.flatten(sequence.constituents()[is_chosen], axis=1)
    pruned = compute_peer_features(prune_with_fastjet(jets), SETS["combined"]).add_prefix("pruned_")
    compute_peer_features(jets, SETS["combined"]).join(pruned).to_parquet(out)


def check_agreement(actual: pd.DataFrame, expected: pd.DataFrame) -> None:
    expected = expected.replace([np.inf, -np.inf], np.nan)
    close = np.isclose(actual[expected.columns], expected, rtol=1e-3, atol=1e-4, equal_nan=True)
    # The remainder are ratios whose denominator is FastJet's rounding error instead of τ = 0.
    assert close.mean() > 0.999, f"only {close.mean():.2%} of the values agree"


def compare_jobs(
    job: str, peer: str, run_toptag: Callable, run_peer: Callable, jets: int, target: float
) -> Comparison:
    """Time two jobs that return tables. `run_toptag` is short, so it is repeated."""
    results = []
    peer_time = measure_min_time(lambda: results.append(run_peer()), repeats=1)
    check_agreement(run_toptag(), results[0])
    scale = 1e3 / jets
    return Comparison(
        job, peer, measure_min_time(run_toptag, 5) * scale, peer_time * scale, UNIT, target
    )


def benchmark_jets(job: str, jets: ak.Array, names: Sequence[str], target: float) -> Comparison:
    momenta = to_cartesian(jets.pt, jets.eta, jets.phi)
    return compare_jobs(
        job,
        "fastjet arrays",
        lambda: toptag.compute_features(jets, names, jobs=1),
        lambda: compute_peer_features(momenta, names),
        len(jets),
        target,
    )


def benchmark_file(path: Path, scratch: Path) -> Comparison:
    def run_toptag() -> pd.DataFrame:
        out = tempfile.mkdtemp(dir=scratch)
        toptag.extract_features(path, out, overrides={"jets.muon_veto": False}, jobs=1)
        return pd.read_parquet(out)

    def run_peer() -> pd.DataFrame:
        extract_with_peer(path, scratch / "peer.parquet")
        return pd.read_parquet(scratch / "peer.parquet")

    job = f"ROOT to Parquet, pruned and unpruned ({path.name})"
    return compare_jobs(job, "uproot + fastjet", run_toptag, run_peer, len(run_toptag()), 10)


def repeat_events(path: Path, out: Path, times: int) -> Path:
    """Repeat a small Delphes file's events, so that the time to open it is negligible."""
    names = [f"Tower.{leaf}" for leaf in ("ET", "Eta", "Phi", "Eem", "Ehad")]
    names += [f"Particle.{leaf}" for leaf in RECORD]
    with uproot.open({path: "Delphes"}) as tree, uproot.recreate(out) as file:
        events = {name: tree[name].array() for name in names}
        copy = file.mktree(
            "Delphes", {name: values.type.content for name, values in events.items()}
        )
        for _ in range(times):
            copy.extend(events)
    return out


def select_by_order(points: set[int]) -> list[str]:
    """Return the members of `combined` whose highest correlator order is in `points`."""
    features = FeatureCalculator(SETS["combined"], FeatureSettings()).features.items()
    return [
        name
        for name, feature in features
        if max(getattr(quantity, "points", 0) for quantity in feature.inputs) in points
    ]


def run() -> Iterator[Comparison]:
    reference = os.environ.get("HEPSHAP_TEST_DATA")
    jets_file = (
        Path(reference, "jets/jets_500_600.parquet") if reference else BUNDLED / "jets.parquet"
    )
    table = ak.from_parquet(jets_file, columns=["pt", "eta", "phi"])
    table = table[np.random.default_rng(0).permutation(len(table))[: 5 * JET_COUNT]]
    jets = ak.zip({field: table[field] for field in table.fields})
    yield benchmark_jets("The 47 features on tower jets", jets[:JET_COUNT], SETS["combined"], 80)
    yield benchmark_jets("The 15 τ ratios", jets, SETS["tau"][1:], 4)
    yield benchmark_jets("Two- and three-point features", jets, select_by_order({2, 3}), 4)
    yield benchmark_jets("Four-point features", jets[:JET_COUNT], select_by_order({4}), 4)
    yield benchmark_jets("A five-point correlator", jets[: JET_COUNT // 25], ["e5_b1"], 2)
    with tempfile.TemporaryDirectory() as scratch:
        events = (
            Path(reference, "jets/top_slim.root")
            if reference
            else repeat_events(BUNDLED / "top.root", Path(scratch, "top.root"), times=12)
        )
        yield benchmark_file(events, Path(scratch))
