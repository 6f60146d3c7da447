"""A project as the planner of a change first sees it: its folders, what its files define, and the code that matters."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from graphwright.checks.tree import Files
from graphwright.editing.excerpts import excerpt, scores, words
from graphwright.editing.outlines import outline
from graphwright.editing.replies import is_prose
from graphwright.editing.units import plain
from graphwright.phrases import counted, name_some
from graphwright.toolchains.registry import TOOLCHAINS, is_test_file

CHARACTERS = 18_000
_MOST_READ = 3000  # files
_LONGEST_READ = 300_000  # characters
_MOST_SHOWN = 3  # source files
_MOST_OUTLINED = 8
_NEARLY_AS_RELEVANT = 0.7  # of the best file's weight
_LEAST_EXCERPT = 1500  # characters
_NAMES_A_FOLDER = 30
_NOT_BY_HAND = re.compile(
    r"(\.(lock|sum|map|svg|po|csv|snap)|[.-]lock\.\w+|\.min\.\w+|\b(LICEN[CS]E|COPYING)(\.\w+)?)$"
)
_CHANGELOG = re.compile(r"(?i)(^|/)(change-?log|changes|history|news|release[-_]?notes)(\.(md|rst|txt))?$")
_DEFINED = re.compile(r"\b(?:def|class|func|function|fn|struct|interface|type) (\w+)")


@dataclass(frozen=True)
class RepoMap:
    folders: str
    outlines: dict[str, str]
    code: dict[str, str]


def repo_map(files: Files, subject: str, characters: int = CHARACTERS) -> RepoMap:
    """A small project is shown whole. Of a larger one, what most changes touch: code, a test and the changelog."""
    weights = relevance(files, subject)
    if sum(len(files[path]) for path in weights) <= characters:
        return RepoMap(listing(files, characters // 4, weights), {}, {path: plain(files[path]) for path in weights})
    sources = {path: weight for path, weight in weights.items() if not _is_secondary(path)} or weights
    code = _nearest_code(files, sources, subject, characters * 3 // 5)
    mostly_unseen = [path for path in sources if len(code.get(path, "")) < len(files[path]) / 2]
    outlines = _outlines(files, mostly_unseen, subject, characters // 10)
    if test := _nearest_test(files, weights, next(iter(sources))):  # it shows how a new test is set up
        code[test] = excerpt(plain(files[test]), subject, characters // 6)
    if changelog := min(filter(_CHANGELOG.search, weights), key=len, default=None):
        code.setdefault(changelog, "\n".join(_first_that_fit(plain(files[changelog]).split("\n"), characters // 24)))
    documents = [path for path in weights if is_prose(path) and path not in code]
    return RepoMap(listing(files, characters // 9, [*code, *documents[:2], *list(sources)[:3]]), outlines, code)


def relevance(files: Files, subject: str) -> dict[str, float]:
    """The text files and their weights, highest first. A file that the subject names outranks all others."""
    wanted = words(subject).keys()
    by_name = sorted(files, key=lambda path: (-len(wanted & words(path).keys()), path.count("/"), path))
    paths = [path for path in by_name if not _NOT_BY_HAND.search(path)][:_MOST_READ]
    paths = [path for path in paths if 0 < len(files[path]) <= _LONGEST_READ and "\0" not in files[path]]
    in_texts = scores(subject, [words(files[path]) for path in paths])
    in_definitions = scores(subject, [words(" ".join(_DEFINED.findall(files[path]))) for path in paths])
    in_names = scores(subject, [words(path) for path in paths])
    weights = {
        path: (in_text + in_defined / 2 + in_name) * (0.5 if _is_secondary(path) else 1)
        for path, in_text, in_defined, in_name in zip(paths, in_texts, in_definitions, in_names, strict=True)
    }
    named, best = set(re.findall(r"[\w/-]+\.\w+", subject[:_LONGEST_READ])), max(weights.values(), default=0)
    for path in paths:
        if path in named or PurePosixPath(path).name in named:
            weights[path] += best
    return dict(sorted(weights.items(), key=lambda item: -item[1]))


def _is_secondary(path: str) -> bool:
    return is_prose(path) or is_test_file(path) or path.endswith(".txt") or bool(_CHANGELOG.search(path))


def _nearest_code(files: Files, sources: Mapping[str, float], subject: str, room: int) -> dict[str, str]:
    """The best file, and those nearly as good. The shortest is served first, and leaves what it does not need."""
    best = max(sources.values())
    paths = [path for path in sources if sources[path] >= best * _NEARLY_AS_RELEVANT][:_MOST_SHOWN]
    paths = paths[: max(1, room // (2 * _LEAST_EXCERPT))]
    shares = {path: 2 if path == paths[0] else 1 for path in paths}
    shown = {}
    for path in sorted(paths, key=lambda path: len(files[path]) / shares[path]):
        shown[path] = excerpt(plain(files[path]), subject, room * shares[path] // sum(shares.values()))
        room -= len(shown[path])
        del shares[path]
    return {path: shown[path] for path in paths}


def _nearest_test(files: Files, ranked: Iterable[str], source: str) -> str | None:
    """The one that is named after the source file, or else the most relevant. Data among tests is none."""
    candidates = {path: files[path] for path in ranked if is_test_file(path)}
    runnable = {path for toolchain in TOOLCHAINS for path in toolchain.test_files(candidates)}
    tests = [path for path in candidates if path in runnable] or list(candidates)
    namesakes = (path for path in tests if _bare_name(path) == _bare_name(source))
    return next(namesakes, tests[0] if tests else None)


def _bare_name(path: str) -> str:
    return re.sub(r"tests?|spec|[\W_]", "", PurePosixPath(path).stem.lower())


def _outlines(files: Files, paths: Sequence[str], subject: str, room: int) -> dict[str, str]:
    """Where a file defines more than fits, the definitions that are nearest to the subject."""
    outlines, share = {}, room // 4
    for path in paths[:_MOST_OUTLINED]:
        lines = outline(path, plain(files[path])) if room >= share // 2 else []
        weights = scores(subject, [words(line) for line in lines])
        order = sorted(range(len(lines)), key=lambda at: (-weights[at], lines[at].startswith((" ", "\t"))))
        fitting = [line for line in _first_that_fit((lines[at] for at in order), min(room, share)) if line != "..."]
        if fitting:
            kept = [lines[at] for at in sorted(order[: len(fitting)])]
            outlines[path] = "\n".join(kept if len(kept) == len(lines) else [*kept, "..."])
            room -= len(outlines[path]) + len(path)
    return outlines


def listing(paths: Iterable[str], characters: int, first: Iterable[str] = ()) -> str:
    """A line for each folder. If room is short, only the top and the folders of `first` have their files named."""
    nearest = dict.fromkeys(first)
    folders: dict[str, list[str]] = defaultdict(list)
    for path in sorted(paths, key=lambda path: (path not in nearest, "/." in f"/{path}", path)):
        folder, _, name = path.rpartition("/")
        folders[folder].append(name)
    near = dict.fromkeys(["", *(path.rpartition("/")[0] for path in nearest)])
    order = [folder for folder in dict.fromkeys([*near, *sorted(folders, key=len)]) if folder in folders]
    contents = {folder: name_some(folders[folder], _NAMES_A_FOLDER) for folder in order}
    if sum(len(folder) + len(names) + 4 for folder, names in contents.items()) > characters:
        contents |= {folder: counted(len(folders[folder]), "file") for folder in order if folder not in near}
    return "\n".join(_first_that_fit((f"{folder or '.'}/: {names}" for folder, names in contents.items()), characters))


def _first_that_fit(lines: Iterable[str], characters: int) -> Iterator[str]:
    for line in lines:
        characters -= len(line) + 1
        if characters < 0:
            yield "..."
            return
        yield line
