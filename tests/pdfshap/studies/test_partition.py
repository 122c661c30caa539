from itertools import product

import numpy as np
import pytest

from pdfshap.studies.partition import PartitionProblem


@pytest.mark.parametrize("seed", range(3))
def test_search_finds_best_assignment(seed):
    random = np.random.default_rng(seed)
    vectors, sizes = random.normal(size=(9, 5)), random.integers(1, 30, 9)

    def compute_costs(assignments):
        inside = assignments[:, None] == np.arange(3)[:, None]
        allowed = (abs(3 * (inside @ sizes) / sizes.sum() - 1) <= 0.2).all(axis=1)
        inside = inside[allowed]
        return (np.linalg.norm(inside @ vectors, axis=-1) / (inside @ sizes)).mean(axis=1)

    found = np.array(PartitionProblem(vectors, sizes, 3, 0.2).search(4, random))
    assert len(compute_costs(found)) == len(found)
    assert compute_costs(found)[0] == pytest.approx(
        compute_costs(np.array([*product(range(3), repeat=9)])).min()
    )


def test_search_without_feasible_assignment_is_empty():
    problem = PartitionProblem(np.eye(3), np.array([10, 10, 10]), 2, 0.1)
    assert problem.search(2, np.random.default_rng(0)) == []
