"""Installs what a project declares, and the project itself."""

import posixpath
import re
import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from packaging.requirements import Requirement

from graphwright.checks.results import DEPENDENCIES, result, skipped
from graphwright.checks.tree import Tree
from graphwright.concurrency import in_thread
from graphwright.errors import UsageError
from graphwright.files import Draft
from graphwright.phrases import name_some
from graphwright.sandbox import Environment, existing_environment
from graphwright.state import Finding
from graphwright.toolchains.base import Installed, Part, Setup
from graphwright.toolchains.packages import normal_name, not_vouched_for, well_known
from graphwright.toolchains.python import environments, needs, roles
from graphwright.toolchains.python.builds import Builder, BuildError, SourceReleaseError
from graphwright.toolchains.python.derived_manifest import NOT_PROVIDED, imported_packages
from graphwright.toolchains.python.environments import ResolutionError, Source
from graphwright.toolchains.python.layers import make_layer
from graphwright.toolchains.python.manifest import REQUIREMENTS, Group, Manifest, read_manifest
from graphwright.toolchains.python.own_build import OwnBuild, cached_build, own_build
from graphwright.toolchains.python.requirement_lines import Declared, ManifestError, declared
from graphwright.toolchains.python.users_environment import built_files, with_import_paths
from graphwright.toolchains.recipe import README

_NEEDS_A_COMPILER = re.compile(r"(?i)\b(?:cargo|rustc?|go)\b|rustup|maturin|golang")


class _Unvouched(Exception):
    def __init__(self, findings: list[Finding]) -> None:
        self.findings = findings


async def install(part: Part, setup: Setup, draft: Draft, scratch: Path, wanted: Sequence[str]) -> Installed:
    try:
        if setup.python:
            return await _use_users_environment(part, setup, draft, scratch)
        return await _Installation(part, setup, draft, scratch).run(wanted)
    except ManifestError as error:
        if part.is_users(error.path):
            raise UsageError(f"{part.folder}/{error}".removeprefix("/")) from None
        return Installed(result(DEPENDENCIES, [Finding(path=error.path, message=str(error))]))
    except _Unvouched as error:
        return Installed(result(DEPENDENCIES, error.findings))
    except SourceReleaseError as error:
        return Installed(skipped(DEPENDENCIES, str(error), "machine"))
    except ResolutionError as error:
        path = next((path for path in (REQUIREMENTS, "pyproject.toml", "setup.py") if path in part.files), "")
        return Installed(result(DEPENDENCIES, [Finding(path=path, message=str(error))]))


async def _use_users_environment(part: Part, setup: Setup, draft: Draft, scratch: Path) -> Installed:
    assert setup.python
    origin, folder = setup.origin.resolve() / part.folder, draft.root / part.folder
    environment = await existing_environment(setup.python)
    environment = await in_thread(with_import_paths, environment, part.files, origin, folder)
    if setup.extra_packages:
        builder = Builder(setup.sandbox, Source(str(environment.program.resolve())))
        below = [environment, await builder.environment(setup.extra_packages)]
        environment = await in_thread(make_layer, scratch / "environment", below, [])
    check = result(DEPENDENCIES, [], f"those of {setup.python}")
    return Installed(check, environment, await in_thread(built_files, part.files, origin))


