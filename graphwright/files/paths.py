"""The guard: which paths a model may name."""

import functools
import itertools
import os
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from graphwright import limits
from graphwright.errors import UnsafePathError
from graphwright.files import secret_names

HISTORY = ".graphwright"
PATH_BYTES = 1024  # macOS allows no more
NAME_BYTES = 255

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_INVISIBLE = re.compile(r"[\u200b-\u200f\u206a-\u206f\ufeff]")  # macOS leaves these out when it compares names


def folded(path: str) -> str:
    """The form in which a file system that ignores case and accents' encoding compares names."""
    if path.isascii():
        return path.lower()
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", path)).casefold()


def is_protected(path: str) -> bool:
    """Whether the path is, or lies in, a secret or a control file."""
    return secret_names.is_secret(folded(path).replace("\\", "/"))


def protected_names(folder: str, names: Iterable[str]) -> set[str]:
    """Those of a folder's names whose paths are protected."""
    # In a dot folder, a name may be secret only for being there.
    if not is_protected(folder) and not re.search(r"(^|[/\\])\.", folded(folder)):
        names = (name for name in names if "\\" in name or secret_names.may_be_secret(folded(name)))
    return {name for name in names if is_protected(join(folder, name))}


def is_control(name: str) -> bool:
    """Whether the name is that of a version control system's folder, or of graphwright's history."""
    return folded(name) in (".git", ".hg", ".svn", HISTORY)


def check_path(path: str, *, stored: bool = False) -> str:
    """The plain form of a relative path, or `UnsafePathError`. Looks at no disk.

    A path `stored` in the history may be one that became protected after it was written.
    """
    if not isinstance(path, str):
        raise UnsafePathError(f"a path must be text, not {type(path).__name__}")
    if len(path) > PATH_BYTES or len(path.encode(errors="replace")) > PATH_BYTES:
        raise UnsafePathError(f"{path[:60]!r}... is longer than the limit of {PATH_BYTES} bytes a path")
    slashed = path.replace("\\", "/")
    names = [name for name in slashed.split("/") if name not in ("", ".")]
    if re.match(r"/|~(/|$)|[A-Za-z]:", slashed):
        problem = "is absolute; give a path relative to the project"
    elif not names:
        problem = "is an empty path"
    elif ".." in names:
        problem = "climbs out of its folder with '..'"
    elif len(names) > limits.PATH_LEVELS:
        problem = f"is deeper than the limit of {limits.PATH_LEVELS} path levels"
    elif secret_names.is_never_written(folded(slashed)) if stored else is_protected(slashed):
        problem = "is protected: secrets and control files can be neither read nor written"
    elif not all(map(_is_portable, names)):
        problem = "holds a name that is illegal on Linux, macOS or Windows"
    else:
        return "/".join(names)
    raise UnsafePathError(f"{path!r} {problem}")


@functools.lru_cache(maxsize=4096)
def _is_portable(name: str) -> bool:
    from pathvalidate import is_valid_filename

    return not _UNPRINTABLE.search(name) and is_valid_filename(
        name, platform="universal", max_len=NAME_BYTES, fs_encoding="utf-8"
    )


def real_path(root: Path, path: str) -> str:
    """The checked path, relative to the root, with links resolved. Empty if a link leads to the root itself."""
    real_root = os.path.realpath(root)
    plain = check_path(path)
    if not (_has_link(real_root, plain) or is_protected(plain)):
        return plain
    real = Path(os.path.realpath(Path(real_root, plain)))
    if not real.is_relative_to(real_root):
        raise UnsafePathError(f"{path!r} leads out of the workspace through a link")
    relative = "/".join(real.relative_to(real_root).parts)
    if is_protected(relative):
        raise UnsafePathError(f"{path!r} is a link to a protected path")
    if _has_link(real_root, relative):
        raise UnsafePathError(f"{path!r} leads into a loop of links")  # where realpath gives up
    return relative


def _has_link(root: str, path: str) -> bool:
    return any(os.path.islink(f"{root}/{step}") for step in [*parents(path), path])  # noqa: PTH114


def safe_path(root: Path, path: str) -> Path:
    """Where a path really is under the root, or `UnsafePathError`. True when checked: `Folder` closes the gap."""
    return Path(os.path.realpath(root), real_path(root, path))


def parents(path: str) -> list[str]:
    """The folders that lead to a path, outermost first."""
    return list(itertools.accumulate(path.split("/")[:-1], "{}/{}".format))


def name_of(path: str) -> str:
    return path.rpartition("/")[2]


def join(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder and name else folder or name


def is_within(path: str, folder: str) -> bool:
    return not folder or path == folder or path.startswith(f"{folder}/")


def find_clashes(files: Iterable[str], folders: Iterable[str] = ()) -> dict[str, str]:
    """Each plain path that cannot exist beside an earlier one on every platform, with the reason."""
    seen: dict[str, tuple[str, bool]] = {}
    clashes: dict[str, str] = {}
    for path, is_file in [*((path, True) for path in files), *((path, False) for path in folders)]:
        for step, step_is_file in [*((parent, False) for parent in parents(path)), (path, is_file)]:
            if folded(step) not in seen:
                seen[folded(step)] = step, step_is_file
                continue
            other, other_is_file = seen[folded(step)]
            if other != step:
                clashes.setdefault(path, f"{step} and {other} differ only in letter case")
            elif other_is_file != step_is_file:
                clashes.setdefault(path, f"{step} is both a file and a folder")
            elif step_is_file:
                clashes.setdefault(path, f"{step} is given twice")
    return clashes
