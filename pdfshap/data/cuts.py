"""Selection of the points of a measurement: NNPDF's standard cuts, filter rules, explicit cuts.

nnpdf-data has no cuts. standard_cuts.yaml has those of the validphys that is released with it.
"""

import functools
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from pdfshap.data.catalog import (
    find_published_name,
    list_dataset_names,
    read_cached_yaml,
    read_theory_card,
)
from pdfshap.data.commondata import Measurement
from pdfshap.data.cut_settings import CutSettings, ExplicitCuts, FilterRule, Range
from pdfshap.data.expressions import evaluate_expression
from shapcore.errors import InputError, suggest_name
from shapcore.runtime.config.normalization import canonicalize_name

_EXPLICIT_CUTS_HINT = "give it `cuts`: none, {keep: [indices]} or ranges such as {Q2: {min: 10}}"
_CONSTRAINT_PREFIXES = ("NNPDF", "POS", "INTEG")  # positivity and integrability sets of a fit
# The names of validphys's rules for variables that nnpdf-data names otherwise.
_VARIABLE_ALIASES = (
    ("eta", "y"),
    ("etay", "y"),
    ("etay", "eta"),
    ("yQQ", "y_ttBar"),
    ("yQ", "y_t"),
)
_DIS_RULES = (
    FilterRule(process_type="DIS_ALL", rule="Q2 > q2min and W2 > w2min"),
    FilterRule(process_type="DIS_NC_CHARM", fns="FONLL-A", rule="Q2 > 4 and (Q2 > 10 or x > 1e-3)"),
    FilterRule(process_type="DIS_NC_CHARM", fns="FONLL-C", ic=True, rule="Q2 > 8"),
    FilterRule(process_type="DIS_NC_CHARM", fns="FONLL-E", ic=True, rule="Q2 > 8"),
)


@dataclass(frozen=True)
class StandardCuts:
    """The rule of each known hadronic data set, or None if it is uncut, and their origin."""

    rules: dict[str, str | None]
    origin: str


@functools.cache
def load_standard_cuts(data_version: str | None = None) -> StandardCuts:
    """Return the cuts for a version of nnpdf-data, by default the installed one."""
    content = read_cached_yaml(Path(__file__).with_name("standard_cuts.yaml"))
    rules = dict.fromkeys(content["uncut"]) | content["rules"]
    release = tuple(map(int, re.findall(r"\d+", data_version or version("nnpdf-data"))))
    if release <= (4, 1, 5):
        return StandardCuts(rules, "validphys 4.1.5")
    return StandardCuts(rules | content["later_rules"], "validphys after 4.1.5 (e6c72e554)")


@dataclass(frozen=True)
class _RuleContext:
    """The variables that a rule can refer to."""

    measurement: Measurement
    settings: CutSettings
    theory_id: int | None
    local_variables: dict[str, Any] = field(default_factory=dict)

    @functools.cached_property
    def theory_card(self) -> dict[str, Any]:
        if card := read_theory_card(self.theory_id):
            return card
        theory = "this theory" if self.theory_id is None else f"theory {self.theory_id}"
        raise InputError(
            f"{self.measurement.name}: its standard cuts are not known for {theory}; "
            f"{_EXPLICIT_CUTS_HINT}, or name the NNPDF theory whose cuts apply with "
            "`cuts: {theory_id: 708}`"
        )

    @functools.cached_property
    def _variables(self) -> dict[str, Any]:
        kinematics, values = dict(self.measurement.kinematics), self.measurement.values
        if {"x", "Q2"} <= kinematics.keys():
            kinematics["W2"] = kinematics["Q2"] * (1 - kinematics["x"]) / kinematics["x"]
        aliases = {
            alias: kinematics[name] for alias, name in _VARIABLE_ALIASES if name in kinematics
        }
        limits = self.settings.model_dump(include={"q2min", "w2min", "maxtau"})
        points = {"idat": np.arange(len(values)), "central_value": values}
        return aliases | kinematics | limits | points

    def get_variable(self, name: str) -> Any:
        if name == "PTO":
            return self.theory_card["PTO"]
        variables = self._variables | self.local_variables
        if (name := canonicalize_name(name, variables)) not in variables:
            hint = suggest_name(name, self.measurement.kinematics)
            raise InputError(f"{self.measurement.name}: no variable {name!r} to cut; {hint}")
        return variables[name]

    def is_applicable(self, rule: FilterRule) -> bool:
        process_type, requested = self.measurement.process_type, (rule.process_type or "").upper()
        is_target = (
            requested == process_type
            or (requested == "DIS_ALL" and process_type.startswith("DIS"))
            or (rule.dataset and find_published_name(rule.dataset) == self.measurement.name)
        )
        return bool(
            is_target
            and (rule.pto is None or rule.matches_order(self.theory_card["PTO"]))
            and (rule.fns is None or rule.fns == self.theory_card["FNS"])
            and (rule.ic is None or rule.ic == bool(self.theory_card["IC"]))
        )

    def evaluate_rule(self, rule: FilterRule) -> np.ndarray:
        context = replace(self, local_variables={})
        for name, expression in rule.local_variables.items():
            context.local_variables[name] = evaluate_expression(expression, context.get_variable)
        return evaluate_expression(rule.rule, context.get_variable)


