"""The jets that a result refers to."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from toptag.settings import JetSettings


@dataclass(frozen=True)
class PhaseSpace:
    """The definition and the selection of the jets behind a result.

    Attributes:
        jets: The jet settings that were applied, or None for a flat table.
        pt_range: The lowest and the highest jet pT, or None if the jets have no pT.
        match: The truth-matching radius of the signal, if any.
        selection: The user's selection expression, if any.
    """

    jets: JetSettings | None
    pt_range: tuple[float, float] | None
    match: float | None = None
    selection: str | None = None

    @classmethod
    def from_jets(
        cls,
        jets: JetSettings | None,
        jet_pt: np.ndarray,
        match: float | None = None,
        selection: str | None = None,
    ) -> Self:
        """Take the pT range from `jet_pt`, or from the cuts of `jets` if all values pass them."""
        observed = jet_pt[np.isfinite(jet_pt)]
        if not len(observed):
            return cls(jets, None, match, selection)
        low, high = float(observed.min()), float(observed.max())
        if jets and (jets.pt_min or 0) <= low and high <= (jets.pt_max or np.inf):
            low, high = jets.pt_min or low, jets.pt_max or high
        return cls(jets, (low, high), match, selection)
