from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import norm

import pdfshap
from pdfshap.pdfs.pooling import Pool
from pdfshap.pdfs.sets import load_set
from pdfshap.pdfs.writing import write_set
from pdfshap.starter import CONFIG, PDF_NAME
from shapcore import InputError

X, Q0 = np.array([1e-3, 0.1]), 1.65
STARTER = str(CONFIG.with_name(PDF_NAME))


def test_pool_takes_equally_many_replicas_around_their_mean(make_set):
    parts = [load_set(str(make_set(*item)), Q0) for item in (("a", 13), ("b", 31, 1e-6, 100.0))]
    xf = Pool.from_sets(parts, None, seed=0).xf(X)
    assert len(xf) == 1 + 2 * 12
    np.testing.assert_allclose(xf[0], xf[1:].mean(axis=0))
    np.testing.assert_array_equal(xf[1:13], parts[0].xf(X)[1:])
    assert len(set(xf[13:, 0, 0]) & set(parts[1].xf(X)[1:, 0, 0])) == 12
    with pytest.raises(InputError, match="a: has 12 replicas"):
        Pool.from_sets(parts, 20, seed=0)


def test_pool_keeps_sets_of_same_name_apart(make_set):
    parts = [load_set(str(make_set(*item)), Q0) for item in (("a", 13), ("b", 31))]
    pool = Pool.from_sets([replace(part, name="fit") for part in parts], None, seed=0)
    assert pool.errors.member_count == 1 + 2 * 12


@pytest.mark.parametrize("kind", ["hessian", "symmhessian"])
def test_pool_hessian_replicas_have_center_and_spread_of_set(make_set, kind):
    part = load_set(str(make_set(members=7, ErrorType=kind, ErrorConfLevel=90)), Q0)
    members, replicas = part.xf(X), Pool.from_sets([part], 4000, seed=0).xf(X)[1:]
    steps = (members[1::2] - members[2::2]) / 2 if kind == "hessian" else members[1:] - members[0]
    np.testing.assert_allclose(replicas.mean(axis=0), members[0])
    spread = np.linalg.norm(steps, axis=0) / norm.ppf(0.95)
    np.testing.assert_allclose(replicas.std(axis=0), spread, rtol=0.04)


def test_pool_study_equals_study_of_its_replicas(tmp_path):
    x, q = np.geomspace(1e-9, 1, 200), np.array([1, Q0, 2, 3])
    xf = np.repeat(load_set(STARTER, Q0).xf(x, extrapolate=True)[..., None], 4, axis=-1)
    first, second = xf[1:11], 1.02 * xf[11:21]
    for name, replicas in {"a": first, "b": second, "both": np.vstack([first, second])}.items():
        write_set(tmp_path / name, x, q, np.vstack([replicas.mean(axis=0)[None], replicas]))
    keys = {"x": 0.02, "members": "replicas"}
    pooled = keys | {"pdf": [tmp_path / "a", tmp_path / "b"], "combine": True}
    actual, expected = (
        pdfshap.run(CONFIG, overrides=item) for item in (pooled, keys | {"pdf": tmp_path / "both"})
    )
    assert set(actual.table.pdf) == {"combined"}
    np.testing.assert_allclose(actual.table.value, expected.table.value, rtol=1e-3, atol=0.02)
    central = pdfshap.chi2(CONFIG, overrides=pooled | {"members": "central"})
    np.testing.assert_allclose(central.chi2, expected.chi2.chi2, 1e-3)
