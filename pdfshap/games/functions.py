"""Likelihoods that users write: any function from a PDF to χ²."""

from collections.abc import Callable, Mapping
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from pdfshap.pdfs.bases import EVOLUTION, FLAVOR_IDS, FLAVORS, TO_EVOLUTION
from pdfshap.pdfs.pooling import Ensemble
from shapcore.errors import InputError, suggest_name

_FROM_EVOLUTION = dict(zip(FLAVORS, np.linalg.inv(TO_EVOLUTION), strict=True))
_FROM_EVOLUTION |= dict(zip(EVOLUTION, np.eye(len(EVOLUTION)), strict=True))
_FROM_EVOLUTION["c+"] = _FROM_EVOLUTION["c"] + _FROM_EVOLUTION["cbar"]
_FLAVOR_BY_ID: dict[object, str] = dict(zip(FLAVOR_IDS, FLAVORS, strict=True))


class Pdf:
    """One perturbed PDF, as `run` passes it to each of its `likelihoods`.

    Attributes:
        q0: The starting scale, in GeV.
    """

    def __init__(self, q0: float, get_xf: Callable[[bytes], np.ndarray], index: tuple[int, ...]):
        self.q0, self._get_xf, self._index = q0, get_xf, index

    def xf(self, name: str | int, x: ArrayLike) -> np.ndarray:
        """Return x·f at the starting scale.

        Args:
            name: A flavor ("ubar"), its PDG id (-2), or an evolution channel ("T3").
            x: Momentum fractions. The whole set is read again for each new array.

        Returns:
            x·f, in the shape of `x`.
        """
        name = _FLAVOR_BY_ID.get(name, str(name))
        if name not in _FROM_EVOLUTION:
            raise InputError(f"xf: no distribution {name!r}; {suggest_name(name, _FROM_EVOLUTION)}")
        points = np.asarray(x, float)
        channels = self._get_xf(points.tobytes())[self._index]
        return (_FROM_EVOLUTION[name] @ channels).reshape(points.shape)[()]


type Likelihood = Callable[[Pdf], float]


def evaluate_functions(
    likelihoods: Mapping[str, Likelihood],
    q0: float,
    compute_xf: Callable[[np.ndarray], np.ndarray],
    shape: tuple[int, ...],
) -> np.ndarray:
    """Return χ²[function, *shape] of the PDFs that `compute_xf` gives as [*shape, channel, x]."""
    # A function requests the same x from every PDF, so all PDFs are computed at its first call.
    get_xf = lru_cache(256)(lambda x: compute_xf(np.frombuffer(x)))
    chi2 = np.empty((len(likelihoods), *shape))
    for values, (name, likelihood) in zip(chi2, likelihoods.items(), strict=True):
        for index in np.ndindex(shape):
            values[index] = _parse_chi2(name, likelihood(Pdf(q0, get_xf, index)))
    return chi2


def validate_functions(
    likelihoods: Mapping[str, Likelihood], pdf: Ensemble, drop_above: float
) -> None:
    """Reject a function that fails on the central member, or would be dropped at every x."""
    for name, likelihood in likelihoods.items():
        if not callable(likelihood):
            raise InputError(f"likelihoods[{name!r}] is not a function; give one of the PDF")
    chi2 = evaluate_functions(
        likelihoods, pdf.q0, lambda x: TO_EVOLUTION @ pdf.xf(x, extrapolate=True), (1,)
    )
    for name, (value,) in zip(likelihoods, chi2, strict=True):
        if not np.isfinite(value):
            raise InputError(f"the likelihood {name!r} is not finite on {pdf.name}; correct it")
        if value > drop_above:
            raise InputError(
                f"the likelihood {name!r} is {value:g} on the unperturbed {pdf.name}, which is "
                "past drop_above; subtract a constant, or raise drop_above"
            )


def _parse_chi2(name: str, returned: object) -> float:
    value = np.asarray(returned)
    if value.size != 1 or value.dtype.kind not in "iuf":
        raise InputError(
            f"the likelihood {name!r} returned {returned!r:.40}; return one number, χ²"
        )
    return value.item()
