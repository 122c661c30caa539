import awkward as ak
import fastjet
import numpy as np
import pytest

from toptag import compute_features

ONE_JET = fastjet.JetDefinition(fastjet.cambridge_algorithm, 1000.0)


def cluster_jets(jets, definition=ONE_JET):
    px, py = jets.pt * np.cos(jets.phi), jets.pt * np.sin(jets.phi)
    pz, energy = jets.pt * np.sinh(jets.eta), jets.pt * np.cosh(jets.eta)
    return fastjet.ClusterSequence(ak.zip({"px": px, "py": py, "pz": pz, "E": energy}), definition)


def test_features_of_reference_jets_match_contrib(reference_data):
    reference = np.load(reference_data / "jets/reference_features.npz")
    flat = ak.zip({key: reference[key] for key in ("pt", "eta", "phi")})
    names = reference["columns"].tolist()
    table = compute_features(ak.unflatten(flat, np.diff(reference["offsets"])), names)
    assert table.shape == (318, 194)
    for name, expected in zip(names, reference["values"].T, strict=True):
        # For a mass or τ of zero, FastJet returns the square root of a rounding error.
        noise = 1e-4 if "mass" in name or "tau" in name else 1e-15
        np.testing.assert_allclose(table[name], expected, rtol=1e-8, atol=noise, err_msg=name)


@pytest.mark.parametrize("beta", [0.5, 1, 1.3, 2, 3])
@pytest.mark.parametrize(
    ("axes", "fastjet_axes"),
    [("kt", "KT_Axes"), ("onepass", "OnePass_KT_Axes"), ("wta", "WTA_KT_Axes")],
)
def test_subjettiness_matches_fastjet(jets, axes, fastjet_axes, beta):
    counts = [1, 2, 3, 7, 10, 20]
    expected = cluster_jets(jets).njettiness("UnnormalizedMeasure", fastjet_axes, counts, beta)
    table = compute_features(jets, [f"tau{n}_{axes}_b{beta}" for n in counts])
    np.testing.assert_allclose(table, ak.to_numpy(expected), rtol=1e-6, atol=1e-4)


def test_subjettiness_of_jets_wider_than_pi_matches_fastjet(jets):
    wide = ak.with_field(jets, jets.phi * 4, "phi")
    expected = cluster_jets(wide).njettiness("UnnormalizedMeasure", "OnePass_KT_Axes", [2, 4], 1)
    table = compute_features(wide, "tau2_b1,tau4_b1")
    np.testing.assert_allclose(table, ak.to_numpy(expected), rtol=1e-6)


