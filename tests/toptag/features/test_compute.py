import awkward as ak
import numpy as np
import pandas as pd
import pytest
from matplotlib.mathtext import MathTextParser

from shapcore.errors import InputError
from toptag import compute_features
from toptag.features.labels import format_feature_label
from toptag.features.registry import list_example_names
from toptag.features.sets import EXTENDED_SINCE_0_3, SETS, expand_feature_names


def make_particle(pt, eta=0.0, phi=0.0):
    return {"pt": pt, "eta": eta, "phi": phi}


def test_sets_have_expected_members():
    sizes = {name: len(members) for name, members in SETS.items()}
    assert sizes == {
        "tau": 16,
        "C": 7,
        "D": 9,
        "U": 10,
        "M": 5,
        "N": 5,
        "combined": 47,
        "extended": 267,
    }
    assert expand_feature_names(["M", "mass"], "pruned") == [f"pruned_{name}" for name in SETS["M"]]
    assert expand_feature_names("n, softdrop_n", "both") == ["n", "softdrop_n", "pruned_n"]


def test_default_names_are_extended_unpruned_and_pruned(jets):
    assert list(compute_features(jets)) == expand_feature_names("extended", "both")


def test_tau_ratios_use_selected_axes(jets):
    names = ["tau32_b1", "tau32_wta_b1", "tau3_kt_b1", "tau2_kt_b1", "tau3_wta_b1", "tau2_wta_b1"]
    table = compute_features(jets, names, settings={"features": {"axes": "kt"}})
    np.testing.assert_array_equal(table.tau32_b1, table.tau3_kt_b1 / table.tau2_kt_b1)
    np.testing.assert_array_equal(table.tau32_wta_b1, table.tau3_wta_b1 / table.tau2_wta_b1)
    table = compute_features(jets[2:], ["tau11_10_b1", "tau11_b1", "tau10_b1"])
    np.testing.assert_array_equal(table.tau11_10_b1, table.tau11_b1 / table.tau10_b1)


def test_d3_uses_configured_parameters(jets):
    d3 = {"alpha": 1, "beta": 1, "gamma": 1, "x": 2, "y": 3}
    t = compute_features(jets, "D3,e2_b1,e3_b1,e4_b1", settings={"features": {"d3": d3}})
    expected = t.e4_b1 * (t.e2_b1**3 / t.e3_b1**3 + (2 + 3) * t.e2_b1 / t.e3_b1**2)
    np.testing.assert_allclose(t.D3, expected, rtol=1e-12)


def test_feature_values_are_independent_of_other_requested_names(jets):
    names = ["C2_b1", "D2_b1", "C1_b1", "N2_b1", "U2_b2", "N3_b2", "U3_b0.5", "tau32_b1", "Q_W"]
    separate = pd.concat([compute_features(jets, name) for name in names], axis=1)
    pd.testing.assert_frame_equal(compute_features(jets, names), separate, rtol=1e-12, atol=0)


def test_features_of_only_empty_jets_are_nan():
    names = [name for name in list_example_names() if not name.startswith("displaced_")]
    table = compute_features(
        [[], []], [*names, *EXTENDED_SINCE_0_3, "pruned_mass", "softdrop_mass"]
    )
    assert table.drop(columns="n").isna().all(axis=None)


def test_undefined_values_are_nan():
    same = [make_particle(100, 0.3, 1.1)] * 3
    table = compute_features([[], same[:1], same], ["n", "mass", "tau21_b1", "C2_b1", "e2_b1"])
    nan = np.nan
    expected = [[0, nan, nan, nan, nan], [1, 0, nan, nan, 0], [3, 0, nan, nan, 0]]
    np.testing.assert_array_equal(table, expected)
    assert compute_features([], "mass").shape == (0, 1)


def test_equivalent_input_layouts_give_same_features(jets):
    pt, eta, phi = jets.pt, jets.eta, jets.phi
    expected = compute_features(jets, "C")
    for layout in [
        jets.to_list(),
        {"pt": pt, "eta": eta, "phi": phi},
        ak.pad_none(jets, 50, clip=True),
        ak.mask(jets, [True] * len(jets)),
        ak.fill_none(ak.pad_none(jets, 50), make_particle(0.0)),
        ak.zip({"px": pt * np.cos(phi), "py": pt * np.sin(phi), "pz": pt * np.sinh(eta)}),
    ]:
        pd.testing.assert_frame_equal(compute_features(layout, "C"), expected, rtol=1e-9)


@pytest.mark.parametrize(
    ("invalid_jets", "message"),
    [
        ([[make_particle(1)], [make_particle(np.nan)]], "jet 1 has a constituent with pt=nan"),
        ([[make_particle(-1)]], "pt=-1"),
        ([[make_particle(1, np.inf)]], "eta=inf"),
        ([make_particle(1)], "a list of constituents for each jet"),
        ([[{"pt": 1, "eta": 0}]], "the fields pt, eta and phi"),
        ({"pt": [[1, 2]], "eta": [[0]], "phi": [[0]]}, "differ in length"),
        ("jets.parquet", "a list of constituents for each jet"),
        ([[make_particle(1)] * 2001], "2001 constituents, past the limit of 2000"),
    ],
)
def test_invalid_jets_are_rejected(invalid_jets, message):
    with pytest.raises(InputError, match=message):
        compute_features(invalid_jets)


@pytest.mark.parametrize("name", ["tau32", "C2_b0", "4e3_b1", "pruned_pruned_mass", "D2_a0_b1"])
def test_unknown_names_are_rejected(jets, name):
    with pytest.raises(InputError, match=f"unknown feature '{name}'; did you mean"):
        compute_features(jets, [name])


def test_correlator_constituents_affects_only_correlators(make_jets):
    big = make_jets([300])
    with pytest.raises(InputError, match=r"6-point correlator.*correlator_constituents"):
        compute_features(big, "e6_b1")
    settings = {"features": {"correlator_constituents": 10}}
    cut = compute_features(big, ["e6_b1", "mass"], settings=settings)
    hardest = big[ak.argsort(-big.pt)][:, :10]
    assert cut.e6_b1.equals(compute_features(hardest, "e6_b1").e6_b1)
    assert cut.mass.equals(compute_features(big, "mass").mass)


def test_labels_are_distinct_and_drawable():
    names = [*SETS["extended"], "tau3_kt_b1", "2e4_b1", "softdrop_n", "my_$x$"]
    names = list(dict.fromkeys([*names, *list_example_names(), "angularity_k1_wta_b1"]))
    assert format_feature_label("pruned_tau32_b0.5") == r"$\tau_{32}^{(0.5)}$ (pruned)"
    assert format_feature_label("mass") == "$m$ [GeV]"
    assert len({format_feature_label(name) for name in names}) == len(names)
    for name in names[40:]:
        assert MathTextParser("path").parse(format_feature_label(name)).width > 0


@pytest.mark.parametrize("beta", [0.01, 0.6, 1.7, 9])
def test_correlator_with_any_beta_has_double_precision(beta):
    """Two equal constituents at a distance θ have e₂ = θ^β / 4."""
    angles = np.append(np.geomspace(1e-12, 50, 3000), [0, 1, np.sqrt(2)])
    eta = np.stack([0 * angles, angles], axis=1)
    jets = ak.zip({"pt": np.ones_like(eta), "eta": eta, "phi": 0 * eta})
    e2 = compute_features(jets, f"e2_b{beta}").iloc[:, 0]
    np.testing.assert_allclose(4 * e2, angles**beta, rtol=1e-13)
