"""From rows to jobs: every row is checked and named before any is run."""

import dataclasses
import hashlib
import json
import re
import sys
import unicodedata
import uuid
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import lru_cache, partial
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Literal

from graphwright.batch.formats import read_rows
from graphwright.batch.labels import bare, field_named, is_requirement, is_stand_in
from graphwright.batch.results import REPORT_NAME, RESULTS_NAME
from graphwright.batch.rows import Remarks, Row, Unreadable, is_blank
from graphwright.batch.structured import plain, rows_of
from graphwright.errors import LimitError, UnsafePathError, UsageError
from graphwright.files import check_path
from graphwright.new.generation import checked_requirement
from graphwright.new.naming import project_name
from graphwright.new.user_tests import is_source_text, load_tests
from graphwright.phrases import name_some, shortened
from graphwright.state import FileArtifact
from graphwright.templates.inside.common import question_named

JOBS = 100_000

_NOT_TEXT = re.compile(r"[\0\ud800-\udfff]")
_SPREADSHEET_ERROR = re.compile(r"#(N/A|NAME\?|(DIV/0|NULL|NUM|REF|VALUE|SPILL|CALC|ERROR)!)|Err:5\d\d")
_NAMING_QUESTIONS = ("project_slug", "slug", "project_name", "service_name")

Source = str | PathLike[str] | Iterable[str | Mapping[str, object]]


@dataclass(frozen=True, slots=True)
class BatchJob:
    """One row, ready to run."""

    row: int
    name: str
    requirement: str
    tests: tuple[FileArtifact, ...]
    answers: Mapping[str, object] = dataclasses.field(default_factory=dict, hash=False)  # to the template's questions

    @property
    def fingerprint(self) -> str:
        """Changes when the row asks the model for something else. New answers are rolled out instead."""
        return _hash([self.requirement, self.tests])


@dataclass(frozen=True, slots=True)
class Origin:
    """Where a batch came from, to tell an edited batch from another that uses the same names."""

    kind: Literal["file", "pipe", "values", "unrecorded"]
    place: str = ""  # a file's path; a random id for a pipe; at most the input's name where it is unrecorded
    sheet: str = ""


_VALUES = Origin("values")


@dataclass(frozen=True)
class Batch:
    """The jobs of one input."""

    source: str
    jobs: list[BatchJob]
    notes: list[str]  # what was left out, for the user to see
    origin: Origin = _VALUES
    questions: Sequence[str] | None = None  # the template's, if it was read for one


def read_batch(source: Source, sheet: str | None = None, questions: Sequence[str] | None = None) -> Batch:
    """Read a file, stdin (`-`) or Python values. One UsageError names every bad row.

    With a template's `questions`, the columns of those names are its answers, and a row needs no requirement.
    """
    if not isinstance(source, str | PathLike):
        remarks = Remarks("the list of jobs", questions)
        jobs = _checked(rows_of(enumerate(source, 1), remarks), None, remarks)
        return Batch(remarks.source, jobs, remarks.notes, _VALUES, questions)
    path = Path(source)
    remarks = Remarks("stdin" if source == "-" else path.name, questions)
    try:
        with nullcontext(sys.stdin.buffer) if source == "-" else path.open("rb") as stream:
            rows = read_rows(stream, path.suffix.lower(), sheet, remarks)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error
    jobs = _checked(rows, path.parent, remarks)
    if source == "-" or not path.is_file():
        return Batch(remarks.source, jobs, remarks.notes, Origin("pipe", uuid.uuid4().hex), questions)
    return Batch(remarks.source, jobs, remarks.notes, Origin("file", str(path.resolve()), remarks.sheet), questions)


def _checked(rows: Iterable[Row], folder: Path | None, remarks: Remarks) -> list[BatchJob]:
    listed = list(islice(rows, JOBS + 1))
    if len(listed) > JOBS:
        raise LimitError(f"{remarks.source} is past the limit of {JOBS:,} jobs; split it")
    stand_ins = _stand_ins(listed, remarks)
    jobs: dict[str, BatchJob] = {}

    @lru_cache(maxsize=64)  # rows often share their tests
    def tests_of(tests: str | Path) -> tuple[FileArtifact, ...]:
        """A file's cell may name a path. A string among Python values may come from a service's caller, and may not."""
        is_path = folder and isinstance(tests, str) and not is_source_text(tests)
        return tuple(load_tests(folder / Path(tests).expanduser() if folder and is_path else tests))

    for row in listed:
        try:
            fields = _fields(row, stand_ins, remarks)
            answers = _answers(row, remarks)
            needs_no_model = "requirement" not in fields and remarks.questions is not None
            requirement = "" if needs_no_model else checked_requirement(fields.get("requirement"))
            if needs_no_model and "name" not in fields:
                fields["name"] = _name_among(answers)
            name = _name(fields["name"]) if "name" in fields else _derived_name(requirement)
            is_path = any(field_named(label) == "tests" and isinstance(value, PathLike) for label, value in row.fields)
            tests = tests_of(Path(fields["tests"]) if is_path else fields["tests"]) if "tests" in fields else ()
            job = BatchJob(row.number, name, requirement, tests, answers)
        except (UsageError, UnsafePathError) as error:
            remarks.problem(row.number, str(error))
            continue
        first = jobs.setdefault(name.casefold(), job)  # macOS and Windows do not tell letter cases apart
        if first is not job and "name" in fields:
            remarks.problem(job.row, f"the name {name!r} clashes with {first.name!r} in row {first.row}")
        elif first is not job:
            remarks.problem(job.row, f"the same requirement as row {first.row}; give one a name to run both")
    remarks.raise_problems()
    if not jobs:
        raise UsageError(f"{remarks.source} holds no jobs")
    if ignored := ", ".join(list(remarks.ignored_fields)[:10]):
        asked = f" The template asks {name_some(remarks.questions, 30)}." if remarks.questions else ""
        remarks.note(f"Ignored in {remarks.source}: {ignored}. The fields are requirement, name and tests.{asked}")
    if not any(job.requirement for job in jobs.values()):
        remarks.note(f'No row of {remarks.source} has a "requirement", so the template alone makes the projects.')
    return list(jobs.values())


