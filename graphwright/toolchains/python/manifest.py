"""What a Python project declares about itself, read without running any of it."""

import configparser
import json
import re
import shlex
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from packaging.utils import canonicalize_name

from graphwright.checks.tree import Files, ending, matching
from graphwright.toolchains.python.requirement_lines import (
    Declared,
    ManifestError,
    declared,
    from_table,
    logical_lines,
    read_listing,
    version_range,
)

PYPROJECT, REQUIREMENTS = "pyproject.toml", "requirements.txt"

_MAIN_LISTS = (
    REQUIREMENTS,
    *(f"requirements/{name}.txt" for name in ("base", "common", "main", "default", "prod")),
    f"src/{REQUIREMENTS}",
)
_OTHER_LIST = re.compile(
    r"(?:src/)?requirements[-_.]([\w-]+)\.txt|"
    r"([\w-]+)[-_.]requirements\.txt|requirements/([\w-]+)\.txt|(tests?)/requirements\.txt"
)
_LOCKS = ("uv.lock", "poetry.lock", "pdm.lock", "pylock.toml")


@dataclass
class Group:
    """Packages for one use, such as tests or docs."""

    name: str
    packages: list[Declared]
    is_extra: bool = False
    command: str = ""  # how to install it, where that is shorter than naming its packages
    extras: list[str] = field(default_factory=list)  # the project's own extras that it brings in


@dataclass
class Manifest:
    paths: list[str] = field(default_factory=list)  # empty if the project has none
    name: str = ""
    python: str = ""  # the versions that it supports
    packages: list[Declared] = field(default_factory=list)
    main_list: str = ""  # the requirements file that holds some of them
    groups: list[Group] = field(default_factory=list)
    constraints: list[Declared] = field(default_factory=list)
    locked: list[str] = field(default_factory=list)  # a lock's pins, which a changed manifest may outdate
    index_options: list[Declared] = field(default_factory=list)
    build_file: str = ""  # the file that makes the project itself installable
    build_requires: list[Declared] = field(default_factory=list)
    build_system: dict[str, Any] = field(default_factory=dict)
    has_scripts: bool = False

    def everything(self) -> list[Declared]:
        return [*self.packages, *self.build_requires, *(each for group in self.groups for each in group.packages)]


def read_manifest(files: Files) -> Manifest:
    """Raises `ManifestError`."""
    manifest = Manifest()
    for path, read in (
        (PYPROJECT, _pyproject),
        ("setup.cfg", _setup_cfg),
        ("setup.py", _setup_py),
        ("Pipfile", _pipfile),
    ):
        if path in files:
            try:
                read(manifest, files)
            except ManifestError:
                raise
            except (ValueError, configparser.Error, AttributeError, TypeError, KeyError, RecursionError) as error:
                raise ManifestError(path, " ".join(str(error).split())) from None
    _lists(manifest, files)
    _tox(manifest, files)
    manifest.locked = _locked(files)
    if manifest.build_file and not manifest.build_requires:
        manifest.build_requires = [declared("setuptools", manifest.build_file)]
    return manifest


def settings_of(files: Files) -> dict[str, Any]:
    """`pyproject.toml`, for callers to whom a broken one is as good as none."""
    try:
        return tomllib.loads(files.get(PYPROJECT, ""))
    except (ValueError, RecursionError):
        return {}


def table_at(settings: Any, dotted: str) -> dict[str, Any]:
    for key in dotted.split("."):
        settings = settings.get(key) if isinstance(settings, dict) else None
    return settings if isinstance(settings, dict) else {}


def ini_of(text: str) -> configparser.ConfigParser:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.read_string(text)
    return parser


def _lines(lines: Iterable[Any], path: str = PYPROJECT) -> list[Declared]:
    if isinstance(lines, str):
        raise ManifestError(path, f"{lines[:60]!r} must be a list of requirements")
    return [declared(line.removeprefix("-e ").strip(), path) for line in lines]


