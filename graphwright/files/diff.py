"""Patches in the form that `git apply` reads."""

import difflib
import io
import stat
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from graphwright.errors import LimitError
from graphwright.files.folder import Folder
from graphwright.files.text import is_text

_OPAQUE = b"\0"  # stands for content that is too large to show
_MATCHING_WORK = 20_000_000  # difflib is quadratic: past this, the changed stretch is shown as replaced whole


@dataclass(frozen=True)
class FileDiff:
    path: str
    old: bytes | None
    new: bytes | None
    old_mode: int | None = None
    new_mode: int | None = None


def shown_content(folder: Folder, path: str) -> bytes:
    try:
        return folder.read(path)
    except LimitError:
        return _OPAQUE


def patch(files: Iterable[FileDiff]) -> str:
    """Files that are not text are only named, ahead of the first header, where git reads past them."""
    notes, patches = [], []
    for file in files:
        if is_text(file.old or b"") and is_text(file.new or b""):
            patches.append("".join(_file_patch(file)))
        elif file.old != file.new or file.new_mode not in (None, file.old_mode):
            verb = "added" if file.old is None else "deleted" if file.new is None else "changed"
            notes.append(f"Binary or large file {verb}: {file.path}\n")
    return "".join(notes + patches)


def _git_mode(mode: int | None) -> str:
    return "100755" if (mode or 0) & stat.S_IXUSR else "100644"


def _file_patch(file: FileDiff) -> Iterator[str]:
    old_mode = _git_mode(file.old_mode)
    new_mode = old_mode if file.new_mode is None else _git_mode(file.new_mode)
    if file.old == file.new and old_mode == new_mode:
        return
    yield f"diff --git a/{file.path} b/{file.path}\n"
    if file.old is None:
        yield f"new file mode {new_mode}\n"
    elif file.new is None:
        yield f"deleted file mode {old_mode}\n"
    elif old_mode != new_mode:
        yield f"old mode {old_mode}\nnew mode {new_mode}\n"
    if (file.old or b"") != (file.new or b""):
        name = f"{file.path}\t" if " " in file.path else file.path  # the tab shows `patch` where the name ends
        yield "--- /dev/null\n" if file.old is None else f"--- a/{name}\n"
        yield "+++ /dev/null\n" if file.new is None else f"+++ b/{name}\n"
        yield from _hunks(_lines(file.old), _lines(file.new))


def _lines(content: bytes | None) -> list[str]:
    return [line.decode() for line in io.BytesIO(content or b"")]  # only \n ends a line


class _Matcher(difflib.SequenceMatcher[str]):
    """Compares only what lies between the common head and tail, and only as far as that is affordable."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        self.old, self.new = old, new

    def get_opcodes(self) -> list[Any]:
        old, new = self.old, self.new
        shorter = min(len(old), len(new))
        head = next((i for i in range(shorter) if old[i] != new[i]), shorter)
        tail = next((i for i in range(shorter - head) if old[-1 - i] != new[-1 - i]), shorter - head)
        a, b = old[head : len(old) - tail], new[head : len(new) - tail]
        middle: list[Any] = [("replace", 0, len(a), 0, len(b))]
        counts = Counter(b)
        pairs = sum(counts[line] for line in a if counts[line] <= len(b) // 100 + 1)  # difflib skips popular lines
        stretches = 1 + len(set(a) ^ counts.keys())
        if pairs * stretches <= _MATCHING_WORK:
            middle = difflib.SequenceMatcher(None, a, b).get_opcodes()
        return [
            *([("equal", 0, head, 0, head)] if head else []),
            *((tag, *(head + end for end in ends)) for tag, *ends in middle),
            *([("equal", head + len(a), len(old), head + len(b), len(new))] if tail else []),
        ]


def _hunks(old: list[str], new: list[str]) -> Iterator[str]:
    for group in _Matcher(old, new).get_grouped_opcodes():
        (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = group[0], group[-1]
        yield f"@@ -{_span(old_start, old_end)} +{_span(new_start, new_end)} @@\n"
        for tag, a, b, c, d in group:
            sides = [(" ", old[a:b])] if tag == "equal" else [("-", old[a:b]), ("+", new[c:d])]
            for sign, lines in sides:
                for line in lines:
                    yield sign + line + ("" if line.endswith("\n") else "\n\\ No newline at end of file\n")


def _span(start: int, end: int) -> str:
    return f"{start + (end > start)},{end - start}"
