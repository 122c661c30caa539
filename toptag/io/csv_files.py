"""Tables in text files, as programs, people and spreadsheets write them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Self

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from shapcore.errors import InputError
from toptag.io.errors import summarize_exception

_SUFFIX = re.compile(r"\.(csv|tsv|txt|dat)(\.gz|\.bz2|\.zst)?$", re.IGNORECASE)
_DELIMITERS = "\t;,| "  # in order of preference
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # in order of preference
_PROBED_BYTE_COUNT = 1 << 22
_NON_ASCII = bytes(range(128, 256))
_PROBED_LINE_COUNT = 1000
_PADDING = ' \t"\xa0\ufeff'
_SPACE = "[ \xa0\u202f']"  # or the apostrophe, which Swiss locales use in its place
_MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none")
_REPLACEMENTS = {"\N{MINUS SIGN}": "-", "true": "1", "false": "0"}
_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|[-+]?inf(inity)?"
_ANY_NUMBER = re.compile(r"[-+\u2212]?[\d.,'\s]*\d\.?(e[-+]?\d+)?|true|false", re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"(?!-?[1-9]\d{0,2},\d{3}$)[-+]?\d+,\d+(e[-+]?\d+)?", re.IGNORECASE)


def is_csv(name: str) -> bool:
    return bool(_SUFFIX.search(name))


def _split_lines(lines: Sequence[str], delimiter: str) -> list[list[str]]:
    rows = (next(csv.reader([line], delimiter=delimiter), []) for line in lines)
    return [[cell.strip(_PADDING) for cell in row] for row in rows]


def _count_regular_rows(rows: list[list[str]]) -> tuple[int, int]:
    """Return the number of rows that have the most common width above 1, and that width."""
    widths = Counter(len(row) for row in rows if len(row) > 1 and any(row))
    return max(((count, width) for width, count in widths.items()), default=(0, 1))


def _flag_nulls(cells: pa.Array) -> np.ndarray:
    return cells.is_null().to_numpy(zero_copy_only=False)


def _count_names(row: list[str]) -> int:
    return len({cell for cell in row if cell and not _ANY_NUMBER.fullmatch(cell)})


@dataclass(frozen=True)
class CsvFile:
    """The dialect and header of a file, as inferred from its first lines.

    Attributes:
        name: The path.
        encoding: The codec of its text.
        delimiter: The separator of cells.
        has_decimal_comma: Whether 12.5 is written as 12,5.
        header: The name of each column, which may be empty.
        data_start: The number of lines before the first row of data.
        text_columns: The columns in which most cells are not numbers.
        float_columns: The other columns that have a fractional part.
    """

    name: str
    encoding: str
    delimiter: str
    has_decimal_comma: bool
    header: list[str]
    data_start: int
    text_columns: set[str]
    float_columns: list[str]

    @classmethod
    def from_path(cls, name: str) -> Self:
        with pa.input_stream(name) as stream:
            start = stream.read(_PROBED_BYTE_COUNT).rstrip(_NON_ASCII)  # may end inside a character
        # The library's ranking by language is unreliable for numbers, so its threshold is disabled.
        matches = charset_normalizer.from_bytes(start, cp_isolation=_ENCODINGS, threshold=100)
        text = min(matches, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
        if text is None or "\0" in str(text):
            raise InputError(
                f"{name}: is not UTF-8, UTF-16 or Windows-1252 text; save it as CSV UTF-8"
            )
        lines = list(islice(io.StringIO(str(text), newline=None), _PROBED_LINE_COUNT))
        candidates = {delimiter: _split_lines(lines, delimiter) for delimiter in _DELIMITERS}
        delimiter = max(candidates, key=lambda key: _count_regular_rows(candidates[key])[0])
        rows = candidates[delimiter]
        width = _count_regular_rows(rows)[1]
        # Titles above the header and units below it have fewer distinct names than the header.
        regular = [index for index, row in enumerate(rows) if len(row) == width]
        header_index = max(regular, key=lambda index: _count_names(rows[index]), default=None)
        if header_index is None or 2 * _count_names(rows[header_index]) < width:
            raise InputError(
                f"{name}: has no header; start the table with a row of column names, "
                "separated by commas, semicolons or tabs"
            )
        header = [cell.removeprefix("#").strip() for cell in rows[header_index]]
        data = [
            index
            for index in regular
            if index > header_index and any(map(_ANY_NUMBER.fullmatch, rows[index]))
        ]
        if not data:
            raise InputError(f"{name}: has no rows of numbers below its header; give another file")
        data_start = header_index + 1
        if len(rows[data_start]) == width and data[0] > data_start:  # a row of units
            data_start += 1
        text_columns, float_columns = set(), []
        for position, column in enumerate(header):
            cells = [c for index in data if (c := rows[index][position]).lower() not in _MISSING]
            if 2 * sum(bool(_ANY_NUMBER.fullmatch(cell)) for cell in cells) < len(cells):
                text_columns.add(column)
            elif any(re.search(r"[.,]\d*[1-9]", cell) for cell in cells):
                float_columns.append(column)
        has_comma = any(_DECIMAL_COMMA.fullmatch(cell) for index in data for cell in rows[index])
        return cls(
            name,
            text.encoding,
            delimiter,
            has_comma,
            header,
            data_start,
            text_columns,
            float_columns,
        )

    def _remove_grouping(self, text: pa.Array) -> pa.Array:
        """Remove thousands separators, except from "1,234" or "1.234", which are ambiguous."""
        group, decimal = (".", ",") if self.has_decimal_comma else (",", ".")
        marked = rf"([{group}]\d{{3}})+[{decimal}]\d+"
        spaced = rf"({_SPACE}\d{{3}})+([{decimal}]\d+)?"
        pattern = rf"^-?\d{{1,3}}({marked}|{spaced})$"
        ungrouped = pc.replace_substring_regex(text, f"[{group}]|{_SPACE}", "")
        return pc.if_else(pc.match_substring_regex(text, pattern), ungrouped, text)

    def _parse_numbers(self, cells: pa.Array, column: str, first_row: int) -> pa.Array:
        if not self.has_decimal_comma:
            with suppress(pa.ArrowInvalid):  # then some cell needs the conversions below
                return cells.cast(pa.float64())
        cells = pc.utf8_trim(cells, _PADDING)
        text = pc.utf8_lower(cells)
        for old, new in _REPLACEMENTS.items():
            text = pc.replace_substring(text, old, new)
        text = self._remove_grouping(text)
        if self.has_decimal_comma:  # a remaining point is ambiguous, so it is made invalid
            text = pc.replace_substring(pc.replace_substring(text, ".", "?"), ",", ".")
        text = pc.if_else(pc.is_in(text, pa.array(_MISSING)), None, text)
        row = pc.index(pc.match_substring_regex(text, f"^({_NUMBER})$"), False).as_py()
        if row >= 0:
            example = "-1234,5" if self.has_decimal_comma else "-1234.5"
            raise InputError(
                f"{self.name}, data row {first_row + row + 1}: {column} is "
                f"{cells[row].as_py()!r:.40}; write a plain number such as {example}, or nothing"
            )
        return text.cast(pa.float64())

    def _convert_cells(self, cells: pa.Array, column: str, first_row: int, is_id: bool) -> pa.Array:
        cells = cells.cast(pa.string())
        if not is_id and column not in self.text_columns:
            return self._parse_numbers(cells, column, first_row)
        cells = pc.utf8_trim(cells, _PADDING)
        if is_id:  # an integer, in which a separator before three digits is not a decimal one
            is_grouped = pc.match_substring_regex(cells, rf"^\d{{1,3}}(([.,]|{_SPACE})\d{{3}})+$")
            ungrouped = pc.replace_substring_regex(cells, r"\D", "")
            cells = pc.if_else(is_grouped, ungrouped, cells)
            cells = pc.replace_substring_regex(cells, r"^(\d+)[.,]0*$", r"\1")
        return pc.if_else(pc.equal(cells, ""), None, cells)

    def _open_reader(self) -> arrow_csv.CSVStreamingReader:
        def handle_irregular_row(row: arrow_csv.InvalidRow) -> str:
            text = row.text.strip(f"{_PADDING}`{self.delimiter}")
            return "skip" if not text or text.startswith("# ") else "error"

        positions = [str(position) for position in range(len(self.header))]
        return arrow_csv.open_csv(
            self.name,
            arrow_csv.ReadOptions(
                column_names=positions,
                skip_rows=self.data_start,
                block_size=1 << 24,
                encoding=self.encoding,
            ),
            arrow_csv.ParseOptions(
                delimiter=self.delimiter,
                newlines_in_values=True,
                invalid_row_handler=handle_irregular_row,
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(positions, pa.binary()),
                null_values=["", "NA", "N/A", "#N/A"],
                strings_can_be_null=True,
            ),
        )

    def read(
        self, names: Sequence[str], identifiers: Collection[str]
    ) -> dict[str, pa.ChunkedArray]:
        """Return the columns `names` as floats, except for text and `identifiers`."""
        for name in names:
            if self.header.count(name) > 1:
                raise InputError(f"{self.name}: has two columns named {name!r}; rename one")
        chunks: dict[str, list[pa.Array]] = {name: [] for name in names}
        row_count = 0
        try:
            with self._open_reader() as reader:
                for batch in reader:
                    is_blank = np.all([_flag_nulls(cells) for cells in batch.columns], axis=0)
                    rows = batch.filter(~is_blank) if is_blank.any() else batch
                    for name in names:
                        cells, is_id = rows.column(self.header.index(name)), name in identifiers
                        chunks[name].append(self._convert_cells(cells, name, row_count, is_id))
                    row_count += len(rows)
        except (pa.ArrowInvalid, UnicodeError) as error:
            raise InputError(
                f"{self.name}: {summarize_exception(error).removeprefix('ArrowInvalid: ')}; "
                "save it as CSV UTF-8, with one cell per column in every row"
            ) from error
        return {name: pa.chunked_array(parts) for name, parts in chunks.items()}