def _pyproject(manifest: Manifest, files: Files) -> None:
    settings = tomllib.loads(files[PYPROJECT])
    project, poetry, uv = (table_at(settings, name) for name in ("project", "tool.poetry", "tool.uv"))
    if project or poetry or "dependency-groups" in settings:
        manifest.paths.append(PYPROJECT)
    manifest.name = canonicalize_name(project.get("name") or poetry.get("name") or "")
    manifest.python = project.get("requires-python") or version_range(
        table_at(poetry, "dependencies").get("python", "")
    )
    manifest.packages += _lines(project.get("dependencies", ())) or from_table(
        poetry.get("dependencies", {}), PYPROJECT
    )
    manifest.groups += _groups(settings)
    manifest.has_scripts = bool(project.get("scripts") or poetry.get("scripts"))
    manifest.build_system = settings.get("build-system", {})
    manifest.build_requires = _lines(manifest.build_system.get("requires", ()))
    has_src = any(re.fullmatch(r"src/\w+/__init__\.py", path) for path in ending(files, "/__init__.py"))
    is_package = manifest.build_system or manifest.has_scripts or has_src or uv.get("package")
    is_opted_out = False in (
        uv.get("package"),
        poetry.get("package-mode"),
        table_at(settings, "tool.pdm").get("distribution"),
    )
    if (project or poetry) and is_package and not is_opted_out:
        manifest.build_file = PYPROJECT
    indexes = [*uv.get("index", ()), *poetry.get("source", ()), *table_at(settings, "tool.pdm").get("source", ())]
    for index in (index for index in indexes if "url" in index):
        option = "--default-index" if index.get("default") else "--index"
        manifest.index_options.append(Declared(f"{option}={index['url']}", PYPROJECT))
    _redirect(manifest, uv.get("sources", {}))


def _groups(settings: dict[str, Any]) -> Iterator[Group]:
    for name, lines in table_at(settings, "project.optional-dependencies").items():
        yield Group(name, _lines(lines), is_extra=True)
    groups = table_at(settings, "dependency-groups")
    for name in groups:
        yield Group(name, _lines(_with_included(groups, name)))
    poetry = table_at(settings, "tool.poetry")
    for name, group in {"dev": {"dependencies": poetry.get("dev-dependencies", {})}, **poetry.get("group", {})}.items():
        yield Group(name, from_table(group.get("dependencies", {}), PYPROJECT))
    for name, lines in table_at(settings, "tool.pdm.dev-dependencies").items():
        yield Group(name, _lines(lines))
    for tool in ("tool.uv", "tool.rye"):
        yield Group("dev", _lines(table_at(settings, tool).get("dev-dependencies", ())))
    for name, hatch in table_at(settings, "tool.hatch.envs").items():
        lines = [
            line for line in [*hatch.get("dependencies", ()), *hatch.get("extra-dependencies", ())] if "{" not in line
        ]
        name = {"default": "dev", "hatch-test": "test"}.get(name, name)
        yield Group(name, _lines(lines), extras=hatch.get("features", []))


def _with_included(groups: dict[str, Any], name: str) -> Iterator[str]:
    for entry in groups[name]:
        yield from _with_included(groups, entry["include-group"]) if isinstance(entry, dict) else [entry]


def _redirect(manifest: Manifest, sources: dict[str, Any]) -> None:
    """A package that uv is told to take from elsewhere must not be taken from an index."""
    for name, source in sources.items():
        source = source[0] if isinstance(source, list) else source
        if place := source.get("path") or source.get("git") or source.get("url") or ("workspace" in source and name):
            for packages in (manifest.packages, *(group.packages for group in manifest.groups)):
                for at, each in enumerate(packages):
                    if each.name == canonicalize_name(name) != manifest.name:
                        packages[at] = Declared(each.line, each.path, each.name, place, each.extras)


def _setup_cfg(manifest: Manifest, files: Files) -> None:
    parser = ini_of(files["setup.cfg"])
    if not parser.has_option("metadata", "name"):
        return

    def listed(text: str) -> list[Declared]:
        return [] if text.startswith("file:") or "%(" in text else _lines(logical_lines(text), "setup.cfg")

    manifest.paths.append("setup.cfg")
    manifest.name = manifest.name or canonicalize_name(parser["metadata"]["name"])
    manifest.build_file = manifest.build_file or "setup.cfg"
    with suppress(ManifestError):  # setuptools reads more forms than this, and the build has the last word
        manifest.packages += listed(parser.get("options", "install_requires", fallback=""))
        manifest.groups.append(Group("test", listed(parser.get("options", "tests_require", fallback=""))))
        extras = parser["options.extras_require"] if parser.has_section("options.extras_require") else {}
        manifest.groups += [Group(name, listed(extras[name]), is_extra=True) for name in extras]


