"""Files that the user's task names and the draft leaves out. To the tools, they simply do not exist."""

import re
from collections.abc import Sequence
from pathlib import Path

from graphwright.files import Draft, is_protected
from graphwright.phrases import name_some

_WORD = re.compile(r"[\w./-]+")


def named_but_unseen(task: str, root: Path, draft: Draft) -> list[str]:
    words = dict.fromkeys(word.rstrip(".").removeprefix("./") for word in _WORD.findall(task))
    paths = [word for word in words if not word.startswith("/") and ".." not in word and draft.leaves_out(word)]
    return [path for path in paths if "/" in path or (root / path).is_file()]  # in "build it", `build` is no folder


def why_unseen(paths: Sequence[str]) -> str:
    protected = [path for path in paths if is_protected(path)]
    sentences = [f"The agent cannot see {name_some(protected)}: such paths are protected."] if protected else []
    if others := [path for path in paths if path not in protected]:
        sentences.append(
            f"The agent cannot see {name_some(others)}: its draft leaves out what .gitignore lists, caches, and links "
            "that lead outside. Give it a copy under a name that is not ignored."
        )
    return " ".join(sentences)