class _Installation:
    def __init__(self, part: Part, setup: Setup, draft: Draft, scratch: Path) -> None:
        self._part = part
        self._setup = setup
        self._root = draft.root
        self._scratch = scratch
        self._builds: list[tuple[OwnBuild, str]] = []  # each with its folder in the part
        self._notes: list[str] = []

    async def run(self, wanted: Sequence[str]) -> Installed:
        manifest = await in_thread(read_manifest, self._part.files)
        await in_thread(self._refuse_unknown_imports, manifest)
        python = await environments.interpreter_for(manifest.python)
        if python is None:
            reason = f"it needs Python {manifest.python}, which this machine lacks (`uv python install` gets one)"
            return Installed(skipped(DEPENDENCIES, reason, "machine"))
        builder = Builder(self._setup.sandbox, Source(python, self._index_options(manifest)))
        try:
            await self._build_itself(builder, manifest)
            packages = await self._without_places(builder, await in_thread(self._packages, manifest, wanted))
            environment = await self._environment(builder, manifest, packages)
            folder = self._root / self._part.folder
            if self._builds:
                builds = [(build, folder / place) for build, place in self._builds]
                environment = await in_thread(make_layer, self._scratch / "environment", [environment], builds)
        except BuildError as error:
            if any(posixpath.basename(path) in ("Cargo.toml", "go.mod") for path in self._part.files) and (
                _NEEDS_A_COMPILER.search(str(error))
            ):
                reason = "its build compiles a Rust or Go extension, which cannot be done in the sandbox"
                return Installed(skipped(DEPENDENCIES, reason, "doubt"))
            finding = Finding(path=manifest.build_file, message=f"the project cannot be installed: {error}")
            return Installed(result(DEPENDENCIES, [finding]))
        built = {
            posixpath.join(place, path): kept for build, place in self._builds for path, kept in build.generated.items()
        }
        return Installed(
            result(DEPENDENCIES, [], self._summary(packages)), environment, built, is_shared=not self._builds
        )

    @cached_property
    def _users_names(self) -> set[str]:
        """The packages that the manifest named before the change."""
        users = self._part.users_files
        quoted = re.findall(r"""["']([A-Za-z][\w.-]*)\s*["'\[<>=~!;]""", users.get("setup.py", ""))
        try:
            return {*map(normal_name, quoted), *(each.name for each in read_manifest(users).everything())}
        except ManifestError:
            return set()

    @cached_property
    def _users_index_options(self) -> set[str]:
        try:
            return {option.line for option in read_manifest(self._part.users_files).index_options}
        except ManifestError:
            return set()

    def _refuse_unknown_imports(self, manifest: Manifest) -> None:
        """Only where the packages follow from the imports. A manifest's may provide a module under any name."""
        files = self._part.files
        if not manifest.paths or NOT_PROVIDED in files.get(REQUIREMENTS, ""):
            new = [path for path in roles.sources(files) if not self._part.is_users(path)]
            unmet = imported_packages(files, new, self._setup.trust).unmet
            if unmet := [(path, name) for path, name in unmet if normal_name(name) not in self._users_names]:
                raise _Unvouched(
                    [Finding(path=path, message=not_vouched_for(name), package=name) for path, name in unmet]
                )

    def _index_options(self, manifest: Manifest) -> list[str]:
        """The user's only. A folder of wheels is found from their own folder, as the draft may not hold it."""
        options = []
        for option in manifest.index_options:
            name, _, place = option.line.partition("=")
            if not (self._part.is_users(option.path) or option.line in self._users_index_options):
                self._notes.append(f"an index that {option.path} names is not used, as it is not yours")
            elif name == "--find-links" and "://" not in place:
                options.append(f"{name}={self._setup.origin.resolve() / self._part.folder / place}")
            else:
                options.append(option.line)
        return options

    def _is_vouched_for(self, package: Declared) -> bool:
        is_allowed = self._setup.trust.allows(package.name, "python") or self._part.is_users(package.path)
        return is_allowed or package.name in self._users_names

    def _refuse(self, packages: Iterable[Declared]) -> None:
        findings: dict[str, Finding] = {}
        for each in packages:
            findings.setdefault(
                each.name, Finding(path=each.path, message=not_vouched_for(each.name), package=each.name)
            )
        if findings:
            raise _Unvouched(list(findings.values()))

    async def _build(self, builder: Builder, place: str, path: str) -> OwnBuild:
        def vet(lines: Sequence[str]) -> None:
            self._refuse(each for line in lines if not self._is_vouched_for(each := declared(line, path)))

        folder = self._root / self._part.folder / place
        files, before = self._part.files.under(place), self._part.users_files.under(place)
        build = await _build_that_stands(before, files, builder.source.python)
        build = build or await own_build(builder, files, folder, self._root, vet)
        self._builds.append((build, place))
        return build

    async def _build_itself(self, builder: Builder, manifest: Manifest) -> None:
        """The wheel's metadata then says what the project requires, whatever form its manifest has."""
        if not manifest.build_file:
            return
        try:
            build = await self._build(builder, "", manifest.build_file)
        except BuildError:
            # Many an application has a build system that nobody uses, and is installed from a list or a lock.
            if manifest.has_scripts or self._part.recipe.is_declared or not (manifest.main_list or manifest.locked):
                raise
            self._notes.append("the project itself does not build, and runs from its folder")
            return
        manifest.name = normal_name(build.name)
        # A build may read its requirements from any list, so a list that the model wrote answers for them.
        lists = (path for path in self._part.files if path.endswith((".txt", ".in")) and not self._part.is_users(path))
        author = next(lists, "") if self._part.is_users(manifest.build_file) else ""
        for extra in ("", *build.extras):
            found = [declared(line, author or manifest.build_file) for line in _required_for(build.requires, extra)]
            if extra:
                manifest.groups.append(Group(extra, found, is_extra=True))
            else:
                manifest.packages += found

    def _packages(self, manifest: Manifest, wanted: Sequence[str]) -> list[Declared]:
        files = self._part.files
        packages = [*needs.without_itself(manifest, manifest.packages), *needs.for_tests(manifest, files)]
        packages += needs.named_in("\n".join(self._part.recipe.install), README if self._is_users_recipe() else "")
        if not manifest.paths:
            packages += [
                declared(line, "")
                for line in imported_packages(files, roles.sources(files), self._setup.trust).packages
            ]
        spare = [each for each in needs.spare(manifest, files) if each.name in wanted]
        packages += [*spare, *(declared(line, "") for line in self._setup.extra_packages)]
        return [each for each in packages if each.name != manifest.name or not each.name]

    def _is_users_recipe(self) -> bool:
        return self._part.recipe.is_declared and self._part.is_users(README)

    async def _without_places(self, builder: Builder, packages: list[Declared]) -> list[Declared]:
        """Build what lies in the project's own folders. A URL, or a path that leads out, is never followed."""
        plain, pending, left = [], list(packages), {}
        for each in pending:
            place = posixpath.normpath(each.place.removeprefix("file:")) if each.place else ""
            if not place:
                plain.append(each)
            elif not any(f"{place}/{name}" in self._part.files for name in ("pyproject.toml", "setup.py")):
                left[each.name or each.place] = each
            elif all(place != built for _, built in self._builds):
                build = await self._build(builder, place, each.path)
                lines = [line for extra in ("", *each.extras) for line in _required_for(build.requires, extra)]
                pending += [declared(line, f"{place}/pyproject.toml") for line in lines]
        if models := [each for each in left.values() if each.line not in self._part.users_files.get(each.path, "")]:
            models = [each for each in models if not self._part.is_users(each.path)]
            reason = "comes from a URL or an outside path, which is never followed: name a package"
            findings = [Finding(path=e.path, message=f"{e.line} {reason}", package=e.name or e.line) for e in models]
            if findings:
                raise _Unvouched(findings)
        if left:
            self._notes.append(f"not installed, as they come from a URL or an outside path: {name_some(left)}")
        own = {normal_name(build.name) for build, _ in self._builds}
        return [each for each in plain if each.name not in left and each.name not in own]

    async def _environment(self, builder: Builder, manifest: Manifest, packages: list[Declared]) -> Environment:
        """A name that nobody vouched for may still be one that a known package depends on."""
        if unknown := [each for each in packages if not self._is_vouched_for(each)]:
            known = await self._resolved(builder, manifest, [each for each in packages if each not in unknown])
            brought = await in_thread(environments.installed_names, known)
            self._refuse(each for each in unknown if each.name not in brought and _applies(each.line))
            packages = [each for each in packages if each not in unknown or each.name in brought]
        return await self._resolved(builder, manifest, packages)

    async def _resolved(self, builder: Builder, manifest: Manifest, packages: list[Declared]) -> Environment:
        lines = [each.line for each in packages]
        constraints = [each.line for each in manifest.constraints if not each.place and not each.extras]

        def constrained(pins: Sequence[str]) -> Builder:
            return replace(builder, source=replace(builder.source, constraints=[*constraints, *pins]))

        if manifest.locked:
            try:
                return await constrained(manifest.locked).environment(lines)
            except (ResolutionError, SourceReleaseError):
                self._notes.append("the lock does not fit the manifest or this Python, and is not followed")
        return await constrained([]).environment(lines)

    def _summary(self, packages: list[Declared]) -> str:
        names = sorted({each.name for each in packages} - {"pytest"})
        rare = [name for name in names if name not in well_known("python")]
        notes = [f"not well known: {name_some(rare)}"] if rare else []
        return "; ".join([name_some(names) or "none needed", *notes, *self._notes])


