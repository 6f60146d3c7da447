"""Bytecode that one run of the tests leaves for later runs on the same draft.

It is only ever that of files which are as the user has them, so it cannot hide an edit.
"""

import re
from contextlib import suppress

from graphwright.errors import GraphwrightError
from graphwright.files import Draft, Folder

_COMPILED = re.compile(r"((?:.*/)?)__pycache__/([^./]+)\.[^/]+\.pyc")


def collect(draft: Draft, kept: dict[str, bytes]) -> None:
    """After a run of the user's own code, with no change in the draft."""
    folder = Folder(draft.root)
    with suppress(OSError, GraphwrightError):
        for path in [entry.path for entry in folder.walk() if entry.is_file]:
            if path not in kept and _has_original_source(draft, path):
                kept[path] = folder.read(path, 2**24)


def put_back(draft: Draft, kept: dict[str, bytes]) -> None:
    with suppress(OSError, GraphwrightError):  # whatever is missing is compiled
        for path, content in kept.items():
            if _has_original_source(draft, path):
                draft.folder.write(path, content)


def _has_original_source(draft: Draft, compiled: str) -> bool:
    if found := _COMPILED.fullmatch(compiled):
        source = f"{found[1]}{found[2]}.py"
        with suppress(OSError, GraphwrightError):
            return draft.folder.read(source) == draft.original(source)
    return False
