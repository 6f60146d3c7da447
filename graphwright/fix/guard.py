"""What a patch may touch, and what it must not bring in."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from pathspec import GitIgnoreSpec

from graphwright.checks.lint import Diagnostic, lint
from graphwright.checks.pytest_run import TestResult
from graphwright.concurrency import in_thread
from graphwright.editing.linting import CERTAIN_FAULTS, lint_by_own_rules
from graphwright.editing.units import plain
from graphwright.errors import UsageError
from graphwright.files import find_clashes
from graphwright.files.paths import is_within
from graphwright.fix import manifests, support
from graphwright.fix.project import Patch, Project
from graphwright.fix.unrun import missing_module, missing_package
from graphwright.judge.guard import tampering
from graphwright.toolchains.python.source import syntax_error
from graphwright.toolchains.registry import is_test_file, is_test_settings

_RUNNER_SETTINGS = {"ruff.toml", "makefile", "justfile", "package.json", "cargo.toml", "go.mod", "setup.py", "mypy.ini"}


class Guard:
    def __init__(self, project: Project, only: Sequence[str], command: str | None) -> None:
        self._project = project
        self._only = only
        self._scope = GitIgnoreSpec.from_lines(pattern.removeprefix("./") for pattern in only)
        # A script named by --check is read-only, unless --only gives its exact path.
        words = [word.removeprefix("./") for word in re.findall(r"[\w./-]+", command or "")]
        named = {*words, *(f"{word.replace('.', '/')}.py" for word in words)}
        self._judges = {path for path in named & project.paths if path not in only}
        if only and not any(self.may_change(path) or self.may_declare_in(path) for path in project.paths):
            raise UsageError(f"--only {' '.join(only)} matches no file that a patch may change")

    def add_tests(self, node_ids: Iterable[str]) -> None:
        """Whatever was collected is a test, however it is named. Source with tests inside stays source."""
        for path in {node_id.partition("::")[0] for node_id in node_ids}:
            if PurePosixPath(path).name == "conftest.py":  # it stands for the tests when it does not import
                continue
            if not (path.endswith(".rs") or (path.endswith(".py") and ">>>" in self._project.text({}, path))):
                self._judges.add(path)

    def in_scope(self, path: str) -> bool:
        return not self._only or self._scope.match_file(path.encode(errors="replace").decode())

    def may_change(self, path: str) -> bool:
        return self._why_read_only(path) is None

    def may_declare_in(self, path: str) -> bool:
        return manifests.is_manifest(path) and path in self._project.paths and self._is_open(path)

    def is_support(self, path: str) -> bool:
        """Whether this is a place for the tests' data, helpers or fixtures."""
        content = self._project.text({}, path) or None
        return not manifests.is_manifest(path) and support.could_be_support(path, content) and self._is_open(path)

    def objection(self, proposed: Patch, current: Patch, failing: Sequence[TestResult] = ()) -> str | None:
        """Why a change is refused unrun."""
        output = "\n".join(f"{each.message}\n{each.detail}" for each in failing)
        for path, new in proposed.items():
            old = self._project.read(current, path)
            if self.may_declare_in(path) or (manifests.is_manifest(path) and self.may_change(path)):
                reason = manifests.objection(path, old or "", new)
            elif self.is_support(path):
                reason = support.objection(self._project, current, path, new, output)
            else:
                reason = self._why_read_only(path) or tampering(path, old or "", new)
            if old is None:
                reason = reason or self._why_not_new(path) or self._why_not_a_module(path, failing)
            if reason:
                return reason
        return None

    async def new_findings(self, patched: Patch, since: Patch) -> list[Diagnostic]:
        """The findings that the change brings, under the project's own rules."""
        paths = [path for path in patched if path.endswith(".py") and patched[path] != since.get(path)]
        before = {path: self._project.read(since, path) for path in paths}
        await in_thread(self._project.stage, patched)
        found = await self._lint(paths)
        if not found:
            return []
        await in_thread(self._project.stage, since)
        allowed = Counter((old.path, old.code) for old in await self._lint([p for p in paths if before[p] is not None]))

        def is_on_old_line(finding: Diagnostic) -> bool:
            lines = plain(patched[finding.path]).split("\n")[finding.line - 1 : finding.line]
            return set(lines) <= set(plain(before[finding.path] or "").split("\n"))

        new = []
        for finding in sorted(found, key=is_on_old_line, reverse=True):
            allowed[finding.path, finding.code] -= 1
            was_hidden = is_on_old_line(finding) and syntax_error(before[finding.path] or "")
            if allowed[finding.path, finding.code] < 0 and not was_hidden:
                new.append(finding)
        return new

    async def _lint(self, paths: Sequence[str]) -> list[Diagnostic]:
        try:
            return await lint_by_own_rules(self._project.root, self._project.files, paths)
        except UsageError:  # settings written for another version of ruff should not make a project unfixable
            return await lint(self._project.root, paths, CERTAIN_FAULTS)

    def _is_open(self, path: str) -> bool:
        return path not in self._judges and not _is_hidden(path) and self.in_scope(path)

    def _why_read_only(self, path: str) -> str | None:
        if (
            is_test_settings(path)
            or path in self._judges
            or (is_test_file(path) and is_test_file(path, self._project.text({}, path) or None))
        ):
            return f"{path} belongs to the tests, which are read-only"
        if _is_hidden(path) or path.rpartition("/")[2].lower() in _RUNNER_SETTINGS:
            return f"{path} can change how the checks run, so it is read-only"
        return None if self.in_scope(path) else f"{path} is outside what may change ({', '.join(self._only)})"

    def _why_not_new(self, path: str) -> str | None:
        if (self._project.target / path).exists() or (self._project.target / path).is_symlink():
            return f"{path} exists but is not in the draft: it is ignored by git, a link or a folder"
        if any(is_within(path, folder) for folder in self._project.absent_submodules):
            return f"{path} lies in a submodule that is not checked out"
        return find_clashes([*self._project.paths, path]).get(path)

    def _why_not_a_module(self, path: str, failing: Sequence[TestResult]) -> str | None:
        """A new module must not pose as a package that is missing, nor may the tests supply one to the source."""
        for failure in failing:
            module = missing_module(failure).partition(".")[0]
            if module and f"/{path}".endswith((f"/{module}.py", f"/{module}/__init__.py")):
                if package := missing_package(failure, self._project):
                    return f"{path} would stand in for the package {package}: declare that in the manifest"
                if is_test_file(path) and any(self.may_change(frame.path) for frame in failure.frames[-1:]):
                    return f"the source imports {module}, so it does not belong among the tests"
        return None


def _is_hidden(path: str) -> bool:
    return path.startswith(".") or "/." in path
