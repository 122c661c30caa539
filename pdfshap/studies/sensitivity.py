"""L2 sensitivity (arXiv:2306.03918), and its comparison with the Shapley values.

S = cov(χ², f) / σ_f over the set's one-sigma directions: the change of χ² when f rises by one
sigma, and all else follows the set's correlations. For a Hessian set this is ∇χ²·∇f / |∇f|.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pdfshap.config import StudySettings
from pdfshap.data.covariance import Subset, list_subsets
from pdfshap.likelihood.plain import PlainLikelihood
from pdfshap.pdfs.bases import BASES, TO_EVOLUTION, Basis
from pdfshap.studies.groups import Group, make_groups
from pdfshap.studies.loading import LoadedSet, StudyInputs, load_study_inputs
from pdfshap.studies.plan import load_plan
from pdfshap.studies.scan import Scan, run_scans
from pdfshap.studies.shards import ShardStore
from pdfshap.studies.tables import make_table
from pdfshap.studies.tails import MAX_TAIL_SHARE

_CELL = ["x", "player"]
_MIN_EFFECT, _MAX_NULL_EFFECT = 1.0, 0.1  # in units of χ²
_MIN_SIGNIFICANCE = 3.0  # standard errors


@dataclass(frozen=True, eq=False)
class SensitivityMap:
    """The sensitivities of one set, in units of χ².

    Attributes:
        names: The subsets of the data: `group_count` groups, and then each data set.
        values: [x, subset, player].
        errors: The standard errors due to the finite number of replicas; 0 for a Hessian set.
    """

    label: str
    x: np.ndarray
    names: list[str]
    group_count: int
    players: tuple[str, ...]
    values: np.ndarray
    errors: np.ndarray

    @property
    def dataset_slice(self) -> slice:
        return slice(self.group_count, None)

    def to_frame(self, **columns: np.ndarray) -> pd.DataFrame:
        """Return the table of `value` and `error`, with further `columns` of the same shape."""
        axes = {"x": self.x, "data": self.names, "player": self.players}
        return make_table(self.label, axes, value=self.values, error=self.errors, **columns)


def load_sensitivity_inputs(settings: StudySettings) -> StudyInputs:
    source = load_study_inputs(settings)
    return replace(source, sets=[loaded.select_all_members() for loaded in source.sets])


def _compute_chi2_shifts(loaded: LoadedSet, subsets: Sequence[Subset]) -> np.ndarray:
    """Return the change of χ² along each one-sigma direction, [direction, subset]."""
    inputs, model = loaded.inputs, loaded.pdf.errors
    likelihood = PlainLikelihood(inputs)
    xf = TO_EVOLUTION @ loaded.pdf.xf(inputs.x, extrapolate=True)

    def compute_shifts(members: np.ndarray) -> np.ndarray:
        return model.compute_shifts(likelihood.compute_chi2(inputs.convolve(members), subsets))

    if model.kind != "symmhessian":
        return compute_shifts(xf)
    # A one-sided difference would include the curvature of χ², which is as large as its slope.
    return (compute_shifts(xf) - compute_shifts(2 * xf[0] - xf)) / 2


def _compute_map(
    loaded: LoadedSet, groups: Sequence[Group], basis: Basis, x: np.ndarray
) -> SensitivityMap:
    inputs, pdf, model = loaded.inputs, loaded.pdf, loaded.pdf.errors
    xf_shifts = model.compute_shifts(basis.player_weights @ basis.from_flavor @ pdf.xf(x))
    subsets = list_subsets((group.datasets for group in groups), len(inputs.datasets))
    chi2_shifts = _compute_chi2_shifts(loaded, subsets)
    sigma = np.linalg.norm(xf_shifts, axis=0)
    directions = np.divide(xf_shifts, sigma, out=np.zeros_like(xf_shifts), where=sigma > 0)
    values = np.einsum("ds,dpx->xsp", chi2_shifts, directions, optimize=True)
    errors = np.zeros_like(values)
    if model.kind == "replicas":
        # Each value is a sum of one term for each replica, whose spread gives its error.
        squares = np.einsum("ds,dpx->xsp", chi2_shifts**2, directions**2, optimize=True)
        errors = np.sqrt(np.maximum(squares - values**2 / len(directions), 0))
    names = [*(group.name for group in groups), *inputs.covariance.names]
    return SensitivityMap(loaded.label, x, names, len(groups), basis.players, values, errors)


def compute_sensitivity_maps(source: StudyInputs) -> list[SensitivityMap]:
    """Return the sensitivities of each set, at the config's x, for its groups and data sets."""
    settings, inputs = source.settings, source.inputs
    groups = make_groups(settings, inputs.datasets, inputs.covariance.names)
    x = np.sort(settings.x_values)
    return [_compute_map(loaded, groups, BASES[settings.basis], x) for loaded in source.sets]


