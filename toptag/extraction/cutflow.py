"""The cutflow: the entries that each cut left in each file, and the files that were omitted."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
from pydantic import BaseModel

from toptag.jets.selection import CUTS, JetSelector, SelectedJets
from toptag.jets.truth import find_truth_particle

type PtRange = tuple[float, float]

_HINTS = {
    "eta": "raise jets.eta_max",
    "pt": "set jets.pt_min and jets.pt_max to suit the sample",
    "muon": "set jets.muon_veto=false to keep such jets",
}


def merge_pt_ranges(ranges: Iterable[PtRange | None]) -> PtRange | None:
    """Return the smallest range that contains all known `ranges`."""
    limits = [limit for pt_range in ranges for limit in pt_range or ()]
    return (min(limits), max(limits)) if limits else None


def describe_cuts(selector: JetSelector) -> dict[str, str]:
    """Return the description of each cut that `selector` applies, in order."""
    cuts, has_events = selector.cuts, selector.definition is not None
    subject = "leading jet" if selector.select == "leading" else "a jet"
    descriptions = {"read": "jets read"}
    if has_events:
        descriptions = {"read": "entries read", "constituents": "has constituents"}
    if cuts.eta_max is not None:
        prefix = "has a jet with " if has_events else ""
        descriptions["eta"] = f"{prefix}|eta| < {cuts.eta_max:g}"
    if cuts.pt_min is not None or cuts.pt_max is not None:
        prefix = f"{subject} has " if has_events else ""
        upper_limit = "" if cuts.pt_max is None else f" < {cuts.pt_max:g}"
        descriptions["pt"] = f"{prefix}{cuts.pt_min or 0:g} <= pT{upper_limit} GeV"
    if cuts.muon_veto:
        descriptions["muon"] = "muon veto"
    return descriptions if len(descriptions) > 1 else {"read": "jets read, taken as selected"}


def _describe_label(label: str) -> str:
    if not label:
        return "without a label"
    return label if label[0].isalpha() else f"with label {label}"


class ShardCounts(BaseModel):
    """The counts of some entries. Each shard stores its own in its footer."""

    passed: Counter[str] = Counter(dict.fromkeys(CUTS, 0))
    labels: Counter[str] = Counter()
    with_truth: int = 0
    pt_range: PtRange | None = None
    damage: str | None = None

    @classmethod
    def from_jets(cls, selected: SelectedJets) -> ShardCounts:
        columns = selected.columns
        pt = columns["jet_pt"][columns["n"] > 0]
        return cls(
            passed=Counter(selected.passed),
            labels=Counter(label or "" for label in columns["label"]),
            with_truth=np.count_nonzero(np.isfinite(columns["max_quark_dr"])),
            pt_range=(pt.min(), pt.max()) if len(pt) else None,
        )

    def add(self, other: ShardCounts) -> None:
        self.passed.update(other.passed)
        self.labels.update(other.labels)
        self.with_truth += other.with_truth
        self.pt_range = merge_pt_ranges([self.pt_range, other.pt_range])
        self.damage = self.damage or other.damage


class FileCount(BaseModel):
    """The counts of one input file.

    Attributes:
        source: The file's name.
        digest: Identifies its content.
        passed: The entries left after each cut.
        labels: The number of jets with each label; "" for those without one.
        with_truth: The number of jets that have decay quarks to be matched to.
        pt_range: The minimum and maximum pT of its jets, in GeV.
    """

    source: str
    digest: str
    passed: dict[str, int]
    labels: dict[str, int]
    with_truth: int
    pt_range: PtRange | None = None

    @property
    def jets(self) -> int:
        """The number of selected jets."""
        return sum(self.labels.values())


class Cutflow(BaseModel):
    """The counts of an extraction, which print as a table.

    Attributes:
        cuts: The description of each cut, in order.
        files: The counts of each file.
        skipped: The cause of the damage of each file that was omitted.
        duplicates: For each repeated file, the name under which it was read.
    """

    cuts: dict[str, str]
    files: list[FileCount]
    skipped: dict[str, str] = {}
    duplicates: dict[str, str] = {}

    @property
    def passed(self) -> dict[str, int]:
        """The entries left after each cut, in all files together."""
        return {cut: sum(file.passed[cut] for file in self.files) for cut in self.cuts}

    @property
    def jets(self) -> int:
        """The number of selected jets."""
        return sum(file.jets for file in self.files)

    @property
    def pt_range(self) -> PtRange | None:
        """The minimum and maximum pT of the jets, in GeV; None before version 0.3."""
        return merge_pt_ranges(file.pt_range for file in self.files)

    def _find_last_cut(self, file: FileCount) -> str:
        return next(cut for cut in self.cuts if not file.passed[cut])

    def _describe_empty_file(self, file: FileCount) -> str:
        cut = self._find_last_cut(file)
        if cut == "read":
            return f"{file.source}: no jets, as it has no entries"
        count = min(count for count in file.passed.values() if count)
        return (
            f"{file.source}: no jets, as the cut '{self.cuts[cut]}' took all {count:,} entries left"
        )

    def explain_empty_file(self, file: FileCount, default_hint: str) -> str:
        """Return the error message for a file without jets."""
        hint = _HINTS.get(self._find_last_cut(file), default_hint)
        return f"{self._describe_empty_file(file)}; {hint}"

    def _iter_notes(self) -> Iterator[str]:
        for file in self.files:
            labels = [label for label in file.labels if find_truth_particle(label)]
            unmatched_count = sum(file.labels[label] for label in labels) - file.with_truth
            if not file.jets:
                yield self._describe_empty_file(file)
            elif unmatched_count > 0:
                jets = f"{unmatched_count:,} {' or '.join(labels)} jets"
                yield f"{file.source}: {jets} have no decay quarks to be matched to"
        yield from (f"{name}: skipped, {cause}" for name, cause in self.skipped.items())
        for name, first in self.duplicates.items():
            cause = "given more than once" if name == first else f"the same file as {first}"
            yield f"{name}: {cause}, counted once"

    def format_table(self) -> str:
        """Return the cuts and the jet counts, without the notes on single files."""
        passed, width = self.passed, max(map(len, self.cuts.values()))
        lines = [
            f"{text:<{width}} {passed[cut]:>12,} {passed[cut] / max(passed['read'], 1):>7.1%}"
            for cut, text in self.cuts.items()
        ]
        labels = sum((Counter(file.labels) for file in self.files), Counter())
        if labels:
            counts = (f"{labels[name]:,} {_describe_label(name)}" for name in sorted(labels))
            lines.append(f"jets: {', '.join(counts)}")
        if self.pt_range:
            lines.append("jet pT: {:,.1f} to {:,.1f} GeV".format(*self.pt_range))
        return "\n".join(lines)

    def __str__(self) -> str:
        return "\n".join([self.format_table(), *self._iter_notes()])
