import numpy as np
import pytest

from pdfshap.likelihood.span import build_span

CHANNELS, MOVES, NODES = 9, 8, 30
SCALED_CHANNELS = [2, 3, 1]
GROUPS = [[0, 4, 5, 6, 7, 8], [2], [3], [1]]


def make_arguments(random, correction_size):
    """Return the member, the Gaussians, their heights and the corrections."""
    shapes = (CHANNELS, NODES), (2, NODES), (CHANNELS, 2, 2, MOVES), (2, MOVES, CHANNELS, NODES)
    *arrays, corrections = (random.normal(size=shape) for shape in shapes)
    return *arrays, correction_size * corrections


@pytest.mark.parametrize("correction_size", [1.0, 1e-9, 0.0])
def test_span_reproduces_any_coalition(correction_size):
    random = np.random.default_rng(0)
    member, gaussians, heights, corrections = make_arguments(random, correction_size)
    moves = 1.0 * (random.random((5, MOVES)) < 0.5)
    factors = np.ones((2, CHANNELS, 5))
    factors[:, SCALED_CHANNELS] = random.uniform(0.5, 2, (2, len(SCALED_CHANNELS), 5))

    span = build_span(member, gaussians, heights, corrections, GROUPS)
    actual = np.einsum("dbk,bcx->dkcx", span.compute_coefficients(moves, factors), span.pdfs)
    shifts = np.einsum("cbdm,bx->dmcx", heights, gaussians) + corrections
    moved = member + np.einsum("km,dmcx->dkcx", moves, shifts)
    np.testing.assert_allclose(actual, factors.swapaxes(1, 2)[..., None] * moved, atol=1e-11)


def test_corrections_at_one_node_add_one_pdf_for_their_direction():
    member, gaussians, heights, corrections = make_arguments(np.random.default_rng(1), 0.0)
    smooth = build_span(member, gaussians, heights, corrections, GROUPS)
    assert smooth.size == 1 + len(SCALED_CHANNELS) + 2 * CHANNELS
    corrections[1, :, 1, -1] = np.arange(MOVES)
    span = build_span(member, gaussians, heights, corrections, GROUPS)
    assert span.size == smooth.size + 1
    assert not span.move_coefficients[0, -1].any()
