"""The demo: a replica scan of the starter set, with L2 sensitivities and uncertainty sources."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from pdfshap import starter
from pdfshap.config.ensembles import UncertaintySettings
from pdfshap.reporting.ensemble_findings import describe_breakdown, describe_sensitivity
from pdfshap.results import study
from pdfshap.studies.plan import Plan
from pdfshap.studies.scan import run_scans
from pdfshap.studies.sensitivity import (
    SensitivityMap,
    compare_with_shapley,
    compute_sensitivity_maps,
)
from pdfshap.studies.shards import ShardStore
from pdfshap.studies.uncertainty import (
    VarianceBreakdown,
    compute_breakdowns,
    load_uncertainty_inputs,
)
from shapcore.runtime.config.loading import load_config

if TYPE_CHECKING:
    from pdfshap.reporting.page import Page

OVERRIDES = {"members": "replicas", "profiles": "experiment"}
_OBSERVABLES = (
    "HERA_NC_300GEV_EP-SIGMARED",
    "HERA_CC_318GEV_EP-SIGMARED",
    "HERA_CC_318GEV_EM-SIGMARED",
)


@dataclass(frozen=True, eq=False, repr=False)
class DemoStudy(study.Study):
    """A `Study` of one set whose findings and report include two further studies."""

    sensitivity: SensitivityMap
    breakdowns: Sequence[VarianceBreakdown]

    @cached_property
    def findings(self) -> list[str]:
        """The conclusions that open the report."""
        comparison = compare_with_shapley(self.sensitivity, self.scans[0])
        return [
            *super().findings,
            *describe_sensitivity(comparison),
            *map(describe_breakdown, self.breakdowns),
        ]

    def build_page(self) -> Page:
        from pdfshap.reporting import sensitivity, uncertainty

        page = super().build_page()
        sensitivity.add_sections(page, [self.sensitivity], self.scans)
        uncertainty.add_sections(page, self.breakdowns)
        return page


def _compute_demo(plan: Plan, store: ShardStore) -> DemoStudy:
    observables = [
        entry.model_dump(include={"dataset", "variant", "cuts"})
        for entry in plan.settings.dataset_inputs
        if entry.dataset in _OBSERVABLES
    ]
    settings = load_config(UncertaintySettings, starter.CONFIG, {"observables": observables})
    scans = run_scans(plan, store)
    (sensitivity,) = compute_sensitivity_maps(plan)
    source = load_uncertainty_inputs(settings)
    breakdowns = compute_breakdowns(source, store.with_subdirectory("uncertainty"))
    return DemoStudy(plan, scans, sensitivity, breakdowns)


STUDY = replace(study.STUDY, compute=_compute_demo)
