"""FK tables: the response of item measured point to item flavor at item node."""

import functools
from pathlib import Path

import numpy as np

from pdfshap.data.catalog import resolve_dataset
from pdfshap.data.commondata import Measurement, load_measurement
from pdfshap.data.covariance import compute_slices
from pdfshap.data.cuts import select_points
from pdfshap.data.settings import DatasetInput, InputSettings
from pdfshap.pdfs.bases import FLAVORS, TO_EVOLUTION
from pdfshap.theory.fk_tables import FkTable
from pdfshap.theory.lagrange import compute_lagrange_weights
from pdfshap.theory.pineappl_files import write_table
from shapcore.runtime.progress import show_progress
from starter_set import qcd
from starter_set.cross_sections import Scattering, compute_proton_observable, get_proton_fraction

# About six nodes in item decade at small x, and evenly spaced at large x.
_FINE = np.geomspace(5e-5, 1, 10**4)
_STRETCHED = np.log(_FINE) + 5 * _FINE
NODES = np.interp(np.linspace(*_STRETCHED[[0, -1]], 38), _STRETCHED, _FINE)
_NEGLIGIBLE = 1e-7  # of a point's largest weight
_ISOSPIN = {"u": "d", "d": "u", "ubar": "dbar", "dbar": "ubar"}
_IN_NEUTRON = [FLAVORS.index(_ISOSPIN.get(flavor, flavor)) for flavor in FLAVORS]


@functools.cache
def _compute_node_weights(x: float) -> np.ndarray:
    return compute_lagrange_weights(NODES, x) if x >= NODES[0] else np.zeros(len(NODES))


def _compute_responses(x: np.ndarray, q2: np.ndarray) -> dict[str, np.ndarray]:
    """Return item structure function[flavor, node, point] of a PDF that is 1 at one node."""
    responses = []
    with show_progress("Computing FK tables", len(FLAVORS) * len(NODES)) as advance:
        for flavor in np.eye(len(FLAVORS)):
            for node in range(len(NODES)):
                qcd.evolve_pdf(
                    lambda x, flavor=flavor, node=node: flavor * _compute_node_weights(x)[node]
                )
                responses.append(qcd.compute_structure_functions(x, q2))
                advance()
    shape = len(FLAVORS), len(NODES), len(x)
    return {name: np.reshape([r[name] for r in responses], shape) for name in responses[0]}


def _compute_weights(table: str, points: Scattering) -> np.ndarray:
    """Return weights[point, evolution function, node] for the table's target."""
    proton, fraction = compute_proton_observable(table, points), get_proton_fraction(table)
    nucleon = fraction * proton + (1 - fraction) * proton[_IN_NEUTRON]
    weights = np.einsum("fnp,fe->pen", nucleon, np.linalg.inv(TO_EVOLUTION))
    largest = np.abs(weights).max(axis=(1, 2), keepdims=True)
    return np.where(np.abs(weights) > _NEGLIGIBLE * largest, weights, 0)


def _write_rounded_table(path: Path, weights: np.ndarray) -> None:
    channels = np.flatnonzero(weights.any(axis=(0, 2)))
    # Stored weights that end in zero bits compress better.
    rounded = (weights[:, channels] * NODES).astype(np.float32) / NODES
    write_table(path, FkTable(NODES, channels[:, None], rounded), qcd.Q0)


def _get_kinematics(data: Measurement) -> np.ndarray:
    # NMC's cross sections are measured at xraw; its x is only the label of the bin.
    variables = data.kinematics
    return np.array([variables.get("xraw", variables["x"]), variables["Q2"], variables["y"]])


def make_tables(settings: InputSettings) -> None:
    """Write all tables into the theory directory; cut points have zero weights."""

    def load(entry: DatasetInput) -> tuple[Measurement, np.ndarray]:
        data = load_measurement(resolve_dataset(entry.dataset, entry.variant))
        return data, select_points(data, entry.cuts, settings.cuts, theory_id=None)

    datasets = [load(entry) for entry in settings.dataset_inputs]
    x, q2, y = np.hstack([_get_kinematics(data)[:, kept] for data, kept in datasets])
    responses = _compute_responses(x, q2)
    slices = compute_slices(len(kept) for _, kept in datasets)
    for (data, kept), part in zip(datasets, slices, strict=True):
        functions = {name: values[..., part] for name, values in responses.items()}
        points = Scattering(x[part], q2[part], y[part], functions)
        for files in data.theory["FK_tables"]:
            weights = np.zeros((len(data.values), len(FLAVORS), len(NODES)))
            weights[kept] = _compute_weights(files[0], points)
            # Where there are several files, item is one beam energy, and x starts over with it.
            starts = np.flatnonzero(np.diff(data.kinematics["x"]) < 0) + 1 if files[1:] else []
            for file, rows in zip(files, np.split(weights, starts), strict=True):
                _write_rounded_table(settings.theory / "fastkernel" / f"{file}.pineappl.lz4", rows)
