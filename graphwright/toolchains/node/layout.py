"""Which folders hold a Node project. A `package.json` that only brings tools to another language's project does not."""

import posixpath
import re
from collections.abc import Collection

from graphwright.checks.conventions import in_test_folder, is_aside
from graphwright.checks.tree import Files, Tree, ending, selected
from graphwright.files.paths import is_within, join, parents
from graphwright.toolchains.node import roles
from graphwright.toolchains.node.manifest import MANIFEST, all_manifests, manifest_folders, read_manifest

SERVERS = frozenset({"express", "fastify", "koa", "hono", "@hapi/hapi", "@nestjs/core", "next", "nuxt"})
_FRONT_ENDS = frozenset({"react", "preact", "vue", "svelte", "solid-js", "@angular/core", "vite"})
_OTHER_CODE = (".py", ".go", ".rs", ".rb", ".php", ".java", ".kt", ".cs", ".ex")
_OTHER_MANIFESTS = ("pyproject.toml", "setup.py", "requirements.txt", "manage.py", "go.mod", "Cargo.toml")
_KNOWN_RUNNER = r"\b(?:vitest|jest|mocha)\b| --test\b"


def project_folders(files: Tree) -> list[str]:
    found: list[str] = []
    members: set[str] = set()
    for folder in manifest_folders(files):
        manifest = join(folder, MANIFEST)
        is_in_python_package = any(f"{each}/__init__.py" in files for each in parents(manifest))
        if folder in members or is_aside(manifest) or in_test_folder(manifest) or is_in_python_package:
            continue
        own = files.under(folder)
        is_beside_another = any(is_within(folder, each) for each in found) or is_of_another_language(files)
        if _is_project(own, is_beside_another):
            found.append(folder)
            members |= {join(folder, member) for member in all_manifests(own)}
    if found or is_of_another_language(files):
        return found
    return [""] if any("node:test" in roles.imports(files[path]) for path in roles.test_files(files)) else []


def place_for_test(path: str, files: Tree, given: Collection[str]) -> str:
    """Where its relative imports lead to the project's files; failing that, at least within a project."""
    folder, name = posixpath.split(path)
    own = [each for each in files if each not in given]
    modules, helpers = set(map(_module, own)), set(map(_module, given))
    relative = (each for each in roles.imports(files[path]) if each.startswith("."))
    wanted = [each for each in relative if _module(posixpath.join(folder, each)) not in helpers]
    homes = sorted({posixpath.dirname(each) for each in own if each.endswith((*roles.CODE, MANIFEST))})
    projects = project_folders(files.with_changes(dict.fromkeys(given)))
    for place in (folder, *homes, *(join(home, "tests") for home in homes)) if wanted else ():
        if all(_module(posixpath.join(place, each)) in modules for each in wanted):
            return join(place, name)
    if wanted and all(each.startswith("./") for each in wanted):  # its code cannot lie among tests
        path = path.removeprefix("tests/")
    return join(projects[0], path) if projects and not any(is_within(path, each) for each in projects) else path


def _module(path: str) -> str:
    """Less all that an import may leave out, or spell otherwise."""
    return re.sub(r"(?:/?\bindex)?(?:\.[cm]?[jt]sx?)?$", "", posixpath.normpath(path), count=1) or "."


def other_code(files: Files) -> list[str]:
    return selected(
        files, other_code, lambda paths: [path for path in ending(paths, *_OTHER_CODE) if not is_aside(path)]
    )


def is_of_another_language(files: Files) -> bool:
    others = other_code(files)
    has_manifest = any(name in files for name in _OTHER_MANIFESTS)
    return bool(others) and (has_manifest or len(others) >= len(ending(files, *roles.CODE)))


def _is_project(files: Tree, is_beside_another: bool) -> bool:
    manifest = read_manifest(files)
    if is_of_another_language(files):
        return manifest.runs("test", _KNOWN_RUNNER) and bool(roles.test_files(files))
    code = [path for path in ending(files, *roles.CODE, ".html") if not re.search(r"\.config\.\w+$", path)]
    if not (code and is_beside_another):
        return bool(code)
    is_app = (SERVERS | _FRONT_ENDS) & manifest.packages.keys() and {"start", "dev"} & manifest.scripts.keys()
    return bool(is_app or ("test" in manifest.scripts and roles.test_files(files)))
