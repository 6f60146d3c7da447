"""An interpreter of the user's, made to import the draft in the place of their checkout."""

import os
import re
from dataclasses import replace
from pathlib import Path

from graphwright.checks.tree import Files, ending
from graphwright.files import Folder, is_protected
from graphwright.sandbox import Environment, project_python
from graphwright.toolchains.python import roles

_BUILT_SUFFIXES = (".so", ".dylib")


def users_python(target: Path, chosen: str | Path | None, *, or_active: bool) -> Path | None:
    """The chosen interpreter, else the project's virtual environment, else perhaps the active one."""
    if chosen:
        return Path(chosen)
    active = [os.environ.get(name) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if or_active]
    return project_python(target, (Path(folder) for folder in active if folder))


def with_import_paths(environment: Environment, files: Files, origin: Path, folder: Path) -> Environment:
    """Put `src`, and each folder of the project that an editable install points to, first for imports."""
    has_src = "src/__init__.py" not in files and any(path.startswith("src/") for path in files)
    places = [origin / "src"] if has_src else []
    for packages in environment.program.parent.parent.glob("lib/*/site-packages"):
        for listing in packages.glob("*.pth"):
            places += map(Path, listing.read_text(errors="replace").splitlines())
        for finder in packages.glob("__editable__*finder.py"):  # setuptools maps each package to its own folder
            places += (Path(name).parent for name in re.findall(r": '(/[^']+)'", finder.read_text(errors="replace")))
    inside = [str(folder / place.relative_to(origin)) for place in places if place.is_relative_to(origin)]
    path = os.pathsep.join(dict.fromkeys([*inside, str(folder)]))
    return replace(environment, variables=(*environment.variables, ("PYTHONPATH", path)))


def built_files(files: Files, origin: Path) -> dict[str, Path]:
    """Ignored files without which a package would not import: compiled extensions, a generated `_version.py`."""
    built = {}
    for folder in {path.rpartition("/")[0] for path in ending(files, ".py")}:
        prefix = f"{folder}/" if folder else ""
        for name in Folder(origin).names(folder):
            if not name.endswith((".py", *_BUILT_SUFFIXES)) or prefix + name in files:
                continue
            path, file = prefix + name, origin / folder / name
            is_generated = f"{prefix}__init__.py" in files and re.fullmatch(
                r"_\w+\.py|version\.py|\w+_pb2\w*\.py", file.name
            )
            is_built = is_generated or file.name.endswith(_BUILT_SUFFIXES)
            is_plain = file.is_file() and not file.is_symlink()
            if is_built and is_plain and not (is_protected(path) or roles.is_test_module(path)):
                built[path] = file
    return built
