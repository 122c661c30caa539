"""Pythia's built-in PDFs as LHAPDF sets, so that Herwig shares them and needs no download."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import yaml

from toptag.generation import pythia

# The CTEQ table runs from the b antiquark to the d quark, with u before d.
_CTEQ_PARTONS = (-5, -4, -3, -1, -2, 21, 2, 1)
_SEA_QUARKS = (3, 4, 5)


def convert_cteq_table(table: str) -> str:
    """Rewrite a CTEQ6 table of f(x, Q) as an LHAPDF grid of x f(x, Q), on the same nodes."""
    scales, _, rest = table.partition("(QV(I), I =0, NT)")[2].partition("XMIN, (XV(I), I =0, NX)")
    fractions, _, values = rest.partition("Parton Distribution Table:")
    q = np.array(scales.split()[2:], dtype=float)
    x = np.array(fractions.split()[1:], dtype=float)
    xf = x * np.array(values.split(), dtype=float).reshape(len(_CTEQ_PARTONS), len(q), len(x))
    xf = np.concatenate([xf, xf[[_CTEQ_PARTONS.index(-quark) for quark in _SEA_QUARKS]]])
    # The table's first node is x = 0.
    rows: list[Iterable[float]] = [
        x[1:],
        q,
        (*_CTEQ_PARTONS, *_SEA_QUARKS),
        *xf.T[1:].reshape(-1, len(xf)),
    ]
    lines = (" ".join(f"{number:.7g}" for number in row) for row in rows)
    return "\n".join(["PdfType: central", "Format: lhagrid1", "---", *lines, "---", ""])


def read_grid(pdf: str) -> str:
    tables = pythia.get_data_directory() / "pdfdata"
    if pdf == "cteq6l1":
        return convert_cteq_table((tables / "cteq6l1.tbl").read_text(encoding="ascii"))
    return (tables / "NNPDF23_lo_as_0130_qed_0000.dat").read_text(encoding="ascii")


def write_set(directory: Path, grid_text: str) -> None:
    """Write a grid as the one member of a set named after `directory`."""
    x, q, flavors = (line.split() for line in grid_text.splitlines()[3:6])
    info = {
        "NumMembers": 1,
        "DataVersion": 1,
        "Flavors": [int(flavor) for flavor in flavors],
        "XMin": float(x[0]),
        "XMax": float(x[-1]),
        "QMin": float(q[0]),
        "QMax": float(q[-1]),
        "ForcePositive": 1,
        # LHAPDF requires a coupling, though Herwig has its own. Both sets have 0.130 at M_Z.
        "AlphaS_OrderQCD": 1,
        "AlphaS_Lambda5": 0.165,
    }
    directory.mkdir(parents=True)
    header = yaml.safe_dump(info, default_flow_style=None)
    (directory / f"{directory.name}.info").write_text(header, encoding="ascii")
    (directory / f"{directory.name}_0000.dat").write_text(grid_text, encoding="ascii")
