"""The three-way merge of one file."""

import tempfile
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import pairwise
from pathlib import Path

from graphwright.templates.git import run_git

CONFLICT_MARK = b"<<<<<<< project"

_LABELS = ("-L", "project", "-L", "last template", "-L", "template")
_MOST_CONFLICTS = 127  # a greater exit code is git's refusal, as of a binary file


@dataclass(frozen=True, order=True)
class _Edit:
    start: int
    end: int
    lines: tuple[bytes, ...]


def merge_lines(base: bytes, ours: bytes, theirs: bytes, template_wins: bool) -> tuple[bytes | None, bool]:
    """The merged text, or None for a binary file; and whether it has no conflict."""
    merged, is_clean = _with_git(base, ours, theirs)
    if is_clean or merged is None:
        return merged, is_clean
    if (side_by_side := _side_by_side(base, ours, theirs)) is not None:
        return side_by_side, True
    return _with_git(base, ours, theirs, "--theirs") if template_wins else (merged, False)


def _with_git(base: bytes, ours: bytes, theirs: bytes, *options: str) -> tuple[bytes | None, bool]:
    versions = {"ours": ours, "base": base, "theirs": theirs}
    with tempfile.TemporaryDirectory(prefix="graphwright-merge-") as folder:
        for name, content in versions.items():
            Path(folder, name).write_bytes(content)
        done = run_git("merge-file", "--stdout", *options, *_LABELS, *versions, cwd=Path(folder))
    return done.stdout if 0 <= done.returncode <= _MOST_CONFLICTS else None, done.returncode == 0


def _side_by_side(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """git also gives up on edits that only touch: a new version of one package, and another package added below it."""
    lines = base.splitlines(keepends=True)
    edits = sorted(_edits(lines, ours) | _edits(lines, theirs))
    if any(_clash(first, second) for first, second in pairwise(edits)):
        return None
    for edit in reversed(edits):
        lines[edit.start : edit.end] = edit.lines
    return b"".join(lines) if all(line.endswith((b"\n", b"\r")) for line in lines[:-1]) else None


def _edits(base: list[bytes], content: bytes) -> set[_Edit]:
    lines = content.splitlines(keepends=True)
    steps = SequenceMatcher(None, base, lines).get_opcodes()
    return {_Edit(start, end, tuple(lines[first:last])) for kind, start, end, first, last in steps if kind != "equal"}


def _clash(first: _Edit, second: _Edit) -> bool:
    """Edits that touch clash too if their order is open, if one only deletes, or if both bring the same line."""
    if first.end != second.start:
        return first.end > second.start
    is_repeated = any(line.strip() for line in set(first.lines) & set(second.lines))
    return first.start == second.end or not (first.lines and second.lines) or is_repeated
