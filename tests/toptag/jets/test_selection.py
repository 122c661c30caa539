from copy import replace

import numpy as np
import pytest

from shapcore.errors import InputError
from toptag.io.records import Batch, Constituents, ParticleFlow
from toptag.jets.finding import JetDefinition
from toptag.jets.selection import JetCuts, JetSelector

ANTI_KT = JetDefinition("antikt", 0.4)


def make_batch(lists, **columns):
    """Return a batch that starts at entry 10, from lists of (pt, eta, phi)."""
    pt, eta, phi = np.reshape(
        [particle for particles in lists for particle in particles], (-1, 3)
    ).T
    particles = Constituents.from_columns(pt, eta, phi, np.array([len(item) for item in lists]))
    return Batch(10, particles, {name: np.array(values) for name, values in columns.items()})


@pytest.fixture
def events():
    first = [(0, 0, 0), (60, 0, 0), (300, 1, 2), (900, 4, -2), (40, 0, 0), (5, -1, -1)]
    return make_batch([first, [], [(200, 3, 0)], [(80, 0, 1)]], weight=[1.0, 2.0, 3.0, 4.0])


def test_select_leading_takes_hardest_central_jet(events):
    selected = JetSelector(ANTI_KT, JetCuts(pt_min=90, eta_max=2.5)).apply(events, "a.root")
    assert selected.columns["jet_pt"].tolist() == [300]
    assert selected.passed == {"read": 4, "constituents": 3, "eta": 2, "pt": 1, "muon": 1}


@pytest.mark.parametrize("use_fastjet", [False, True])
def test_select_all_repeats_event_columns_per_jet(events, use_fastjet):
    cuts = JetCuts(pt_min=50, eta_max=2.5)
    selected = JetSelector(ANTI_KT, cuts, "all", use_fastjet=use_fastjet).apply(events, "a.root")
    assert {name: values.tolist() for name, values in selected.columns.items()} == {
        "weight": [1, 1, 4],
        "entry": [10, 10, 13],
        "n": [1, 2, 1],
        "jet_pt": [300, 100, 80],
        "jet_index": [0, 1, 0],
    }
    assert selected.constituent_index.tolist() == [2, 1, 4, 7]
    assert selected.passed["pt"] == 2
    assert selected.locate(2) == "a.root: entry 13"


def test_select_all_assigns_particle_flow_to_nearby_jet(events):
    zeros = np.zeros(len(events.particles.pt))
    batch = replace(events, flow=ParticleFlow(events.particles, zeros > 0, zeros, zeros))
    selected = JetSelector(ANTI_KT, JetCuts(pt_min=50, eta_max=2.5), "all").apply(batch, "a.root")
    assert selected.flow.candidates.pt.tolist() == [300, 60, 40, 80]
    assert selected.flow.candidates.counts.tolist() == [1, 2, 1]


@pytest.mark.parametrize(
    ("cuts", "expected_entries"),
    [
        (JetCuts(), [10, 11, 12, 13]),
        (JetCuts(pt_min=550), [11, 13]),
        (JetCuts(pt_max=550), [10]),
        (JetCuts(eta_max=2), [10, 11]),
        (JetCuts(muon_veto=True), [10, 12, 13]),
    ],
)
def test_cuts_apply_to_ready_made_jets(cuts, expected_entries):
    jets = [[(500, 0, 0)], [(550, 1, 0)], [], [(600, -2.2, 0)]]
    batch = make_batch(jets, muon_fraction=[0, 0.9, np.nan, 0.5])
    assert JetSelector(None, cuts).apply(batch, "a").columns["entry"].tolist() == expected_entries


def test_muon_veto_rejects_jet_dominated_by_muon(events):
    batch = replace(events, is_muon=events.particles.pt == 60)
    selected = JetSelector(ANTI_KT, JetCuts(50, None, 2.5, True), "all").apply(batch, "a.root")
    assert selected.columns["jet_pt"].tolist() == [300, 80]


@pytest.mark.parametrize("definition", [ANTI_KT, None])
def test_muon_veto_without_muon_information_raises(events, definition):
    with pytest.raises(InputError, match=r"a\.root: .*jets\.muon_veto=false"):
        JetSelector(definition, JetCuts(muon_veto=True)).apply(events, "a.root")


def test_nonfinite_weight_raises():
    batch = make_batch([[(500, 0, 0)]] * 2, weight=[1, np.nan])
    with pytest.raises(InputError, match="a: entry 11: weight must be finite, got nan"):
        JetSelector(None).apply(batch, "a")


def test_batch_of_empty_events_gives_no_jets():
    assert JetSelector(ANTI_KT, select="all").apply(make_batch([[], []]), "a").jets.size == 0
