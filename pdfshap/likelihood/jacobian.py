"""Derivatives of the predictions with respect to x·f at the nodes of the FK tables."""

import numpy as np

from pdfshap.data.inputs import Inputs
from pdfshap.theory.fk_tables import FkTable


def compute_jacobian(inputs: Inputs, xf: np.ndarray) -> np.ndarray:
    """Return ∂prediction/∂xf as [point, channel, node], at xf[channel, node] on `inputs.x`."""
    jacobians = []
    for observable in (dataset.observable for dataset in inputs.datasets):
        tables = observable.operands
        gradients = [_differentiate_table(table, inputs.x, xf) for table in tables]
        stacked = np.stack(np.broadcast_arrays(*gradients), axis=-1)
        jacobian = stacked @ observable.numerator
        if observable.denominator is not None:
            # Euler's theorem: an operand is homogeneous in xf, with one degree for each leg.
            operands = np.einsum("pcxo,cx->po", stacked, xf) / tables[0].channels.shape[1]
            denominator = (operands @ observable.denominator)[:, None, None]
            ratio = (operands @ observable.numerator)[:, None, None] / denominator
            jacobian = (jacobian - ratio * (stacked @ observable.denominator)) / denominator
        jacobians.append(jacobian)
    return np.concatenate(jacobians)


def _differentiate_table(table: FkTable, x: np.ndarray, xf: np.ndarray) -> np.ndarray:
    nodes = x.searchsorted(table.x)
    gradient = np.zeros((len(table.weights), *xf.shape))
    for legs, weights in zip(table.channels, table.weights.swapaxes(0, 1), strict=True):
        if len(legs) == 1:
            gradient[:, legs[0], nodes] += weights
        else:
            gradient[:, legs[0], nodes] += weights @ xf[legs[1], nodes]
            gradient[:, legs[1], nodes] += xf[legs[0], nodes] @ weights
    return gradient
