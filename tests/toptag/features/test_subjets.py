from itertools import combinations

import awkward as ak
import fastjet
import numpy as np
import pytest

from shapcore.errors import InputError
from toptag import compute_features


def cluster_jet(jet, radius, algorithm=fastjet.kt_algorithm):
    parts = [fastjet.PtYPhiM(p["pt"], p["eta"], p["phi"], 0) for p in jet]
    return fastjet.ClusterSequence(parts, fastjet.JetDefinition(algorithm, radius))


def sum_momenta(parts):
    return sum(parts[1:], parts[0])


def compute_bare_mass(subjets):
    return sum_momenta([fastjet.PtYPhiM(s.pt(), s.rap(), s.phi(), 0) for s in subjets]).m()


def describe_subjets(subjets):
    subjets = sorted(subjets, key=lambda subjet: -subjet.pt())
    values = {"bare": compute_bare_mass(subjets)}
    for rank, subjet in enumerate(subjets, 1):
        pt, delta_r = np.array([(p.pt(), p.delta_R(subjet)) for p in subjet.constituents()]).T
        values[f"m{rank}"], values[f"n{rank}"] = subjet.m(), len(pt)
        values[f"z{rank}"] = subjet.pt() / sum(other.pt() for other in subjets)
        values[f"lha{rank}"] = np.average(np.sqrt(delta_r), weights=pt)
    pairs = list(combinations(range(len(subjets)), 2))
    values |= {f"dr{i + 1}{j + 1}": subjets[i].delta_R(subjets[j]) for i, j in pairs}
    masses = sorted(((subjets[i] + subjets[j]).m() for i, j in pairs), reverse=True)
    return values | {f"pair{rank}": mass for rank, mass in enumerate(masses[:9], 1)}


def compute_fastjet_subjets(jet, count):
    sequence = cluster_jet(jet, 1000.0)
    return describe_subjets(sequence.exclusive_jets(count))


@pytest.mark.parametrize("count", [2, 3, 4])
def test_subjet_features_match_fastjet(jets, count):
    expected = [compute_fastjet_subjets(jet, count) for jet in jets.to_list()]
    # kt5_m1 checks that another subjet count in the same call has no effect.
    names = [f"kt{count}_{key}" for key in expected[0]]
    table = compute_features(jets, ["kt5_m1", *names])[names]
    np.testing.assert_allclose(table, [list(row.values()) for row in expected], atol=1e-5)


@pytest.mark.parametrize(("count", "radius"), [(3, 0.1), (4, 0.2), (5, 0.3)])
def test_antikt_subjet_features_match_fastjet(jets, count, radius):
    names = compute_fastjet_subjets(jets[-1].to_list(), count)
    table = compute_features(jets, [f"antikt{count}_r{radius}_{name}" for name in names])
    for jet, actual in zip(jets.to_list(), table.to_numpy(), strict=True):
        sequence = cluster_jet(jet, radius, fastjet.antikt_algorithm)
        subjets = fastjet.sorted_by_pt(sequence.inclusive_jets())[:count]
        expected = [*describe_subjets(subjets).values()] if len(subjets) == count else np.nan
        np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_triplet_features_match_enumeration_of_fastjet_subjets(jets):
    jets, expected = ak.with_field(jets, jets.pt * 3, "pt"), []
    for jet in jets.to_list():
        sequence = cluster_jet(jet, 1000.0)
        triplets = combinations(sequence.exclusive_jets(5), 3)
        best = min(triplets, key=lambda triplet: abs(compute_bare_mass(triplet) - 173))
        expected.append(describe_subjets(best))
    table = compute_features(jets, [f"triplet5_{name}" for name in expected[0]])
    np.testing.assert_allclose(table, [list(row.values()) for row in expected], atol=1e-5)


def test_q_w_matches_fastjet_minimum_pair_mass(jets):
    expected = [compute_fastjet_subjets(jet, 3)["pair3"] for jet in jets.to_list()]
    np.testing.assert_allclose(compute_features(jets, "Q_W").Q_W, expected, rtol=1e-9)


@pytest.mark.parametrize(("radius", "fraction"), [(0.2, 0.05), (0.15, 0.01), (0.35, 0.1)])
def test_trimming_matches_fastjet(jets, radius, fraction):
    expected = []
    for jet in jets.to_list():
        sequence = cluster_jet(jet, radius)
        kept = sequence.inclusive_jets(fraction * sum_momenta(sequence.inclusive_jets()).pt())
        expected.append([sum_momenta(kept).m(), len(kept)])
    table = compute_features(jets, [f"trim_{key}_r{radius}_f{fraction}" for key in "mn"])
    np.testing.assert_allclose(table, expected, atol=1e-5)


@pytest.mark.parametrize("cosine", [0.1, -0.35, 0.5])
def test_top_decay_features_recover_masses_and_helicity_angle(cosine):
    top, w = 173.0, 80.4
    b_energy, sine = (top**2 - w**2) / (2 * w), np.sqrt(1 - cosine**2)
    # In the W's rest frame, with the b along z; then boosted along x.
    z, y = np.array([[b_energy, w / 2 * cosine, -w / 2 * cosine], [0, w / 2 * sine, -w / 2 * sine]])
    px = np.sinh(1.5) * np.hypot(z, y)
    jet = ak.zip({"px": [px], "py": [y], "pz": [z]})
    actual = compute_features(jet, "kt3_bare,kt3_mW,kt3_fW,kt3_helicity,kt3_zb,kt3_nW").iloc[0]
    pt = np.hypot(px, y)
    np.testing.assert_allclose(actual, [top, w, 0, abs(cosine), pt[0] / pt.sum(), 2], atol=1e-3)
    others = np.sqrt((top**2 - w**2) * (1 + np.array([cosine, -cosine])) / 2)
    lightest, _, heaviest = sorted([w, *others])
    actual = compute_features(jet, "kt3_mmin,kt3_rmin,kt3_rmax").iloc[0]
    np.testing.assert_allclose(actual, [lightest, lightest / top, heaviest / top])


def test_subjet_features_with_too_few_constituents_are_nan(jets):
    few = ak.concatenate([jets[:1, :size] for size in range(4)])
    table = compute_features(few, "kt3_m1,kt3_pair1,kt2_z2,kt3_zb,kt3_bare,trim_m_r0.2_f0.05")
    assert table.isna().sum().tolist() == [3, 3, 2, 3, 3, 1]
    assert table.kt3_m1[3] == 0
    table = compute_features(few, "sqrt_d12,sqrt_d23,Q_W,pTD")
    assert table.isna().sum().tolist() == [2, 3, 3, 1]


@pytest.mark.parametrize(
    "name", ["kt3_m4", "kt3_dr21", "kt3_dr1", "kt2_pair2", "kt3_z12", "sig1", "kt4_mW", "sqrt_d13"]
)
def test_subjet_feature_with_invalid_index_is_rejected(jets, name):
    with pytest.raises(InputError, match="unknown feature"):
        compute_features(jets, name)
