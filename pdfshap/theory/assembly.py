"""Assembly of an observable from its files: factors, shifts, concatenation and cuts."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pdfshap.pdfs.sets import PdfSet
from pdfshap.storage.cache import Arrays, cache_arrays, hash_files
from pdfshap.theory.cfactors import read_cfactors
from pdfshap.theory.fk_tables import OPERATIONS, FkTable, Observable
from pdfshap.theory.grids import evolve_grid
from pdfshap.theory.pineappl_files import read_table
from shapcore.errors import InputError
from shapcore.runtime.files import hash_json


@dataclass(frozen=True)
class TablePart:
    """One file of an operand. Its bins follow the previous part's, after `shift` data points."""

    path: Path
    factor: float = 1.0
    shift: int = 0
    cfactors: tuple[Path, ...] = ()


@dataclass(frozen=True)
class ObservableSpec:
    """The files of the observable `name`. They are unevolved grids if `evolved_for` is a set."""

    name: str
    operation: str
    operands: tuple[tuple[TablePart, ...], ...]
    evolved_for: PdfSet | None = None


@dataclass(frozen=True)
class LoadedObservable:
    observable: Observable
    q0: float
    uses_photon: bool
    digest: str


@dataclass(frozen=True, eq=False)
class _IndexedTable:
    """A table, with the data index and the overall factor of each of its bins."""

    table: FkTable
    indices: np.ndarray
    factors: np.ndarray


def find_common_scale(scales: dict[str, float]) -> float:
    """Return the starting scale that the named tables share."""
    (first_name, q0), *others = scales.items()
    for name, scale in others:
        if not np.isclose(scale, q0, rtol=1e-6):
            cause = f"starts at Q0 = {scale:g} GeV, but {first_name} at {q0:g} GeV"
            raise InputError(f"{name}: {cause}; use tables of one theory")
    return q0


def _index_tables(parts: tuple[TablePart, ...], tables: dict[Path, FkTable]) -> list[_IndexedTable]:
    indexed, end = [], 0
    for part in parts:
        bin_count = len(tables[part.path].weights)
        end += part.shift + bin_count
        factors = np.full(bin_count, part.factor)
        for path in part.cfactors:
            factors *= read_cfactors(path, bin_count)
        indexed.append(_IndexedTable(tables[part.path], np.arange(end - bin_count, end), factors))
    return indexed


def _merge_tables(parts: list[_IndexedTable], kept: np.ndarray) -> FkTable:
    """Gather the `kept` bins into one table, on the union of the parts' nodes and channels."""
    x = np.unique(np.concatenate([part.table.x for part in parts]))
    channels = sorted({tuple(channel) for part in parts for channel in part.table.channels})
    leg_count = len(channels[0])
    weights = np.zeros((len(kept), len(channels), *[len(x)] * leg_count))
    for part in parts:
        _, rows, bins = np.intersect1d(kept, part.indices, return_indices=True)
        cells = np.ix_(rows, *[np.searchsorted(x, part.table.x)] * leg_count)
        factors = part.factors[bins].reshape(-1, *[1] * leg_count)
        for source, channel in enumerate(part.table.channels):
            target = weights[:, channels.index(tuple(channel))]
            target[cells] += factors * part.table.weights[bins, source]
    return FkTable(x, np.array(channels), weights)


def _assemble_operand(
    spec: ObservableSpec, index: int, tables: dict[Path, FkTable], kept: np.ndarray | None
) -> FkTable:
    parts, path = _index_tables(spec.operands[index], tables), spec.operands[index][0].path
    if not any(part.table.x.size for part in parts):
        raise InputError(f"{path}: the FK table is empty; leave {spec.name} out")
    is_divisor = spec.operation == "RATIO" and index == 1
    if is_divisor and len(parts) == 1 and not parts[0].table.weights[1:].any():
        return _merge_tables(parts, parts[0].indices[:1])
    indices = np.concatenate([part.indices for part in parts])
    if kept is None:
        kept = indices
        expected_count = sum(len(tables[part.path].weights) for part in spec.operands[0])
        if len(indices) != expected_count:
            cause = f"has {len(indices)} bins, but the first operand has {expected_count}"
            raise InputError(f"{path}: {cause}; give {spec.name} operands with the same bins")
    if (missing := np.setdiff1d(kept, indices)).size:
        cause = f"has no bin for point {missing[0]} of {spec.name}"
        raise InputError(f"{path}: {cause}; cut that point, or use a table that has it")
    return _merge_tables(parts, kept)


