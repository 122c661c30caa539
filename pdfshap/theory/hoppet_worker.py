"""The subprocess that calls HOPPET, which has global state, prints, and exits on errors."""

import functools
import math
from pathlib import Path

import numpy as np

from pdfshap.pdfs.bases import TO_EVOLUTION
from pdfshap.pdfs.workers import serve_request
from pdfshap.theory.lagrange import compute_lagrange_weights
from shapcore.errors import InputError

OPERATOR_FILE, ALPHA_S_FILE = "operator.npy", "alpha_s.npy"
HOPPET_IDS = (-6, -5, -4, -3, -2, -1, 21, 1, 2, 3, 4, 5, 6)
_LN_X_STEP, _LN_LN_Q_STEP, _INTERPOLATION_ORDER = 0.1, 0.025, -6


def write_operator(
    work_directory: Path,
    loop_count: int,
    masses: list[float],
    reference_alpha_s: float,
    reference_scale: float,
    q0: float,
    nodes: list[float],
    scales: list[float],
    coupling_scales: list[float],
) -> None:
    """Write the evolution operator from `q0` to `scales`, and αs at `coupling_scales`.

    operator[scale, parton, node, function, node] is the evolved x·f of an input that is 1 for one
    function of the evolution basis at one node.
    """
    try:
        import hoppet
    except ImportError as error:
        raise InputError("grid: needs HOPPET; run pip install 'hepshap[grids]'") from error

    hoppet.SetPoleMassVFN(*masses)
    q_range = 0.95 * min(q0, *scales), 1.05 * max(2 * q0, *scales)
    steps = 0.2 - math.log(nodes[0]), _LN_X_STEP, *q_range, _LN_LN_Q_STEP
    hoppet.StartExtended(*steps, loop_count, _INTERPOLATION_ORDER, hoppet.factscheme_MSbar)
    hoppet.PreEvolve(reference_alpha_s, reference_scale, loop_count, 1.0, q0)
    np.save(work_directory / ALPHA_S_FILE, [hoppet.AlphaS(scale) for scale in coupling_scales])

    get_weights = functools.cache(functools.partial(compute_lagrange_weights, np.array(nodes)))
    partons_by_function = np.pad(np.linalg.inv(TO_EVOLUTION).T, [(0, 0), (2, 2)])

    def evaluate_input(function: int, node: int, x: float, _: float) -> list[float]:
        return (partons_by_function[function] * get_weights(x)[node]).tolist()

    input_shape = len(TO_EVOLUTION), len(nodes)
    operator = np.empty((len(scales), len(HOPPET_IDS), len(nodes), *input_shape))
    for function, node in np.ndindex(input_shape):
        hoppet.CachedEvolve(functools.partial(evaluate_input, function, node))
        evolved = [[hoppet.Eval(x, scale) for x in nodes] for scale in scales]
        operator[..., function, node] = np.swapaxes(evolved, 1, 2)
    np.save(work_directory / OPERATOR_FILE, operator)


if __name__ == "__main__":
    serve_request(write_operator)
