"""FK tables and observables, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pdfshap.pdfs.bases import EVOLUTION

# The coefficients of the operands in the numerator and, if there is one, in the denominator.
OPERATIONS: dict[str, tuple[list[int], list[int] | None]] = {
    "NULL": ([1], None),
    "ADD": ([1, 1], None),
    "SMT": ([1] * 10, None),
    "RATIO": ([1, 0], [0, 1]),
    "ASY": ([1, -1], [1, 1]),
    "SMN": ([1, 1, 0, 0], [0, 0, 1, 1]),
    "COM": ([1] * 10 + [0] * 10, [0] * 10 + [1] * 10),
}


@dataclass(frozen=True, eq=False)
class FkTable:
    """Weights that turn x·f at the starting scale into one number for each point.

    `channels[channel, leg]` indexes `bases.EVOLUTION`. DIS has one leg and
    `weights[point, channel, x]`; hadron collisions have two and `weights[point, channel, x1, x2]`.
    """

    x: np.ndarray
    channels: np.ndarray
    weights: np.ndarray

    def find_used_x(self) -> np.ndarray:
        """Return the nodes that have a non-zero weight."""
        used = np.atleast_1d(self.weights.any(axis=(0, 1)))
        return self.x[used if used.ndim == 1 else used.any(axis=0) | used.any(axis=1)]

    def convolve(self, xf: np.ndarray) -> np.ndarray:
        """Return values[..., point] from x·f[..., evolution function, x]."""
        pdfs = xf.reshape(-1, len(EVOLUTION), len(self.x))
        if self.channels.shape[1] == 1:
            values = np.tensordot(pdfs[:, self.channels[:, 0]], self.weights, ((1, 2), (1, 2)))
        else:
            # One leg after the other, so that no array has both x axes and all PDFs.
            first, second = pdfs.swapaxes(0, 1)[self.channels.T]
            values = np.transpose(
                [np.einsum("cmx,cmx->m", first @ w, second) for w in self.weights]
            )
        return values.reshape(*xf.shape[:-2], -1)


@dataclass(frozen=True, eq=False)
class Observable:
    """A prediction (numerator · t) / (denominator · t), where t holds the operands' values.

    A linear observable has no denominator. An operand with a single point is broadcast.
    """

    operands: tuple[FkTable, ...]
    numerator: np.ndarray
    denominator: np.ndarray | None

    @classmethod
    def from_operation(cls, operation: str, operands: Sequence[FkTable]) -> Observable:
        numerator, denominator = OPERATIONS[operation]
        return cls(
            tuple(operands),
            np.array(numerator, dtype=float),
            None if denominator is None else np.array(denominator, dtype=float),
        )

    @property
    def point_count(self) -> int:
        return len(self.operands[0].weights)

    def combine(self, values: Sequence[np.ndarray]) -> np.ndarray:
        """Return the prediction[..., point] from the values of each operand."""
        stacked = np.stack(np.broadcast_arrays(*values), axis=-1)
        numerator = stacked @ self.numerator
        return numerator if self.denominator is None else numerator / (stacked @ self.denominator)
