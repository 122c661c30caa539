"""The evaluation of a list of features, computing each quantity that they need once."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from shapcore.errors import InputError
from toptag.features.base import Feature, JetView, Locator, Quantity
from toptag.features.custom import CUSTOM_GROUP, OBSERVABLES, JetFunction, Observable
from toptag.features.prefixes import PREFIXES, get_required_tracker, split_prefix
from toptag.features.registry import find_builtin_feature, list_example_names
from toptag.features.sets import SETS, expand_column_names, suggest_feature
from toptag.io.records import Constituents, ParticleFlow, Tracker
from toptag.settings import FeatureSettings

MAX_CONSTITUENTS = 2000


def _get_feature(name: str, settings: FeatureSettings) -> Feature:
    prefix, stem = split_prefix(name)
    if stem in OBSERVABLES:
        return Feature(stem, CUSTOM_GROUP, (OBSERVABLES[stem],))
    if feature := find_builtin_feature(name, settings):
        return feature
    stems = [*SETS["combined"], *list_example_names(), *OBSERVABLES]
    known = [*SETS["extended"], *(f"{prefix}_{other}" if prefix else other for other in stems)]
    raise InputError(
        f"unknown feature {name!r}; {suggest_feature(name, known)} "
        "(a custom feature must first be defined with toptag.observable)"
    )


class FeatureCalculator:
    """Computes a fixed list of features.

    Args:
        names: Features and sets. An unknown name raises InputError.
        settings: The parameters of the feature definitions.
        tracker: The input's tracker information, which determines the members of a set.
    """

    def __init__(
        self, names: str | Sequence[str], settings: FeatureSettings, tracker: Tracker = "none"
    ) -> None:
        self.settings = settings
        self.features = {
            name: _get_feature(name, settings) for name in expand_column_names(names, tracker)
        }

    @property
    def needs_flow(self) -> bool:
        """Whether any feature is computed on particle-flow candidates."""
        return any(get_required_tracker(name) != "none" for name in self.features)

    @property
    def observables(self) -> dict[str, str]:
        """The digest of each custom observable, by name."""
        return {custom.name: custom.compute_digest() for custom in self.list_quantities(Observable)}

    @property
    def observable_functions(self) -> list[JetFunction]:
        """The functions of the custom observables."""
        return [custom.function for custom in self.list_quantities(Observable)]

    def list_quantities(self, quantity_type: type = Quantity) -> list[Any]:
        """Return the distinct inputs of the features that are of type `quantity_type`."""
        inputs = dict.fromkeys(q for feature in self.features.values() for q in feature.inputs)
        return [quantity for quantity in inputs if isinstance(quantity, quantity_type)]

    def check_size(self, jets: Constituents, locate: Locator) -> None:
        """Raise InputError if the largest of `jets` exceeds a limit on the constituent count."""
        if not jets.size:
            return
        row = int(jets.counts.argmax())
        count, location = int(jets.counts[row]), locate(row)
        if count > MAX_CONSTITUENTS:
            raise InputError(
                f"{location} has {count} constituents, past the limit of {MAX_CONSTITUENTS} "
                "for a jet; check that it is one jet, or subtract pile-up first"
            )
        for quantity in self.list_quantities():
            quantity.check_size(count, location)

    def __call__(
        self, jets: Constituents, locate: Locator, flow: ParticleFlow | None = None
    ) -> dict[str, np.ndarray]:
        """Return a column for each feature. Undefined values are NaN."""
        features_by_prefix: dict[str, dict[str, Feature]] = defaultdict(dict)
        for name, feature in self.features.items():
            features_by_prefix[split_prefix(name)[0]][name] = feature
        ungroomed = JetView(jets, locate, flow)
        columns: dict[str, np.ndarray] = {}
        for prefix, features in features_by_prefix.items():
            view = ungroomed
            if prefix:
                view = JetView(PREFIXES[prefix].select(ungroomed, self.settings), locate, flow)
            columns |= _evaluate_features(features, view)
        return {name: columns[name] for name in self.features}


def _evaluate_features(features: dict[str, Feature], view: JetView) -> dict[str, np.ndarray]:
    quantities_by_type: dict[type[Quantity], list[Quantity]] = defaultdict(list)
    for quantity in dict.fromkeys(q for feature in features.values() for q in feature.inputs):
        quantities_by_type[type(quantity)].append(quantity)
    values: dict[Quantity, Any] = {}
    for quantity_type, quantities in quantities_by_type.items():
        values.update(zip(quantities, quantity_type.compute_all(quantities, view), strict=True))
    columns, is_nonempty = {}, view.jets.counts > 0
    with np.errstate(all="ignore"):
        for name, feature in features.items():
            column = feature.formula(*(values[quantity] for quantity in feature.inputs))
            if split_prefix(name)[1] != "n":  # the constituent count is defined for an empty jet
                column = np.where(is_nonempty & np.isfinite(column), column, np.nan)
            columns[name] = column
    return columns
