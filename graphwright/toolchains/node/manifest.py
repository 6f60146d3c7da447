"""What a `package.json` declares."""

import json
import posixpath
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from graphwright.checks.tree import Files, named

MANIFEST = "package.json"
GROUPS = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")
LOCKS = {
    "npm-shrinkwrap.json": "npm",
    "package-lock.json": "npm",
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
}
PNPM_WORKSPACE = "pnpm-workspace.yaml"

_CALLS_SCRIPT = re.compile(r"\b(?:npm|pnpm|yarn)(?: run(?:-script)?)?(?: -[\w-]+)* ([\w:.-]+)")


@dataclass(frozen=True)
class Manifest:
    data: dict[str, Any]

    def table(self, key: str) -> dict[str, str]:
        found = self.data.get(key)
        return {name: text for name, text in found.items() if isinstance(text, str)} if isinstance(found, dict) else {}

    @property
    def scripts(self) -> dict[str, str]:
        """Less the test script that `npm init` writes."""
        return {name: text for name, text in self.table("scripts").items() if "no test specified" not in text}

    @property
    def install_scripts(self) -> list[str]:
        return [name for name in ("preinstall", "install", "postinstall") if name in self.scripts]

    @property
    def packages(self) -> dict[str, str]:
        return {name: spec for group in GROUPS for name, spec in self.table(group).items()}

    @property
    def programs(self) -> list[str]:
        """The files that `bin` names."""
        named = self.data.get("bin")
        paths = [named] if isinstance(named, str) else self.table("bin").values()
        return list(dict.fromkeys(map(posixpath.normpath, paths)))

    def commands(self, script: str) -> list[str]:
        """A script's text, and that of each script that runs with it."""
        scripts, reached = self.scripts, [script]
        for name in reached:
            others = [f"pre{name}", f"post{name}", *_CALLS_SCRIPT.findall(scripts.get(name, ""))]
            reached += [other for other in dict.fromkeys(others) if other in scripts and other not in reached]
        return [scripts[name] for name in reached if name in scripts]

    def runs(self, script: str, pattern: str) -> bool:
        return any(re.search(pattern, command) for command in self.commands(script))


def script_of(command: str) -> str:
    """The script that a command such as `npm run dev` runs."""
    called = _CALLS_SCRIPT.search(command)
    return called[1] if called else ""


def read_manifest(files: Files, folder: str = "") -> Manifest:
    """Empty if there is none, or it is no JSON object."""
    try:
        data = json.loads(files.get(posixpath.join(folder, MANIFEST), "{}"))
    except (ValueError, RecursionError):
        data = None
    return Manifest(data if isinstance(data, dict) else {})


def lock_of(files: Files) -> str | None:
    return next((name for name in LOCKS if name in files), None)


def manifest_folders(files: Files) -> list[str]:
    return sorted(posixpath.dirname(path) for path in named(files, MANIFEST))


def pnpm_workspace(files: Files) -> dict[str, Any]:
    if PNPM_WORKSPACE not in files:
        return {}
    import yaml

    try:
        data = yaml.safe_load(files[PNPM_WORKSPACE])
    except yaml.YAMLError:  # the check of data files reports it
        return {}
    return data if isinstance(data, dict) else {}


def workspace_folders(files: Files) -> list[str]:
    declared = read_manifest(files).data.get("workspaces") or pnpm_workspace(files)
    patterns = declared.get("packages") if isinstance(declared, dict) else declared
    texts = [each for each in patterns if isinstance(each, str)] if isinstance(patterns, list) else []
    globs = [posixpath.normpath(each.replace("\\", "/")) for each in texts]  # npm takes Windows' separator too

    def matches(folder: str, glob: str) -> bool:
        return fnmatchcase(folder, glob) and ("**" in glob or folder.count("/") == glob.count("/"))

    return [
        folder
        for folder in filter(None, manifest_folders(files))
        if any(matches(folder, glob) for glob in globs)
        and not any(matches(folder, glob[1:]) for glob in globs if glob.startswith("!"))
    ]


def linked_folder(files: Files, folder: str, spec: str) -> str | None:
    """The project's own folder that a dependency such as `file:../shared` names."""
    kind, _, path = spec.partition(":")
    manifest = posixpath.normpath(posixpath.join(folder, path, MANIFEST))
    return posixpath.dirname(manifest) if kind in ("file", "link") and manifest in files else None


def all_manifests(files: Files) -> dict[str, Manifest]:
    """By folder: the project's own, and those of its workspaces and of the folders that it links."""
    folders, found = ["", *workspace_folders(files)], {}
    for folder in folders:
        found[folder] = read_manifest(files, folder)
        linked = {linked_folder(files, folder, spec) for spec in found[folder].packages.values()}
        folders += sorted(each for each in linked if each is not None and each not in folders)
    return found
