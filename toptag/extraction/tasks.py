"""What is computed for the selected jets of each shard."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from toptag.features.calculator import FeatureCalculator
from toptag.io.jet_files import make_list_columns
from toptag.io.records import Batch
from toptag.jets.selection import SelectedJets


@dataclass(frozen=True)
class JetTask:
    """A function of jets, which the runner maps over the shards of a plan.

    Attributes:
        description: The label of the progress bar.
        compute_columns: Returns the output columns, with one value per selected jet. It also
            receives the batch, whose per-particle arrays `constituent_index` indexes.
        parameters: JSON-serializable values that determine the output, besides the settings.
        needs_flow: Whether it uses `SelectedJets.flow`.
        needs_attributes: Whether it uses `Batch.attributes`.
        user_functions: The user's own functions that it calls, which are pickled by value.
    """

    description: str
    compute_columns: Callable[[SelectedJets, Batch], Mapping[str, Any]]
    parameters: Any = None
    needs_flow: bool = False
    needs_attributes: bool = False
    user_functions: tuple[Callable[..., Any], ...] = ()


def _list_constituents(selected: SelectedJets, _: Batch) -> Mapping[str, Any]:
    return make_list_columns(selected.jets)


CONSTITUENTS_TASK = JetTask("Finding jets", _list_constituents)


def _compute_features(
    calculator: FeatureCalculator, selected: SelectedJets, _: Batch
) -> Mapping[str, Any]:
    calculator.check_size(selected.jets, selected.locate)
    if selected.flow is not None:
        calculator.check_size(selected.flow.candidates, selected.locate)
    return calculator(selected.jets, selected.locate, selected.flow)


def make_feature_task(calculator: FeatureCalculator) -> JetTask:
    return JetTask(
        "Computing features",
        partial(_compute_features, calculator),
        needs_flow=calculator.needs_flow,
        user_functions=tuple(calculator.observable_functions),
    )