def run_central_scans(settings: StudySettings, store: ShardStore) -> list[Scan]:
    """Return the games of each set's central member, at the same x and for the same subsets."""
    return run_scans(load_plan(settings.model_copy(update={"members": "central"})), store)


def tabulate_comparison(sensitivity: SensitivityMap, scan: Scan) -> pd.DataFrame:
    """Return the sensitivities beside the central member's φ, its direct part and its odd part."""
    return sensitivity.to_frame(
        phi=scan.phi.median,
        direct=scan.direct.median,
        direct_error=scan.direct.total_error,
        direct_odd=scan.direct_odd.median,
        direct_odd_error=scan.direct_odd.total_error,
        tail_share=scan.tail_shares,
    )


@dataclass(frozen=True, eq=False)
class Comparison:
    """Where the two measures agree and differ, for single data sets.

    The tables have the columns of `tabulate_comparison`, and are sorted by decreasing effect. A
    value is significant if it exceeds both one unit of χ² and three standard errors.

    Attributes:
        significant: The significant sensitivities.
        opposed: Two of those, of opposite sign and at one x and player, with the largest minimum.
        indirect: Those of data sets that do not respond to the local move of the player.
        balanced: Data sets whose sensitivity to a player is below one unit at every x where the
            direct part of φ is significant.
        same_leader: For each x and player where both measures are significant, whether the same
            data set leads in both.
        same_sign: For each significant sensitivity whose odd part is significant, whether their
            signs agree.
    """

    significant: pd.DataFrame
    opposed: pd.DataFrame
    indirect: pd.DataFrame
    balanced: pd.DataFrame
    same_leader: pd.Series
    same_sign: pd.Series


def _is_significant(values: pd.Series, errors: pd.Series) -> pd.Series:
    return values > np.maximum(_MIN_EFFECT, _MIN_SIGNIFICANCE * errors)


def _find_opposed_pair(significant: pd.DataFrame) -> pd.DataFrame:
    values = significant.groupby(_CELL).value
    strength = np.minimum(values.max(), -values.min())
    if not (strength > 0).any():
        return significant.head(0)
    cell = strength.idxmax()
    return significant.loc[[values.idxmax()[cell], values.idxmin()[cell]]]


def compare_with_shapley(sensitivity: SensitivityMap, scan: Scan) -> Comparison:
    table = tabulate_comparison(sensitivity, scan)
    table = table[table.data.isin(sensitivity.names[sensitivity.dataset_slice])]
    significant = table[_is_significant(table.value.abs(), table.error)]
    significant = significant.sort_values("value", key=abs, ascending=False, kind="stable")
    is_reliable = table.tail_share <= MAX_TAIL_SHARE
    constraining = table[is_reliable & _is_significant(table.direct, table.direct_error)]
    constraining = constraining.sort_values("direct", ascending=False, kind="stable")
    leaders = significant.drop_duplicates(_CELL).merge(
        constraining.drop_duplicates(_CELL), on=_CELL
    )
    has_pull = _is_significant(significant.direct_odd.abs(), significant.direct_odd_error)
    pulling = significant[has_pull & (significant.tail_share <= MAX_TAIL_SHARE)]
    is_indirect = significant[["direct", "direct_odd"]].abs().max(axis=1) < _MAX_NULL_EFFECT
    # The peak over x, so that a sensitivity that only crosses zero does not count.
    peaks = (
        constraining.value.abs().groupby([constraining.data, constraining.player]).transform("max")
    )
    return Comparison(
        significant=significant,
        opposed=_find_opposed_pair(significant),
        indirect=significant[is_indirect],
        balanced=constraining[peaks < _MIN_EFFECT],
        same_leader=leaders.data_x == leaders.data_y,
        same_sign=pulling.value * pulling.direct_odd > 0,
    )