async def _build_that_stands(before: Tree, after: Tree, python: str) -> OwnBuild | None:
    """An editable wheel only points to the modules, so an edit inside them needs no new one."""
    if not await in_thread(_only_edits_modules, before, after):
        return None
    build = await cached_build(before, python)
    return build if build and not await in_thread(_holds_code, build) else None


def _only_edits_modules(before: Tree, after: Tree) -> bool:
    """Not a script of the build, nor a line that the build may take the version from."""
    if before.keys() != after.keys():
        return False
    edited = [path for path in after if before.content(path) != after.content(path)]
    lines = (line for path in edited for line in {*before[path].splitlines()} ^ {*after[path].splitlines()})
    are_modules = all(path.endswith(".py") and not re.search("setup|build", path) for path in edited)
    return bool(edited) and are_modules and not any("version" in line.lower() for line in lines)


def _holds_code(build: OwnBuild) -> bool:
    """Copies of the modules, or something compiled that may come from them."""
    with zipfile.ZipFile(build.wheel) as wheel:
        copies = [name for name in wheel.namelist() if name.endswith(".py") and "editable" not in name]
    return bool(copies) or any(path.endswith((".so", ".dylib")) for path in build.generated)


def _required_for(requires: Sequence[str], extra: str) -> list[str]:
    """The lines of a wheel's metadata that belong to one extra, or to none, without that condition."""
    lines = []
    for line in requires:
        named = re.findall(r"""extra\s*==\s*["']([^"']+)""", line)
        if normal_name(extra) in map(normal_name, named) if extra else not named:
            lines.append(re.sub(r"""extra\s*==\s*["'][^"']+["']""", 'os_name == "posix"', line))
    return lines


def _applies(line: str) -> bool:
    marker = Requirement(line).marker
    return marker is None or marker.evaluate()
