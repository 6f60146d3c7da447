"""Which folders hold a Python project."""

import re

from graphwright.checks.conventions import in_test_folder, is_aside
from graphwright.checks.tree import Tree, ending, named
from graphwright.files.paths import is_within, name_of, parents
from graphwright.toolchains.python import roles
from graphwright.toolchains.python.reach import in_reach

_MANIFESTS = {
    "pyproject.toml": r"(?m)^\[(project|build-system|tool\.poetry|dependency-groups)[].]",
    "setup.cfg": r"(?m)^\[(metadata|options)]",
    "setup.py": r"\bsetup\(",
    "requirements.txt": "",
    "Pipfile": "",
}


def project_folders(files: Tree) -> list[str]:
    """The outermost folders with a manifest, and one for any code outside them."""
    declared = sorted({_folder(path) for path in named(files, *_MANIFESTS) if _is_manifest(files, path)})
    declared = [folder for folder in declared if any(is_within(path, folder) for path in ending(files, ".py"))]
    code = in_reach(files)
    if "" in declared and not any(_is_loose(path, declared[1:]) for path in code):
        declared = declared[1:]  # a manifest for tools only, above the real projects
    outermost = [folder for folder in declared if not any(is_within(folder, o) for o in declared if o != folder)]
    loose = [path for path in code if _is_loose(path, outermost)] if outermost else code
    if not loose or (outermost and set(roles.test_modules(files)).isdisjoint(loose)):
        return outermost
    if outermost == ["src"] and "src/requirements.txt" in files:  # the tests beside it are its own
        return [""]
    return [*outermost, home_of(files, loose)]


def home_of(files: Tree, code: list[str]) -> str:
    """Where commands are run: the top, or the one folder below it that holds the code, such as `backend`."""
    managers = named(code, "manage.py")
    if managers:
        return _folder(min(managers, key=lambda path: path.count("/")))
    tops = {path.partition("/")[0] for path in code if not is_aside(path)}
    top = tops.pop() if len(tops) == 1 else ""
    if top in ("", "src") or top in files or f"{top}/__init__.py" in files or in_test_folder(f"{top}/_"):
        return ""
    imports_itself = re.compile(rf"(?m)^\s*(?:from|import) {re.escape(top)}\b")
    has_tests = any(roles.is_test_module(path) for path in code)
    is_nested = any(path.count("/") > 1 for path in code)
    return top if (has_tests or is_nested) and not any(imports_itself.search(files[path]) for path in code) else ""


def _is_loose(path: str, folders: list[str]) -> bool:
    return not is_aside(path) and not any(is_within(path, folder) for folder in folders)


def _is_manifest(files: Tree, path: str) -> bool:
    sign = _MANIFESTS[name_of(path)]
    if is_aside(path) or in_test_folder(path) or _folder(path).endswith("requirements"):
        return False
    is_in_package = path.endswith(".py") and any(f"{folder}/__init__.py" in files for folder in parents(path)[-1:])
    return not is_in_package and (not sign or bool(re.search(sign, files[path])))


def _folder(path: str) -> str:
    return path.rpartition("/")[0]
