import itertools

import numpy as np
import pytest

from pdfshap.data.covariance import Covariance, DatasetCovariance, Uncertainties
from shapcore.errors import InputError

TYPES = [
    ["UNCORR", "CORR", "LUMI"],
    ["UNCORR", "THEORYUNCORR", "CORR", "THEORYCORR", "SKIP"],
    ["UNCORR", "NUCLEAR", "SKIP"],
    ["UNCORR", "LUMI", "NUCLEAR", "UNCORR"],
]
POINTS = 2


@pytest.fixture
def sources():
    random = np.random.default_rng(0)
    return [
        Uncertainties(random.normal(size=(POINTS, len(t))), np.array(t), np.array(t) == "LUMI")
        for t in TYPES
    ]


def build_matrix_by_entry(sources):
    matrix = np.zeros((len(sources), POINTS) * 2)
    for a, i, b, j in np.ndindex(matrix.shape):
        for (m, kind), (n, other) in itertools.product(enumerate(TYPES[a]), enumerate(TYPES[b])):
            if kind.endswith("CORR"):
                linked = (a, m) == (b, n) and (i == j or "UNCORR" not in kind)
            else:
                linked = kind == other != "SKIP"
            matrix[a, i, b, j] += linked * sources[a].sizes[i, m] * sources[b].sizes[j, n]
    return matrix.reshape(len(sources) * POINTS, -1)


@pytest.mark.parametrize(
    ("chosen", "groups"),
    [([0, 1, 2, 3], [(0, 2, 3), (1,)]), ([2, 0], [(0,), (2,)]), ([3, 2], [(2, 3)]), ([], [])],
)
def test_build_blocks_matches_elementwise_covariance(sources, chosen, groups):
    blocks = Covariance(tuple("abcd"), tuple(s.to_covariance() for s in sources)).build_blocks(
        chosen
    )
    assert [block.datasets for block in blocks] == groups
    for block in blocks:
        expected = build_matrix_by_entry(sources)[np.ix_(block.points, block.points)]
        np.testing.assert_allclose(block.covariance, expected)
        np.testing.assert_allclose(block.cholesky @ block.cholesky.T, expected, atol=1e-12)


def test_t0_scales_only_multiplicative_sources(sources):
    moved = sources[0].scale_to_prediction(
        prediction=np.array([3.0, 1.0]), values=np.array([2.0, 0.0])
    )
    np.testing.assert_allclose(moved.sizes / sources[0].sizes, [[1, 1, 1.5], [1, 1, 1]])


def test_added_matrix_joins_linked_blocks():
    shift = np.array([1.0, 0, 2])
    errors = (DatasetCovariance(np.eye(1)),) * 3
    joined, alone = Covariance(tuple("abc"), errors, np.outer(shift, shift)).build_blocks(range(3))
    assert (joined.datasets, alone.datasets) == ((0, 2), (1,))
    assert joined.covariance.tolist() == [[2, 2], [2, 5]]


@pytest.mark.parametrize("matrix", [[[1, 2], [2, 1]], np.outer([0.1, 0.7], [0.1, 0.7])])
def test_non_positive_covariance_error_names_dataset(matrix):
    shared = {("LUMI", 1): np.zeros(2)}
    errors = (
        DatasetCovariance(np.eye(2), shared),
        DatasetCovariance(np.array(matrix, dtype=float), shared),
    )
    with pytest.raises(InputError, match=r"^bad: the covariance is not positive definite"):
        Covariance(("good", "bad"), errors).build_blocks([0, 1])


def test_variances_are_the_diagonal(sources):
    parts = tuple(source.to_covariance() for source in sources)
    covariance = Covariance(tuple("abcd"), parts, added=2 * np.eye(8))
    np.testing.assert_allclose(covariance.variances, build_matrix_by_entry(sources).diagonal() + 2)
