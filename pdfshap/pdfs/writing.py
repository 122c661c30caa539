"""Writing a PDF set in LHAPDF's format."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from pdfshap.pdfs.bases import FLAVOR_IDS
from pdfshap.pdfs.headers import PROTON_ID
from pdfshap.pdfs.locations import find_info_file, get_member_file


def _format_row(numbers: Iterable[float]) -> str:
    return " ".join(f"{number:.6g}" for number in numbers)


def write_set(
    directory: Path,
    x: np.ndarray,
    q: np.ndarray,
    xf: np.ndarray,
    alpha_s: float | np.ndarray = 0.3,
    **info: Any,
) -> None:
    """Write x·f[member, flavor, x, q], to six digits; `info` adds keys to the .info file."""
    info = {
        "SetDesc": directory.name,
        "SetIndex": 0,
        "Format": "lhagrid1",
        "DataVersion": 1,
        "NumMembers": len(xf),
        "ErrorType": "replicas",
        "Particle": PROTON_ID,
        "Flavors": list(FLAVOR_IDS),
        "XMin": float(x[0]),
        "XMax": float(x[-1]),
        "QMin": float(q[0]),
        "QMax": float(q[-1]),
        "AlphaS_Type": "ipol",
        "AlphaS_OrderQCD": 2,
        "AlphaS_Qs": q.tolist(),
        "AlphaS_Vals": np.broadcast_to(alpha_s, q.shape).round(6).tolist(),
        **info,
    }
    directory.mkdir(parents=True, exist_ok=True)
    text = yaml.safe_dump(info, sort_keys=False, default_flow_style=None, width=10**4)
    info_file = find_info_file(directory)
    info_file.write_text(text, encoding="utf-8")
    member_type = "replica" if info["ErrorType"].startswith("replicas") else "error"
    for member, values in enumerate(xf):
        header = [f"PdfType: {member_type if member else 'central'}", "Format: lhagrid1", "---"]
        rows = map(
            _format_row, [x, q, np.array(FLAVOR_IDS), *values.reshape(len(FLAVOR_IDS), -1).T]
        )
        get_member_file(info_file, member).write_text("\n".join([*header, *rows, "---\n"]), "utf-8")