def _setup_py(manifest: Manifest, files: Files) -> None:
    """Only the build can tell what it requires. This finds what the recipe must name, and what a build omits."""
    text = files["setup.py"]
    if not re.search(r"\bsetup\(", text) or not re.search(r"setuptools|distutils|skbuild", text):
        return
    manifest.paths.append("setup.py")
    manifest.build_file = manifest.build_file or "setup.py"
    manifest.has_scripts |= "console_scripts" in text
    extras = re.findall(r"""["'](tests?|testing|dev)["']\s*[:\]]""", text) if "extras_require" in text else []
    manifest.groups += [Group(name, [], is_extra=True) for name in dict.fromkeys(extras)]
    for lines in re.findall(r"(?i)\btests?_require\w*\s*=\s*[\[(]([^\])]*)", text):
        with suppress(ManifestError):
            manifest.groups.append(Group("test", _lines(re.findall(r"""["']([^"'\n;]+)["']""", lines), "setup.py")))


def _pipfile(manifest: Manifest, files: Files) -> None:
    settings = tomllib.loads(files["Pipfile"])
    manifest.groups.append(Group("dev", from_table(settings.get("dev-packages", {}), "Pipfile")))
    if REQUIREMENTS not in files:
        manifest.paths.append("Pipfile")
        manifest.packages += from_table(settings.get("packages", {}), "Pipfile")


def _lists(manifest: Manifest, files: Files) -> None:
    manifest.main_list = next((path for path in _MAIN_LISTS if path in files), "")
    if manifest.main_list:
        listing = read_listing(files, manifest.main_list)
        manifest.paths.append(manifest.main_list)
        manifest.packages += listing.packages
        manifest.constraints += listing.constraints
        manifest.index_options += listing.index_options
    for path in matching(files, _OTHER_LIST):
        if path != manifest.main_list and (named := _OTHER_LIST.fullmatch(path)):
            name = named[named.lastindex or 0]
            try:
                listing = read_listing(files, path)
            except ManifestError:
                if is_for_tests(name):
                    raise
                continue
            manifest.groups.append(Group(name, listing.packages, command=f"pip install -r {shlex.quote(path)}"))
            manifest.index_options += listing.index_options if is_for_tests(name) or is_for_development(name) else []


def _tox(manifest: Manifest, files: Files) -> None:
    with suppress(configparser.Error, ManifestError, KeyError):
        section = ini_of(files["tox.ini"])["testenv"]
        group = Group("test", [], extras=re.findall(r"[\w-]+", section.get("extras", "")))
        for line in logical_lines(section.get("deps", "").replace("{toxinidir}/", "")):
            if line.startswith("-r"):
                group.packages += read_listing(files, line[2:].strip()).packages
            elif not re.search(r"^-|[{:]", line):  # a line with a factor holds for some of tox's environments only
                group.packages.append(declared(line, "tox.ini"))
        manifest.groups.append(group)


def _locked(files: Files) -> list[str]:
    """A package that is locked at several versions, for several platforms, is left to the resolver."""
    versions: dict[str, set[str]] = {}
    with suppress(ValueError, AttributeError, TypeError, KeyError):
        for path in (path for path in _LOCKS if path in files):
            for name, version in re.findall(
                r'(?m)^\[\[packages?]]\r?\nname = "(.+)"\r?\nversion = "(.+)"', files[path]
            ):
                versions.setdefault(name, set()).add(version)
        if "Pipfile.lock" in files and REQUIREMENTS not in files:
            lock = json.loads(files["Pipfile.lock"])
            entries = {**lock.get("develop", {}), **lock.get("default", {})}.items()
            versions |= {name: {entry["version"].lstrip("=")} for name, entry in entries if "version" in entry}
    pins = (f"{name}=={found.pop()}" for name, found in versions.items() if len(found) == 1)
    return [pin for pin in pins if re.fullmatch(r"[\w.-]+==[\w.+!]+", pin)]


def is_for_tests(group: str) -> bool:
    return bool(re.fullmatch(r"(?i)(unit[-_]?)?tests?|testing|pytest", group))


def is_for_development(group: str) -> bool:
    return bool(re.fullmatch(r"(?i)dev(el(op(ment|er)?)?)?|local|ci|dev[-_]?tests?", group))
