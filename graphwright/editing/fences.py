"""The fenced blocks of a reply. A file in one may hold blocks of its own, as a README does."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_FENCE = re.compile(r" {0,3}(`{3,}|~{3,})[ \t]*([^`\s]*)[^`]*")


class Fence(NamedTuple):
    line: int  # counted from 0
    marker: str
    language: str


def fences_in(lines: Iterable[str]) -> list[Fence]:
    matches = enumerate(map(_FENCE.fullmatch, lines))
    return [Fence(number, match[1], match[2].lower()) for number, match in matches if match]


def possible_ends(later: Iterable[Fence], opening: str) -> Iterator[int]:
    """The lines that could close a block. A fence with a language opens an inner block; a bare one may do either."""
    depth = 0
    for fence in later:
        if not fence.marker.startswith(opening):
            continue
        if fence.language:
            depth += 1
        elif depth:
            depth -= 1
        else:
            yield fence.line
