"""PDF uncertainties from the members of a set, at 68% confidence."""

import re
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from shapcore.errors import InputError

MIN_REPLICAS = 10
_MIN_ERROR_MEMBERS = {"replicas": MIN_REPLICAS, "hessian": 2, "symmhessian": 1}
_ONE_SIGMA_PERCENTILES = (15.87, 84.13)


@dataclass(frozen=True, eq=False)
class Summary:
    """A quantity and its PDF uncertainty; `low` to `high` is the 68% interval."""

    center: np.ndarray
    std: np.ndarray
    median: np.ndarray
    low: np.ndarray
    high: np.ndarray


@dataclass(frozen=True)
class ErrorModel:
    """The statistical interpretation of a set's members. Member 0 is the central one."""

    kind: str
    member_count: int
    confidence: float = 68.0  # percent; it does not apply to replicas
    set_name: str = "the PDF set"

    @classmethod
    def from_header(
        cls, error_type: str, member_count: int, confidence: float, name: str
    ) -> ErrorModel:
        """Parse LHAPDF's `ErrorType`, excluding the members that vary a parameter (`+as`)."""
        kind, *variations = re.split(r"[+*]", error_type.lower())
        member_count -= sum(1 if label.startswith(("#", "$")) else 2 for label in variations)
        return cls(kind, member_count, confidence, name)

    @property
    def band_members(self) -> range:
        """The members that define the band. A Monte Carlo sample does not include member 0."""
        return range(1 if self.kind == "replicas" else 0, self.member_count)

    def require_band(self) -> None:
        """Raise `InputError` if the members do not define an uncertainty band."""
        count = self.member_count - 1
        if self.kind not in _MIN_ERROR_MEMBERS:
            cause = f"its ErrorType {self.kind!r} is not one of {', '.join(_MIN_ERROR_MEMBERS)}"
        elif count < (needed := _MIN_ERROR_MEMBERS[self.kind]):
            cause = f"too few members for a band ({count} besides the central one, {needed} needed)"
        elif self.kind == "hessian" and count % 2:
            cause = f"its {count} Hessian members do not form pairs"
        elif self.kind != "replicas" and not 0 < self.confidence < 100:
            cause = f"its ErrorConfLevel {self.confidence:g} is not a percentage"
        else:
            return
        raise InputError(f"{self.set_name}: {cause}; use a set with all its error members")

    def compute_band(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return how far the 68% band of `values[member, ...]` reaches below and above member 0."""
        self._validate_values(values)
        if self.kind != "replicas":
            width = self._add_in_quadrature(self._compute_steps(values))
            return width, width
        low, high = np.percentile(values[1:], _ONE_SIGMA_PERCENTILES, axis=0)
        return np.maximum(values[0] - low, 0), np.maximum(high - values[0], 0)

    def summarize(self, values: np.ndarray) -> Summary:
        """Return the uncertainty of any quantity, given its `values[member, ...]`.

        Replicas are a sample. Hessian members are steps along eigenvectors, added in quadrature;
        where they come in pairs, the interval takes the steps up and down separately.
        """
        self._validate_values(values)
        center, others = values[0], values[1:]
        if self.kind == "replicas":
            low, high = np.percentile(others, _ONE_SIGMA_PERCENTILES, axis=0)
            mean, std = others.mean(axis=0), others.std(axis=0, ddof=1)
            return Summary(mean, std, np.median(others, axis=0), low, high)
        std = down = up = self._add_in_quadrature(self._compute_steps(values))
        if self.kind == "hessian":
            steps = (others - center).reshape(len(others) // 2, 2, *center.shape)
            down = self._add_in_quadrature(steps.min(axis=1, initial=0))
            up = self._add_in_quadrature(steps.max(axis=1, initial=0))
        return Summary(center, std, center, center - down, center + up)

    def draw_replicas(self, count: int, random: np.random.Generator) -> np.ndarray:
        """Return `count` replicas as weights[replica, member].

        A Monte Carlo set is sampled without replacement. A Hessian set gives member 0 plus a
        normal step along each eigenvector (Watt and Thorne), shifted to have member 0 as mean.
        """
        members = np.eye(self.member_count)
        if self.kind == "replicas":
            return members[1 + np.sort(random.choice(self.member_count - 1, count, replace=False))]
        shifts = self.compute_shifts(members)
        coefficients = random.standard_normal((count, len(shifts)))
        return members[0] + (coefficients - coefficients.mean(axis=0)) @ shifts

    def compute_shifts(self, values: np.ndarray) -> np.ndarray:
        """Return the one-sigma shifts D[direction, ...] of `values[member, ...]`.

        The PDF covariance of two quantities a and b is the sum of D(a) D(b) over the directions,
        which are the eigenvectors of a Hessian set, or the replicas.
        """
        self._validate_values(values)
        if self.kind == "replicas":
            replicas = values[1:]
            return (replicas - replicas.mean(axis=0)) / np.sqrt(len(replicas) - 1)
        return self._compute_steps(values) / self._z_score

    def _validate_values(self, values: np.ndarray) -> None:
        self.require_band()
        if len(values) != self.member_count:
            raise ValueError(
                f"got {len(values)} of the {self.member_count} members of {self.set_name}"
            )

    def _compute_steps(self, values: np.ndarray) -> np.ndarray:
        """Return the symmetric step along each eigenvector, at the set's confidence level."""
        if self.kind == "hessian":
            return (values[1::2] - values[2::2]) / 2
        return values[1:] - values[0]

    def _add_in_quadrature(self, steps: np.ndarray) -> np.ndarray:
        return np.linalg.norm(steps, axis=0) / self._z_score

    @property
    def _z_score(self) -> float:
        """The number of standard deviations that the confidence level corresponds to."""
        return NormalDist().inv_cdf(0.5 + self.confidence / 200)