@pytest.mark.parametrize("beta", [0.3, 1, 1.7])
def test_correlators_up_to_five_points_match_fastjet(jets, beta):
    sequence = cluster_jets(jets[:7])
    orders = [(v, n) for n in range(2, 6) for v in range(1, n * (n - 1) // 2 + 1)]
    table = compute_features(jets[:7], [f"{v}e{n}_b{beta}" for v, n in orders])
    for (angles, points), name in zip(orders, table, strict=True):
        expected = sequence.exclusive_jets_energy_correlator(1, beta, points, angles)
        np.testing.assert_allclose(table[name], ak.to_numpy(expected), rtol=1e-9, err_msg=name)


@pytest.mark.parametrize("letter", "CUMN")
def test_correlator_series_match_fastjet(jets, letter):
    sequence = cluster_jets(jets[:5])
    for n in (2, 3, 4):
        expected = sequence.exclusive_jets_energy_correlator(1, 1.5, n, func=f"{letter}series")
        actual = compute_features(jets[:5], f"{letter}{n}_b1.5")
        np.testing.assert_allclose(actual.iloc[:, 0], ak.to_numpy(expected), rtol=1e-9)


def test_correlators_of_large_jet_match_fastjet(make_jets):
    jet = make_jets([203])
    table = compute_features(jet, ["e4_b1", "1e4_b1", "2e3_b2"])
    expected = [
        cluster_jets(jet).exclusive_jets_energy_correlator(1, beta, points, angles)[0]
        for beta, points, angles in [(1, 4, -1), (1, 4, 1), (2, 3, 2)]
    ]
    np.testing.assert_allclose(table.iloc[0], expected, rtol=1e-8)


@pytest.mark.parametrize(("z_cut", "factor"), [(0.1, 0.5), (0.2, 1.0), (0.05, 0.2)])
def test_pruning_matches_fastjet(jets, z_cut, factor):
    pruner, expected = fastjet.Pruner(fastjet.cambridge_algorithm, z_cut, factor), []
    for jet in jets.to_list():
        parts = [fastjet.PtYPhiM(p["pt"], p["eta"], p["phi"]) for p in jet]
        sequence = fastjet.ClusterSequence(parts, ONE_JET)
        pruned = pruner(sequence.inclusive_jets()[0])
        expected.append([len(pruned.constituents()), pruned.pt(), pruned.m(), pruned.eta()])
    settings = {"features": {"pruning": {"z_cut": z_cut, "r_cut_factor": factor}}}
    names = ["pruned_n", "pruned_jet_pt", "pruned_mass", "pruned_jet_eta"]
    table = compute_features(jets, names, settings=settings)
    np.testing.assert_allclose(table, expected, rtol=1e-9, atol=1e-4)
    assert table.pruned_n.sum() < ak.count(jets.pt)


@pytest.mark.parametrize(("z_cut", "beta", "r0"), [(0.1, 0, 1.0), (0.3, 1, 0.8), (0.4, 0, 1.0)])
def test_soft_drop_matches_fastjet(jets, z_cut, beta, r0):
    expected = cluster_jets(jets).exclusive_jets_softdrop_grooming(1, beta, z_cut, R0=r0)
    settings = {"features": {"soft_drop": {"z_cut": z_cut, "beta": beta, "r0": r0}}}
    table = compute_features(jets, "softdrop_n,softdrop_mass,z_g,R_g", settings=settings)
    assert table.softdrop_n.tolist() == ak.num(expected.constituents).to_list()
    np.testing.assert_allclose(table.softdrop_mass, ak.to_numpy(expected.msoftdrop), atol=1e-4)
    assert table.softdrop_n.sum() < ak.count(jets.pt)
    has_splitting = table.softdrop_n > 1
    for name, values in (("z_g", expected.symmetrysoftdrop), ("R_g", expected.deltaRsoftdrop)):
        np.testing.assert_allclose(table[name], np.where(has_splitting, values, np.nan), rtol=1e-9)


@pytest.mark.parametrize("count", [1, 2, 3, 8])
def test_splitting_scales_match_fastjet(jets, count):
    radius = 100.0  # FastJet divides its distances by R²
    definition = fastjet.JetDefinition(fastjet.kt_algorithm, radius)
    expected = np.sqrt(ak.to_numpy(cluster_jets(jets, definition).exclusive_dmerge(count))) * radius
    actual = compute_features(jets, f"sqrt_d{count}{count + 1}").iloc[:, 0]
    np.testing.assert_allclose(actual, expected, rtol=1e-9)


@pytest.mark.parametrize("beta", [0.5, 1, 2])
@pytest.mark.parametrize(("axis", "fastjet_axes"), [("", "KT_Axes"), ("_wta", "WTA_KT_Axes")])
def test_linear_angularities_match_fastjet_normalized_tau1(jets, axis, fastjet_axes, beta):
    expected = cluster_jets(jets).njettiness("NormalizedMeasure", fastjet_axes, [1], beta, R0=1.0)
    actual = compute_features(jets, f"angularity_k1{axis}_b{beta}")
    np.testing.assert_allclose(actual, ak.to_numpy(expected), rtol=1e-6)


def test_nonlinear_angularities_match_sums_over_fastjet_constituents(jets):
    expected = []
    for jet in jets.to_list():
        parts = [fastjet.PtYPhiM(p["pt"], p["eta"], p["phi"]) for p in jet]
        axis, pt = sum(parts[1:], parts[0]), np.array([part.pt() for part in parts])
        z, delta_r = pt / pt.sum(), np.array([part.delta_R(axis) for part in parts])
        expected.append([np.linalg.norm(z), np.sum(z**0.5 * delta_r**1.5), len(parts)])
    table = compute_features(jets, "pTD,angularity_k0.5_b1.5,angularity_k0_b0")
    np.testing.assert_allclose(table, expected, rtol=1e-9)


def test_multiplicities_match_counts_in_fastjet_history(jets):
    def count_splittings(node):
        harder, softer = fastjet.PseudoJet(), fastjet.PseudoJet()
        if not node.has_parents(harder, softer):
            return 0
        is_counted = softer.pt() * softer.delta_R(harder) > 1.5
        return is_counted + count_splittings(harder) + count_splittings(softer)

    expected = []
    for jet in jets.to_list():
        parts = [fastjet.PtYPhiM(p["pt"], p["eta"], p["phi"]) for p in jet]
        sequence = fastjet.ClusterSequence(parts, ONE_JET)
        (root,) = sequence.inclusive_jets()
        hard_count = sum(part.pt() > 4 for part in parts)
        core_count = sum(part.delta_R(root) < 0.3 for part in parts)
        expected.append([hard_count, core_count, count_splittings(root)])
    np.testing.assert_array_equal(compute_features(jets, "n_pt4,n_dr0.3,n_kt1.5"), expected)
