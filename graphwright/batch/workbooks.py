"""Rows from an xlsx workbook, with its merged cells and formulas."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from typing import IO, Any
from xml.etree import ElementTree

from openpyxl.reader.excel import ExcelReader
from openpyxl.utils.cell import coordinate_to_tuple
from openpyxl.worksheet.cell_range import CellRange

from graphwright.batch.labels import field_named
from graphwright.batch.rows import Remarks, Row, Unreadable, is_blank
from graphwright.batch.tables import Header, find_header, no_column
from graphwright.errors import LimitError, UsageError

UNPACKED_BYTES = 200_000_000

_UNSAVED = Unreadable("is a formula with no saved value; open the workbook in a spreadsheet program and save it")
_BANNER = Unreadable("is merged with the cells beside it; unmerge them, or take the row out if it is a heading")


@dataclass
class _Layout:
    """What openpyxl's streaming reader does not tell of a sheet. Rows and columns count from 1."""

    merges: dict[int, list[CellRange]] = field(default_factory=dict)  # by their first row
    unsaved: set[tuple[int, int]] = field(default_factory=set)


def read_workbook(data: bytes, sheet: str | None, remarks: Remarks) -> list[Row]:
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which hold no jobs
            tables = _tables(data, sheet, remarks)
    except UsageError:
        raise
    except Exception as error:  # a damaged workbook raises whatever its zip or XML parser does
        raise UsageError(f"{remarks.source} is not a readable xlsx workbook: {error}") from error
    titles = [title for title, (header, _) in tables.items() if header.is_certain] or list(tables)
    if len(titles) > 1:
        raise UsageError(f"{remarks.source} has jobs on several sheets ({', '.join(titles)}); choose one with --sheet")
    if not titles:
        raise UsageError(f"{remarks.source} {no_column(remarks)}" + (f", on a sheet named {sheet!r}" if sheet else ""))
    remarks.sheet = titles[0]
    if len(tables) > 1:
        remarks.note(f"The jobs of {remarks.source} are on the sheet {remarks.sheet!r}; --sheet chooses another.")
    return tables[remarks.sheet][1]


def _tables(data: bytes, sheet: str | None, remarks: Remarks) -> dict[str, tuple[Header, list[Row]]]:
    """The rows of each sheet that has any under a header."""
    if sum(entry.file_size for entry in zipfile.ZipFile(io.BytesIO(data)).infolist()) > UNPACKED_BYTES:
        raise LimitError(f"{remarks.source} unpacks to more than the limit of {UNPACKED_BYTES:,} bytes")
    reader = ExcelReader(io.BytesIO(data), read_only=True, data_only=True)
    reader.read()
    parts = {page.name: relation.target for page, relation in reader.parser.find_sheets()}
    tables = {}
    with closing(reader.wb) as book:
        for page in book.worksheets:
            if page.title != sheet and (sheet is not None or page.sheet_state != "visible"):
                continue
            page.reset_dimensions()  # some programs record a wrong size
            if header := find_header(enumerate(page.iter_rows(values_only=True), 1), remarks):
                with reader.archive.open(parts[page.title]) as part:
                    layout = _layout(part)
                if rows := list(_rows(page, header, layout)):
                    tables[page.title] = header, rows
    return tables


def _layout(part: IO[bytes]) -> _Layout:
    layout = _Layout()
    for _, element in ElementTree.iterparse(part):
        tag = element.tag.rpartition("}")[2]
        if tag == "mergeCell":
            merge = CellRange(element.attrib["ref"])
            layout.merges.setdefault(merge.min_row, []).append(merge)
        elif tag == "c" and len(element) and element[0].tag.endswith("}f") and "r" in element.attrib:
            # A program that writes formulas without working them out saves nothing, or 0.
            if element.get("t") != "str" and element.findtext("{*}v") in {None, "", "0"}:
                layout.unsaved.add(coordinate_to_tuple(element.attrib["r"]))
        elif tag == "row":
            element.clear()
    return layout


def _rows(page: Any, header: Header, layout: _Layout) -> Iterator[Row]:
    """A cell that is merged downwards counts in each of its rows."""
    merged: dict[int, tuple[CellRange, object]] = {}
    for number, values in enumerate(page.iter_rows(values_only=True), 1):
        if number <= header.number:
            continue
        cells = {column: _plain(value) for column, value in enumerate(values[: len(header.labels)], 1)}
        cells |= {column: _UNSAVED for column in header.fields if (number, column) in layout.unsaved}
        for merge in layout.merges.get(number, ()):
            spanned = [label for label in header.labels[merge.min_col - 1 : merge.max_col] if label]
            if len(spanned) > 1 and merge.min_col in header.fields and not is_blank(cells.get(merge.min_col)):
                cells[merge.min_col] = _BANNER
            merged[merge.min_col] = merge, cells.get(merge.min_col)
        from_above = {column: merged[column] for column in header.fields if _reaches(merged.get(column), number)}
        if from_above and all(is_blank(cells.get(column)) for column in header.fields if column not in from_above):
            continue  # only the lower part of the job above
        for column, (merge, value) in from_above.items():
            is_name = field_named(header.labels[column - 1]) == "name" and not is_blank(value)
            cells[column] = _shared_name(merge) if is_name else value
        if row := header.row(number, [cells.get(column) for column in range(1, len(header.labels) + 1)]):
            yield row


def _reaches(merged: tuple[CellRange, object] | None, number: int) -> bool:
    return merged is not None and merged[0].min_row < number <= merged[0].max_row


def _shared_name(merge: CellRange) -> Unreadable:
    return Unreadable(
        f"is merged over rows {merge.min_row} to {merge.max_row}: one job or several? "
        "Put one job's text in one cell, or give each row a name of its own"
    )


def _plain(value: object) -> object:
    """Excel spells a carriage return in a cell as `_x000D_`."""
    return re.sub("_x000[dD]_", "\r", value) if isinstance(value, str) else value
