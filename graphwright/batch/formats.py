"""From the bytes of a batch file to its rows, whatever the format."""

import io
import re
from collections.abc import Callable, Iterable, Iterator
from typing import BinaryIO

import webencodings  # type: ignore[import-untyped]

from graphwright.batch import tables
from graphwright.batch.markdown import TABLE_RULE, read_markdown
from graphwright.batch.rows import LIST_MARKER, Remarks, Row
from graphwright.batch.structured import read_json, read_yaml
from graphwright.errors import LimitError, UsageError

FILE_BYTES = 50_000_000
# The parsers of Markdown and YAML take far more time and memory for a line than the others do.
MARKUP_CHARACTERS = 10_000_000
MARKUP_LINES = 200_000

Reader = Callable[[str, Remarks], Iterable[Row]]

_READERS: dict[str, Reader] = {
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], read_json),
    **dict.fromkeys([".csv", ".tsv"], tables.read_delimited),
    **dict.fromkeys([".yaml", ".yml"], read_yaml),
    **dict.fromkeys([".md", ".markdown"], read_markdown),
}
_UNREAD = {".xls", ".ods", ".numbers", ".doc", ".docx", ".rtf", ".pdf", ".toml", ".xml"}
_JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*[\[\]{"])')
_YAML_KEY = re.compile(r"^(?:[ ]*- +|[ ]+|(?=[a-z]))(\w+):(?: |$)", re.MULTILINE)
_FENCED = re.compile(r"```\w*(\n.*\n)```", re.DOTALL)
_NO_JOB = re.compile(r"#+(\s.*)?|[-=_* ]*")  # a comment, a heading, a dividing line or an empty one
_SAMPLE_CHARACTERS = 1_000_000


def read_rows(stream: BinaryIO, suffix: str, sheet: str | None, remarks: Remarks) -> Iterable[Row]:
    """The suffix decides the format. Where it names none (stdin, `.txt`), the content does."""
    if suffix in _UNREAD:
        raise UsageError(
            f"{remarks.source}: {suffix} files are not read; use CSV, TSV, xlsx, JSON, YAML, Markdown or text"
        )
    data = stream.read(FILE_BYTES + 1)
    if len(data) > FILE_BYTES:
        raise LimitError(f"{remarks.source} is past the limit of {FILE_BYTES:,} bytes; split it")
    if suffix == ".xlsx" or data.startswith(b"PK\x03\x04"):
        from graphwright.batch.workbooks import read_workbook  # openpyxl takes a quarter of a second to import

        return read_workbook(data, sheet, remarks)
    text = _text(data, remarks.source)
    if fenced := _FENCED.fullmatch(text.rstrip()):  # as pasted from a chat; the rows keep their numbers
        text = fenced[1]
    reader = _READERS.get(suffix)
    if reader is not read_yaml and _JSON_START.match(text):
        reader = read_json
    reader = reader or _reader_by_content(text, suffix, remarks)
    if reader in (read_markdown, read_yaml) and (len(text) > MARKUP_CHARACTERS or text.count("\n") > MARKUP_LINES):
        raise LimitError(
            f"{remarks.source} is past the limit of {MARKUP_CHARACTERS:,} characters or {MARKUP_LINES:,} lines "
            "for Markdown and YAML; split it, or use JSON Lines"
        )
    return reader(text, remarks)


def _text(data: bytes, source: str) -> str:
    try:
        text: str = webencodings.decode(data, "utf-8", errors="strict")[0]
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{source} is not UTF-8 text (line {line}); save it as UTF-8") from error
    if "\0" in text:
        raise UsageError(f"{source} holds NUL characters, so it is not UTF-8 text; save it as UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _reader_by_content(text: str, suffix: str, remarks: Remarks) -> Reader:
    sample = text[:_SAMPLE_CHARACTERS]
    lines = list(_content_lines(sample))
    if lines and ":" in lines[0][1] and any(map(remarks.may_start_a_job, _YAML_KEY.findall(sample))):
        return read_yaml
    if TABLE_RULE.search(sample) and sum("|" in line for _, line in lines) > 2:
        return read_markdown
    is_list = sum(bool(LIST_MARKER.match(line)) for _, line in lines) > 1
    if is_list and not (stray := _outside_the_list(lines)):
        return read_markdown
    if tables.is_table(text, remarks, named_text=suffix == ".txt"):
        return tables.read_delimited
    if is_list:
        raise remarks.refusal(
            stray[0], "a job, or text around the list? Make it an item, or start it with '# ' to leave it out"
        )
    if len(lines) > 1 and all("\t" in line.strip() for _, line in lines[:2]):
        raise remarks.refusal(lines[0][0], f"the text is in columns, but {tables.no_column(remarks)}")
    return _read_lines


def _outside_the_list(lines: list[tuple[int, str]]) -> list[int]:
    """The lines that are no item, no item's detail, and no lead-in such as "To build:"."""
    if lines[0][1].rstrip().endswith(":"):
        lines = lines[1:]
    return [number for number, line in lines if not LIST_MARKER.match(line) and not line[0].isspace()]


def _content_lines(text: str) -> Iterator[tuple[int, str]]:
    return ((number, line) for number, line in enumerate(io.StringIO(text), 1) if not _NO_JOB.fullmatch(line.strip()))


def _read_lines(text: str, _: Remarks) -> Iterable[Row]:
    return (Row(number, [("requirement", line)]) for number, line in _content_lines(text))
