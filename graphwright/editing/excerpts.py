"""The parts of a long text that bear on a subject, found by the words that they share with it."""

import functools
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise

from graphwright.phrases import name_some, shortened

_NAME = re.compile(r"[A-Za-z][A-Za-z_]{1,79}|[^\W\x00-\x7f]")
_WORD = re.compile(r"[A-Z]{2,}+(?![a-z])|[A-Za-z][a-z]++|[^\W\x00-\x7f]")
_TITLE = r"(?:#{1,6}| {0,4}(?:async |export |pub )?(?:def|class|func|function|fn|impl)) "
_OPENS_A_PART = re.compile(rf"{_TITLE}| {{0,4}}@")
_NAMED = re.compile(rf"(?m)^(?!# ){_TITLE}(\w[\w .-]*)")
_FUNCTION = re.compile(r" {0,4}(?:async |export |pub )?(?:def|func|function|fn) (\w+)")
_CONSTANT = re.compile(r" {0,4}(?:export )?(?:const )?(\w+)(?:: [^=]{1,80})? = ")
# Prose could hold a plain word such as "run" by chance.
_SPELT_AS_CODE = re.compile(r"\b(?:(?=\w{0,40}(?:_|[a-z][A-Z]))\w++|(?<=[`.])\w++|\w++(?=\())")
_OPENING_COMMENT = re.compile(r'''(?s)(?:(?:#|//)[^\n]*\n|""".*?"""\n|/\*.*?\*/\n|\n)*+''')
# They are rare in code, so they would make any prose seem relevant.
_FILLERS = "a add all an and any are be by each for from is in it of on or should so that the this to when with"
_LEAST_PART, _USUAL_PART, _MOST_PART = 300, 700, 1200  # characters
_GAP_CHARACTERS = 200


@dataclass
class _Part:
    text: str = ""
    owner: str = ""  # the class that it lies in
    function: str = ""  # the one that it begins inside
    title: str = ""  # the heading or the definition that it lies under
    names: set[str] = field(default_factory=set)  # the functions and constants of which it holds a piece
    is_notice: bool = False  # of copyright


def words(text: str) -> Counter[str]:
    """The words of prose and of identifiers alike, with no plural ending."""
    found: Counter[str] = Counter()
    for name, count in Counter(_NAME.findall(text)).items():
        for word in _words_of(name):
            found[word] += count
    return found


@functools.lru_cache(maxsize=20_000)
def _words_of(name: str) -> list[str]:
    """Neighbours also count as one word, so that `Codehilite`, `CodeHilite` and `code_hilite` match."""
    parts = [part.lower() for part in _WORD.findall(name)]
    return [word.removesuffix("s") for word in [*parts, *map("".join, pairwise(parts))]]


def scores(subject: str, documents: Sequence[Counter[str]]) -> list[float]:
    """How much each document bears on the subject, by BM25."""
    wanted = words(subject).keys() - words(_FILLERS).keys()
    shared = [wanted & document.keys() for document in documents]
    spread = Counter(word for each in shared for word in each)
    rarity = {word: math.log(1 + (len(documents) - count + 0.5) / (count + 0.5)) for word, count in spread.items()}
    usual = sum(document.total() for document in documents) / max(1, len(documents)) or 1
    found = []
    for document, common in zip(documents, shared, strict=True):
        damping = 0.6 + 0.6 * document.total() / usual
        found.append(sum(rarity[word] * document[word] / (document[word] + damping) for word in sorted(common)))
    return found


def excerpt(text: str, subject: str, characters: int) -> str:
    """The text if it fits. Else its ends and the parts nearest to the subject, with a mark at each gap."""
    if len(text) <= characters:
        return text
    parts, counts = _cut(text)
    weights = scores(subject, counts)
    first, last = int(parts[0].is_notice), len(parts) - 1
    ends = [first, last] if characters > 2 * _MOST_PART else [first]  # new code often goes at the end
    named = set(_SPELT_AS_CODE.findall(subject))
    # A definition that the subject names comes first. Among equals, the first part of a section says the most.
    nearest = sorted(
        range(first, len(parts)),
        key=lambda at: (named.isdisjoint(parts[at].names), -weights[at], not parts[at].text.startswith("#")),
    )
    chosen: set[int] = set()
    room = characters - _GAP_CHARACTERS
    for at in dict.fromkeys([*ends, *nearest]):
        hidden_neighbours = sum(0 <= near <= last and near not in chosen for near in (at - 1, at + 1))
        size = len(parts[at].text) + (hidden_neighbours - 1) * _GAP_CHARACTERS  # it splits, trims or closes a gap
        if size <= room:
            chosen.add(at)
            room -= size
    return "".join(_with_gaps(parts, chosen))


def _with_gaps(parts: Sequence[_Part], chosen: set[int]) -> Iterator[str]:
    line = 1
    for is_shown, group in groupby(range(len(parts)), chosen.__contains__):
        places = list(group)
        text = "".join(parts[at].text for at in places)
        lines = text.count("\n")
        if is_shown:
            yield text
        else:
            mark = f"lines {line}-{line + max(0, lines - 1)} are not shown"
            if names := _NAMED.findall(text):
                mark = shortened(f"{mark}: {name_some(names, 6)}", 130)
            following = parts[places[-1] + 1 : places[-1] + 2]
            if following and (place := ".".join(filter(None, (following[0].owner, following[0].function)))):
                mark += shortened(f"; next is part of {place}", 65)
            yield f"[{mark}]\n"
        line += lines


@functools.lru_cache(maxsize=4)  # each body of a project asks about the same requirement
def _cut(text: str) -> tuple[list[_Part], list[Counter[str]]]:
    notice = _notice(text)
    parts = [_Part(notice, is_notice=True), _Part()] if notice else [_Part()]
    owner = function = constant = title = before = ""
    for line in re.findall(rf"[^\n]{{1,{_MOST_PART}}}\n?|\n", text[len(notice) :]):
        is_at_the_margin = line[0].strip() and not line.startswith((")", "#"))
        if is_at_the_margin:
            owner = function = constant = ""
        if _OPENS_A_PART.match(line):
            title = line
        if _FUNCTION.match(line) or line.startswith("    @"):
            function = constant = ""
        if _begins_a_part(line, before, len(parts[-1].text)):
            parts.append(_Part(owner=owner, function=function, title=title))
        if opened := re.match(r"(?:export )?class (\w+)", line):
            owner = opened[1]
        elif opened := _FUNCTION.match(line):
            function = opened[1]
        elif not function and (opened := _CONSTANT.match(line)):
            constant = opened[1]
        parts[-1].names.add(function or constant)
        parts[-1].text += line
        before = line
    return parts, [words(f"{part.owner} {part.title} {part.text}") for part in parts]


def _begins_a_part(line: str, before: str, size: int) -> bool:
    if size and size + len(line) > _MOST_PART:
        return True
    if _OPENS_A_PART.match(line) and not before.lstrip().startswith("@"):
        return size > _LEAST_PART
    return size > _USUAL_PART and not before.strip()


def _notice(text: str) -> str:
    """The comment that opens a file, if it is there for the copyright."""
    comment = _OPENING_COMMENT.match(text[: 3 * _MOST_PART])
    return comment[0] if comment and "copyright" in comment[0].lower() else ""
