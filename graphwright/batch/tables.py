"""Rows from a table: find the header, then name each row's cells after it. CSV and TSV are read here."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, zip_longest

from graphwright.batch.labels import bare, field_named, is_requirement, is_stand_in
from graphwright.batch.rows import Remarks, Row, is_blank
from graphwright.errors import UsageError

Cells = Sequence[object]

_HEADER_WITHIN_ROWS = 50
# The first never occurs, so a file of one column keeps the commas and semicolons in its sentences.
_DELIMITERS = "\x1f,;\t|"


@dataclass(frozen=True)
class Header:
    number: int
    labels: list[str]
    answers: tuple[str, ...] = ()  # those of the labels that a template takes

    @cached_property
    def is_certain(self) -> bool:
        """Whether a column is called "requirement". A word such as "task" may also be some row's value."""
        return any(map(is_requirement, self.labels))

    @property
    def has_names(self) -> bool:
        return "name" in map(field_named, self.labels)

    @cached_property
    def fields(self) -> list[int]:
        """The columns that jobs are made from, counted from 1."""
        return [
            column
            for column, label in enumerate(self.labels, 1)
            if field_named(label) or label in self.answers or (is_stand_in(label) and not self.is_certain)
        ]

    @property
    def width(self) -> int:
        return sum(map(bool, self.labels))

    @property
    def likelihood(self) -> tuple[bool, bool, bool, bool]:
        """Ranks a real header above a title such as "Requirements"."""
        return self.has_names, "requirement" in map(bare, self.labels), self.width > 1, self.is_certain

    def row(self, number: int, cells: Cells) -> Row | None:
        """The row, unless it is empty, is the header, stands above it, or repeats it."""
        pairs = list(zip_longest(self.labels, cells[: len(self.labels)]))
        if number <= self.number or all(is_blank(cell) or bare(label) == bare(cell) for label, cell in pairs):
            return None
        return Row(number, pairs)


def no_column(remarks: Remarks) -> str:
    others = '"description", "prompt", "task" or "spec"' if remarks.questions is None else '"name", or a question'
    return f'has no rows under a header with a "requirement" column (or {others})'


def find_header(records: Iterable[tuple[int, Cells]], remarks: Remarks) -> Header | None:
    candidates, widest = [], 0
    for number, cells in islice(records, _HEADER_WITHIN_ROWS):
        labels = ["" if cell is None else str(cell).strip() for cell in cells]
        header = Header(number, labels, tuple(filter(remarks.makes_a_job, labels)))
        may_head = bool(header.answers) or any(map(is_stand_in, cells))
        # A title is narrower than the header. Below a row as wide as itself, "task" is only a value.
        if header.is_certain or (may_head and (header.has_names or header.width > widest)):
            candidates.append(header)
        widest = max(widest, header.width)
    return max(candidates, key=lambda header: header.likelihood, default=None)


def is_table(text: str, remarks: Remarks, *, named_text: bool) -> bool:
    """Whether text of no stated format has a header. "Track bugs, requirements, notes" only looks like one."""
    if (found := _find_delimiter(text, remarks)) is None:
        return False
    delimiter, header = found
    line, *below = _first_lines(text)[header.number - 1 :]
    if all(field_named(label) or remarks.may_start_a_job(label) for label in header.labels if label):
        return True
    if not header.is_certain and not any(delimiter in row for row in below):
        return False
    if f"{delimiter} " not in line or header.has_names:
        return True
    if named_text:
        return False
    raise UsageError(
        f"{remarks.source}, line {header.number}: a header or a requirement? Save the file as .csv or .txt to say"
    )


def read_delimited(text: str, remarks: Remarks) -> Iterator[Row]:
    delimiter, _ = _find_delimiter(text, remarks) or ("", None)
    header = find_header(_records(text, delimiter, remarks), remarks) if delimiter else None
    if not header:
        raise UsageError(f"{remarks.source} {no_column(remarks)}; for one requirement a line, name the file .txt")
    if header.number > 1:
        remarks.note(f"The header of {remarks.source} is row {header.number}; the rows above it are not jobs.")
    for number, cells in _records(text, delimiter, remarks):
        if number > header.number and not all(map(is_blank, cells[len(header.labels) :])):
            remarks.problem(number, f"more cells than the header has; put quotes around text that holds {delimiter!r}")
        elif row := header.row(number, cells):
            yield row


def _first_lines(text: str) -> list[str]:
    return list(islice(io.StringIO(text[:1_000_000], newline=None), _HEADER_WITHIN_ROWS))


def _find_delimiter(text: str, remarks: Remarks) -> tuple[str, Header] | None:
    """Line by line, so that a stray quote in a title cannot hide the header."""
    lines = _first_lines(text)
    headers = {mark: find_header(enumerate((_split(line, mark) for line in lines), 1), remarks) for mark in _DELIMITERS}
    found = [(mark, header) for mark, header in headers.items() if header]
    return max(found, key=lambda each: each[1].likelihood, default=None)


def _split(line: str, delimiter: str) -> Cells:
    with suppress(csv.Error):
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return []


def _records(text: str, delimiter: str, remarks: Remarks) -> Iterator[tuple[int, Cells]]:
    # Strict, or one unclosed quote would silently swallow the rows below it.
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True, strict=True)
    number = 0
    try:
        for cells in reader:
            number += 1
            yield number, cells
    except csv.Error as error:
        cause = (
            "a cell is too long"
            if "limit" in str(error)
            else 'a quoted cell does not end at its closing quote (write "" for a quote inside it)'
        )
        raise remarks.refusal(number + 1, cause) from error
