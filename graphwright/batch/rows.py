"""What every reader of a batch file produces: numbered rows, and the problems found on the way."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field

from graphwright.errors import UsageError

_FIELDS = {
    "requirement": "requirement",
    "requirements": "requirement",
    "name": "name",
    "tests": "tests",
    "test": "tests",
}
_PROBLEMS_SHOWN = 50


@dataclass(frozen=True, slots=True)
class Row:
    """One entry as it was saved. Its number is the one that the user's editor or spreadsheet shows."""

    number: int
    fields: Sequence[tuple[object, object]]  # label and value; a label may come twice


@dataclass
class Remarks:
    """Everything wrong with one input, so that the user can mend it all in one go."""

    source: str
    problems: list[tuple[int, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    ignored_fields: dict[str, None] = field(default_factory=dict)  # an ordered set

    def problem(self, number: int, text: str) -> None:
        self.problems.append((number, text))
        if len(self.problems) == _PROBLEMS_SHOWN:
            self.raise_problems()

    def raise_problems(self) -> None:
        lines = [f"row {number}: {text}" for number, text in sorted(self.problems)]
        if len(lines) == 1:
            raise UsageError(f"{self.source}, {lines[0]}")
        if lines:
            count = f"at least {len(lines)}" if len(lines) == _PROBLEMS_SHOWN else len(lines)
            raise UsageError("\n  ".join([f"{self.source} has {count} bad rows; nothing was run", *lines]))


def bare(label: object) -> str:
    """A header cell or a key, less its case, width and padding."""
    return unicodedata.normalize("NFKC", str(label)).casefold().strip(" \t\r\n\ufeff\u200b*:")


def field_named(label: object) -> str | None:
    return _FIELDS.get(bare(label))


def is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())