def _stand_ins(rows: list[Row], remarks: Remarks) -> set[str]:
    """The labels, such as "description", that hold the requirement in this input."""
    used: set[str] = set()
    outranked: set[str] = set()
    for row in rows:
        unasked = ((label, value) for label, value in row.fields if not remarks.question_named(label))
        filled = {bare(label) for label, value in unasked if is_stand_in(label) and not is_blank(value)}
        if any(is_requirement(label) for label, _ in row.fields):
            outranked |= filled
        elif len(filled) > 1:
            labels = " or ".join(f'"{label}"' for label in sorted(filled))
            raise remarks.refusal(row.number, f'is the requirement {labels}? Rename that one "requirement"')
        else:
            used |= filled
    return used - outranked


def _fields(row: Row, stand_ins: set[str], remarks: Remarks) -> dict[str, str]:
    fields: dict[str, str] = {}
    for label, value in row.fields:
        if is_blank(value):
            continue
        field = "requirement" if bare(label) in stand_ins else field_named(label)
        if field is None and not remarks.question_named(label):
            remarks.ignored_fields[str(label) or "(no heading)"] = None
        elif field and fields.setdefault(field, text := _text(field, value)) != text:
            raise UsageError(f'"{field}" is given twice')
    if "requirement" not in fields and not any(remarks.may_start_a_job(label) for label, _ in row.fields):
        keys = name_some((repr(shortened(str(label), 40)) for label, _ in row.fields), 5)
        raise UsageError(f'no "requirement" among its keys ({keys})')
    return fields


def _answers(row: Row, remarks: Remarks) -> dict[str, object]:
    """A template that asks for a "name" gets the row's."""
    answers: dict[str, object] = {}
    for label, value in row.fields:
        question = remarks.question_named(label)
        if question is None or is_blank(value) or field_named(label) not in (None, "name"):
            continue
        answer = plain(value, partial(_single_answer, question))
        if answers.setdefault(question, answer) != answer:
            raise UsageError(f'"{question}" is given twice')
    return answers


def _single_answer(question: str, value: object) -> object:
    if value is None or isinstance(value, bool | int | float):
        return value
    if isinstance(value, datetime) and value.time() == time():  # a spreadsheet has no plain dates
        value = value.date()
    return _text(question, value if isinstance(value, Unreadable) else str(value))


def _name_among(answers: Mapping[str, object]) -> str:
    if question := next(filter(None, (question_named(label, answers) for label in _NAMING_QUESTIONS)), None):
        return str(answers[question])
    raise UsageError('a row with no requirement needs a "name"')


def _text(field: str, value: object) -> str:
    if isinstance(value, Unreadable):
        raise UsageError(f'"{field}" {value.reason}')
    if type(value) not in (int, float) and not isinstance(value, str | PathLike):
        found = value if isinstance(value, bool | date | time | timedelta) else "a list or an object"
        raise UsageError(f'"{field}" must be text, not {found}')
    text = str(value).replace("\r\n", "\n").replace("\r", "\n").strip()
    if _NOT_TEXT.search(text):
        raise UsageError(f'"{field}" holds a NUL or half of a surrogate pair, so it is not text')
    if _SPREADSHEET_ERROR.fullmatch(text):
        raise UsageError(f'"{field}" is the spreadsheet error {text}; mend its formula')
    return f"{text}\n" if field == "tests" and "\n" in text else text


def _name(given: str) -> str:
    name = check_path(_as_seen(given))
    if "/" in name:
        raise UsageError(f"the name {given!r} must be one folder's name, with no slash")
    if name.casefold() in {REPORT_NAME, RESULTS_NAME}:
        raise UsageError(f"the name {given!r} is taken by the batch's own output")
    return name


def _derived_name(requirement: str) -> str:
    """Depends on the requirement alone, so that adding or moving rows renames nothing."""
    return f"{project_name(requirement)}{name_ending(requirement)}"


def name_ending(requirement: str) -> str:
    """How the name of an unnamed row ends. Ledgers rely on it: unlike the words before it, it must never change."""
    return f"-{_hash(requirement)[:10]}"


def _as_seen(text: str) -> str:
    """Editors change how an accent or a space is encoded; that must not make a row another job."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ")


def _hash(value: object) -> str:
    return hashlib.sha256(_as_seen(json.dumps(value, ensure_ascii=False)).encode()).hexdigest()
