"""The typical, wrongly tagged and borderline jets that a report displays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from toptag.explanation.attribution.constituents import (
    ConstituentAttribution,
    compute_constituent_attribution,
)
from toptag.explanation.attribution.subjets import SubjetAttribution, compute_subjet_attribution
from toptag.explanation.jet_models.base import JetModel
from toptag.explanation.jet_models.particles import JetParticles
from toptag.extraction.plan import ExtractionPlan
from toptag.extraction.shards import Shard

type ExampleKind = Literal["typical", "wrongly tagged", "borderline"]
_THRESHOLD = 0.5
_MAX_QUARK_DR = 1.0


@dataclass(frozen=True)
class ExampleJet:
    """One jet with its values.

    Attributes:
        kind: Why it was chosen.
        label: Its class.
        source: Its file.
        entry: Its entry in that file.
        subjets: The exact values of its subjets, for each model.
        constituents: The sampled values of its constituents for the first model, if computed.
        quarks: The η and φ of its decay quarks, [quarks, 2]; a top's b quark is first.
    """

    kind: ExampleKind
    label: str
    source: str
    entry: int
    subjets: list[SubjetAttribution]
    constituents: ConstituentAttribution | None
    quarks: np.ndarray


def _find_median_jet(jets: pd.DataFrame) -> pd.Series:
    # The decay of a signal jet is often only partly inside it. One that contains it is preferred.
    contained = jets[~(jets["max_quark_dr"] > _MAX_QUARK_DR)]
    candidates = contained if len(contained) else jets
    return candidates.sort_values("score", kind="stable").iloc[len(candidates) // 2]


def choose_examples(model: JetModel, jets: pd.DataFrame) -> Iterator[tuple[ExampleKind, pd.Series]]:
    """Yield the median correctly and wrongly tagged jet of each class, and a borderline one."""
    jets = jets[jets["is_counted"]]
    if not len(jets):
        return
    labels = jets["label"].value_counts().index
    signal_labels = [label for label in labels if model.is_signal(label)]
    others = sorted(set(labels) - set(signal_labels), key=lambda x: (not model.is_background(x), x))
    is_probability = jets["score"].between(0, 1).all()
    for label in [*signal_labels[:1], *others[:1]]:
        members = jets[jets["label"] == label]
        if not is_probability or not (signal_labels or model.is_background(label)):
            yield "typical", _find_median_jet(members)
            continue
        is_correct = (members["score"] > _THRESHOLD) == model.is_signal(label)
        if is_correct.any():
            yield "typical", _find_median_jet(members[is_correct])
        if not is_correct.all():
            yield "wrongly tagged", _find_median_jet(members[~is_correct])
    if is_probability:
        yield "borderline", jets.loc[(jets["score"] - _THRESHOLD).abs().idxmin()]


def _read_jet(plan: ExtractionPlan, jet: pd.Series) -> tuple[JetParticles, np.ndarray]:
    """Read one jet again, with the model inputs and the quarks that the table does not store."""
    reader = next(r for r in plan.readers.values() if r.source.display_name == jet["source"])
    entries = range(jet["entry"], jet["entry"] + 1)
    ((selected, batch),) = Shard(reader, entries, plan.task, skip_damaged=False).iter_jets()
    rows = np.flatnonzero(selected.columns["jet_index"] == jet["jet_index"])[:1]
    directions = selected.quark_directions
    quarks = np.empty((0, 2)) if directions is None else directions[rows[0]]
    return JetParticles.from_selected(selected, batch).take(rows), quarks[np.isfinite(quarks[:, 0])]


def explain_example(
    kind: ExampleKind,
    jet: pd.Series,
    plan: ExtractionPlan,
    models: Sequence[JetModel],
    subjet_count: int,
    constituent_budget: int,
    seed: int,
) -> ExampleJet:
    particles, quarks = _read_jet(plan, jet)
    subjets = [compute_subjet_attribution(model, particles, subjet_count) for model in models]
    constituents = None
    if constituent_budget:
        constituents = compute_constituent_attribution(
            models[0], particles, constituent_budget, seed
        )
    origin = jet["label"], jet["source"], int(jet["entry"])
    return ExampleJet(kind, *origin, subjets, constituents, quarks)
