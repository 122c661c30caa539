"""The games of a study, checked against its inputs and ready to be evaluated."""

import threading
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from pdfshap.config import StudySettings
from pdfshap.config.blocks import DEFAULT_WIDTH
from pdfshap.data.covariance import Subset, list_subsets
from pdfshap.data.inputs import Inputs
from pdfshap.games import sum_rules
from pdfshap.games.functions import Likelihood, validate_functions
from pdfshap.games.game import GameLikelihood
from pdfshap.games.perturbation import Bump, SampledPdf
from pdfshap.games.rules import GameRules, PolePolicy
from pdfshap.likelihood.contracted import ContractedLikelihood
from pdfshap.pdfs.bases import BASES
from pdfshap.studies.groups import Group, make_groups
from pdfshap.studies.loading import LoadedSet, StudyInputs, load_study_inputs
from shapcore.errors import InputError

_LIKELIHOOD_LOCK = threading.Lock()


@dataclass(frozen=True, eq=False)
class SetPlan(LoadedSet):
    """One set in the basis of the game, and its bumps by ascending x."""

    sampled: SampledPdf
    bumps: list[Bump]


@dataclass(frozen=True, eq=False)
class Plan(StudyInputs):
    """The inputs of a study, and its games. `names` lists the data sets, then the `functions`."""

    sets: Sequence[SetPlan]
    functions: Mapping[str, Likelihood]
    names: list[str]
    groups: list[Group]
    rules: GameRules
    pole_policy: PolePolicy
    seed: int

    @property
    def subsets(self) -> list[Subset]:
        """The subsets of the data that get Shapley values: the groups, then each data set."""
        return list_subsets((group.datasets for group in self.groups), len(self.names))

    @property
    def subset_names(self) -> list[str]:
        return [*(group.name for group in self.groups), *self.names]

    def select_groups(self, kind: str) -> list[Group]:
        return [group for group in self.groups if group.kind == kind]


@dataclass(frozen=True)
class LikelihoodCache:
    """Builds each likelihood once in the process that uses it, which is faster than sending it."""

    plan: Plan
    _likelihoods: dict[tuple[Inputs, bool], GameLikelihood] = field(
        default_factory=dict, init=False
    )

    def get_likelihood(self, set_plan: SetPlan) -> GameLikelihood:
        inputs, merge_v15 = key = set_plan.inputs, set_plan.sampled.has_symmetric_charm
        with _LIKELIHOOD_LOCK:
            if key not in self._likelihoods:
                tables = None
                if inputs.datasets:
                    merge_grids = self.plan.rules.amplitude_at == "x"
                    tables = ContractedLikelihood(inputs, merge_grids, merge_v15)
                self._likelihoods[key] = GameLikelihood(
                    self.plan.names, tables, self.plan.functions
                )
        return self._likelihoods[key]


def load_plan(settings: StudySettings, functions: Mapping[str, Likelihood] | None = None) -> Plan:
    """Load the inputs of `settings`. Each of the `functions` is one more data set."""
    functions = functions or {}
    if settings.closure and functions:
        raise InputError("closure cannot make pseudo-data for a function; omit one of them")
    source = load_study_inputs(settings, require_data=not functions)
    names = [*(dataset.name for dataset in source.inputs.datasets), *functions]
    groups = make_groups(settings, source.inputs.datasets, names)
    x = np.array(settings.x_values)
    sets = []
    for loaded, scale in zip(source.sets, settings.scales, strict=True):
        loaded.pdf.errors.require_band()
        loaded.pdf.require_x(x)
        validate_functions(functions, loaded.pdf, settings.pole_policy.drop_above)
        bumps = [Bump(center, width, scale) for center, width in settings.scan]
        _require_resolved(bumps, loaded.inputs.x)
        sampled = SampledPdf(loaded.pdf, BASES[settings.basis], np.r_[x, loaded.inputs.x])
        if settings.sum_rules != "none":
            central = sampled.basis.to_evolution @ sampled.sum_rule_xf[0]
            sum_rules.require_proton(loaded.pdf.name, central, sampled.photon_momenta[0])
        sets.append(SetPlan(**vars(loaded), sampled=sampled, bumps=bumps))
    # A function cannot be compared with that of an earlier run, so its games are never reused.
    digests = source.digests | {f"the function {name}": uuid.uuid4().hex for name in functions}
    options = settings.rules, settings.pole_policy, settings.seed
    return Plan(settings, sets, digests, functions, names, groups, *options)


def _require_resolved(bumps: Sequence[Bump], nodes: np.ndarray) -> None:
    """Reject a narrow bump that can fall between `nodes`, where φ would show the tables' grid."""
    if len(nodes) < 2:
        return
    log_nodes = np.log10(nodes)
    spacings = np.interp(np.log10([bump.x for bump in bumps]), log_nodes, np.gradient(log_nodes), 0)
    # Tables that are too coarse for the default width are point samples, not interpolation grids.
    min_widths = np.minimum(spacings / 2, DEFAULT_WIDTH)
    for bump, min_width in zip(bumps, min_widths, strict=True):
        if bump.width < min_width:
            raise InputError(
                f"width: the FK tables cannot resolve {bump.width:g} decades at x = {bump.x:g}; "
                f"use at least {np.ceil(100 * min_width) / 100:g}"
            )
