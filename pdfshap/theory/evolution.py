"""The DGLAP evolution of a PDF set, reproduced with HOPPET from the set's metadata."""

import tempfile
from dataclasses import asdict, astuple, dataclass
from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field

from pdfshap.pdfs.bases import FLAVOR_IDS, TO_EVOLUTION
from pdfshap.pdfs.headers import read_header
from pdfshap.pdfs.sets import PdfSet
from pdfshap.pdfs.workers import run_worker
from pdfshap.theory import hoppet_worker
from shapcore.errors import InputError

_Z_MASS = 91.1876
_DECOUPLED_MASSES = (1e7, 1e8, 1e9)  # in GeV, for a quark that never becomes a parton
# The evolved central member and αs must reproduce the set's own within these relative limits.
_ALPHA_S_TOLERANCE, _PDF_TOLERANCE = 0.01, 0.02
_CHECKED_X_RANGE = (1e-3, 0.3)


class _EvolutionHeader(BaseModel):
    order: int = Field(alias="OrderQCD", ge=0)
    flavor_count: int = Field(5, alias="NumFlavors")
    charm_mass: float = Field(alias="MCharm")
    bottom_mass: float = Field(alias="MBottom")
    top_mass: float = Field(172.5, alias="MTop")
    z_mass: float = Field(_Z_MASS, alias="MZ")
    alpha_s_at_z_mass: float | None = Field(None, alias="AlphaS_MZ")
    alpha_s_scales: list[float] = Field([], alias="AlphaS_Qs")
    alpha_s_values: list[float] = Field([], alias="AlphaS_Vals")


@dataclass(frozen=True)
class Evolution:
    """The parameters of a set's evolution. `masses` are those of c, b and t, in GeV."""

    loop_count: int
    masses: tuple[float, ...]
    reference_alpha_s: float
    reference_scale: float

    def matches(self, other: Evolution) -> bool:
        """Return whether the parameters agree, up to the rounding in a set's header."""
        return np.allclose(np.hstack(astuple(self)), np.hstack(astuple(other)), rtol=1e-4)


@dataclass(frozen=True, eq=False)
class EvolutionOperator:
    """`weights[scale, parton, node, function, node]` on x·f at Q0, and αs at each scale."""

    weights: np.ndarray
    alpha_s: np.ndarray


def make_mismatch_error(pdf: PdfSet, cause: str) -> InputError:
    return InputError(
        f"{pdf.name}: grids cannot be evolved as this set is, because {cause}; "
        "give FK tables made for it, or use another set"
    )


def read_evolution(pdf: PdfSet) -> Evolution:
    """Return the parameters in the set's header, or raise `InputError` if HOPPET cannot match."""
    header = read_header(_EvolutionHeader, pdf.info_file)
    if header.order > 2:
        raise make_mismatch_error(pdf, f"its OrderQCD is {header.order}, beyond NNLO")
    if pdf.has_photon():
        raise make_mismatch_error(pdf, "it has a photon, and so QED evolution")
    heavy_count = max(header.flavor_count - 3, 0)
    masses = (header.charm_mass, header.bottom_mass, header.top_mass)[:heavy_count]
    masses += _DECOUPLED_MASSES[heavy_count:]
    if not 0 < masses[0] < masses[1] < masses[2]:
        raise make_mismatch_error(
            pdf, "its MCharm, MBottom and MTop are not positive and ascending"
        )
    if len(header.alpha_s_scales) != len(header.alpha_s_values):
        raise make_mismatch_error(pdf, "its AlphaS_Qs and AlphaS_Vals differ in length")
    # The table is preferred: sets with fewer than five flavors quote AlphaS_MZ for five.
    if knots := list(zip(header.alpha_s_values, header.alpha_s_scales, strict=True)):
        reference = min(knots, key=lambda knot: abs(knot[1] - _Z_MASS))
    elif header.alpha_s_at_z_mass:
        reference = header.alpha_s_at_z_mass, header.z_mass
    else:
        raise make_mismatch_error(pdf, "its .info file has neither AlphaS_Vals nor AlphaS_MZ")
    return Evolution(header.order + 1, masses, *reference)


def _require_same_alpha_s(pdf: PdfSet, scales: np.ndarray, alpha_s: np.ndarray) -> None:
    header = read_header(_EvolutionHeader, pdf.info_file)
    if not header.alpha_s_scales:
        return
    knots, inverse = np.log(header.alpha_s_scales), np.reciprocal(header.alpha_s_values)
    expected = 1 / np.interp(np.log(scales), knots, inverse, left=np.nan, right=np.nan)
    deviation = np.nan_to_num(abs(alpha_s / expected - 1))
    if deviation.max(initial=0) > _ALPHA_S_TOLERANCE:
        difference = f"{deviation.max():.1%} at {scales[deviation.argmax()]:.4g} GeV"
        raise make_mismatch_error(pdf, f"its αs differs from standard running by {difference}")


def _require_same_pdf(pdf: PdfSet, nodes: np.ndarray, weights: np.ndarray) -> None:
    """Compare Σ and g of the central member, evolved to `pdf.q_max` by `weights`, with its grid."""
    scales = np.array([pdf.q0, pdf.q_max])
    initial, stored = TO_EVOLUTION @ pdf.interpolate_central_member(FLAVOR_IDS, nodes, scales)
    flavors = [hoppet_worker.HOPPET_IDS.index(pid) for pid in FLAVOR_IDS]
    evolved = TO_EVOLUTION @ np.tensordot(weights[flavors], initial)
    is_checked = (nodes >= max(_CHECKED_X_RANGE[0], pdf.x_min)) & (nodes <= _CHECKED_X_RANGE[1])
    difference, size = abs(evolved - stored)[:2, is_checked], abs(stored)[:2, is_checked]
    deviation = (difference / size.max(axis=0)).max(initial=0)
    if not deviation <= _PDF_TOLERANCE:
        raise make_mismatch_error(
            pdf,
            f"its values at {pdf.q_max:.4g} GeV differ by {deviation:.1%} from MS-bar evolution "
            "with the OrderQCD, NumFlavors, quark masses and αs of its .info file",
        )


def compute_operator(
    pdf: PdfSet, nodes: np.ndarray, scales: np.ndarray, coupling_scales: np.ndarray
) -> EvolutionOperator:
    """Return the evolution from `pdf.q0` to `scales`.

    αs is checked against the set's table. If the set ends below the largest scale, so that the
    caller cannot check the predictions, the evolution is checked at the set's last scale.
    """
    check_scale = min(pdf.q_max, scales.max())
    with tempfile.TemporaryDirectory() as name:
        work_directory = Path(name)
        run_worker(
            hoppet_worker.__name__,
            work_directory,
            **asdict(read_evolution(pdf)),
            q0=pdf.q0,
            nodes=nodes.tolist(),
            scales=[*scales.tolist(), check_scale],
            coupling_scales=coupling_scales.tolist(),
        )
        if not (work_directory / hoppet_worker.OPERATOR_FILE).exists():
            raise make_mismatch_error(pdf, "HOPPET fails with its αs and quark masses")
        weights = np.load(work_directory / hoppet_worker.OPERATOR_FILE)
        alpha_s = np.load(work_directory / hoppet_worker.ALPHA_S_FILE)
    _require_same_alpha_s(pdf, coupling_scales, alpha_s)
    if pdf.q_max < scales.max():
        _require_same_pdf(pdf, nodes, weights[-1])
    return EvolutionOperator(weights[:-1], alpha_s)