def _list_standard_rules(measurement: Measurement, settings: CutSettings) -> tuple[FilterRule, ...]:
    name, rules = measurement.name, load_standard_cuts().rules
    if settings.filter_rules is not None:
        return settings.filter_rules
    if measurement.process_type.startswith("DIS"):
        return _DIS_RULES
    if name in map(find_published_name, settings.drop_internal_rules):
        return ()
    if name not in rules:
        raise InputError(f"{name}: its standard cuts are not known; {_EXPLICIT_CUTS_HINT}")
    expression = rules[name]
    return (FilterRule(dataset=name, rule=expression),) if expression else ()


def _evaluate_explicit_cut(
    context: _RuleContext, variable: str, cut: Range | tuple[int, ...]
) -> np.ndarray:
    if isinstance(cut, Range):
        values = context.get_variable(variable)
        low, high = -np.inf if cut.min is None else cut.min, np.inf if cut.max is None else cut.max
        return (values >= low) & (values <= high)
    indices = context.get_variable("idat")
    if max(cut, default=0) >= len(indices):
        hint = f"keep from 0 to {len(indices) - 1}"
        raise InputError(f"{context.measurement.name}: no point {max(cut)}; {hint}")
    return np.isin(indices, cut)


def _evaluate_cuts(context: _RuleContext, explicit_cuts: ExplicitCuts) -> Iterator[np.ndarray]:
    rules = context.settings.added_filter_rules
    if explicit_cuts is None:
        rules += _list_standard_rules(context.measurement, context.settings)
    elif isinstance(explicit_cuts, dict):
        yield from (_evaluate_explicit_cut(context, *cut) for cut in explicit_cuts.items())
    yield from map(context.evaluate_rule, filter(context.is_applicable, rules))


def select_points(
    measurement: Measurement,
    explicit_cuts: ExplicitCuts,
    settings: CutSettings,
    theory_id: int | None,
) -> np.ndarray:
    """Return the indices that pass `explicit_cuts` or, if None, the standard ones."""
    passed = np.ones(len(measurement.values), dtype=bool)
    for cut_theory_id in settings.intersect_theories or [theory_id]:
        context = _RuleContext(measurement, settings, cut_theory_id)
        for mask in _evaluate_cuts(context, explicit_cuts):
            passed = np.logical_and(passed, mask)
    if not passed.any():
        raise InputError(
            f"{measurement.name}: no point passes the cuts; loosen them, or exclude it"
        )
    return np.flatnonzero(passed)


def require_known_datasets(settings: CutSettings, listed_names: Collection[str]) -> None:
    """Raise `InputError` if a rule names an unknown data set, and so would silently not apply."""
    rules = settings.added_filter_rules + (settings.filter_rules or ())
    for name in (*settings.drop_internal_rules, *(rule.dataset for rule in rules)):
        if not name or name in listed_names or name.startswith(_CONSTRAINT_PREFIXES):
            continue
        if not find_published_name(name):
            hint = suggest_name(name, list_dataset_names())
            raise InputError(f"cuts: a rule names {name!r}, which nnpdf-data lacks; {hint}")
