"""The subprocess that calls neopdf or LHAPDF.

neopdf aborts on a damaged file, and LHAPDF caches sets by name. Both are given existing files, so
neither searches for a set or downloads one.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from pdfshap.pdfs.subgrids import read_subgrid_at
from pdfshap.pdfs.workers import serve_request
from shapcore.errors import InputError

OUTPUT_FILE = "xf.bin"

# neopdf requires keys that are optional in LHAPDF, and uses none of them to interpolate.
_PLACEHOLDER_INFO = """{SetDesc: '', SetIndex: 0, NumMembers: 1, Format: lhagrid1, Flavors: [21],
  XMin: 0.0, XMax: 1.0, QMin: 0.0, QMax: 1.0e+9}"""
_INSTALL_HINTS = {
    "neopdf": "neopdf-hep from PyPI",
    "lhapdf": "lhapdf from conda-forge (PyPI's is another package), or use `pdf_library: neopdf`",
}

type Interpolator = Callable[[Path, list[int], np.ndarray, float], np.ndarray]


def _extrapolate_to_small_x(knots: np.ndarray, values: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Continue values[id, 2] at the two lowest knots to `x`, as LHAPDF does and neopdf does not.

    Values above 1e-3 continue as a power of x, and all others linearly in ln x.
    """
    steps = np.log(x / knots[0]) / np.log(knots[1] / knots[0])
    first, second = values[:, :1], values[:, 1:]
    is_positive = (first > 1e-3) & (second > 1e-3)
    ratio = np.divide(second, first, out=np.ones_like(first), where=is_positive)
    return np.where(is_positive, first * ratio**steps, first + steps * (second - first))


def _make_neopdf_interpolator(work_directory: Path) -> Interpolator:
    """neopdf is given a copy with one block only.

    It takes the lower block at a quark threshold, and fails on comments and on any small block.
    """
    from neopdf.pdf import PDF

    (work_directory / f"{work_directory.name}.info").write_text(_PLACEHOLDER_INFO, "utf-8")
    copy = work_directory / f"{work_directory.name}_0000.dat"

    def interpolate(file: Path, ids: list[int], x: np.ndarray, q: float) -> np.ndarray:
        subgrid = read_subgrid_at(file, q)
        if len(subgrid.q) < 4:
            raise InputError(
                f"{file}: its block at Q = {q:g} GeV has fewer than the four knots in Q that "
                "neopdf needs; set `pdf_library: lhapdf`"
            )
        copy.write_text(f"Format: lhagrid1\n---\n{subgrid.to_text()}\n---\n", "utf-8")
        pdf = PDF.mkPDF_lhapdf_file(str(copy))
        knots = np.array(subgrid.x)
        q2 = min(max(q * q, pdf.q2_min()), pdf.q2_max())
        nodes = [*knots[:2], *x.clip(knots[0], knots[-1]).tolist()]
        at_lowest_knots, values = np.hsplit(pdf.xfxQ2s(ids, nodes, [q2]), [2])
        is_below = x < knots[0]
        values[:, is_below] = _extrapolate_to_small_x(knots, at_lowest_knots, x[is_below])
        return values

    return interpolate


def _make_lhapdf_interpolator(work_directory: Path) -> Interpolator:
    from lhapdf import mkPDF, pathsPrepend

    sets_directory = work_directory / "sets"
    sets_directory.mkdir()
    pathsPrepend(str(sets_directory))

    def interpolate(file: Path, ids: list[int], x: np.ndarray, q: float) -> np.ndarray:
        read_subgrid_at(file, q)  # raises where LHAPDF would extrapolate in Q
        name, _, member = file.stem.rpartition("_")
        if not (sets_directory / name).exists():  # LHAPDF needs a directory of the files' name.
            (sets_directory / name).symlink_to(file.parent.absolute())
        pdf = mkPDF(name, int(member))
        return np.array([[pdf.xfxQ(pid, node, q) for node in x.tolist()] for pid in ids])

    return interpolate


def write_values(
    work_directory: Path,
    library: str,
    files: list[str],
    ids: list[int],
    x: list[float],
    scales: list[float],
) -> None:
    """Append x·f[id, x] of each file to OUTPUT_FILE, whose size thus identifies a failing file."""
    factories = {"neopdf": _make_neopdf_interpolator, "lhapdf": _make_lhapdf_interpolator}
    try:
        interpolate = factories[library](work_directory)
    except ImportError as error:
        hint = f"install {_INSTALL_HINTS[library]}"
        raise InputError(f"pdf_library: {library} is not installed; {hint}") from error
    with (work_directory / OUTPUT_FILE).open("ab", buffering=0) as stream:
        for file, q in zip(files, scales, strict=True):
            interpolate(Path(file), ids, np.array(x), q).tofile(stream)


if __name__ == "__main__":
    serve_request(write_values)
