"""The `requirements.txt` that we write or add to, and the one edit that is made to a model's manifest."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

from graphwright.checks.tree import Files, Tree, ending
from graphwright.toolchains.packages import Trust, normal_name
from graphwright.toolchains.python import roles
from graphwright.toolchains.python.derived_manifest import NOT_PROVIDED, imported_packages, provided_by
from graphwright.toolchains.python.manifest import REQUIREMENTS, read_manifest
from graphwright.toolchains.python.requirement_lines import ManifestError, declared, logical_lines

_NOT_INSTALLED = "# not installed, as it is not a known package:"
_NO_PACKAGES = "# The standard library is all that this project needs.\n"


def completed_requirements(
    files: Tree, users: Tree, trust: Trust, planned: Sequence[str], *, is_asked_for: bool
) -> str | None:
    """A project with no manifest gets one. The user's own list keeps its lines, and new packages go below them."""
    try:
        manifest = read_manifest(files)
    except ManifestError:
        return None
    if manifest.paths and manifest.paths != [REQUIREMENTS] and not (is_asked_for and REQUIREMENTS not in files):
        return None
    code = ending(files, ".py")
    if REQUIREMENTS in files:  # what the user's code imports, their list provides under one name or another
        code = [path for path in code if not files.agrees_with(users, path)]
    imported = imported_packages(files, code, trust)
    known = imported_packages(users, ending(users, ".py"), trust) if REQUIREMENTS in files else None
    listed = {each.name for each in manifest.packages if each.path == REQUIREMENTS} | {"pytest"}
    listed |= set(map(_name, known.packages)) if known else set()
    provided = provided_by({*listed, *map(_name, planned)})
    wanted = [*planned, *(line for line in imported.packages if _name(line) not in provided)]
    new = {_name(line): line for line in reversed(wanted) if _name(line) not in listed}
    lines = sorted(new.values(), key=str.lower)
    if not (planned or manifest.paths):  # a declared package may provide a module under any name
        unmet = (module for path, module in imported.unmet if path not in users and roles.is_source(path, files[path]))
        lines += [f"{NOT_PROVIDED} {module}" for module in dict.fromkeys(unmet)]
    if not lines:
        return _NO_PACKAGES if is_asked_for and REQUIREMENTS not in files else None
    return _followed_by(files.get(REQUIREMENTS, "").removeprefix(_NO_PACKAGES), lines)


def with_users_lines(users: str, models: str) -> str:
    """A model's list in the place of the user's loses none of their lines."""
    listed = {*map(_name, logical_lines(users)), *logical_lines(users)}
    new = [
        line for line in logical_lines(models) if line not in listed and (not _name(line) or _name(line) not in listed)
    ]
    return _followed_by(users, new) if new else users


def without_packages(files: Files, names: Collection[str]) -> dict[str, str]:
    """These manifests with each name left only as a comment, so that nobody installs it by the README."""
    edited = {}
    for path, text in files.items():
        for name in names:
            text = _commented_out(path, text, name)
        if text != files[path]:
            edited[path] = text
    return edited


def install_without(steps: Sequence[str], names: Collection[str]) -> Iterator[str]:
    """A recipe's steps of installation, less these packages."""
    for step in steps:
        words = step.split()
        kept = [word for word in words[2:] if _name(word.strip("'\"")) not in names]
        if words[:2] != ["pip", "install"] or kept == words[2:]:
            yield step
        elif kept:
            yield " ".join(["pip", "install", *kept])


def _commented_out(path: str, text: str, name: str) -> str:
    spelt = re.sub(r"(?:\\?[-_.])+", "[-_.]+", re.escape(name))
    line = rf"(?im)^[ \t]*(?:-e +)?(?:{spelt}(?![\w.-])|\S*#egg={spelt}\b).*\n?"
    quoted = rf"""(?i)(["']){spelt}(?![\w.-])(?:[ \t]*[\[<>=~!;@](?:(?!\1).)*)?\1(?![ \t]*[:=])[ \t]*,?[ \t]*"""
    edited = re.sub(line, "", text)
    if path.endswith((".toml", ".py")):
        edited = re.sub(rf"(?<=[\[,\s])(?<!= ){quoted[4:]}", "", edited, flags=re.IGNORECASE)
    return text if edited == text else _followed_by(edited, [f"{_NOT_INSTALLED} {name}"])


def _followed_by(text: str, lines: Sequence[str]) -> str:
    return (f"{text.rstrip()}\n" if text.strip() else "") + "".join(f"{line}\n" for line in lines)


def _name(line: str) -> str:
    with suppress(ManifestError):
        return declared(line, "").name
    return normal_name(line)
