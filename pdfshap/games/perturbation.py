"""The perturbed PDFs of a game: calibrated bumps, clipping and the sum rules."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from pdfshap.games import sum_rules
from pdfshap.games.rules import AmplitudeAt, GameRules
from pdfshap.likelihood.span import Span, build_span
from pdfshap.pdfs.bases import FLAVORS, Basis
from pdfshap.pdfs.pooling import Ensemble
from shapcore.errors import InputError

DIRECTIONS = ("up", "down")


class SampledPdf:
    """The members of a set in the basis of the game, read once at `x` and on the sum-rule grid.

    Attributes:
        sum_rule_xf: x·f on the sum-rule grid, [member, function, x].
        has_symmetric_charm: Whether c = c̄, so that V15 = V in every perturbed PDF.
        photon_momenta: The momentum fraction of each member's photon.
        player_matrix: 1 where a player moves a function of the basis, [player, function].
    """

    def __init__(self, pdf: Ensemble, basis: Basis, x: np.ndarray) -> None:
        self.set, self.basis = pdf, basis
        self._x, nodes = np.unique(x), np.union1d(x, sum_rules.GRID)
        flavors = pdf.xf(nodes, extrapolate=True)
        sum_rule_indices = nodes.searchsorted(sum_rules.GRID)
        self._xf = basis.from_flavor @ flavors.take(nodes.searchsorted(self._x), axis=-1)
        self.sum_rule_xf = basis.from_flavor @ flavors.take(sum_rule_indices, axis=-1)
        charm, anticharm = (flavors[:, FLAVORS.index(name)] for name in ("c", "cbar"))
        self.has_symmetric_charm = np.array_equal(charm, anticharm)
        self.photon_momenta = pdf.photon_xf(nodes)[:, sum_rule_indices] @ sum_rules.TRAPEZOID
        self.player_matrix = 1.0 * (np.arange(len(basis.players))[:, None] == basis.player_of)

    def get_xf(self, x: np.ndarray, members: int | slice = slice(None)) -> np.ndarray:
        """Return x·f as [member, function, x], or as [function, x] for one member."""
        indices = self._x.searchsorted(x).clip(max=len(self._x) - 1)
        if not np.array_equal(self._x[indices], x):
            return self.basis.from_flavor @ self.set.xf(x, extrapolate=True)[members]
        return self._xf[members].take(indices, axis=-1)

    def compute_amplitudes(self, x: float) -> np.ndarray:
        """Return the signed distances to the edges of the 68% band, [direction, function]."""
        down, up = self.set.errors.compute_band(self.get_xf(np.array([x]))[..., 0])
        return np.array([up, -down])


@dataclass(frozen=True)
class Bump:
    """A Gaussian in log₁₀ x, `width` decades wide and `scale` times as high as the band at `x`."""

    x: float
    width: float
    scale: float = 1.0

    def compute_shape(self, grid: np.ndarray) -> np.ndarray:
        return self.scale * np.exp(-0.5 * (np.log10(grid / self.x) / self.width) ** 2)


@dataclass(frozen=True, eq=False)
class Perturbation:
    """Bumps that can be added to any member. Each flavor is one player for each bump.

    Players are ordered by bump, then by flavor. A move is one flavor adding a pattern of bumps.
    Clipping acts on the sum of a flavor's bumps, so with it every non-empty set of bumps is a
    pattern, and without it every single bump.
    """

    pdf: SampledPdf
    bumps: Sequence[Bump]
    rules: GameRules
    _shift_cache: dict[bytes, np.ndarray] = field(default_factory=dict, init=False)

    @property
    def player_count(self) -> int:
        return len(self.bumps) * len(self.pdf.basis.players)

    def compute_xf(
        self, member: int, grid: np.ndarray, coalitions: np.ndarray, restore_sum_rules: bool = True
    ) -> np.ndarray:
        """Return the perturbed x·f as [direction, coalition, evolution channel, x]."""
        xf = self.pdf.get_xf(grid, member)
        shifts = self._clip_shifts(xf, self._compute_shifts(grid, self.rules.amplitude_at))
        moves = self.select_moves(coalitions).reshape(len(coalitions), len(self._patterns), -1)
        moved = xf + np.einsum("kmf,dmfx->dkfx", moves @ self.pdf.player_matrix, shifts)
        perturbed = self.pdf.basis.to_evolution @ moved
        if restore_sum_rules and (factors := self.compute_factors(member, coalitions)) is not None:
            perturbed *= factors.swapaxes(1, 2)[..., None]
        return perturbed

    def make_span(self, member: int, grids: Sequence[np.ndarray], omit_v15: bool) -> Span:
        """Return the span of the member's perturbed PDFs, on the concatenation of `grids`."""
        nodes = np.concatenate(grids)
        xf = self.pdf.get_xf(nodes, member)
        shifts = gaussian_shifts = self._compute_shifts(nodes, "x")
        if self.rules.amplitude_at == "grid_node":
            shifts = np.concatenate([self._compute_shifts(g, "grid_node") for g in grids], axis=-1)
        corrections = self._clip_shifts(xf, shifts) - gaussian_shifts
        rotated = self._rotation.swapaxes(0, 1) @ corrections[:, :, None]
        return build_span(
            member=self.pdf.basis.to_evolution @ xf,
            gaussians=np.array([bump.compute_shape(nodes) for bump in self.bumps]),
            heights=self._channel_heights,
            corrections=rotated.reshape(len(DIRECTIONS), -1, *xf.shape),
            channel_groups=sum_rules.group_channels(self.rules.sum_rules, omit_v15),
        )

    def select_moves(self, coalitions: np.ndarray) -> np.ndarray:
        """Return 1 where a coalition makes a move, as [coalition, move]."""
        if not self.rules.clip or len(self.bumps) == 1:
            return coalitions.astype(float)
        by_bump = coalitions.reshape(len(coalitions), 1, len(self.bumps), -1)
        is_pattern = (by_bump == self._patterns[..., None]).all(axis=2)
        return is_pattern.reshape(len(coalitions), -1).astype(float)

    def compute_factors(self, member: int, coalitions: np.ndarray) -> np.ndarray | None:
        """Return the sum-rule factors [direction, channel, coalition]; None without sum rules."""
        if self.rules.sum_rules == "none":
            return None
        through_singlet = np.zeros(len(coalitions), bool)
        if self.rules.sum_rules == "spectators":
            singlet, gluon = self.pdf.basis.player_of[[sum_rules.SINGLET, sum_rules.GLUON]]
            is_moved = coalitions.reshape(len(coalitions), len(self.bumps), -1).any(axis=1)
            through_singlet = is_moved[:, gluon] & ~is_moved[:, singlet]
        xf = self.pdf.sum_rule_xf[member]
        shifts = self._clip_shifts(xf, self._sum_rule_shifts)
        unperturbed = (self.pdf.basis.to_evolution * sum_rules.integrate(xf).T).sum(axis=1)
        by_move = np.einsum("cpf,dmfc->dcmp", self._rotation, sum_rules.integrate(shifts))
        changes = by_move.reshape(*by_move.shape[:2], -1) @ self.select_moves(coalitions).T
        with np.errstate(divide="ignore", invalid="ignore"):
            factors = sum_rules.compute_factors(
                unperturbed[:, None] + changes, self.pdf.photon_momenta[member], through_singlet
            )
        if not np.isfinite(factors).all():
            raise InputError(
                f"{self.pdf.set.name}: the gluon or a valence distribution integrates to zero, "
                "so the sum rules cannot be restored; set sum_rules: none"
            )
        return factors

    def _compute_shifts(self, grid: np.ndarray, amplitude_at: AmplitudeAt) -> np.ndarray:
        """Return what each pattern adds before clipping, [direction, pattern, function, x]."""
        key = amplitude_at.encode() + grid.tobytes()
        if key not in self._shift_cache:
            amplitudes = self._amplitudes
            if amplitude_at == "grid_node":
                nearest_nodes = (grid[abs(grid - bump.x).argmin()] for bump in self.bumps)
                amplitudes = np.array([self.pdf.compute_amplitudes(x) for x in nearest_nodes])
            shapes = np.array([bump.compute_shape(grid) for bump in self.bumps])
            by_bump = amplitudes[..., None] * shapes[:, None, None]
            self._shift_cache[key] = np.einsum("mb,bdfx->dmfx", self._patterns, by_bump)
        return self._shift_cache[key]

    def _clip_shifts(self, xf: np.ndarray, shifts: np.ndarray) -> np.ndarray:
        """Limit `shifts` so that no non-negative value of `xf` becomes negative."""
        return np.maximum(shifts, np.where(xf >= 0, -xf, -np.inf)) if self.rules.clip else shifts

    @cached_property
    def _patterns(self) -> np.ndarray:
        """1 where a pattern has a bump, [pattern, bump]."""
        count = len(self.bumps)
        if not self.rules.clip:
            return np.eye(count)
        return 1.0 * (np.arange(1, 2**count)[:, None] >> np.arange(count) & 1)

    @cached_property
    def _sum_rule_shifts(self) -> np.ndarray:
        return self._compute_shifts(sum_rules.GRID, self.rules.amplitude_at)

    @cached_property
    def _amplitudes(self) -> np.ndarray:
        """The band at the center of each bump, [bump, direction, function]."""
        return np.array([self.pdf.compute_amplitudes(bump.x) for bump in self.bumps])

    @cached_property
    def _rotation(self) -> np.ndarray:
        """How a flavor's functions enter each evolution channel, [channel, flavor, function]."""
        return self.pdf.basis.to_evolution[:, None] * self.pdf.player_matrix

    @cached_property
    def _channel_heights(self) -> np.ndarray:
        """The coefficient of each bump's shape, [channel, bump, direction, move]."""
        heights = np.einsum("cpf,bdf,mb->cbdmp", self._rotation, self._amplitudes, self._patterns)
        return heights.reshape(*heights.shape[:3], -1)
