"""The blocks of an LHAPDF member file, each a grid in x and Q between two quark thresholds."""

import re
from dataclasses import dataclass
from pathlib import Path

from pdfshap.pdfs.bases import GLUON_ID
from shapcore.errors import InputError

KNOT_TOLERANCE = 5e-6  # relative; knots are written with about six digits


@dataclass(frozen=True)
class Subgrid:
    """The knots and PDG ids of a block, and its rows of x·f as unparsed text."""

    x: list[float]
    q: list[float]
    ids: list[int]
    rows: str

    @classmethod
    def from_text(cls, text: str) -> Subgrid:
        x, q, ids, rows = text.split("\n", 3)
        pdg_ids = [int(word) or GLUON_ID for word in ids.split()]  # LHAPDF also takes 0 for g
        return cls(list(map(float, x.split())), list(map(float, q.split())), pdg_ids, rows)

    def to_text(self) -> str:
        lines = (" ".join(map(str, numbers)) for numbers in (self.x, self.q, self.ids))
        return "\n".join([*lines, self.rows])


def read_subgrids(path: Path) -> list[Subgrid]:
    """Read a member file, ignoring comments, blank lines, and blanks around the separators."""
    text = re.sub(r"\n[ \t]*(?:#.*)?(?=\n|\Z)", "", f"\n{path.read_text('latin-1')}")
    *sections, remainder = re.split(r"\n[ \t]*---[ \t]*(?:\n|\Z)", text)
    blocks = sections[1:]
    if remainder or not blocks:
        raise InputError(f"{path}: does not end in a grid and `---`; unpack the set again")
    try:
        return [Subgrid.from_text(block) for block in blocks]
    except ValueError as error:
        raise InputError(
            f"{path}: a block does not start with the lines of x knots, Q knots and PDG ids "
            f"({error}); unpack the set again"
        ) from error


def read_subgrid_at(path: Path, q: float) -> Subgrid:
    """Return the block that LHAPDF uses at the scale `q`: at a threshold, the upper one."""
    subgrids = read_subgrids(path)
    subgrid = subgrids[sum(upper.q[0] <= q for upper in subgrids[1:])]
    if not subgrid.q[0] * (1 - KNOT_TOLERANCE) <= q <= subgrid.q[-1] * (1 + KNOT_TOLERANCE):
        raise InputError(
            f"{path}: its grid does not reach Q = {q:g} GeV; use another set or theory"
        )
    expected_count = len(subgrid.x) * len(subgrid.q)
    if (row_count := subgrid.rows.count("\n") + 1) != expected_count:
        raise InputError(
            f"{path}: the block at Q = {q:g} GeV has {row_count} rows for {expected_count} knots; "
            "unpack the set again"
        )
    return subgrid
