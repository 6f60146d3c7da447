"""Rank a repository's code by how likely it is to hold the fault."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from keyword import iskeyword
from pathlib import PurePosixPath

from graphwright.checks.pytest_run import TestResult
from graphwright.editing.symbols import definitions
from graphwright.editing.units import Unit, split_units

Texts = Callable[[str], str]
Place = tuple[str, int]

_PARSED_FILES = 40
_SEARCHED_WORDS = 40
_SEARCHED_DATA_FILES = 500
_DATA = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".xml", ".yaml", ".yml")
NOT_CODE = re.compile(r"(?i).*(\.(md|rst|lock|svg|map|log|ipynb|pyi|po|min\.js)|lock\.(json|yaml)|licen[sc]e[^/]*)")
_TRACEBACK_LINE = re.compile(r'File "([^"\n]+)", line (\d+)|(?<![\w./\\-])([\w./\\-]+\.\w+)(?::(\d+))?')
_DEFINITION = re.compile(r"^(?:(?:async +)?def +|class +|(?=\w+ *[:=]))(\w+)", re.MULTILINE)
_NAME = re.compile(r"[^\W\d]\w*")
_WORD = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z]{3,}|[^\W\x00-\x7f]{2}|\d{2,}")
_COMMON = frozenset(
    _NAME.findall(
        "and assert assertion call class def else error false file for from import last line most none not pytest "
        "raise recent return self test tests that the this traceback true when where with"
    )
)


@dataclass(frozen=True)
class Suspect:
    unit: Unit
    score: float
    line: int | None  # where a traceback passes through it


def words(text: str) -> list[str]:
    """The distinct words of prose or code, with `snake_case` and `CamelCase` taken apart."""
    found = dict.fromkeys(word.lower().removesuffix("s") for word in _WORD.findall(text))
    return [word for word in found if word not in _COMMON and f"{word}s" not in _COMMON]


def names(text: str) -> set[str]:
    return set(_NAME.findall(text))


def source_of_test(failure: TestResult, read: Texts) -> str:
    """The failing test's own function, or the top of its file if that did not import."""
    path, _, name = failure.node_id.partition("::")
    scopes = name.partition("[")[0].split("::") if name else []
    units = (definitions if scopes else split_units)(path, read(path))
    return "".join([unit.text for unit in units if unit.name == ".".join(scopes)][:1])


def locate(
    paths: Collection[str], read: Texts, failing: Sequence[TestResult], passing: Sequence[TestResult], story: str = ""
) -> list[Suspect]:
    """The suspects among `paths`, likeliest first. The first failure counts most; `story` is a description or log."""
    tests = "".join(source_of_test(failure, read) for failure in failing[:3])
    clues = "\n".join([story, *(failure.message for failure in failing[:3]), tests])
    output = "\n".join([story, *(failure.detail for failure in failing[:3])])
    places = _places(paths, failing[:3], output)
    units = _candidates(paths, read, failing, places, f"{clues}\n{'' if tests else output}")

    ran = _spectrum(units, failing, passing)
    alike = _similarity(units, set(words(clues if tests else f"{clues}\n{output}")), words)
    telling = _similarity(units, _differences(failing[:3]), names)
    named = names(clues)
    blamed = names("\n".join([story, *(line for failure in failing[:1] for line in failure.detail.split("\n")[1:2])]))
    used = names("".join(unit.text for unit in sorted(ran, key=ran.__getitem__)[-5:]))
    suspects = []
    for unit in units:
        depth, line = next(((n, at) for n, (path, at) in enumerate(places) if unit.holds(path, at)), (None, None))
        defined = {unit.short_name} if unit.name else set(_DEFINITION.findall(unit.text))
        is_constant_in_use = not unit.name and not defined.isdisjoint(used) and "=" in unit.text
        score = (
            ran.get(unit, 0)
            + (0 if depth is None else 1 if depth == 0 else 0.3 * bool(unit.name) / depth)
            + 0.3 * alike[unit]
            + 0.3 * telling[unit]
            + 0.2 * (not defined.isdisjoint(named))
            + 0.2 * (not defined.isdisjoint(blamed))
            + 0.3 * is_constant_in_use
            + 0.1 * any(path == unit.path for path, _ in places)
        )
        room_for_a_fault = min(unit.end - unit.start + 1 - unit.head, 10) / 10
        suspects.append(Suspect(unit, score + 0.2 * room_for_a_fault * bool(unit.name and score), line))
    return sorted(suspects, key=lambda suspect: -suspect.score)


def _places(paths: Collection[str], failing: Sequence[TestResult], output: str) -> list[Place]:
    """Where tracebacks pass through the project, innermost first. A file that is only named has line 0."""
    places = [(frame.path, frame.line) for failure in failing for frame in reversed(failure.frames)]
    by_name = defaultdict(list)
    for path in sorted(paths):
        by_name[path.rpartition("/")[2]].append(path)
    printed = [
        (match[1] or match[3], int((match[2] or match[4] or "0")[:9])) for match in _TRACEBACK_LINE.finditer(output)
    ]
    if "most recent call last" in output:
        printed.reverse()
    for name, line in dict.fromkeys(printed):
        parts = PurePosixPath(name.replace("\\", "/")).parts
        fitting = [path for path in by_name.get(parts[-1], ()) if _is_same_file(parts, path)] if parts else []
        places += [(max(fitting, key=len), line)] if fitting else []
    return sorted(dict.fromkeys(place for place in places if place[0] in paths), key=lambda place: not place[1])