def _require_weights(name: str, observable: Observable, kept: np.ndarray) -> None:
    """Reject points without weights. Tables have zeros for the points that their authors cut."""
    has_weights = np.array([
        np.broadcast_to(table.weights.reshape(len(table.weights), -1).any(axis=1), kept.shape)
        for table in observable.operands
    ])  # fmt: skip
    for side in (observable.numerator, observable.denominator):
        if side is not None and (empty := kept[~has_weights[side != 0].any(axis=0)]).size:
            cause = f"its FK table is empty for {empty.size} of the kept points (first: {empty[0]})"
            raise InputError(f"{name}: {cause}; cut those points, or delete their bins")


def _build_arrays(spec: ObservableSpec, kept: np.ndarray | None) -> Arrays:
    paths = dict.fromkeys(part.path for parts in spec.operands for part in parts)
    pdf = spec.evolved_for
    files = {path: evolve_grid(path, pdf) if pdf else read_table(path) for path in paths}
    tables = {path: file.table for path, file in files.items()}
    if len({table.channels.shape[1] for table in tables.values()}) > 1:
        raise InputError(f"{spec.name}: mixes DIS and hadronic FK tables; give one kind")
    operands = [_assemble_operand(spec, i, tables, kept) for i in range(len(spec.operands))]
    points = np.arange(len(operands[0].weights)) if kept is None else kept
    _require_weights(spec.name, Observable.from_operation(spec.operation, operands), points)
    q0 = find_common_scale({str(path): file.q0 for path, file in files.items() if file.q0})
    uses_photon = any(file.uses_photon for file in files.values())
    arrays = {"q0": np.array(q0), "uses_photon": np.array(uses_photon)}
    for index, table in enumerate(operands):
        arrays |= {f"{field}{index}": array for field, array in vars(table).items()}
    return arrays


def _identify_spec(spec: ObservableSpec) -> list:
    """Return a JSON-serializable value that determines the observable before cuts."""
    parts = [part for operand in spec.operands for part in operand]
    files = hash_files(path for part in parts for path in (part.path, *part.cfactors))
    layout = [[(p.factor, p.shift, len(p.cfactors)) for p in operand] for operand in spec.operands]
    pdf = spec.evolved_for
    return [files, layout, spec.operation, *([pdf.digest, pdf.q0] if pdf else [])]


def load_observable(spec: ObservableSpec, kept: np.ndarray | None = None) -> LoadedObservable:
    """Return the observable for the ascending data indices `kept`, by default for all bins."""
    if spec.operation not in OPERATIONS:
        raise InputError(f"{spec.name}: the operation {spec.operation} is unknown; leave it out")
    operand_count = len(OPERATIONS[spec.operation][0])
    if len(spec.operands) != operand_count:
        cause = f"the operation {spec.operation} takes {operand_count}, not {len(spec.operands)}"
        raise InputError(f"{spec.name}: wrong number of FK tables; {cause}")
    identity, indices = _identify_spec(spec), None if kept is None else kept.tolist()
    arrays = cache_arrays("tables", [identity, indices], lambda: _build_arrays(spec, kept))
    operands = [
        FkTable(arrays[f"x{i}"], arrays[f"channels{i}"], arrays[f"weights{i}"])
        for i in range(operand_count)
    ]
    observable = Observable.from_operation(spec.operation, operands)
    # Run directories record this digest, so its form must not change.
    digest = hash_json([*identity, kept is None, indices or list(range(observable.point_count))])
    return LoadedObservable(observable, float(arrays["q0"]), bool(arrays["uses_photon"]), digest)
