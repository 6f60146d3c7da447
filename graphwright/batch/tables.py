"""Rows from CSV, TSV and xlsx: find the header, then name each row's cells after it."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import islice

from graphwright.batch.rows import Remarks, Row, bare, field_named, is_blank
from graphwright.errors import LimitError, UsageError

Cells = Sequence[object]

_HEADER_WITHIN_ROWS = 50
UNPACKED_BYTES = 200_000_000
# The first never occurs, so a file of one column keeps the commas and semicolons in its sentences.
_DELIMITERS = "\x1f,;\t|"
_NO_HEADER = 'has no rows under a header with a "requirement" column'


@dataclass(frozen=True)
class _Header:
    number: int
    labels: list[str]

    @property
    def likelihood(self) -> tuple[int, bool, bool]:
        """Ranks a real header above a title such as "Requirements"."""
        known = {field_named(label) for label in self.labels} - {None}
        singular = any(bare(label) == "requirement" for label in self.labels)
        return len(known), singular, len(self.labels) > 1


def is_table(text: str, source: str, *, named_text: bool) -> bool:
    """Whether text of no stated format has a header. "Track bugs, requirements, notes" only looks like one."""
    if (found := _find_delimiter(text)) is None:
        return False
    delimiter, header = found
    line = _first_lines(text)[header.number - 1]
    if f"{delimiter} " not in line or all(map(field_named, filter(None, header.labels))):
        return True
    if named_text:
        return False
    raise UsageError(f"{source}, line {header.number}: a header or a requirement? Save the file as .csv or .txt to say")


def read_delimited(text: str, remarks: Remarks) -> Iterator[Row]:
    delimiter, _ = _find_delimiter(text) or ("", None)
    header = _find_header(_records(text, delimiter, remarks)) if delimiter else None
    if not header:
        raise UsageError(f"{remarks.source} {_NO_HEADER}; for one requirement a line, name the file .txt")
    if header.number > 1:
        remarks.notes.append(f"The header of {remarks.source} is row {header.number}; the rows above it are not jobs.")
    for number, cells in enumerate(_records(text, delimiter, remarks), 1):
        if number > header.number and not all(map(is_blank, cells[len(header.labels) :])):
            remarks.problem(number, f"more cells than the header has; put quotes around text that holds {delimiter!r}")
        elif row := _named(number, cells, header):
            yield row


def read_workbook(data: bytes, sheet: str | None, remarks: Remarks) -> list[Row]:
    tables = _tables(data, sheet, remarks.source)
    if len(tables) > 1:
        raise UsageError(f"{remarks.source} has jobs on several sheets ({', '.join(tables)}); choose one with --sheet")
    if not tables:
        raise UsageError(f"{remarks.source} {_NO_HEADER}" + (f" on a sheet named {sheet!r}" if sheet else ""))
    return tables.popitem()[1]


def _tables(data: bytes, sheet: str | None, source: str) -> dict[str, list[Row]]:
    """The rows of each sheet that has any under a header."""
    import openpyxl  # a quarter of a second that the other formats need not pay

    tables = {}
    try:
        if sum(entry.file_size for entry in zipfile.ZipFile(io.BytesIO(data)).infolist()) > UNPACKED_BYTES:
            raise LimitError(f"{source} unpacks to more than the limit of {UNPACKED_BYTES:,} bytes")
        with (
            warnings.catch_warnings(action="ignore"),  # about styles and extensions, which hold no jobs
            closing(openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)) as book,
        ):
            for page in book.worksheets:
                if page.title == sheet or (sheet is None and page.sheet_state == "visible"):
                    page.reset_dimensions()  # some programs record a wrong size
                    if header := _find_header(page.iter_rows(values_only=True)):
                        numbered = enumerate(page.iter_rows(values_only=True), 1)
                        tables[page.title] = [row for n, cells in numbered if (row := _named(n, _plain(cells), header))]
    except UsageError:
        raise
    except Exception as error:  # a damaged workbook raises whatever its zip or XML parser does
        raise UsageError(f"{source} is not a readable xlsx workbook: {error}") from error
    return {title: rows for title, rows in tables.items() if rows}


def _plain(cells: Cells) -> Cells:
    """Excel spells a carriage return in a cell as `_x000D_`."""
    return [re.sub("_x000[dD]_", "\r", cell) if isinstance(cell, str) else cell for cell in cells]


def _first_lines(text: str) -> list[str]:
    return list(islice(io.StringIO(text[:1_000_000], newline=None), _HEADER_WITHIN_ROWS))


def _find_delimiter(text: str) -> tuple[str, _Header] | None:
    """Line by line, so that a stray quote in a title cannot hide the header."""
    lines = _first_lines(text)
    found = [(mark, header) for mark in _DELIMITERS if (header := _find_header(_split(line, mark) for line in lines))]
    return max(found, key=lambda each: each[1].likelihood, default=None)


def _split(line: str, delimiter: str) -> Cells:
    with suppress(csv.Error):
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return []


def _records(text: str, delimiter: str, remarks: Remarks) -> Iterator[Cells]:
    # Strict, or one unclosed quote would silently swallow the rows below it.
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True, strict=True)
    number = 0
    try:
        for cells in reader:
            number += 1
            yield cells
    except csv.Error as error:
        cause = (
            "a cell is too long"
            if "limit" in str(error)
            else 'a quoted cell does not end at its closing quote (write "" for a quote inside it)'
        )
        raise UsageError(f"{remarks.source}, row {number + 1}: {cause}") from error


def _find_header(records: Iterable[Cells]) -> _Header | None:
    candidates = [
        _Header(number, ["" if cell is None else str(cell).strip() for cell in cells])
        for number, cells in enumerate(islice(records, _HEADER_WITHIN_ROWS), 1)
        if "requirement" in map(field_named, cells)
    ]
    return max(candidates, key=lambda header: header.likelihood, default=None)


def _named(number: int, cells: Cells, header: _Header) -> Row | None:
    """The row, unless it is the header, stands above it, or repeats it."""
    pairs = [(label, cell) for label, cell in zip(header.labels, cells, strict=False) if not is_blank(cell)]
    if number <= header.number or all(bare(label) == bare(cell) for label, cell in pairs):
        return None
    return Row(number, pairs)
