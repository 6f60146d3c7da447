"""From the bytes of a batch file to its rows, whatever the format."""

import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import BinaryIO

from graphwright.batch import tables
from graphwright.batch.rows import Remarks, Row, field_named
from graphwright.errors import LimitError, UsageError

FILE_BYTES = 50_000_000

_JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*[\[\]{"])')
_FENCED = re.compile(r"```\w*(\r?\n.*\n)```", re.DOTALL)
_NEXT_VALUE = re.compile(r"[^\s\ufeff]")
_NEXT_RECORD = re.compile(r"^\{", re.MULTILINE)
_UNREAD = {".xls", ".ods", ".numbers", ".doc", ".docx", ".rtf", ".pdf", ".yaml", ".yml", ".toml", ".xml"}


class _Object(list[tuple[object, object]]):
    """A JSON object as pairs, so that a key given twice is seen."""


def read_rows(stream: BinaryIO, suffix: str, sheet: str | None, remarks: Remarks) -> Iterable[Row]:
    """The suffix decides the format. Where it names none (stdin, `.txt`), the content does."""
    if suffix in _UNREAD:
        raise UsageError(f"{remarks.source}: {suffix} files are not read; use JSON Lines, JSON, CSV, TSV, xlsx or text")
    data = stream.read(FILE_BYTES + 1)
    if len(data) > FILE_BYTES:
        raise LimitError(f"{remarks.source} is past the limit of {FILE_BYTES:,} bytes; split it")
    if suffix == ".xlsx" or data.startswith(b"PK\x03\x04"):
        return tables.read_workbook(data, sheet, remarks)
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{remarks.source} is not UTF-8 text (line {line}); save it as UTF-8") from error
    if "\0" in text:
        raise UsageError(f"{remarks.source} holds NUL characters, so it is not UTF-8 text; save it as UTF-8")
    if fenced := _FENCED.fullmatch(text.rstrip()):  # as pasted from a chat; the rows keep their numbers
        text = fenced[1]
    if suffix in {".json", ".jsonl", ".ndjson"} or _JSON_START.match(text):
        return _read_json(text, remarks)
    if suffix in {".csv", ".tsv"} or tables.is_table(text, remarks.source, named_text=suffix == ".txt"):
        return tables.read_delimited(text, remarks)
    return _read_lines(text)


def rows_of(entries: Iterable[tuple[int, object]], remarks: Remarks) -> Iterator[Row]:
    """Rows from numbered values, each an object or a bare requirement."""
    for number, entry in entries:
        if isinstance(entry, _Object):
            yield Row(number, entry)
        elif isinstance(entry, Mapping):
            yield Row(number, list(entry.items()))
        elif isinstance(entry, str):
            yield Row(number, [("requirement", entry)])
        else:
            remarks.problem(number, 'expected an object with a "requirement", or a string')


def _read_lines(text: str) -> Iterator[Row]:
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if line.strip() not in {"", "#"} and not line.lstrip().startswith("# "):
            yield Row(number, [("requirement", line)])


def _read_json(text: str, remarks: Remarks) -> Iterator[Row]:
    """JSON and JSON Lines alike: one list of jobs, or jobs one after another."""
    values = list(_json_values(io.StringIO(text, newline=None).read(), remarks))
    if len(values) == 1 and (entries := _listed(values[0][1])) is not None:
        return rows_of(enumerate(entries, 1), remarks)
    return rows_of(values, remarks)


def _listed(value: object) -> list[object] | None:
    """The entries of `[...]`, or of a wrapper such as `{"jobs": [...]}`."""
    if not isinstance(value, _Object):
        return value if isinstance(value, list) else None
    if any(field_named(key) == "requirement" and isinstance(inner, str) for key, inner in value):
        return None
    lists = [inner for _, inner in value if type(inner) is list]
    return lists[0] if len(lists) == 1 else None


def _json_values(text: str, remarks: Remarks) -> Iterator[tuple[int, object]]:
    decoder = json.JSONDecoder(object_pairs_hook=_Object, parse_int=str, parse_float=str, strict=False)
    line, counted = 1, 0
    start = _NEXT_VALUE.search(text)
    while start:
        line += text.count("\n", counted, start.start())
        counted = start.start()
        try:
            value, end = decoder.raw_decode(text, counted)
        except json.JSONDecodeError as error:
            remarks.problem(
                line, f"not valid JSON ({error.msg.removesuffix(' at')} at line {error.lineno}, column {error.colno})"
            )
            start = _NEXT_RECORD.search(text, counted + 1) if start[0] != "[" else None
        except RecursionError:
            remarks.problem(line, "JSON is nested too deeply")
            return
        else:
            yield line, value
            start = _NEXT_VALUE.search(text, end)
