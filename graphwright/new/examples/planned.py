"""The examples that a plan says are binding. They outrank its tests, so each must stand in the user's own text."""

import ast
import functools
import re
import shlex
from collections.abc import Sequence

from graphwright.new.examples.prose import STRING, literal
from graphwright.new.examples.reading import (
    CallExample,
    CommandExample,
    Example,
    RequestExample,
    ScriptExample,
    has_literal_arguments,
)

_MOST = 300


def planned_examples(rows: Sequence[Sequence[str]], requirement: str) -> list[Example]:
    """A row holds a file, an input and a result. One of any other form is left to the model's own tests."""
    stated = _letters(requirement) if rows else ""
    quoted = (row for row in rows[:_MOST] if len(row) == 3 and all(_letters(each) in stated for each in row[1:]))
    return list(dict.fromkeys(filter(None, (_example(*(each.strip("\n") for each in row)) for row in quoted))))


@functools.lru_cache(maxsize=8)  # each row is held against the same requirement
def _letters(text: str) -> str:
    """A quotation may differ from its source in spaces and quotation marks."""
    return re.sub(r"""[\s"'`“”‘’]""", "", text)


def _example(path: str, given: str, result: str) -> Example | None:
    value = literal(result, 0)
    if request := re.fullmatch(r"(?:GET )?(/\S*)", given):
        return RequestExample(request[1], value[0]) if value else None
    if command := re.fullmatch(rf"(?:\$ )?(?:echo ({STRING}|[\w ]+) \| )?([\w.-]+(?: [^|<>;&]*)?)", given):
        return _command(command[1] or "", command[2], result) if result else None
    if not (call := re.match(r"(?a)([A-Za-z_]\w*)\(", given)) or "\n" in given or not has_literal_arguments(given):
        return None
    source = ast.unparse(ast.parse(given, mode="eval"))
    if value:
        decimals = re.fullmatch(r"-?\d+\.(\d{2,})", result)
        tolerance = float(f"1e-{len(decimals[1])}") if decimals else 0
        return CallExample(call[1], source, value[0], tolerance=tolerance, home=path)
    return (
        CallExample(call[1], source, result, raises=True, home=path) if re.fullmatch(r"(?a)[A-Z]\w+", result) else None
    )


def _command(echoed: str, line: str, output: str) -> Example | None:
    try:
        stdin, words = " ".join(shlex.split(echoed)) + "\n" if echoed else "", tuple(shlex.split(line))
    except ValueError:
        return None
    if words[0] not in ("python", "python3"):
        return ScriptExample(words, stdin, output)
    return CommandExample(words[1:], stdin, output) if re.match(r"\S+ (?:\S+\.py|-m \S+)", line) else None
