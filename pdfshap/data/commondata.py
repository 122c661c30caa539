"""The measurements of nnpdf-data: values, kinematics, uncertainties, and the names of tables."""

from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from pdfshap.data.catalog import CatalogEntry, find_package_directory
from pdfshap.data.covariance import Uncertainties
from pdfshap.storage.cache import Arrays, cache_arrays, hash_files
from pdfshap.theory.assembly import ObservableSpec, TablePart
from shapcore.errors import InputError


class MissingTableError(InputError):
    """The theory has no FK table for the data sets `names`."""

    def __init__(self, message: str, *names: str) -> None:
        super().__init__(message)
        self.names = names


@dataclass(frozen=True, eq=False)
class Measurement:
    """A data set of nnpdf-data, before cuts."""

    name: str
    process: str
    process_type: str
    values: np.ndarray
    kinematics: dict[str, np.ndarray]
    uncertainties: Uncertainties
    theory: dict[str, Any] | None
    digest: str

    @property
    def experiment(self) -> str:
        return self.name.split("_")[0]

    def locate_tables(self, theory_directory: Path, cfactors: tuple[str, ...]) -> ObservableSpec:
        """Return the files of a theory that predict this measurement, and their combination."""
        if not (theory := self.theory):
            raise InputError(f"{self.name}: nnpdf-data names no FK tables for it; exclude it")
        normalizations, shifts = theory.get("normalization") or {}, theory.get("shifts") or {}
        conversion = float(theory.get("conversion_factor", 1))

        def locate_part(table: str) -> TablePart:
            path = theory_directory / "fastkernel" / f"{table}.pineappl.lz4"
            if not path.is_file():
                raise MissingTableError(f"{self.name}: the FK table {path} is missing", self.name)
            factor = conversion * float(normalizations.get(table, 1))
            files = tuple(self._find_cfactor(theory_directory, name, table) for name in cfactors)
            return TablePart(path, factor, shifts.get(table, 0), files)

        operation = str(theory.get("operation") or "NULL").upper()
        operands = tuple(tuple(map(locate_part, operand)) for operand in theory["FK_tables"])
        return ObservableSpec(self.name, operation, operands)

    def _find_cfactor(self, theory_directory: Path, name: str, table: str) -> Path:
        directories = theory_directory / "cfactor", find_package_directory() / "cfactors"
        for label, directory in product((name, name.upper()), directories):
            if (path := directory / f"CF_{label}_{table}.dat").is_file():
                return path
        cause = f"the c-factor CF_{name}_{table}.dat is in neither {directories[0]} nor nnpdf-data"
        raise InputError(f"{self.name}: {cause}; add the file, or remove {name} from `cfac`")


def _parse_yaml(text: bytes) -> Any:
    return yaml.load(text, yaml.CSafeLoader)


def _parse_regular_bins(text: bytes, source_count: int) -> np.ndarray | None:
    """Parse bins written as `- key: number` lines, 20 times faster than YAML; else return None."""
    words = text.replace(b"\n- ", b"\n  ").split()
    keys = words[::2]
    bin_count = len(keys) // source_count
    if not bin_count or text.count(b"\n- ") != bin_count or keys != keys[:source_count] * bin_count:
        return None
    try:
        return np.array([float(word) for word in words[1::2]]).reshape(bin_count, source_count)
    except ValueError:
        return None


def read_uncertainty_file(path: Path) -> tuple[list[dict[str, str]], np.ndarray]:
    """Return the definitions of the sources, and their sizes[point, source] in the same order."""
    text = path.read_bytes()
    header, separator, bins = text.partition(b"\nbins:")
    if separator and (definitions := _parse_yaml(header).get("definitions")):
        sizes = _parse_regular_bins(bins, len(definitions))
        if sizes is not None:
            return list(definitions.values()), sizes
    content = _parse_yaml(text)
    keys = list(content["bins"][0])
    sizes = np.array([[point.get(key) for key in keys] for point in content["bins"]], dtype=float)
    return list(content["definitions"].values()), sizes


def _get_bin_center(variable: dict[str, Any]) -> float:
    if variable.get("mid") is not None:
        return float(variable["mid"])
    return (float(variable["min"]) + float(variable["max"])) / 2


def _read_arrays(values_file: Path, kinematics_file: Path, *uncertainty_files: Path) -> Arrays:
    bins = _parse_yaml(kinematics_file.read_bytes())["bins"]
    variables = list(bins[0])
    uncertainties = [read_uncertainty_file(path) for path in uncertainty_files]
    sources = [source for definitions, _ in uncertainties for source in definitions]
    return {
        "values": np.array(_parse_yaml(values_file.read_bytes())["data_central"], dtype=float),
        "variables": np.array(variables),
        "kinematics": np.array([[_get_bin_center(b[name]) for b in bins] for name in variables]),
        "sizes": np.hstack([sizes for _, sizes in uncertainties]),
        "types": np.array([source["type"] for source in sources]),
        "multiplicative": np.array([source["treatment"] == "MULT" for source in sources]),
    }


def load_measurement(entry: CatalogEntry) -> Measurement:
    metadata = entry.metadata
    process_type = metadata["process_type"]
    if process_type.endswith("_POL") or process_type == "SHP_ASY":
        raise InputError(f"{entry.name}: is a polarized measurement, which is not supported")
    names = (
        metadata["data_central"],
        metadata["kinematics"]["file"],
        *metadata["data_uncertainties"],
    )
    files = [entry.directory / name for name in names]
    try:
        digest = hash_files(files)
        arrays = cache_arrays("data", digest, lambda: _read_arrays(*files))
        uncertainties = Uncertainties(arrays["sizes"], arrays["types"], arrays["multiplicative"])
    except (FileNotFoundError, KeyError, TypeError, ValueError, yaml.YAMLError) as error:
        cause = f"its files in {entry.directory} are incomplete"
        raise InputError(f"{entry.name}: {cause}; try another variant, or leave it out") from error
    return Measurement(
        name=entry.name,
        process=metadata["nnpdf31_process"],
        process_type=process_type,
        values=arrays["values"],
        kinematics=dict(zip(arrays["variables"].tolist(), arrays["kinematics"], strict=True)),
        uncertainties=uncertainties,
        theory=metadata.get("theory"),
        digest=digest,
    )
