"""Which of a manifest's packages may be looked up."""

import json
import posixpath
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from graphwright.checks.tree import Files
from graphwright.state import Finding
from graphwright.toolchains.node.manifest import (
    GROUPS,
    MANIFEST,
    Manifest,
    all_manifests,
    linked_folder,
    pnpm_workspace,
    read_manifest,
    workspace_folders,
)
from graphwright.toolchains.packages import Trust, normal_name, not_vouched_for, well_known

_NAME = r"(?:@[\w.~-]+/)?[A-Za-z0-9][\w.~-]*"
_ALIAS = re.compile(rf"npm:({_NAME})(?:@(.*))?")
# A range or a tag. npm reads any other text as a URL, a git repository or a path.
_FROM_REGISTRY = re.compile(r"(?!\.)(?!.*\.(?:tgz|tar|gz)$)[\w\s.*^~<>=|+-]*", re.IGNORECASE)
_REFERENCE = re.compile(rf"\${_NAME}|catalog:[\w-]*|workspace:[\w.*^~<>=-]*")


@dataclass(frozen=True)
class Need:
    path: str  # of the manifest
    name: str
    place: str = ""  # a URL, a git repository or a path outside the project


def needs_of(files: Files) -> list[Need]:
    """Everything that an installation would fetch first."""
    manifests = all_manifests(files)
    root, workspace = manifests[""].data, pnpm_workspace(files)
    members = [manifests[folder].data for folder in workspace_folders(files)]
    local = {str(member.get("name")): member.get("version") for member in members}
    pnpm = root["pnpm"] if isinstance(root.get("pnpm"), dict) else {}
    replacements = [root.get("overrides"), root.get("resolutions"), pnpm.get("overrides")]
    replacements += [workspace.get(key) for key in ("overrides", "catalog", "catalogs")]
    # An override fetches nothing by its own name, only by an alias or a place.
    needs = [
        _need(MANIFEST, name, spec)
        for name, spec in _leaves("", replacements)
        if not (_FROM_REGISTRY.fullmatch(spec) or _REFERENCE.fullmatch(spec))
    ]
    for folder, manifest in manifests.items():
        for group in GROUPS:
            for name, spec in manifest.table(group).items():
                is_workspace = name in local and spec.lstrip("^~") in ("*", local[name])
                if not (is_workspace or spec.startswith("workspace:")) and linked_folder(files, folder, spec) is None:
                    needs.append(_need(posixpath.join(folder, MANIFEST), name, spec))
    return list(dict.fromkeys(needs))


def needs_in_lock(releases: Mapping[str, Manifest]) -> list[Need]:
    """All that npm may fetch for these entries of its lock. Their optional peers it does not."""
    needs = []
    for path, release in releases.items():
        needs.append(Need(path, str(release.data.get("name", path.rpartition("node_modules/")[2]))))
        meta = release.data.get("peerDependenciesMeta")
        optional = [name for name, each in meta.items() if each == {"optional": True}] if isinstance(meta, dict) else []
        for group in ("dependencies", "optionalDependencies", "peerDependencies"):
            wanted = release.table(group).items()
            needs += [
                _need(path, name, spec) for name, spec in wanted if group != "peerDependencies" or name not in optional
            ]
    return needs


def _leaves(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield name, value
    elif isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else (("", each) for each in value):
            yield from _leaves(str(key), each)


def _need(path: str, name: str, spec: str) -> Need:
    if alias := _ALIAS.fullmatch(spec):
        name, spec = alias[1], alias[2] or ""
    return Need(path, name, "" if _FROM_REGISTRY.fullmatch(spec) or _REFERENCE.fullmatch(spec) else spec)


def is_well_known(name: str) -> bool:
    return name in well_known("node")


def refusals(needs: list[Need], users_needs: list[Need], trust: Trust) -> list[Finding]:
    """For what the model declared and nobody vouched for."""
    users_names = {need.name for need in users_needs}
    findings = []
    for need in needs:
        if need in users_needs:
            continue
        if need.place:
            message = f"{need.name} must come from the registry: {need.place} is not followed"
            findings.append(Finding(path=need.path, message=message))
        elif not (is_well_known(need.name) or need.name in users_names or _is_given(need.name, trust)):
            findings.append(Finding(path=need.path, message=not_vouched_for(need.name), package=need.name))
    return findings


def _is_given(name: str, trust: Trust) -> bool:
    """In the user's own spelling, since `a.b` and `a-b` can have different owners."""
    is_spelt_so = name in trust.allowed or name.lower() in trust.text.lower()
    return is_spelt_so and normal_name(name) in trust.given("node")


def without_packages(files: Files, names: Collection[str]) -> dict[str, str]:
    """These manifests with each name left only under `//`, npm's key for a comment, so that nobody installs it."""
    edited = {}
    for path in (path for path in files if posixpath.basename(path) == MANIFEST):
        data = read_manifest(files, posixpath.dirname(path)).data
        if removed := sorted(_remove(data, names)):
            data["//"] = f"Not installed, as nobody vouched for the name: {', '.join(removed)}"
            edited[path] = json.dumps(data, indent=2, ensure_ascii=False) + "\n"
    return edited


def _remove(data: dict[str, Any], names: Collection[str], is_table: bool = False) -> set[str]:
    removed = set()
    for key, value in list(data.items()):
        if isinstance(value, dict):
            removed |= _remove(value, names, is_table or key in (*GROUPS, "overrides", "resolutions"))
        elif is_table and isinstance(value, str) and (name := _need(MANIFEST, key, value).name) in names:
            removed.add(name)
            del data[key]
    return removed
