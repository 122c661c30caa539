import itertools
import os
import subprocess
import sys

import awkward as ak
import numpy as np
import pandas as pd
import pytest

from toptag import compute_features
from toptag.features.sets import expand_feature_names

EXTRA = ["tau3_kt_b1", "tau3_wta_b1", "e5_b1", "3e4_b0.7", "softdrop_mass"]
EXTRA += ["sqrt_d12", "sqrt_d23", "Q_W", "z_g", "R_g", "angularity_k1_b0.5"]
NAMES = [*expand_feature_names("combined", "both"), *EXTRA]


def replace_fields(jets, **fields):
    return ak.zip({"pt": jets.pt, "eta": jets.eta, "phi": jets.phi} | fields)


def assert_same_features(first, second, names=NAMES, rtol=1e-7):
    tables = (compute_features(jets, names) for jets in (first, second))
    pd.testing.assert_frame_equal(*tables, rtol=rtol, atol=1e-14)


@pytest.mark.parametrize("angle", [1.0, np.pi, -7.0])
def test_features_are_invariant_under_rotation_about_beam(jets, angle):
    assert_same_features(jets, replace_fields(jets, phi=jets.phi + angle))


@pytest.mark.parametrize("rapidity", [0.7, -3.0])
def test_features_are_invariant_under_longitudinal_boost(jets, rapidity):
    assert_same_features(jets, replace_fields(jets, eta=jets.eta + rapidity))


def test_features_are_invariant_under_reflection(jets):
    assert_same_features(jets, replace_fields(jets, eta=-jets.eta, phi=-jets.phi))


def test_features_are_invariant_under_constituent_order(jets):
    assert_same_features(jets, jets[ak.argsort(jets.pt)])


@pytest.mark.parametrize("fraction", [0.5, 0.1])
def test_features_are_collinear_safe(jets, fraction):
    halves = [replace_fields(jets, pt=jets.pt * part) for part in (fraction, 1 - fraction)]
    assert_same_features(jets, ak.concatenate(halves, axis=1))


def test_features_are_infrared_safe(jets):
    soft = replace_fields(jets[:, :3], pt=jets.pt[:, :3] * 1e-14, eta=jets.eta[:, :3] + 0.21)
    # Pruning may leave so few constituents that a ratio is 0/0, where no observable is safe.
    names = [*expand_feature_names("combined"), *EXTRA, "pruned_mass", "pruned_C1_b1"]
    assert_same_features(jets, ak.concatenate([jets, soft], axis=1), names, rtol=1e-4)


def test_combined_features_except_mass_are_scale_invariant(jets):
    names = expand_feature_names("combined", "both")
    scaled = compute_features(replace_fields(jets, pt=jets.pt * 4), names)
    scaled[["mass", "pruned_mass"]] /= 4
    pd.testing.assert_frame_equal(scaled, compute_features(jets, names), rtol=1e-7)


def enumerate_correlator(jet, angles, points, beta):
    pt, eta, phi = (ak.to_numpy(jet[field]) for field in ("pt", "eta", "phi"))
    theta = np.hypot(eta[:, None] - eta, np.angle(np.exp(1j * (phi[:, None] - phi)))) ** beta
    return sum(
        np.prod(pt[list(chosen)] / pt.sum())
        * np.prod(sorted(theta[pair] for pair in itertools.combinations(chosen, 2))[:angles])
        for chosen in itertools.combinations(range(len(pt)), points)
    )


@pytest.mark.parametrize(("angles", "points"), [(4, 6), (15, 6), (1, 7)])
def test_high_order_correlators_match_enumeration(jets, angles, points):
    expected = enumerate_correlator(jets[1], angles, points, 0.4)
    actual = compute_features(jets[1:2], f"{angles}e{points}_b0.4").iloc[0, 0]
    assert actual == pytest.approx(expected, rel=1e-10, abs=0)


@pytest.mark.parametrize("angles", [1, 2, 6])
@pytest.mark.parametrize("phi_scale", [1, 9], ids=["narrow", "wider_than_pi"])
def test_four_point_correlators_of_small_jets_match_enumeration(make_jets, angles, phi_scale):
    jets = make_jets(range(1, 13))
    jets = replace_fields(jets, pt=jets.pt**4, phi=np.sin(jets.phi) * phi_scale % (2 * np.pi))
    expected = [enumerate_correlator(jet, angles, 4, 2) for jet in jets]
    actual = compute_features(jets, f"{angles}e4_b2").iloc[:, 0]
    np.testing.assert_allclose(actual, expected, rtol=1e-12)


def test_four_point_correlator_of_three_directions_is_zero(make_jets):
    jets = ak.concatenate([make_jets([3] * 10)] * 3, axis=1)
    assert not compute_features(jets, "e4_b2").to_numpy().any()


def test_features_are_independent_of_thread_count(make_jets):
    many = make_jets([3, 8, 12] * 700)
    assert compute_features(many, jobs=1).equals(compute_features(many, jobs=3))


def test_uncompiled_kernels_match_compiled(jets, tmp_path):
    """Plain Python also checks every index, which compiled code does not."""
    ak.to_parquet(jets[:4], tmp_path / "jets.parquet")
    script = (
        "import awkward as ak, toptag; jets = ak.from_parquet('jets.parquet'); "
        f"toptag.compute_features(jets, {NAMES}).to_parquet('out.parquet')"
    )
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)
    plain = pd.read_parquet(tmp_path / "out.parquet")
    pd.testing.assert_frame_equal(plain, compute_features(jets[:4], NAMES), rtol=1e-8, atol=1e-16)
