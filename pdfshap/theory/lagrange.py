"""Piecewise Lagrange interpolation in ln x, as used by interpolation grids and FK tables."""

import numpy as np

STENCIL_SIZE = 5


def compute_lagrange_weights(nodes: np.ndarray, x: float) -> np.ndarray:
    """Return the weight of each of the ascending `nodes` in the interpolated value at `x`."""
    start = min(max(int(nodes.searchsorted(x)) - STENCIL_SIZE // 2, 0), len(nodes) - STENCIL_SIZE)
    stencil = np.arange(start, start + STENCIL_SIZE)
    weights = np.zeros(len(nodes))
    for node in stencil:
        others = nodes[stencil[stencil != node]]
        weights[node] = np.prod(np.log(x / others) / np.log(nodes[node] / others))
    return weights
