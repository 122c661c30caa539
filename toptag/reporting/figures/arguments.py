"""The first argument of the figures of a tagger."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Concatenate

from matplotlib.figure import Figure

from shapcore.errors import InputError
from toptag.explanation.analysis import TaggerAnalysis


def accept_analysis[S, **P](
    summary_type: type[S], attribute: str
) -> Callable[
    [Callable[Concatenate[S, P], Figure]], Callable[Concatenate[S | TaggerAnalysis, P], Figure]
]:
    """Let a figure of a `summary_type` also take a `TaggerAnalysis` with it in `attribute`."""

    def select_summary(result: object) -> S:
        summary = getattr(result, attribute) if isinstance(result, TaggerAnalysis) else result
        if isinstance(summary, Mapping) and len(summary) > 1:
            raise InputError(
                f"the tagger has the classes {', '.join(summary)}; give analysis.{attribute}[label]"
            )
        if isinstance(summary, Mapping):
            summary = next(iter(summary.values()), None)
        if summary is None:
            raise InputError(f"analysis.{attribute} is empty, so this tagger has no such figure")
        if not isinstance(summary, summary_type):
            raise InputError(
                f"expected the result of toptag.analyze_tagger(run), got {type(result).__name__}"
            )
        return summary

    def decorate(
        plot: Callable[Concatenate[S, P], Figure],
    ) -> Callable[Concatenate[S | TaggerAnalysis, P], Figure]:
        @wraps(plot)
        def plot_result(result: S | TaggerAnalysis, /, *args: P.args, **kwargs: P.kwargs) -> Figure:
            return plot(select_summary(result), *args, **kwargs)

        return plot_result

    return decorate
