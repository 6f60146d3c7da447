"""The files that a reply gives in fenced blocks, each under its name."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import PurePosixPath

from graphwright.editing.fences import fences_in, possible_ends
from graphwright.editing.replies import UnusableReply, is_prose, undecorated
from graphwright.editing.units import parse
from graphwright.errors import UnsafePathError
from graphwright.files import check_path
from graphwright.toolchains.python.source import split_lines

_EDIT_MARK = "<<<<<<< SEARCH"  # stands where an edit was taken out
_MOST_ENDS = 20  # tried for one block
# A name that cannot be a word of prose: it has a folder or a suffix, or is one of the usual names that have neither.
_PATH = re.compile(
    r"\S*/\S*|[\w.\\@+$\[\]-]*\.\w[\w-]*"
    r"|(?![Pp]rofile)[A-Za-z]+file|LICEN[CS]E|COPYING|NOTICE|README|CHANGELOG|AUTHORS|CODEOWNERS|VERSION|CNAME"
)
_TAGGED_PATH = re.compile(r'<\w+ path="([^"]+)">')

Reader = Callable[[str], str | None]  # a file's present text, or None if there is no such file


def named_path(before: str, read: Reader, *, is_certain: bool = False) -> str | None:
    """The path on the last line above a block, less its decoration. Where one `is_certain`, any single word is it."""
    lines = [line.strip() for line in before.splitlines() if line.strip() and not line.lstrip().startswith("```")]
    if not lines:
        return None
    tagged = _TAGGED_PATH.fullmatch(lines[-1])
    name = tagged[1] if tagged else undecorated(lines[-1].lstrip("# ")).removesuffix(":")
    with suppress(UnsafePathError):
        if read(check_path(name)) is not None:
            return check_path(name)
    is_path = _PATH.fullmatch(name) or (is_certain and re.fullmatch(r"[\w-]+", name))
    return check_path(name) if is_path and not name.startswith("<") else None


def named_blocks(reply: str, read: Reader) -> Iterator[tuple[str, str]]:
    """The path and the text of each block that has a path above it, and does not wrap an edit."""
    lines = split_lines(reply)
    fences = [fence for fence in fences_in(lines) if lines[fence.line].startswith("`")]
    position = 0
    for index, opening in enumerate(fences):
        if opening.line < position:
            continue
        ends = list(islice(possible_ends(fences[index + 1 :], opening.marker), _MOST_ENDS))
        start, end = opening.line + 1, ends[0] if ends else len(lines)
        text = "".join(lines[start:end])
        is_file = _EDIT_MARK not in text and (ends or text.strip())
        if is_file and (path := named_path("".join(lines[position : opening.line]), read)):
            end = _end_of_file(path, lines, start, ends, read)
            yield path, "".join(lines[start:end])
        position = end + 1


def _end_of_file(path: str, lines: list[str], start: int, ends: list[int], read: Reader) -> int:
    """The first bare fence ends a file, unless it may open a block in a Python string or in a document."""
    if not ends:
        raise UnusableReply(f"the fenced block for {path} is never closed")
    if path.endswith(".py"):
        return next((end for end in ends if parse("".join(lines[start:end]))), ends[0])
    if is_prose(path) and len(ends) > 1:
        between = "".join(lines[ends[0] + 1 : ends[1]]).strip()
        is_next_name = "\n" not in between and named_path(between, read)
        if not is_next_name:
            raise UnusableReply(f"it is unclear which fence ends {path}: put it between fences of four backticks")
    return ends[0]


def blocks_beside_edits(
    around: Sequence[str], shown: Sequence[str], edited: Sequence[str], read: Reader
) -> list[tuple[str, str]]:
    """The files that a reply gives whole in the text `around` its edits. Other blocks there only quote something."""
    suffixes = {PurePosixPath(path).suffix for path in (*shown, *edited)}

    def is_whole_file(path: str, code: str) -> bool:
        if (old := read(path)) is None:
            return PurePosixPath(path).suffix in suffixes  # unlike a name such as `cart.total`
        return "".join(code.split()) not in "".join(old.split())

    blocks = named_blocks(_EDIT_MARK.join(around), read)
    return [(path, code) for path, code in blocks if path not in edited and is_whole_file(path, code)]
