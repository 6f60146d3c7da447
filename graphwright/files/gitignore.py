"""What git would ignore in a folder."""

import copy
import errno
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar, cast

from graphwright.errors import RefusedError, UsageError
from graphwright.files import git
from graphwright.files.folder import Folder
from graphwright.files.paths import join, parents

T = TypeVar("T")

RULE_FILE = ".gitignore"
_ANY_NAME = "\x01"  # only a rule for everything matches it


class _RuleFile:
    """pathspec translates the rules; RE2 tries them all in one pass, which no rule can make hang."""

    def __init__(self, source: Path, base: Path, content: bytes, ignore_case: bool) -> None:
        import re2  # type: ignore[import-untyped]
        from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

        options = re2.Options()
        options.log_errors, options.case_sensitive = False, not ignore_case
        options.encoding = re2.Options.Encoding.LATIN1  # git compares bytes
        self._base = f"{base}/".replace("//", "/")
        self._rules = re2.Set.SearchSet(options)
        self._verdicts: list[bool | None] = []
        self._lifted: set[int] = set()
        for line in os.fsdecode(content).removeprefix("\ufeff").replace("\r\n", "\n").split("\n"):
            with suppress(ValueError, re.error, re2.error):  # git, too, passes over a malformed line
                # As in git, a rule speaks of the path that it names and not of those below: `!a` frees nothing in
                # `a`, and `a/**` leaves `a` itself alone.
                regex, verdict = GitIgnoreSpecPattern.pattern_to_regex(re.sub(r"/\*\*(/?)$", r"/**/*\1", line))
                if regex:
                    self._rules.Add(os.fsencode(str(regex).replace("(?P<ps_d>/)", "/$")))
                    self._verdicts.append(verdict)
        try:
            self._rules.Compile()
        except re2.error:
            raise UsageError(f"{source} has more rules than can be matched") from None

    def verdict(self, absolute: str) -> bool | None:
        matches = self._matches(absolute)
        in_force = matches and set(matches) - self._lifted
        return self._verdicts[max(in_force)] if in_force else None

    def lift(self, absolute: str) -> None:
        """Put the rules that ignore this path out of force."""
        self._lifted |= {rule for rule in self._matches(absolute) if self._verdicts[rule]}

    def _matches(self, absolute: str) -> Sequence[int]:
        relative = absolute.removeprefix(self._base)
        return self._rules.Match(os.fsencode(relative)) or () if relative and relative != absolute else ()


@dataclass(frozen=True)
class _Scope:
    """What holds inside one folder."""

    files: tuple[_RuleFile, ...]  # weakest first
    repository: str  # where, from the root, to ask git for tracked files
    ignore_case: bool
    ignored: bool = False  # the folder is, and with it all that git does not track

    def excludes(self, absolute: str) -> bool:
        if self.ignored:
            return True
        for file in reversed(self.files):
            if (verdict := file.verdict(absolute)) is not None:
                return verdict
        return False


