"""The range of jets that a tagger was trained on. Beyond it, trees return a constant."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from shapcore.errors import InputError
from toptag.training.datasets import LabeledJets, to_matrix

_MIN_PT_MARGIN = 1.1
_TAIL_FRACTION = 0.01
# A feature's median magnitude may be this factor below this quantile of its training magnitudes.
_MAGNITUDE_MARGIN, _MAGNITUDE_QUANTILE = 10, 0.05
_MIN_MAGNITUDE_ROWS = 5  # with fewer, the median can be near zero by chance
_UNIT_FACTORS = {"MeV": 1e3, "TeV": 1e-3}
_HINT = "or pass --extrapolate (extrapolate=True)"


@dataclass(frozen=True)
class Domain:
    """The inputs that a tagger accepts without `extrapolate`.

    Attributes:
        pt_range: The lowest and highest pT of the jets it was made from, in GeV, if known.
        pt_limits: The accepted range. It is wider by 10%, or by more where the spectrum has a tail.
        median_limits: For a tagger trained on flat tables, whose units are unknown, the accepted
            range of each feature's median.
        min_magnitudes: For the same features, the lowest accepted median of the nonzero magnitudes.
            It detects larger units where the range includes zero.
    """

    pt_range: tuple[float, float] | None = None
    pt_limits: tuple[float, float] | None = None
    median_limits: dict[str, tuple[float, float]] = field(default_factory=dict)
    min_magnitudes: dict[str, float] = field(default_factory=dict)

    @classmethod
    def from_pt(cls, pt: np.ndarray) -> Self:
        """Return the domain of jets with these values of pT."""
        pt = pt[pt > 0]
        if not len(pt):
            return cls()
        levels = [0, _TAIL_FRACTION, 1 - _TAIL_FRACTION, 1]
        minimum, low_quantile, high_quantile, maximum = np.quantile(pt, levels).tolist()
        low = minimum / max(_MIN_PT_MARGIN, low_quantile / minimum)
        high = maximum * max(_MIN_PT_MARGIN, maximum / high_quantile)
        return cls((minimum, maximum), (low, high))

    @classmethod
    def from_jets(cls, jets: LabeledJets, table_features: Sequence[str]) -> Self:
        """Return the domain of `jets`, with limits for each of the `table_features`."""
        pt_domain = cls.from_pt(jets.get_column("jet_pt"))
        median_limits, min_magnitudes = {}, {}
        for name in table_features:
            values = pd.Series(jets.to_matrix([name])[:, 0], dtype=float)
            minimum, maximum = float(values.min()), float(values.max())
            if minimum < maximum:
                margin = (maximum - minimum) / 2
                low = max(minimum - margin, minimum / 2) if minimum > 0 else minimum - margin
                median_limits[name] = (low, maximum + margin)
                small_magnitude = values[values != 0].abs().quantile(_MAGNITUDE_QUANTILE)
                min_magnitudes[name] = float(small_magnitude) / _MAGNITUDE_MARGIN
        return cls(pt_domain.pt_range, pt_domain.pt_limits, median_limits, min_magnitudes)

    def require_inside(self, table: pd.DataFrame, origin: object) -> None:
        """Raise `InputError` if the jets of `table`, read from `origin`, are outside the domain."""
        if "jet_pt" in table:
            self._require_pt_inside(table["jet_pt"].to_numpy(float), origin)
        for name in self.median_limits:
            if cause := self._describe_unit_mismatch(name, to_matrix(table, [name])[:, 0]):
                raise InputError(
                    f"{origin}: {cause}; give it in the units used in training, {_HINT}"
                )

    def _describe_unit_mismatch(self, name: str, values: np.ndarray) -> str | None:
        values, (low, high) = values[~np.isnan(values)].astype(float), self.median_limits[name]
        if len(values) and not low <= (median := np.median(values)) <= high:
            limits = f"{low:.4g} to {high:.4g}"
            return f"the median of {name} is {median:.4g}, outside the tagger's range of {limits}"
        magnitudes, limit = np.abs(values[values != 0]), self.min_magnitudes.get(name, 0)
        if len(magnitudes) >= _MIN_MAGNITUDE_ROWS and (median := np.median(magnitudes)) < limit:
            return f"the median of |{name}| is {median:.4g}, below the tagger's limit {limit:.4g}"
        return None

    def _require_pt_inside(self, pt: np.ndarray, origin: object) -> None:
        if self.pt_limits is None or self.pt_range is None:
            return
        low, high = self.pt_limits
        outside = pt[(pt > 0) & ((pt < low) | (pt > high))]
        if not len(outside):
            return
        fix = "select jets in that range (of constituents, with --set jets.pt_min and jets.pt_max)"
        for unit, factor in _UNIT_FACTORS.items():
            if low <= np.median(outside) / factor <= high:
                fix = f"these momenta appear to be in {unit}: convert them to GeV"
        raise InputError(
            f"{origin}: has jets with pT from {outside.min():.4g} to {outside.max():.4g}, but the "
            f"tagger was trained on {self.pt_range[0]:.0f} to {self.pt_range[1]:.0f} GeV; "
            f"{fix}, {_HINT}"
        )
