"""What writing a project needs of an ecosystem, beyond judging it. An ecosystem overrides what it can do."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from graphwright.checks import results
from graphwright.checks.tree import Files
from graphwright.state import Check, Finding

if TYPE_CHECKING:
    from graphwright.toolchains.base import Site

Span = tuple[int, int]  # in a text's UTF-8 bytes


class Authoring:
    """A test's `name` is its id less the path. Each method passes over the files of other ecosystems."""

    coverage_packages: Sequence[str] = ()  # what `untested_lines` needs installed

    def span_of_test(self, path: str, content: str, name: str) -> Span | None:
        """Where a test stands. None unless exactly one has this name."""
        return None

    def without_test(self, path: str, content: str, name: str) -> str:
        """The file without this test, and without what cannot stay once it is gone."""
        span = self.span_of_test(path, content, name)
        return cut(content, span) if span else content

    def is_still_needed(self, path: str, content: str) -> bool:
        """Whether a file must stay once a test is taken out of it."""
        return False

    def may_drop_whole(self, path: str) -> bool:
        """Whether this file of tests, if it does not even load, can be taken out by itself."""
        return False

    def without_packages(self, files: Files, names: Collection[str]) -> dict[str, str]:
        """The manifests among these files that change when each name is left only as a comment."""
        return {}

    def install_without(self, steps: Sequence[str], names: Collection[str]) -> Sequence[str]:
        """A recipe's steps of installation, less these packages."""
        return steps

    def keeps_users_lines(self, path: str) -> bool:
        """Whether a run adds to this file, so that the one in the folder stays the user's."""
        return False

    def reports_each_test(self, path: str, content: str) -> bool:
        """Whether this is a manifest whose test command calls a runner that reports single tests."""
        return False

    def dangling_imports(self, files: Files, removed: Collection[str]) -> list[Finding]:
        """Imports of files that are gone, where no compiler would tell."""
        return []

    async def untested_lines(self, site: "Site") -> Check:
        return results.skipped(results.COVERAGE, "it is not measured in this language", "proof")


def cut(content: str, span: Span) -> str:
    """The text without a span and the blank space before it. What follows keeps its own line."""
    data = content.encode()
    above, below = data[: span[0]].decode(), data[span[1] :].decode()
    return above.rstrip() + below if above.strip() else below.lstrip("\r\n")
