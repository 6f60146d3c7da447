"""A Python interpreter, and the least that must be readable for it to work."""

import contextlib
import os
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from graphwright.concurrency import in_thread
from graphwright.errors import UsageError
from graphwright.sandbox.process import Launch, scratch_folder, supervise
from graphwright.sandbox.visible import is_shared_prefix, parts_of, programs_in

_PYTHON_LIBRARIES = ("lib/python*", "lib64/python*", "lib/pypy*", "lib/libpython*")
_WHOLE_INSTALLATION = ("lib", "lib64", "ssl/cacert.pem", "share/zoneinfo", "Python", "Resources")
_IN_A_PROJECT = (".venv", "venv")
_ASK = "import site, sys; print(sys.executable); print(site.getuserbase()); print(site.getusersitepackages())"


@dataclass(frozen=True)
class Environment:
    """Passed to `Sandbox.run`, it becomes readable and its programs come first on PATH."""

    program: Path  # the interpreter or compiler
    readable: tuple[Path, ...]
    variables: tuple[tuple[str, str], ...] = ()
    pinned: Path | None = None  # a writable folder that also appears at the sandbox's `fixed_place`, if it has one


async def existing_environment(python: Path) -> Environment:
    """A user's own interpreter, by path or by name, or the folder of their virtual environment."""
    given = python / "bin" / "python" if python.is_dir() else python
    found = shutil.which(given.absolute() if given.exists() else given)
    if not found:
        raise UsageError(f"No Python interpreter at {python}.")
    python = Path(os.path.abspath(found))  # noqa: PTH100  # resolving the link would leave its virtual environment
    # It may have come with a cloned project, and be any program at all. So it is read, not run.
    if is_virtual(python) or any(name in python.parts for name in _IN_A_PROJECT):
        return await in_thread(lambda: Environment(python, tuple(python_paths(python))))
    async with scratch_folder() as scratch:  # only a version manager's shim knows which interpreter it stands for
        asking = Launch([str(python), "-I", "-S", "-c", _ASK])
        answer = await supervise(asking, cwd=Path.cwd(), scratch=scratch, variables=os.environ, seconds=30)
    lines = answer.stdout.splitlines()
    if answer.exit_code or len(lines) != 3:
        raise UsageError(f"{python} is not a working Python 3 interpreter.")
    real, user_base, user_packages = map(Path, lines)
    readable = await in_thread(python_paths, real)
    return Environment(real, (*readable, user_packages), (("PYTHONUSERBASE", str(user_base)),))


def project_python(project: Path, others: Iterable[Path] = ()) -> Path | None:
    """The interpreter of a project's own virtual environment, or else of the first of the `others` that has one."""
    folders = [*(project / name for name in _IN_A_PROJECT), *others]
    return next((python for folder in folders if (python := folder / "bin" / "python").exists()), None)


def is_virtual(program: Path) -> bool:
    return (program.parent.parent / "pyvenv.cfg").is_file()


def python_paths(python: Path) -> list[Path]:
    """Never a whole prefix: that can be the project itself (`python -m venv .`) or the home folder."""
    paths = [python, *programs_in(python.parent)]
    bases = {python.resolve().parent.parent}
    if is_virtual(python):
        prefix = python.parent.parent
        paths += _own_parts(prefix, ("pyvenv.cfg", *_PYTHON_LIBRARIES))
        bases.discard(prefix.resolve())
        for line in _lines(prefix / "pyvenv.cfg"):
            key, _, value = line.partition("=")
            if key.strip() == "home":
                bases.add(Path(value.strip()).parent)
        # An environment may be layered on another. Other `.pth` entries are editable checkouts, which stay unreadable.
        for listing in prefix.glob("lib/*/site-packages/*.pth"):
            layers = [listing.parent / line for line in _lines(listing) if line.endswith("/site-packages")]
            paths += [layer for layer in layers if layer.resolve().name == "site-packages"]
    for base in bases:
        libraries = _own_parts(base, _PYTHON_LIBRARIES)
        paths += _own_parts(base, _WHOLE_INSTALLATION) if libraries and not is_shared_prefix(base) else libraries
    return list(dict.fromkeys(paths))


def _own_parts(prefix: Path, patterns: tuple[str, ...]) -> list[Path]:
    """Not those that are links out of it, by which a cloned `.venv` could name any folder."""
    inside = prefix.resolve()
    return [part for part in parts_of(prefix, patterns) if part.resolve().is_relative_to(inside)]


def _lines(path: Path) -> list[str]:
    with contextlib.suppress(OSError):
        return path.read_text(errors="replace").splitlines()
    return []
