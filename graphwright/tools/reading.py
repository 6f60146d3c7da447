"""Reading and searching files of any size in flat memory, with patterns that cannot hang."""

import fnmatch
import time
from collections.abc import Iterator
from typing import BinaryIO

from graphwright import limits
from graphwright.errors import RefusedError

BLOCK_BYTES = 2**18
PATTERN_CHARACTERS = 1000
PATTERN_STATES = 5000  # the time for each byte grows with them
SHOWN_MATCHES = 200
SHOWN_LINE_BYTES = 400
SEARCH_SECONDS = 30


def read_lines(file: BinaryIO, path: str, start: int, end: int | None) -> bytes:
    """Lines `start` to `end`, counted from 1."""
    if start < 1 or (end is not None and end < start):
        raise RefusedError("lines are counted from 1, and end_line cannot come before start_line")
    line, block = 1, file.read(BLOCK_BYTES)
    while block and line + (count := block.count(b"\n")) < start:
        line, block = line + count, file.read(BLOCK_BYTES)
    block = block.split(b"\n", start - line)[-1] + file.read(limits.TEXT_FILE_BYTES + 1)
    if not block and start > 1:
        raise RefusedError(f"{path} ends before line {start}")
    if end is not None and block.count(b"\n") > end - start:
        block = block[: len(block) - len(block.split(b"\n", end - start + 1)[-1])]
    if len(block) > limits.TEXT_FILE_BYTES:
        remedy = "read fewer lines with start_line and end_line, or use grep"
        raise RefusedError(f"that much of {path} is past the limit of {limits.TEXT_FILE_BYTES:,} bytes; {remedy}")
    return block


def check_pattern(pattern: str) -> str:
    if not isinstance(pattern, str) or not 0 < len(pattern) <= PATTERN_CHARACTERS:
        raise RefusedError(f"a pattern is text of 1 to {PATTERN_CHARACTERS} characters")
    return pattern


def matches_glob(pattern: str, path: str) -> bool:
    """`*` stays within a name and `**` spans folders. Tracks every way of matching at once, so never backtracks."""
    names = path.split("/")
    reached = {0}
    for part in pattern.split("/"):
        if part == "**":
            reached = set(range(min(reached), len(names) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(names) and fnmatch.fnmatchcase(names[at], part)}
        if not reached:
            return False
    return len(names) in reached


class Search:
    """One grep over any number of files. RE2 takes time linear in the text, whatever the pattern."""

    def __init__(self, pattern: str) -> None:
        import re2  # type: ignore[import-untyped]

        options = re2.Options()
        options.log_errors, options.never_nl, options.never_capture = False, True, True
        try:
            self._regex = re2.compile(b"(?m)" + check_pattern(pattern).encode(errors="replace"), options)
        except re2.error as error:
            reason = error.args[0].decode(errors="replace").replace("(?m)", "")
            raise RefusedError(f"not a regular expression that grep takes (RE2 syntax): {reason}") from None
        if self._regex.programsize > PATTERN_STATES:
            raise RefusedError("the pattern is too complex; use smaller repeat counts")
        self._deadline = time.monotonic() + SEARCH_SECONDS
        self.lines: list[str] = []
        self.stopped = False

    def scan(self, file: BinaryIO, path: str) -> None:
        for number, line in self._matches(file):
            if len(self.lines) == SHOWN_MATCHES:
                return self._stop(f"{SHOWN_MATCHES} matches")
            self.lines.append(f"{path}:{number}:{line}")
        return None

    def _stop(self, reason: str) -> None:
        self.lines.append(f"[stopped after {reason}; narrow the pattern or the path]")
        self.stopped = True

    def _matches(self, file: BinaryIO) -> Iterator[tuple[int, str]]:
        number = 1
        # A block ends with a line, unless that line alone is longer than a block.
        while block := file.read(BLOCK_BYTES) + file.readline(BLOCK_BYTES):
            if time.monotonic() > self._deadline:
                self._stop(f"{SEARCH_SECONDS} seconds")
                return
            if b"\r" in block:
                block = block.replace(b"\r\n", b"\n")
            position = 0
            while position < len(block) and (found := self._regex.search(block, position)):
                start = block.rfind(b"\n", 0, found.start()) + 1
                if start == len(block):
                    break
                end = block.find(b"\n", found.start()) + 1 or len(block)
                number += block.count(b"\n", position, start)
                yield number, _excerpt(block[start:end].removesuffix(b"\n"), found.start() - start)
                number += block.count(b"\n", start, end)
                position = end
            number += block.count(b"\n", position)


def _excerpt(line: bytes, match: int) -> str:
    start = 0 if len(line) <= SHOWN_LINE_BYTES else max(0, match - SHOWN_LINE_BYTES // 4)
    end = start + SHOWN_LINE_BYTES
    before, after = "..." if start else "", "..." if end < len(line) else ""
    return before + line[start:end].decode(errors="replace") + after
