"""A few basis PDFs whose linear combinations are all the perturbed PDFs of one game.

A perturbed channel is the member, plus a multiple of the Gaussian, plus the corrections that
clipping makes, all times the channel's sum-rule factor. The channels without such a factor share
one basis PDF for the member, and a few for the corrections, which have low rank.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

# Corrections below this fraction of the largest bump are rounding errors.
_TOLERANCE = 1e-13


@dataclass(frozen=True, eq=False)
class Span:
    """The basis PDFs of one game. Number 0 always has the coefficient 1.

    Attributes:
        pdfs: x·f as [basis PDF, channel, node]. Most of their channels are zero.
        member_coefficients: The coefficients that give the unperturbed member.
        move_coefficients: What each move adds to them, [direction, basis PDF, move].
        factor_channels: The channel whose sum-rule factor multiplies each basis PDF.
    """

    pdfs: np.ndarray
    member_coefficients: np.ndarray
    move_coefficients: np.ndarray
    factor_channels: np.ndarray

    @property
    def size(self) -> int:
        return len(self.member_coefficients)

    def compute_coefficients(self, moves: np.ndarray, factors: np.ndarray | None) -> np.ndarray:
        """Return coefficients[direction, basis PDF, coalition].

        Args:
            moves: 1 where a coalition makes a move, [coalition, move].
            factors: The sum-rule factors [direction, channel, coalition], if they are applied.
        """
        coefficients = self.member_coefficients[:, None] + self.move_coefficients @ moves.T
        return coefficients if factors is None else coefficients * factors[:, self.factor_channels]


def build_span(
    member: np.ndarray,
    gaussians: np.ndarray,
    heights: np.ndarray,
    corrections: np.ndarray,
    channel_groups: Sequence[list[int]],
) -> Span:
    """Return the span of a member whose moves add `heights` · `gaussians` + `corrections`.

    Args:
        member: x·f as [channel, node].
        gaussians: The shapes of the bumps, [bump, node].
        heights: [channel, bump, direction, move].
        corrections: [direction, move, channel, node].
        channel_groups: The channels to span, in groups with one sum-rule factor. That of the first
            group is 1. The basis PDFs are in the order of the groups.
    """
    threshold = _TOLERANCE * abs(heights).max()
    is_corrected = (abs(corrections) > threshold).any(axis=1)
    bump_count, move_shape = len(gaussians), heights.shape[2:]
    pdfs, move_coefficients, member_indices = [], [], []
    factor_channels: list[int] = []
    for channels in channel_groups:
        smooth = np.zeros((1 + len(channels) * bump_count, *member.shape))
        smooth[0, channels] = member[channels]
        for index, channel in enumerate(channels):
            smooth[1 + index * bump_count :][:bump_count, channel] = gaussians
        pdfs.append(smooth)
        move_coefficients += [
            np.zeros((1, *move_shape)),
            heights[channels].reshape(-1, *move_shape),
        ]
        for direction in np.flatnonzero(is_corrected[:, channels].any(axis=(1, 2))):
            support = np.zeros(member.shape, bool)
            support[channels] = is_corrected[direction, channels]
            vectors, amounts = _factorize(corrections[direction], support, threshold)
            pdfs.append(vectors)
            move_coefficients.append(np.zeros((len(vectors), *move_shape)))
            move_coefficients[-1][:, direction] = amounts
        member_indices.append(len(factor_channels))
        factor_channels += [channels[0]] * (sum(map(len, pdfs)) - len(factor_channels))
    member_coefficients = np.zeros(len(factor_channels))
    member_coefficients[member_indices] = 1
    return Span(
        np.concatenate(pdfs),
        member_coefficients,
        np.concatenate(move_coefficients).swapaxes(0, 1),
        np.array(factor_channels),
    )


def _factorize(
    corrections: np.ndarray, support: np.ndarray, threshold: float
) -> tuple[np.ndarray, np.ndarray]:
    """Write corrections[move, channel, node] on `support` as amounts[PDF, move]ᵀ · pdfs."""
    matrix = corrections[:, support]
    _, singular_values, right = np.linalg.svd(matrix, full_matrices=False)
    rank = np.count_nonzero(singular_values > threshold)
    pdfs = np.zeros((rank, *support.shape))
    pdfs[:, support] = right[:rank]
    # Projecting gives exact zeros for the moves without a correction.
    return pdfs, right[:rank] @ matrix.T
