"""The modules and packages that a Go project needs, from its go.mod and its imports."""

import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from graphwright.checks.tree import Files, Tree
from graphwright.files import Draft
from graphwright.files.paths import is_within, join, parents
from graphwright.toolchains.base import Part
from graphwright.toolchains.compiled import NotInstalled
from graphwright.toolchains.go import source
from graphwright.toolchains.go.program import Go, read_go_mod

GO_MOD, GO_SUM = "go.mod", "go.sum"
_IMPORT_PATH = re.compile(r"\w[\w~+-]*(?:[./][\w~+-]+)*", re.ASCII)  # so that none is read as an option or a pattern


@dataclass
class Needs:
    language: str
    requires: list[tuple[str, str]] = field(default_factory=list)  # module and version
    replaced: dict[str, str] = field(default_factory=dict)  # by another release; each side as go.mod spells it
    excluded: list[str] = field(default_factory=list)
    local: dict[str, str] = field(default_factory=dict)  # the modules in the draft, with their folders
    imports: dict[str, str] = field(default_factory=dict)  # each with a file that imports it

    @property
    def standard(self) -> list[str]:
        return sorted(path for path in self.imports if "." not in path.partition("/")[0] and self._is_foreign(path))

    @property
    def external(self) -> list[str]:
        return sorted(path for path in self.imports if "." in path.partition("/")[0] and self._is_foreign(path))

    def _is_foreign(self, path: str) -> bool:
        return provider(path, [*self.local, *dict(self.requires)]) not in self.local


def provider(package: str, modules: Iterable[str]) -> str:
    """The module that would hold a package; empty if none."""
    return max((module for module in modules if is_within(package, module)), key=len, default="")


def go_mod_of(go: Go, files: Files) -> str:
    """A project that has none gets the least that builds."""
    language = ".".join(go.version.split(".")[:2])
    return files.get(GO_MOD, f"module app\n\ngo {language}\n")


def users_modules(go: Go, part: Part) -> set[str]:
    try:
        manifest = read_go_mod(go, part.users_files.get(GO_MOD, ""))
    except ValueError:
        return set()
    return {each["Path"] for each in [*manifest.get("Require", ()), *(r["New"] for r in manifest.get("Replace", ()))]}


def read_needs(go: Go, part: Part, draft: Draft) -> Needs:
    """Those of the draft's modules that it uses count as a part of it."""
    manifest = _manifest(go, go_mod_of(go, part.files))
    needs = Needs(manifest.get("Go", "1.16"), local={manifest["Module"]["Path"]: part.folder})
    needs.excluded = [_spelt(each) for each in manifest.get("Exclude", ())]
    tree = Tree(_paths_in(draft), draft.read)
    for each in manifest.get("Replace", ()):
        name, place = each["Old"]["Path"], each["New"]["Path"]
        folder = posixpath.normpath(posixpath.join(part.folder, place))
        folder = "" if folder == "." else folder
        if "Version" in each["New"]:
            needs.replaced[_spelt(each["Old"])] = _spelt(each["New"])
        elif join(folder, GO_MOD) in tree:
            needs.local[name] = folder
        else:
            raise NotInstalled.from_elsewhere(name, GO_MOD, is_users=place in users_modules(go, part))
    if any(join(folder, "go.work") in tree for folder in ["", *parents(part.folder), part.folder]):
        needs.local = _workspace_modules(go, tree) | needs.local
    _take_in(needs, manifest, part.files)
    taken = {part.folder}
    while used := {needs.local.get(provider(path, needs.local), part.folder) for path in needs.imports} - taken:
        for folder in sorted(used):
            files = tree.under(folder, _inner_modules(tree, folder))
            without_tests = files.with_changes({path: None for path in files if path.endswith("_test.go")})
            _take_in(needs, _manifest(go, files[GO_MOD]), without_tests)
        taken |= used
    needs.requires = sorted({each for each in needs.requires if each[0] not in needs.local})
    return needs


def _paths_in(draft: Draft) -> list[str]:
    """With those that a change added."""
    return [path for path in sorted({*draft.paths(), *draft.intent.made}) if draft.holds_file(path)]


def _inner_modules(tree: Tree, folder: str) -> list[str]:
    folders = (source.folder_of(path) for path in tree if posixpath.basename(path) == GO_MOD)
    return [other for other in folders if other != folder and is_within(other, folder)]


def _workspace_modules(go: Go, tree: Tree) -> dict[str, str]:
    paths = (path for path in tree if posixpath.basename(path) == GO_MOD and source.is_built(f"{path}.go"))
    return {_manifest(go, tree[path])["Module"]["Path"]: source.folder_of(path) for path in paths}


def _manifest(go: Go, text: str) -> dict[str, Any]:
    if language := re.search(r"(?m)^go (\d\S*)", text):  # a newer Go may write what this one cannot read
        go.require(language[1])
    try:
        manifest = read_go_mod(go, text)
    except ValueError as error:
        raise NotInstalled.fault(GO_MOD, str(error)) from None
    if not manifest.get("Module", {}).get("Path"):
        raise NotInstalled.fault(GO_MOD, "it has no `module` line")
    return manifest


def _take_in(needs: Needs, manifest: dict[str, Any], files: Files) -> None:
    needs.requires += [(each["Path"], each["Version"]) for each in manifest.get("Require", ())]
    for path in filter(source.is_built, files):
        for package in filter(_IMPORT_PATH.fullmatch, source.imports_of(files[path])):
            needs.imports.setdefault(package, path)


def _spelt(module: dict[str, str]) -> str:
    if not _IMPORT_PATH.fullmatch(module["Path"]):
        raise NotInstalled.fault(GO_MOD, f"{module['Path']!r} is not a module's path")
    return f"{module['Path']} {module.get('Version', '')}".strip()
