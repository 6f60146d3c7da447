"""Counts, lists and quotations, as messages and reports word them."""

import re
from collections.abc import Iterable


def counted(number: int, noun: str, ending: str = "s") -> str:
    return f"{number} {noun}{'' if number == 1 else ending}"


def name_some(paths: Iterable[str], most: int = 10) -> str:
    """Paths for a one-line message."""
    names = list(paths)
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def shortened(text: str, characters: int) -> str:
    return text if len(text) <= characters else f"{text[: characters - 3]}..."


def fenced(text: str, language: str = "text") -> str:
    """A Markdown code block. A fence longer than any run of backticks inside it cannot be closed from within."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"
