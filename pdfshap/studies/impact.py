"""What measurements outside a fit would add to the data that are in it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd

from pdfshap.config import ImpactSettings
from pdfshap.data.covariance import Subset
from pdfshap.data.names import match_datasets
from pdfshap.data.predictor import Predictor
from pdfshap.games.game import Part
from pdfshap.studies.closure import project_datasets
from pdfshap.studies.diagnostics import MIN_PHI
from pdfshap.studies.forecast import MAX_CANDIDATES, forecast_variance_reductions
from pdfshap.studies.groups import Group
from pdfshap.studies.plan import Plan, load_plan
from pdfshap.studies.predictions import load_set_observables
from pdfshap.studies.scan import Scan
from pdfshap.studies.tables import make_table
from pdfshap.studies.tails import MAX_TAIL_SHARE
from shapcore.errors import InputError

ALL_CANDIDATES = "all candidates"
_FIT_SUBSET = 1


@dataclass(frozen=True, eq=False)
class ImpactPlan(Plan):
    """Its groups are all data, the fit, and then each candidate with the fit and alone.

    Attributes:
        candidates: The data sets outside the fit, of which some are `projected`.
        observables: The predictions to forecast, for each set.
    """

    candidates: Subset
    projected: Subset
    observables: Sequence[Predictor]
    tolerance: float


def load_impact_plan(settings: ImpactSettings) -> ImpactPlan:
    plan = load_plan(settings.with_candidates())
    excluded = plan.settings.excluded_names
    candidates = match_datasets("candidates", settings.candidate_names, plan.names, excluded)
    fit = tuple(index for index in range(len(plan.names)) if index not in candidates)
    if not fit:
        raise InputError("candidates: no data set is left in the fit; list some in dataset_inputs")
    if len(candidates) > MAX_CANDIDATES and (settings.observables or settings.tolerance != 1):
        raise make_candidate_limit_error(len(candidates))
    additions = {ALL_CANDIDATES: candidates} if len(candidates) > 1 else {}
    additions |= {plan.names[index]: (index,) for index in candidates}
    groups = [plan.groups[0], Group("fit", "fit", fit)]
    for name, datasets in additions.items():
        groups.append(Group(name, "added", tuple(sorted(fit + datasets))))
        groups.append(Group(name, "candidate", datasets))
    sets = plan.sets
    if projected := tuple(i for i in candidates if settings.is_projected(plan.names[i])):
        sets = [
            replace(s, inputs=project_datasets(s.inputs, s.sampled, plan.rules, projected))
            for s in sets
        ]
    observables, digests = load_set_observables(settings.observables, plan)
    return ImpactPlan(
        **vars(replace(plan, groups=groups, sets=sets, digests=digests)),
        candidates=candidates,
        projected=projected,
        observables=observables,
        tolerance=settings.tolerance,
    )


def make_candidate_limit_error(count: int) -> InputError:
    return InputError(
        f"candidates: the forecast takes at most {MAX_CANDIDATES} data sets, got {count}; "
        "list fewer"
    )


def tabulate_gains(scan: Scan) -> pd.DataFrame:
    """Return the table of `Impact` for one set."""
    added, alone = (slice(first, len(scan.plan.groups), 2) for first in (2, 3))

    def subtract_fit(array: np.ndarray, axis: int) -> np.ndarray:
        by_subset = np.moveaxis(array, axis, 0)
        difference = by_subset[added] - np.nan_to_num(by_subset[_FIT_SUBSET])
        return np.moveaxis(np.where(np.isnan(by_subset[alone]), np.nan, difference), 0, axis)

    games = replace(
        scan.games,
        values=subtract_fit(scan.games.values, axis=3),
        mean_interactions=subtract_fit(scan.games.mean_interactions, axis=2),
    )
    gains = replace(scan, games=games)
    gain, direct = gains.phi, gains.direct
    fit, direct_fit = (
        np.broadcast_to(np.nan_to_num(band.median[:, [_FIT_SUBSET]]), gain.median.shape)
        for band in (scan.phi, scan.direct)
    )
    single = scan.single[Part.DIRECT]
    pulls = scan.summarize(scan.games.odd[:, :, :, alone]).median
    table = make_table(
        scan.label,
        {"x": scan.x, "candidate": scan.plan.subset_names[added], "player": scan.players},
        gain=gain.median,
        low=gain.low,
        high=gain.high,
        fit=fit,
        share=_compute_share(gain.median, fit),
        pull=pulls[:, Part.FULL],
        direct=direct.median,
        sum_rule=gain.median - direct.median,
        amplitude_error=gain.amplitude_error,
        total_error=gain.total_error,
        direct_error=direct.total_error,
        direct_fit=direct_fit,
        direct_share=_compute_share(direct.median, direct_fit),
        direct_pull=pulls[:, Part.DIRECT],
        single_flavor=single.median[:, alone].mean(axis=2),
        single_flavor_error=single.total_error[:, alone].mean(axis=2),
        tail_share=scan.tail_shares[:, alone],
    )
    return table if scan.set.has_band else table.assign(low=np.nan, high=np.nan, total_error=np.nan)


def find_peak_gains(table: pd.DataFrame) -> pd.DataFrame:
    """Return each candidate's largest direct gain outside the tails, in descending order."""
    rows = table[table.tail_share <= MAX_TAIL_SHARE].sort_values("direct", ascending=False)
    return rows.drop_duplicates("candidate")


def _compute_share(gain: np.ndarray, fit: np.ndarray) -> np.ndarray:
    """φ can have either sign or vanish, so a plain ratio would have poles."""
    return gain / np.maximum(abs(fit) + abs(gain), MIN_PHI)


def tabulate_forecasts(plan: ImpactPlan, set_index: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the forecasts of one set: for its players at each x, and for the observables."""
    set_plan = plan.sets[set_index]
    pdf, basis, x = set_plan.pdf, set_plan.sampled.basis, [bump.x for bump in set_plan.bumps]
    xf = (basis.player_weights @ set_plan.sampled.get_xf(np.array(x))).swapaxes(1, 2)
    predictor = plan.observables[set_index]
    values = np.hstack([xf.reshape(len(xf), -1), predictor.predict(pdf, range(len(xf)))])
    forecast = forecast_variance_reductions(
        set_plan.inputs, pdf, plan.candidates, values, plan.tolerance
    )
    names = [plan.names[index] for index in plan.candidates]

    def tabulate(labels: list[tuple], columns: list[str], rows: slice) -> pd.DataFrame:
        keys = [(set_plan.label, *label, name) for label in labels for name in names]
        return pd.DataFrame(keys, columns=["pdf", *columns, "candidate"]).assign(
            variance_reduction=forecast.shares[rows].ravel(),
            error=forecast.errors[rows].ravel(),
            sum_error=forecast.sum_errors[rows].repeat(len(names)),
        )

    cells = list(product(x, basis.players))
    return (
        tabulate(cells, ["x", "player"], slice(len(cells))),
        tabulate(predictor.points, ["observable", "point"], slice(len(cells), None)),
    )
