import numpy as np
import pytest

from toptag.io.records import Constituents
from toptag.jets.finding import JetDefinition, find_jet_ranks

ALGORITHMS = ["cambridge", "antikt", "kt"]


def generate_events(counts):
    rng, size = np.random.default_rng(0), sum(counts)
    eta, phi = rng.uniform(-5, 5, size), rng.uniform(-np.pi, np.pi, size)
    return Constituents.from_columns(rng.lognormal(0, 1.5, size), eta, phi, np.array(counts))


@pytest.fixture(scope="module")
def events():
    return generate_events([0, 1, 2, 7, 8, 9, 1500, *range(20, 300, 7)])


def assert_ranks_match_fastjet(events, definition):
    expected = find_jet_ranks(events, definition, 2.0, use_fastjet=True)
    assert expected.min() == -1
    assert expected.max() > 3
    np.testing.assert_array_equal(find_jet_ranks(events, definition, 2.0), expected)


@pytest.mark.parametrize("radius", [0.4, 1.0, 1.5])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_jet_ranks_match_fastjet(events, algorithm, radius):
    assert_ranks_match_fastjet(events, JetDefinition(algorithm, radius))


def test_jet_ranks_with_mixed_event_sizes_match_fastjet():
    """The largest event is clustered by FastJet, and the others by the kernel in two chunks."""
    events = generate_events([30, 5001, *[250] * 200])
    assert_ranks_match_fastjet(events, JetDefinition("antikt", 0.8))


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_jet_ranks_with_ghosts_and_coincident_particles_match_fastjet(events, algorithm):
    index = np.repeat(np.arange(len(events.pt)), 2)
    pt = events.pt[index] * np.resize([1, 0.5, 1, 1e-100], len(index))
    doubled = Constituents.from_columns(pt, events.eta[index], events.phi[index], 2 * events.counts)
    assert_ranks_match_fastjet(doubled, JetDefinition(algorithm, 1.0))
