import threading

import awkward as ak
import numpy as np
import pytest

from shapcore.errors import InputError
from toptag import compute_features, observable
from toptag.features.custom import OBSERVABLES
from toptag.features.sets import is_feature_name


@pytest.fixture(autouse=True)
def restore_observables():
    saved = dict(OBSERVABLES)
    yield
    OBSERVABLES.clear()
    OBSERVABLES.update(saved)


def test_observable_receives_sorted_and_groomed_constituents(jets):
    observable(lambda pt, eta, phi: pt[0], "leading")
    observable(lambda pt, eta, phi: len(pt), "size")
    table = compute_features(jets, ["leading", "pruned_size", "pruned_n"])
    assert table.leading.tolist() == ak.max(jets.pt, axis=1).to_list()
    np.testing.assert_array_equal(table.pruned_size, table.pruned_n)
    assert is_feature_name("pruned_size")
    assert not is_feature_name("btag")


@pytest.mark.parametrize("phi", [(0.0, 0.2), (3.1, 3.3 - 2 * np.pi), (6.2, 6.4 - 2 * np.pi)])
def test_observable_receives_phi_continuous_about_jet_axis(phi):
    @observable
    def girth(pt, eta, phi):
        return np.average(abs(phi - np.average(phi, weights=pt)), weights=pt)

    jet = [{"pt": 100.0, "eta": 0.0, "phi": value} for value in phi]
    np.testing.assert_allclose(compute_features([jet], "girth,pruned_girth"), 0.1)


def test_observable_that_modifies_its_arguments_affects_no_other(jets):
    observable(lambda pt, eta, phi: np.divide(pt, pt.sum(), out=pt)[0], "fraction")
    observable(lambda pt, eta, phi: pt.sum(), "scalar_pt")
    table = compute_features(jets, "fraction,scalar_pt")
    np.testing.assert_allclose(table.scalar_pt, ak.sum(jets.pt, axis=1))


def test_observable_returning_array_raises(jets):
    observable(lambda pt, eta, phi: pt, "momenta")
    with pytest.raises(InputError, match="return one number"):
        compute_features(jets, "momenta")


@pytest.mark.parametrize("name", ["mass", "C2_b7", "label", "tau", "pruned_x", "a b"])
def test_observable_with_reserved_or_invalid_name_raises(name):
    with pytest.raises(InputError, match="observable"):
        observable(len, name)


def test_digest_of_observable_with_opaque_state_raises():
    lock = threading.Lock()
    observable(lambda pt, eta, phi: lock.locked(), "locked")
    with pytest.raises(InputError, match="'locked' uses an object of type lock"):
        OBSERVABLES["locked"].compute_digest()
