"""The project's own editable wheel, cached by the project's content, with the files that its build generates."""

import hashlib
import os
import re
import zipfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from email.parser import HeaderParser
from pathlib import Path

from graphwright.checks.conventions import in_test_folder
from graphwright.checks.tree import Tree
from graphwright.concurrency import in_thread
from graphwright.files import Folder
from graphwright.files.change import RUN_BYTES
from graphwright.toolchains.cache import Cache
from graphwright.toolchains.python import uv
from graphwright.toolchains.python.builds import Builder, BuildError
from graphwright.toolchains.python.manifest import PYPROJECT

_BUILT_AT, _GENERATED, _FAILURE = "built-at", "generated", "failure"
_BAD_LUCK = re.compile(r"No space left|\[stopped at|No such file or directory|not found|command .* failed")


@dataclass(frozen=True)
class OwnBuild:
    wheel: Path
    built_at: str  # the folder of the draft that it points to
    name: str
    requires: list[str]
    extras: list[str]
    generated: dict[str, Path]  # such as `_version.py` and compiled extensions


async def own_build(
    builder: Builder, files: Tree, folder: Path, root: Path, vet: Callable[[Sequence[str]], None]
) -> OwnBuild:
    """`files` are those of `folder`, which lies in the draft `root`."""

    async def fill(entry: Path) -> None:
        before = await in_thread(_stamps, folder)
        try:
            await builder.wheel(folder, root, files.get(PYPROJECT, ""), entry, vet=vet)
        except BuildError as error:
            if _BAD_LUCK.search(str(error)):
                raise
            await in_thread((entry / _FAILURE).write_text, str(error), errors="replace")  # it would fail again
        else:
            await in_thread(_keep_generated, folder, before, entry)

    cache = await in_thread(_cache)
    return await in_thread(_read, await cache.entry(await in_thread(_key, files, builder.source.python), fill))


async def cached_build(files: Tree, python: str) -> OwnBuild | None:
    """The wheel that these files gave, if they have been built."""
    entry = await (await in_thread(_cache)).existing(await in_thread(_key, files, python))
    with suppress(BuildError):
        return await in_thread(_read, entry) if entry else None
    return None


def _cache() -> Cache:
    return Cache(uv.cache() / "projects", 200, 1024**3, in_use_seconds=3600)


def _key(files: Tree, python: str) -> str:
    key = hashlib.sha256(os.path.realpath(python).encode())
    for path in sorted(path for path in files if not in_test_folder(path)):
        key.update(os.fsencode(path) + b"\0" + files.fingerprint(path))
    return key.hexdigest()[:16]


def _stamps(folder: Path) -> dict[str, int]:
    return {entry.path: entry.status.st_ctime_ns for entry in Folder(folder).walk() if entry.is_file}


def _keep_generated(folder: Path, before: dict[str, int], entry: Path) -> None:
    (entry / _BUILT_AT).write_bytes(os.fsencode(folder))
    for path, stamp in _stamps(folder).items():
        if before.get(path) != stamp and not path.startswith("build/"):
            Folder(entry).write(f"{_GENERATED}/{path}", Folder(folder).read(path, RUN_BYTES))


def _read(entry: Path) -> OwnBuild:
    if (entry / _FAILURE).exists():
        raise BuildError((entry / _FAILURE).read_text())
    (wheel,) = entry.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        name = next(name for name in archive.namelist() if name.endswith(".dist-info/METADATA"))
        metadata = HeaderParser().parsestr(archive.read(name).decode(errors="replace"))
    generated = entry / _GENERATED
    return OwnBuild(
        wheel,
        os.fsdecode((entry / _BUILT_AT).read_bytes()),
        metadata["Name"],
        metadata.get_all("Requires-Dist", []),
        metadata.get_all("Provides-Extra", []),
        {path.relative_to(generated).as_posix(): path for path in generated.rglob("*") if path.is_file()},
    )
