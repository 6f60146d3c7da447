"""A long requirement in numbered sections. The plan says which of them each file needs."""

import functools
import re
from itertools import groupby

from graphwright.phrases import name_some, shortened

LONG = 50_000  # characters. Up to here each body gets all of it, in a prefix that providers cache
_LEAST, _MOST = 1500, 6000  # characters of a section
_HEADING = re.compile(r"(?m)^#{1,6} +(\S.*)")
_CITATION = re.compile(r"§+ ?((?:\d{1,4}(?: ?[-–] ?§?\d{1,4})?(?:, ?(?=\d))?)+)")


@functools.lru_cache(maxsize=4)
def _sections(requirement: str) -> list[str]:
    sections = [""]
    for line in re.findall(rf"[^\n]{{1,{_MOST}}}\n?|\n", requirement):
        size = len(sections[-1])
        if size and (size + len(line) > _MOST or (size > _LEAST and _HEADING.match(line))):
            sections.append("")
        sections[-1] += line
    return sections


def numbered(requirement: str) -> str:
    return "".join(f"[§{number}]\n{text}" for number, text in enumerate(_sections(requirement), 1))


def cited(text: str) -> set[int]:
    """The numbers in `§3 §10-14`."""
    spans = re.findall(r"(\d+)(?: ?[-–] ?§?(\d+))?", ", ".join(_CITATION.findall(text)))
    return {number for first, last in spans for number in range(int(first), int(last or first) + 1)}


def with_only(requirement: str, numbers: set[int]) -> str:
    """The opening and these sections, with a mark at each gap."""
    pieces, line, shown = [], 1, {1, *numbers}
    for is_shown, run in groupby(enumerate(_sections(requirement), 1), lambda each: each[0] in shown):
        text = "".join(section for _, section in run)
        last = line + max(0, text.count("\n") - 1)
        headings = shortened(name_some(_HEADING.findall(text), 8), 300)
        pieces.append(text if is_shown else f"[lines {line}-{last} are not shown{headings and ': '}{headings}]\n")
        line += text.count("\n")
    return "".join(pieces)
