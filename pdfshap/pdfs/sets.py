"""The values of an LHAPDF set at one scale."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BeforeValidator

from pdfshap.pdfs.bases import BOTTOM_ID, FLAVOR_IDS, PHOTON_ID
from pdfshap.pdfs.headers import SetHeader, read_header
from pdfshap.pdfs.interpolation import PdfLibrary, interpolate_members
from pdfshap.pdfs.locations import find_info_file, find_set, list_member_files
from pdfshap.pdfs.subgrids import KNOT_TOLERANCE, read_subgrids
from pdfshap.pdfs.uncertainties import ErrorModel
from pdfshap.storage.cache import Arrays, cache_arrays, cache_json, hash_files
from shapcore.errors import InputError
from shapcore.runtime.config.fields import resolve_path


def _parse_pdf_name(value: Any) -> Any:
    if not isinstance(value, str | os.PathLike):
        return value
    name, path = os.fspath(value), resolve_path(value)
    is_path = os.sep in name or path.is_file() or find_info_file(path).is_file()
    return str(path) if is_path else name


# The name of a set, or its directory as an absolute path.
type PdfName = Annotated[str, BeforeValidator(_parse_pdf_name)]


@dataclass(frozen=True)
class PdfSet:
    """The central and error members of a set, at the scale `q0`. Scales are in GeV."""

    name: str
    info_file: Path
    q0: float
    errors: ErrorModel
    x_min: float
    x_max: float
    q_max: float
    digest: str
    library: PdfLibrary
    min_xf: float

    def xf(self, x: ArrayLike, extrapolate: bool = False) -> np.ndarray:
        """Return x·f[member, flavor, x], with the flavors in the order of `bases.FLAVORS`.

        An x below the grid is rejected or, with `extrapolate`, gets LHAPDF's continuation.
        """
        x = np.asarray(x, dtype=float).ravel()
        self.require_x(np.where(x > 0, np.maximum(x, self.x_min), x) if extrapolate else x)
        return self._interpolate(self.errors.member_count, x)[:, :-1]

    def photon_xf(self, x: np.ndarray) -> np.ndarray:
        """Return the photon's x·f[member, x], continued to small x. It is 0 without QED."""
        return self._interpolate(self.errors.member_count, x)[:, -1]

    def interpolate_central_member(
        self, ids: Sequence[int], x: np.ndarray, scales: np.ndarray
    ) -> np.ndarray:
        """Return x·f[scale, PDG id, x] of member 0, continued to small x."""
        files = list_member_files(self.info_file, 1) * len(scales)
        return np.maximum(interpolate_members(self.library, files, ids, x, scales), self.min_xf)

    def has_photon(self) -> bool:
        x = np.geomspace(self.x_min, self.x_max, 20)
        return bool(np.abs(self._interpolate(1, x)[0, -1]).max() > 1e-8)

    def require_x(self, x: np.ndarray, hint: str = "choose x inside it") -> None:
        """Raise `InputError` for an x at which the set would be extrapolated."""
        low, high = self.x_min * (1 - KNOT_TOLERANCE), self.x_max * (1 + KNOT_TOLERANCE)
        is_inside = (x >= low) & (x <= high)
        if not is_inside.all():
            grid = f"the grid of {self.name}, {self.x_min:g} to {self.x_max:g}"
            raise InputError(f"x = {x[~is_inside][0]:g} is outside {grid}; {hint}")

    def _interpolate(self, member_count: int, x: np.ndarray) -> np.ndarray:
        """Return x·f[member, flavor, x], with the photon after the flavors."""

        def build_entry() -> Arrays:
            files = list_member_files(self.info_file, member_count)
            ids = (*FLAVOR_IDS, PHOTON_ID)
            values = interpolate_members(
                self.library, files, ids, np.minimum(x, self.x_max), self.q0
            )
            return {"xf": np.maximum(values, self.min_xf)}

        key = [self.digest, self.library, self.q0, member_count, x.tobytes().hex()]
        return cache_arrays("pdf", key, build_entry)["xf"]


def _read_grid_limits(member_file: Path) -> dict[str, Any]:
    subgrids = read_subgrids(member_file)
    return {
        "x_min": max(subgrid.x[0] for subgrid in subgrids),
        "x_max": min(subgrid.x[-1] for subgrid in subgrids),
        "q_min": subgrids[0].q[0],
        "q_max": subgrids[-1].q[-1],
        "has_bottom": any(BOTTOM_ID in subgrid.ids for subgrid in subgrids),
    }


def _require_supported(name: str, header: SetHeader, library: PdfLibrary) -> None:
    if key := header.describe_non_proton():
        raise InputError(f"{name}: is not an unpolarized proton PDF ({key}); use a proton set")
    if library == "neopdf" and (key := header.describe_custom_interpolation()):
        raise InputError(f"{name}: asks for {key}, which neopdf ignores; set `pdf_library: lhapdf`")


def _require_scale(name: str, q0: float, q_min: float, q_max: float, bottom: float) -> None:
    if not q_min * (1 - KNOT_TOLERANCE) <= q0 <= q_max * (1 + KNOT_TOLERANCE):
        side = "below" if q0 < q_min else "above"
        cause = f"{side} the set's range, {q_min:g} to {q_max:g} GeV"
    elif 0 < bottom < q0:
        cause = f"above the set's bottom mass, {bottom:g} GeV, and only four quarks are supported"
    else:
        return
    raise InputError(f"{name}: Q0 = {q0:g} GeV is {cause}; use another set, theory or `q0`")


def load_set(name: str, q0: float, library: PdfLibrary = "neopdf") -> PdfSet:
    """Open a set, by name or directory, at the scale `q0`.

    Its range in x and Q is the intersection of the header's and the central member's grid.
    """
    directory = find_set(name)
    name, info_file = directory.name, find_info_file(directory)
    header = read_header(SetHeader, info_file)
    _require_supported(name, header, library)
    errors = ErrorModel.from_header(header.error_type, header.member_count, header.confidence, name)
    if errors.member_count < 1:
        cause = f"NumMembers is too small for ErrorType {header.error_type}"
        raise InputError(f"{info_file}: {cause}; correct one of them")
    files = list_member_files(info_file, errors.member_count)
    digest = hash_files([info_file, *files])
    grid = cache_json("limits", digest, lambda: _read_grid_limits(files[0]))
    q_min, q_max = max(header.q_min, grid["q_min"]), min(header.q_max, grid["q_max"])
    bottom = (header.bottom_threshold or header.bottom_mass) if grid["has_bottom"] else 0
    _require_scale(name, q0, q_min, q_max, bottom)
    return PdfSet(
        name=name,
        info_file=info_file,
        q0=min(max(q0, q_min), q_max),
        errors=errors,
        x_min=max(header.x_min, grid["x_min"]),
        x_max=min(header.x_max, grid["x_max"]),
        q_max=q_max,
        digest=digest,
        library=library,
        min_xf=header.min_xf,
    )