class IgnoreRules:
    """Git's rules for the paths under a root: every `.gitignore`, `.git/info/exclude` and the user's own excludes.

    They hold outside a repository too. Where they ignore the root as a whole, as with `workspace/`, the rules that do
    so are lifted and the others still apply.
    """

    def __init__(self, root: Path) -> None:
        self._root = Path(os.path.realpath(root))
        self._scopes: dict[str, _Scope] = {}
        self._edited: Callable[[str], bytes | None] = lambda _: None
        self._facts: dict[tuple[Callable[..., Any], tuple[object, ...]], Any] = {}

    def is_current(self) -> bool:
        """Whether git, and each file of rules that was found, still say the same. New files are not looked for."""
        return all(ask(*arguments) == answer for (ask, arguments), answer in list(self._facts.items()))

    def _fact(self, ask: Callable[..., T], *arguments: object) -> T:
        if (ask, arguments) not in self._facts:
            self._facts[ask, arguments] = ask(*arguments)
        return cast(T, self._facts[ask, arguments])

    def _tracked(self, repository: str) -> set[str]:
        return self._fact(_list_tracked, str(self._root), repository)

    def after(self, edited: Callable[[str], bytes | None]) -> "IgnoreRules":
        """The rules as they will be. `edited` gives the new content of a `.gitignore`, or None for the one on disk."""
        rules = copy.copy(self)
        rules._scopes, rules._edited = {}, edited
        rules._facts = {key: answer for key, answer in self._facts.items() if key[0] is not _read}
        return rules

    def ignores(self, path: str, is_folder: bool = False) -> bool:
        """A folder with a tracked file in it is not ignored, but the rest of its content may be."""
        folder, _, name = path.rpartition("/")
        return self.within(folder)(name, is_folder)

    def within(self, folder: str) -> Callable[[str, bool], bool]:
        """`ignores`, for the names in one folder."""
        absolute = self._absolute(folder, is_folder=True)

        def ignores(name: str, is_folder: bool) -> bool:
            scope = self._scope(folder)
            is_excluded = scope.excludes(f"{absolute}{name}/" if is_folder else absolute + name)
            return is_excluded and join(folder, name) not in self._tracked(scope.repository)

        return ignores

    def tracks(self, path: str) -> bool:
        return path in self._tracked(self._scope(path.rpartition("/")[0]).repository)

    def _absolute(self, path: str, is_folder: bool) -> str:
        absolute = f"{str(self._root).rstrip('/')}/{path}"
        return f"{absolute}/" if is_folder and path else absolute

    def _scope(self, folder: str) -> _Scope:
        if folder not in self._scopes:
            self._scopes[folder] = self._inner_scope(folder) if folder else self._root_scope()
        return self._scopes[folder]

    def _inner_scope(self, folder: str) -> _Scope:
        outer = self._scope(folder.rpartition("/")[0])
        ignored = outer.excludes(self._absolute(folder, is_folder=True))
        if self._holds(folder, ".git"):
            place = self._root / folder
            if self._fact(git.is_repository, place) and (not ignored or self.tracks(folder)):
                return self._entered(self._repository_scope(place, folder), place)
        if ignored:
            return replace(outer, ignored=True)
        may_have_rules = self._holds(folder, RULE_FILE) or self._edited(join(folder, RULE_FILE)) is not None
        return self._entered(outer, self._root / folder) if may_have_rules else outer

    def _holds(self, folder: str, name: str) -> bool:
        try:
            os.lstat(f"{self._root}/{folder}/{name}")
        except OSError as error:
            return error.errno != errno.ENOENT
        return True

    def _root_scope(self) -> _Scope:
        above = [self._root, *self._root.parents]
        top = next((folder for folder in above if self._fact(git.is_repository, folder)), above[-1])
        way_down = above[: above.index(top) + 1][::-1]
        scope, ignored = self._repository_scope(top, ""), False
        for folder in way_down:
            ignored = ignored or scope.excludes(f"{folder}/")
            scope = self._entered(scope, folder)
        if ignored or self._hides_everything(scope):
            for file in scope.files:
                for path in [*(f"{folder}/" for folder in way_down), self._absolute(_ANY_NAME, is_folder=False)]:
                    file.lift(path)
        return scope

    def _hides_everything(self, scope: _Scope) -> bool:
        """As `workspace/*` does, whether or not a `.gitkeep` is excepted."""
        if not scope.excludes(self._absolute(_ANY_NAME, is_folder=False)):
            return False
        disk = Folder(self._root)
        return all(
            scope.excludes(self._absolute(name, disk.is_folder(name))) and name not in self._tracked("")
            for name in disk.names()
            if not name.startswith(".")
        )

    def _repository_scope(self, top: Path, repository: str) -> _Scope:
        settings = self._fact(git.ignore_settings, top)
        texts = {path: self._fact(_read, path) for path in settings.files}
        files = (_RuleFile(path, top, text, settings.ignore_case) for path, text in texts.items() if _has_rules(text))
        return _Scope(tuple(files), repository, settings.ignore_case)

    def _entered(self, scope: _Scope, folder: Path) -> _Scope:
        path = folder / RULE_FILE
        edited = self._edited(path.relative_to(self._root).as_posix()) if path.is_relative_to(self._root) else None
        content = self._fact(_read, path) if edited is None else edited
        if not _has_rules(content):
            return scope
        return replace(scope, files=(*scope.files, _RuleFile(path, folder, content, scope.ignore_case)))


def _list_tracked(root: str, repository: str) -> set[str]:
    files = [join(repository, path) for path in git.tracked_files(Path(root, repository))]
    folders = {path.rpartition("/")[0] for path in files} - {""}
    return {*files, *folders, *(step for folder in folders for step in parents(folder))}


def _has_rules(content: bytes) -> bool:
    return any(line and not line.startswith(b"#") for line in content.split(b"\n"))


def _read(path: Path) -> bytes:
    """Nothing where git, too, would find no rules. Any other failure is raised: it must not lay a file bare."""
    real = Path(os.path.realpath(path))
    try:
        return Folder(real.parent, hard_links=True).read(real.name)
    except (FileNotFoundError, NotADirectoryError, PermissionError, RefusedError):
        return b""
