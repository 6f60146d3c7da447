"""What git knows of a failure: whether its test is new, and whether it failed before the latest work."""

import hashlib
import re
from collections.abc import Collection, Sequence
from functools import cache

from graphwright.checks.pytest_run import TestResult
from graphwright.concurrency import in_thread
from graphwright.editing.locate import source_of_test
from graphwright.editing.units import plain
from graphwright.files import Change, git, is_protected
from graphwright.fix.project import Project
from graphwright.fix.runner import Runner
from graphwright.judge.baseline import failures

# Before the uncommitted work, and before the last commit.
_REVISIONS = {"HEAD": "the last commit", "HEAD^": "the commit before the last"}
_MOST_TESTS = 200
_MOST_CHANGED_FILES = 500
_VARIES = re.compile(r"0x[0-9a-f]+|(?<![\w.])/[^\s'\"]+")  # an address, or a temporary path


def newest_first(project: Project, failing: Sequence[TestResult]) -> list[TestResult]:
    """A test that was just written or changed is likeliest to be what the user came for."""

    @cache
    def text_at(revision: str, path: str) -> str:
        return plain(git.content_at(project.target, revision, path).decode(errors="replace"))

    def age(failure: TestResult) -> int:
        source = plain(source_of_test(failure, lambda path: project.text({}, path)))
        return sum(source in text_at(revision, failure.path) for revision in _REVISIONS)

    return sorted(failing, key=age) if 1 < len(failing) <= _MOST_TESTS else list(failing)


class History:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._failures: dict[str, dict[str, TestResult]] = {}

    async def predating(self, left: Sequence[TestResult], fixed: Collection[str]) -> str | None:
        """The commit at which all that is left failed just so, while one of the fixed tests did not fail."""
        for revision, name in _REVISIONS.items():
            if revision not in self._failures:
                changes = await in_thread(_changes_back_to, self._runner.project, revision)
                self._failures[revision] = failures(await self._runner.run_earlier(changes)) if changes else {}
            then = self._failures[revision]
            are_old = all(each.node_id in then and _gist(each) == _gist(then[each.node_id]) for each in left)
            if are_old and not then.keys() >= set(fixed):
                return name
        return None


def _gist(failure: TestResult) -> str:
    return _VARIES.sub("", failure.message.partition("\n")[0])


def _changes_back_to(project: Project, revision: str) -> list[Change]:
    """Empty if git knows no such commit, or it is too far off to compare with."""
    blobs = git.blobs_at(project.target, revision)
    differing = [
        path
        for path, blob in blobs.items()
        if not (is_protected(path) or project.draft.leaves_out(path)) and not _is_unchanged(project, path, blob)
    ]
    if not blobs or len(differing) > _MOST_CHANGED_FILES:
        return []
    restored = [Change(path, git.content_at(project.target, revision, path), None) for path in differing]
    return [*restored, *(Change(path, None, None) for path in project.paths - blobs.keys())]


def _is_unchanged(project: Project, path: str, blob: str) -> bool:
    if path not in project.paths:
        return False
    content = project.draft.original(path)
    if content is None:  # too large to compare
        return True
    digest = hashlib.new("sha1" if len(blob) == 40 else "sha256", b"blob %d\0" % len(content) + content)
    return digest.hexdigest() == blob
