"""Assignment of jets to classes, by their labels and by truth matching."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from shapcore.errors import InputError
from toptag.jets.truth import find_truth_particle
from toptag.training.settings import ALL_LABELS

NO_CLASS = -1
_MAX_LISTED_LABELS = 12


def list_class_names(signal: str, background: str, classes: Sequence[str]) -> tuple[str, ...]:
    """Return the names of the classes by index. For a binary tagger, the signal has index 1."""
    is_single_label = background != ALL_LABELS and "," not in background
    return tuple(classes) or (background if is_single_label else "background", signal)


def format_jet_count(label: str, count: int) -> str:
    return f"{count:,} {label} jets" if label[0].isalpha() else f"{count:,} jets of class {label}"


def assign_classes(
    labels: pd.Series, signal: str, background: str, classes: Sequence[str]
) -> np.ndarray:
    """Return the class index of each label, or NO_CLASS for a label that is not used."""
    codes, present = pd.factorize(labels, sort=True)
    if classes:
        indices = {label: index for index, label in enumerate(classes)}
    else:
        others = present if background == ALL_LABELS else background.split(",")
        indices = dict.fromkeys(others, 0) | {signal: 1}
    listed = ", ".join(present[:_MAX_LISTED_LABELS])
    if len(present) > _MAX_LISTED_LABELS:
        listed += f" and {len(present) - _MAX_LISTED_LABELS:,} more labels"
    for label, index in indices.items():
        if label not in present:
            option = "--classes" if classes else ("--background", "--signal")[index]
            raise InputError(
                f"the inputs have no jets labeled {label}, only {listed}; "
                f"add an input with that label, or change {option}"
            )
    if len(indices) < 2:
        raise InputError(f"the inputs have no background jets, only {listed}; add an input")
    return np.array([indices.get(label, NO_CLASS) for label in present])[codes]


def require_labels(table: pd.DataFrame) -> None:
    is_unlabeled = table["label"].isna() | (table["label"] == "")
    if is_unlabeled.any():
        source, entry = table.loc[is_unlabeled, ["source", "entry"]].iloc[0]
        raise InputError(
            f"{source}: entry {entry} has no label; run `toptag features` with --label, "
            "or for a table give --set columns.label=NAME"
        )


def flag_matched(table: pd.DataFrame, targets: Sequence[str], max_dr: float) -> np.ndarray:
    """Return False for each top, W, Z or H jet with a decay quark beyond `max_dr`.

    Args:
        table: The columns label, source and max_quark_dr of the jets that are used.
        targets: The labels that are tagged. Their files must have truth; a file of background
            jets without truth is kept whole.
        max_dr: The largest ΔR between the jet axis and a decay quark.
    """
    labels = table["label"].dropna().unique()
    has_decay = table["label"].isin([label for label in labels if find_truth_particle(label)])
    if not has_decay.any():
        has_decay = table["label"].isin(targets)
    files = table["max_quark_dr"].groupby([table["source"], table["label"]], observed=True)
    has_truth = files.transform("count") > 0
    lacks_truth = has_decay & ~has_truth & table["label"].isin(targets)
    if lacks_truth.any():
        source, label = table.loc[lacks_truth, ["source", "label"]].iloc[0]
        raise InputError(
            f"{source}: no {label} jet has decay quarks to match to; "
            "use --match none, or omit this file"
        )
    return (~(has_decay & has_truth) | (table["max_quark_dr"] < max_dr)).to_numpy()
