"""Templates make secret keys and ids at random. A roll-out must not replace those that a project already has."""

import re
from dataclasses import replace
from difflib import SequenceMatcher
from os.path import commonprefix

from graphwright.templates.rendered import Rendered


def steadied(new: Rendered, again: Rendered, old: Rendered) -> Rendered:
    """`new`, with the line from `old` in the place of each that came out differently when it was rendered `again`."""
    random = [path for path, content in new.files.items() if path in old.files and again.files.get(path) != content]
    files = {path: _steadied(new.files[path], again.files.get(path, b""), old.files[path]) for path in random}
    return replace(new, files=new.files | files)


def _steadied(new: bytes, again: bytes, old: bytes) -> bytes:
    lines, repeated, earlier = (content.splitlines(keepends=True) for content in (new, again, old))
    if len(lines) != len(repeated) or b"\0" in new:
        return new
    for kind, old_start, old_end, start, end in SequenceMatcher(None, earlier, lines, autojunk=False).get_opcodes():
        candidates = earlier[old_start:old_end] if kind == "replace" else []
        for index in (index for index in range(start, end) if lines[index] != repeated[index]):
            if found := _same_but_random(lines[index], repeated[index], candidates):
                candidates.remove(found)
                lines[index] = found
    return b"".join(lines)


def _same_but_random(line: bytes, repeated: bytes, candidates: list[bytes]) -> bytes | None:
    head, tail = _fixed_start(line, repeated), _fixed_start(line[::-1], repeated[::-1])[::-1]
    return next((each for each in candidates if each.startswith(head) and each.endswith(tail)), None)


def _fixed_start(line: bytes, repeated: bytes) -> bytes:
    """Less its last word, since two random values may begin alike."""
    return re.sub(rb"\w+\Z", b"", commonprefix([line, repeated]) or b"")  # noqa: RUF071 - these are no paths
