"""What every reader of a batch file produces: numbered rows, and the problems found on the way."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from graphwright.batch.labels import field_named, may_be_requirement
from graphwright.errors import UsageError
from graphwright.templates.inside.common import question_named

LIST_MARKER = re.compile(r"^[ \t]*(?:[-*+•◦▪‣–]|\d{1,9}[.)])[ \t\xa0]+")

_PROBLEMS_SHOWN = 50


@dataclass(frozen=True, slots=True)
class Row:
    """One entry as it was saved. Its number is the one that the user's editor or spreadsheet shows."""

    number: int
    fields: Sequence[tuple[object, object]]  # label and value; a label may come twice


@dataclass(frozen=True, slots=True)
class Unreadable:
    """A value that the file does not settle. It is a problem only in a field that is used."""

    reason: str  # follows the field's name in a message


@dataclass
class Remarks:
    """Everything wrong with one input, so that the user can mend it all in one go."""

    source: str
    questions: Sequence[str] | None = None  # the template's, if the batch has one
    sheet: str = ""  # the one that was read, in a workbook
    problems: list[tuple[int, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    ignored_fields: dict[str, None] = field(default_factory=dict)  # an ordered set

    def question_named(self, label: object) -> str | None:
        return question_named(str(label).strip(" *:\ufeff"), self.questions) if self.questions else None

    def makes_a_job(self, label: object) -> bool:
        """With a template a row needs no requirement: a name or an answer will do."""
        return self.questions is not None and (field_named(label) == "name" or bool(self.question_named(label)))

    def may_start_a_job(self, label: object) -> bool:
        return may_be_requirement(label) or self.makes_a_job(label)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def refusal(self, number: int, text: str) -> UsageError:
        """For a problem that leaves the rest of the file without a meaning."""
        return UsageError(f"{self.source}, row {number}: {text}")

    def problem(self, number: int, text: str) -> None:
        self.problems.append((number, text))
        if len(self.problems) == _PROBLEMS_SHOWN:
            self.raise_problems()

    def raise_problems(self) -> None:
        lines = [f"row {number}: {text}" for number, text in sorted(self.problems)]
        if len(lines) == 1:
            raise self.refusal(*self.problems[0])
        if lines:
            count = f"at least {len(lines)}" if len(lines) == _PROBLEMS_SHOWN else len(lines)
            raise UsageError("\n  ".join([f"{self.source} has {count} bad rows; nothing was run", *lines]))


def is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())
