"""Reduce a rewritten file to the lines that matter, so that a patch reformats nothing."""

import ast
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher

from graphwright.editing.units import parse, plain
from graphwright.toolchains.python.source import split_lines

_PARSED_CHARACTERS = 5_000_000  # weighing a hunk parses the file once; this bounds the total
_COMMENT = re.compile(r"(?<=\s)#[^#'\"]*$")
_DIRECTIVE = re.compile(r"#\s*(?:noqa|nosec|(?:type|pragma|fmt|isort|pylint|pyright|mypy|ruff|flake8):).*")


@dataclass(frozen=True)
class Hunk:
    """Replace the old lines `[start:stop]`, counted from 0."""

    start: int
    stop: int
    lines: tuple[str, ...]


def find_hunks(old: str, new: str) -> list[Hunk]:
    """The differences but for line ends, in pieces so small that a reformatted line is a hunk of its own."""
    before, after = _bare_lines(old), _bare_lines(new)
    matcher = SequenceMatcher(None, [_shape(line) for line in before], [_shape(line) for line in after])
    hunks: list[Hunk] = []
    for tag, start, stop, first, last in matcher.get_opcodes():
        if tag == "equal":
            pairs = enumerate(after[first:last], start)
            hunks += [Hunk(at, at + 1, (line,)) for at, line in pairs if line != before[at]]
        else:
            hunks += _peel(before, Hunk(start, stop, tuple(after[first:last])))
    return hunks


def apply_hunks(old: str, hunks: Iterable[Hunk]) -> str:
    """Other lines keep their bytes. New lines end as their neighbours do."""
    body = old.removeprefix("\ufeff")
    lines = split_lines(body)
    unterminated = bool(lines) and not _end(lines[-1])
    usual = (_end(lines[0]) if lines else "") or "\n"
    if unterminated:
        lines[-1] += usual
    ends = [_end(line) for line in lines] or [usual]
    for hunk in reversed(list(hunks)):
        end = ends[min(hunk.start, len(ends) - 1)]
        lines[hunk.start : hunk.stop] = [line + end for line in hunk.lines]
    if unterminated and lines:
        lines[-1] = lines[-1].rstrip("\r\n")
    return old[: len(old) - len(body)] + "".join(lines)


def minimal(path: str, old: str, new: str) -> str:
    """`old` with those changes of `new` that alter its meaning, or in other languages more than trailing space."""
    hunks = find_hunks(old, new)
    meaning = _meaning(new) if path.endswith(".py") else None
    before = _bare_lines(old)
    if meaning is None:
        return apply_hunks(old, [h for h in hunks if _trimmed(h.lines) != _trimmed(before[h.start : h.stop])])
    if meaning == _meaning(old):
        return old
    for hunk in hunks[: _PARSED_CHARACTERS // (len(old) + 1)]:
        others = [other for other in hunks if other is not hunk]
        if others and not _adds_directive(before, hunk) and _meaning(apply_hunks(old, others)) == meaning:
            hunks = others
    return apply_hunks(old, hunks)


def _adds_directive(before: list[str], hunk: Hunk) -> bool:
    """A comment such as `type: ignore` means something to a checker."""
    old, new = (set(_DIRECTIVE.findall("\n".join(lines))) for lines in (before[hunk.start : hunk.stop], hunk.lines))
    return not new <= old


def _peel(before: list[str], hunk: Hunk) -> Iterator[Hunk]:
    """Part a change from the blank lines and comments that the model dropped on either side of it."""
    droppable = ("",) if any(line.lstrip().startswith("#") for line in hunk.lines) else ("", "#")
    kept = [at for at in range(hunk.start, hunk.stop) if before[at].strip()[:1] not in droppable]
    if not kept:
        yield hunk
        return
    if kept[0] > hunk.start:
        yield Hunk(hunk.start, kept[0], ())
    yield Hunk(kept[0], kept[-1] + 1, hunk.lines)
    if kept[-1] + 1 < hunk.stop:
        yield Hunk(kept[-1] + 1, hunk.stop, ())


def _meaning(text: str) -> str | None:
    tree = parse(text)
    return ast.dump(tree) if tree else None


def _shape(line: str) -> str:
    return "".join(_COMMENT.sub("", line).split()).replace("'", '"')


def _bare_lines(text: str) -> list[str]:
    return [line.removesuffix("\n") for line in split_lines(plain(text))]


def _trimmed(lines: Iterable[str]) -> list[str]:
    return [line.rstrip() for line in lines]


def _end(line: str) -> str:
    return line[len(line.rstrip("\r\n")) :]
