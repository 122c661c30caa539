"""The error that a finite sample of replicas causes through the amplitudes of the bumps.

χ² is nearly quadratic in the signed amplitudes a, so that in each direction
φᵢ = aᵢ (gᵢ + Σⱼ Hᵢⱼ aⱼ). The interactions of the two directions determine g and H. Resampling the
replicas gives the distribution of a, and thereby that of φ, without evaluating any further game.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from pdfshap.games.perturbation import Bump, SampledPdf

# The weights of v₊ and v₋ in φ, and in its odd part.
EVEN_WEIGHTS, ODD_WEIGHTS = (0.5, 0.5), (0.5, -0.5)
_RESAMPLE_COUNT = 200
# Below this ratio of the two directions' amplitudes, they cannot separate g from H.
_MIN_AMPLITUDE_RATIO = 0.1


@dataclass(frozen=True, eq=False)
class Amplitudes:
    """The signed amplitudes of the bumps at their centers, after clipping.

    Attributes:
        values: [x, direction, player].
        resampled: Those of bootstrap samples, [x, sample, direction, player]. A Hessian set has
            one sample, the values themselves.
    """

    values: np.ndarray
    resampled: np.ndarray

    @classmethod
    def from_bumps(cls, pdf: SampledPdf, bumps: Sequence[Bump], clip: bool, seed: int) -> Self:
        errors, random = pdf.set.errors, np.random.default_rng(seed)
        replica_count = errors.member_count - 1
        samples = 1 + random.integers(replica_count, size=(replica_count, _RESAMPLE_COUNT))

        def compute_amplitudes(xf: np.ndarray, scale: float) -> np.ndarray:
            down, up = scale * np.array(errors.compute_band(xf))
            if clip:
                down = np.where(xf[0] >= 0, np.minimum(down, xf[0]), down)
            return np.stack([up, -down], axis=-2) @ pdf.player_matrix.T

        values, resampled = [], []
        for bump in bumps:
            xf = pdf.get_xf(np.array([bump.x]))[..., 0]
            values.append(compute_amplitudes(xf, bump.scale))
            if errors.kind == "replicas":
                # Member 0 is the mean of the replicas, so it follows the sample.
                central = xf[0] + xf[samples].mean(axis=0) - xf[1:].mean(axis=0)
                resampled.append(compute_amplitudes(np.r_[[central], xf[samples]], bump.scale))
            else:
                resampled.append(values[-1][None])
        return cls(np.array(values), np.array(resampled))

    def merge_bumps(self) -> Self:
        """Return the amplitudes of one game, whose players are those of all bumps in order."""
        return type(self)(
            *(np.concatenate(a, axis=-1)[None] for a in (self.values, self.resampled))
        )

    def fit_parabolas(self, changes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Solve changes[x, subset, direction, player] = ga + Ha² for g and H, without direction."""
        up, down = self.values[:, None, 0], self.values[:, None, 1]
        change_up, change_down = changes[:, :, 0], changes[:, :, 1]
        is_two_sided = np.minimum(up, -down) > _MIN_AMPLITUDE_RATIO * np.maximum(up, -down)
        determinant = np.where(is_two_sided, up * down * (down - up), 0)
        gradient = _divide_or_zero(change_up * down**2 - change_down * up**2, determinant)
        even_part = change_up + change_down - gradient * (up + down)
        return gradient, _divide_or_zero(even_part, up**2 + down**2)

    def propagate_to_values(self, interactions: np.ndarray, weights: Sequence[float]) -> np.ndarray:
        """Return the error [x, subset, player] of the Shapley values of Σ weights[d] · v_d.

        `interactions` is [x, subset, direction, player, player].
        """
        products = self.values[:, None, :, :, None] * self.values[:, None, :, None, :]
        hessian = _divide_or_zero((interactions * products).sum(2), np.square(products).sum(2))
        gradient, curvature = self.fit_parabolas(interactions.diagonal(axis1=-2, axis2=-1))
        players = np.arange(gradient.shape[-1])
        hessian[..., players, players] = curvature
        coefficients = np.concatenate([gradient[..., None], hessian], axis=-1)
        errors = np.empty_like(gradient)
        for index, samples in enumerate(self.resampled):
            factors = np.concatenate([np.ones_like(samples[..., :1]), samples], axis=-1)
            terms = np.einsum("d,sdi,sdj->ijs", weights, samples, factors)
            terms -= terms.mean(axis=-1, keepdims=True)
            deviations = coefficients[index].swapaxes(0, 1) @ terms
            errors[index] = np.linalg.norm(deviations, axis=-1).T / np.sqrt(len(samples))
        return errors

    def propagate_to_single(self, changes: np.ndarray) -> np.ndarray:
        """Return the error of the single-player changes[x, subset, direction, player] of χ²."""
        gradient, curvature = (term[:, :, None] for term in self.fit_parabolas(changes))
        linear, square = (
            term - term.mean(axis=1, keepdims=True) for term in (self.resampled, self.resampled**2)
        )
        variance = (
            gradient**2 * (linear**2).mean(axis=1, keepdims=True)
            + 2 * gradient * curvature * (linear * square).mean(axis=1, keepdims=True)
            + curvature**2 * (square**2).mean(axis=1, keepdims=True)
        )
        return np.sqrt(variance.clip(0))


def _divide_or_zero(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    return numerator / np.where(denominator == 0, np.inf, denominator)
