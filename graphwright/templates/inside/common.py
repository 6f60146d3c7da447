"""What the two tools share: their input and output, and how an answer finds its question."""

import difflib
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

LOCKED = "_locked"  # both tools accept a setting of any name that starts with an underscore

_YES = ("y", "yes", "t", "true", "on", "1")
_NO = ("n", "no", "f", "false", "off", "0")


class RefusalError(Exception):
    """Its message is ready for the user."""


@dataclass(frozen=True)
class Source:
    root: str
    address: str
    is_git: bool


@dataclass(frozen=True)
class Project:
    root: str
    lock_patterns: list[str]
    keep_patterns: list[str]
    notes: list[str]
    answers_file: str = ""


def question_named(label: str, questions: Collection[str]) -> str | None:
    """The question that a label such as "Project name" stands for."""
    if label in questions:
        return label
    return next((name for name in questions if _plain(name) == _plain(label)), None)


def _plain(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip()).casefold()


def by_question(data: Mapping[str, Any], questions: Collection[str]) -> dict[str, Any]:
    """The answers that are not blank, under the names of their questions."""
    answers: dict[str, Any] = {}
    for label, value in data.items():
        if (name := question_named(label, questions)) is None:
            close = difflib.get_close_matches(_plain(label), list(questions), 1)
            hint = f'did you mean "{close[0]}"?' if close else f"it asks {', '.join(questions) or 'nothing'}"
            raise RefusalError(f'the template has no question "{label}"; {hint}')
        is_blank = value is None or (isinstance(value, str) and not value.strip())
        if not is_blank and answers.setdefault(name, value) != value:
            raise RefusalError(f'the question "{name}" is answered twice')
    return answers


def choice_meant(answer: object, choices: Sequence[tuple[str, Any]]) -> Any:
    """The value that an answer names, by itself or by its label and in any letter case. Else the answer as it is."""
    if any(str(value) == str(answer) for _, value in choices):
        return answer
    word = str(answer).strip().casefold()
    found = [value for label, value in choices if word in (label.casefold(), str(value).casefold())]
    return found[0] if len(found) == 1 else answer


def missing(question: str) -> RefusalError:
    return RefusalError(f'the template\'s question "{question}" has no answer and no default')


def invalid(question: str, reason: object) -> RefusalError:
    return RefusalError(f'the answer to "{question}" is invalid: {" ".join(str(reason).split())}')


def as_truth(value: object) -> bool | None:
    """None if it is neither a yes nor a no."""
    word = str(value).strip().lower()
    return word in _YES if word in (*_YES, *_NO) else None


def yes_or_no(question: str, value: object) -> bool:
    if (truth := as_truth(value)) is None:
        raise invalid(question, f"{value!r} is neither yes nor no")
    return truth


def lock_patterns(setting: object) -> list[str]:
    if not isinstance(setting, list) or not all(isinstance(pattern, str) for pattern in setting):
        raise RefusalError(f"the template's {LOCKED} must be a list of patterns")
    return setting
