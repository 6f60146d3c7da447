"""A project's files, read on demand."""

import functools
import hashlib
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from itertools import filterfalse

import webencodings  # type: ignore[import-untyped]

from graphwright.files.paths import name_of

Files = Mapping[str, str]
_Select = Callable[[Iterable[str]], list[str]]
_Load = Callable[[str], bytes | None]


class Tree(Mapping[str, str]):
    """Each file's text by its path. A file past the limit for text reads as empty."""

    def __init__(self, paths: Iterable[str], load: _Load, stamp: _Load = lambda _: None) -> None:
        """`stamp` may give a quicker `fingerprint` than the content does."""
        self._paths = dict.fromkeys(paths)
        self._load = load
        self._stamp = stamp
        self._texts: dict[str, str] = {}
        self._folders: dict[tuple[str, ...], Tree] = {}
        self._answers: dict[object, list[str]] = {}

    @staticmethod
    def of(files: Files) -> "Tree":
        return Tree(files, lambda path: files[path].encode())

    def content(self, path: str) -> bytes:
        return self._holder(path)._load(path) or b""

    def fingerprint(self, path: str) -> bytes:
        """It differs between any two versions of a file."""
        return self._holder(path)._stamp(path) or hashlib.sha256(self.content(path)).digest()

    def agrees_with(self, other: "Tree", path: str) -> bool:
        """Whether the other has this file of ours, with the same content."""
        if path not in other._paths:
            return False
        return self._holder(path) is other._holder(path) or self.content(path) == other.content(path)

    def with_changes(self, changes: Mapping[str, bytes | None]) -> "Tree":
        """None deletes a file."""
        return _Changed(self, dict(changes))

    def under(self, folder: str, without: Iterable[str] = ()) -> "Tree":
        """A folder's files, by their paths from it, less those in the folders `without`."""
        prefixes = (f"{folder}/" if folder else "", *(f"{other}/" for other in without))
        if prefixes == ("",):
            return self
        if prefixes not in self._folders:
            self._folders[prefixes] = self._under(prefixes[0], prefixes[1:])
        return self._folders[prefixes]

    def _under(self, prefix: str, others: tuple[str, ...]) -> "Tree":
        load, stamp = self._load, self._stamp
        paths = _inside(self, prefix, others)
        return Tree(paths, lambda path: load(prefix + path), lambda path: stamp(prefix + path))

    def _holder(self, path: str) -> "Tree":
        """The tree that this version of a file comes from."""
        return self

    def _selected(self, key: Hashable, select: _Select) -> list[str]:
        if key not in self._selections:
            self._selections[key] = select(self._paths)
        return list(self._selections[key])

    @functools.cached_property
    def _selections(self) -> dict[Hashable, list[str]]:
        return _selections_among(tuple(self._paths))

    def __getitem__(self, path: str) -> str:
        if path not in self._paths:
            raise KeyError(path)
        texts = self._holder(path)._texts
        if path not in texts:
            texts[path] = webencodings.decode(self.content(path), "utf-8")[0]
        return texts[path]

    def __contains__(self, path: object) -> bool:
        return path in self._paths

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)


class _Changed(Tree):
    """It shares all work on the other files with the tree before."""

    def __init__(self, before: Tree, changes: Mapping[str, bytes | None]) -> None:
        super().__init__(before._paths, changes.get)
        self.before = before
        self.changes = changes
        self._added = [path for path, content in changes.items() if content is not None and path not in before]
        self._deleted = {path for path, content in changes.items() if content is None and path in before}
        self._paths |= dict.fromkeys(self._added)
        for path in self._deleted:
            del self._paths[path]

    def _under(self, prefix: str, others: tuple[str, ...]) -> Tree:
        before = self.before.under(prefix[:-1], (other[:-1] for other in others))
        return _Changed(before, {path: self.changes[prefix + path] for path in _inside(self.changes, prefix, others)})

    def _holder(self, path: str) -> Tree:
        return self if path in self.changes else self.before._holder(path)

    def _selected(self, key: Hashable, select: _Select) -> list[str]:
        kept = self.before._selected(key, select)
        return [*(filterfalse(self._deleted.__contains__, kept) if self._deleted else kept), *select(self._added)]


def _inside(paths: Iterable[str], prefix: str, others: tuple[str, ...]) -> list[str]:
    return [path[len(prefix) :] for path in paths if path.startswith(prefix) and not path.startswith(others)]


@functools.lru_cache(maxsize=4)
def _selections_among(paths: tuple[str, ...]) -> dict[Hashable, list[str]]:
    """Each step of a run makes a tree of its own, of the same paths."""
    return {}


def ending(files: Iterable[str], *ends: str) -> list[str]:
    """The paths with one of these ends. A tree is searched once, so a large folder costs little."""
    return selected(files, ends, lambda paths: [path for path in paths if path.endswith(ends)])


def named(files: Iterable[str], *names: str) -> list[str]:
    """The paths of the files with one of these names, in any folder."""
    return [path for path in ending(files, *names) if name_of(path) in names]


def matching(files: Iterable[str], pattern: re.Pattern[str]) -> list[str]:
    """The paths that match as a whole."""
    return selected(files, pattern, lambda paths: list(filter(pattern.fullmatch, paths)))


def selected(files: Iterable[str], key: Hashable, select: _Select) -> list[str]:
    """The paths that `select` keeps, going by each path alone. `key` stands for `select`."""
    return files._selected(key, select) if isinstance(files, Tree) else select(files)


def once_for_a_tree(find: Callable[[Files], list[str]]) -> Callable[[Files], list[str]]:
    """Decorates a search for paths that goes by the files' content too."""

    @functools.wraps(find)
    def remembering(files: Files) -> list[str]:
        if not isinstance(files, Tree):
            return find(files)
        if find not in files._answers:
            files._answers[find] = find(files)
        return list(files._answers[find])

    return remembering


def changed_in(files: Files) -> list[str]:
    """The paths that `with_changes` wrote or deleted."""
    return [*changed_in(files.before), *files.changes] if isinstance(files, _Changed) else []