def _is_same_file(printed: tuple[str, ...], path: str) -> bool:
    """A log from another machine has other folders above the project, and no `src` where it was installed."""
    own = tuple(path.removeprefix("src/").split("/"))
    shorter = min(len(own), len(printed))
    return own[-shorter:] == printed[-shorter:]


def _candidates(
    paths: Collection[str], read: Texts, failing: Sequence[TestResult], places: Sequence[Place], clues: str
) -> list[Unit]:
    """Only the likeliest files are parsed. The others are searched as plain text."""
    ran = Counter(call.path for failure in failing for call in set(failure.covered) if call.path in paths)
    files = list(dict.fromkeys([*(path for path, _ in places), *sorted(ran, key=lambda path: (-ran[path], path))]))
    files = files[: _PARSED_FILES * 3 // 4]
    wanted = names("\n".join([clues, *map(read, files[:5])]))
    files += [path for path in _search(paths, read, words(clues), wanted) if path not in files][: _PARSED_FILES // 4]
    return [unit for path in files for unit in split_units(path, read(path))]


def _search(paths: Iterable[str], read: Texts, terms: Sequence[str], wanted: set[str]) -> list[str]:
    """Files by the rarity of the words that they hold and of the wanted names that they define."""
    holders: dict[tuple[str, int], list[str]] = defaultdict(list)
    searched = _worth_reading(paths, wanted)
    for path in searched:
        text = read(path)
        lowered = f"{path}\n{text}".lower()
        for term in terms[:_SEARCHED_WORDS]:
            if term in lowered:
                holders[term, 1].append(path)
        for name in wanted.intersection([*_DEFINITION.findall(text), PurePosixPath(path).stem]):
            holders[name, 3].append(path)
    scores = dict.fromkeys(searched, 0.0)
    for (_, weight), files in holders.items():
        for path in files:
            scores[path] += weight * math.log(1 + len(searched) / len(files))
    return sorted(scores, key=lambda path: -scores[path])


def _worth_reading(paths: Iterable[str], wanted: set[str]) -> list[str]:
    """All the code. Of a mass of data, the files that are named, then those nearest the top, where settings lie."""
    code, data = [], []
    for path in paths:
        if path.lower().endswith(_DATA):
            data.append((path.rpartition("/")[2].rpartition(".")[0] not in wanted, path.count("/"), path))
        else:
            code.append(path)
    chosen = [*code, *(path for *_, path in sorted(data)[:_SEARCHED_DATA_FILES])]
    return sorted(path for path in chosen if not NOT_CODE.fullmatch(path))


def _spectrum(units: Sequence[Unit], failing: Sequence[TestResult], passing: Sequence[TestResult]) -> dict[Unit, float]:
    """Ochiai's measure, which is highest for a function that every failing test ran and no passing one."""
    owners = {(unit.path, line): n for n, unit in enumerate(units) for line in range(unit.start, unit.end + 1)}

    def ran_by(result: TestResult) -> set[int]:
        calls = ((owners.get((call.path, call.line)), call.function) for call in result.covered)
        # A file in a Python newer than ours is cut into windows, which have no name.
        return {
            n
            for n, function in calls
            if n is not None and function != "<module>" and (units[n].name or f"def {function}" in units[n].text)
        }

    failed = Counter(n for result in failing for n in ran_by(result))
    passed = Counter(n for result in passing for n in ran_by(result))
    first = ran_by(failing[0]) if failing else set()
    return {
        units[n]: count / math.sqrt(len(failing) * (count + passed[n])) + 0.3 * (n in first)
        for n, count in sorted(failed.items())
    }


def _differences(failing: Sequence[TestResult]) -> set[str]:
    """The words that stand on only one side of a failed comparison: the code that holds them may have made it."""
    sides = (failure.message.partition("\n")[0].rpartition("assert ")[2].partition(" == ") for failure in failing)
    return {
        name for left, equals, right in sides if equals for name in names(left) ^ names(right) if not iskeyword(name)
    }


def _similarity(units: Sequence[Unit], terms: set[str], split: Callable[[str], Iterable[str]]) -> dict[Unit, float]:
    """From 0 to 1: how many rare words a unit shares with the failure."""
    shared = {unit: terms.intersection(split(unit.text)) for unit in units}
    counts = Counter(word for found in shared.values() for word in found)
    scores = {unit: sum(math.log(1 + len(units) / counts[w]) for w in sorted(found)) for unit, found in shared.items()}
    best = max(scores.values(), default=0) or 1
    return {unit: score / best for unit, score in scores.items()}
