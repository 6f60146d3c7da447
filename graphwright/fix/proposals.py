"""Asking a capable model for a patch. It gets the suspect code, and may ask to see more."""

import ast
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from langchain_core.messages import HumanMessage

from graphwright.checks.pytest_run import TestResult
from graphwright.editing.edits import read_reply
from graphwright.editing.locate import Suspect, source_of_test
from graphwright.editing.looking import CHARACTERS, Looking
from graphwright.editing.replies import UnusableReply
from graphwright.editing.templates import render
from graphwright.editing.units import WINDOW_LINES, Unit, plain, split_units
from graphwright.fix.memory import RememberedFix
from graphwright.fix.project import Patch, Project
from graphwright.fix.state import Attempt
from graphwright.judge.baseline import without_parameters
from graphwright.models import Profile, Reply, Request, Session
from graphwright.phrases import shortened
from graphwright.sandbox import clip
from graphwright.toolchains.python.source import Definition, parse, split_lines

CODE_CHARACTERS = 16_000  # on the first attempt; each failure adds as much again
_SMALL_FILE_CHARACTERS = 6_000
_SHOWN_FAILURES = 4
_LISTED_FAILURES = 10
_LONGEST_EXCERPT_LINES = 200
_LEAST_SHARE = 0.15  # of the best suspect's score; doubt lowers it


@dataclass(frozen=True)
class Case:
    """All that is known at the start of an attempt."""

    project: Project
    patch: Patch
    failing: Sequence[TestResult]
    suspects: Sequence[Suspect]
    story: str  # the user's description and log
    examples: Sequence[RememberedFix]
    failed: Sequence[Attempt]  # since the last progress
    homes: Sequence[str] = ()  # the manifests or `conftest.py` files, if a package or a fixture is missing

    def read(self, path: str) -> str | None:
        return self.project.read(self.patch, path)

    def text(self, path: str) -> str:
        return self.project.text(self.patch, path)


@dataclass(frozen=True)
class Proposal:
    files: Patch
    first: Sequence[str]  # the tests to try it on first
    shown: Sequence[str]
    unusable: str = ""


class Proposer:
    def __init__(self, session: Session, profile: Profile) -> None:
        self.session = session
        self.profile = profile
        self.room = (profile.context_tokens or 32_000) * 3 // 2  # characters of code: about half of the context

    def looking(self, case: Case) -> Looking:
        return Looking(self.session, case.project.tree(case.patch), min(CHARACTERS, self.room // 2))

    async def propose(self, case: Case) -> AsyncIterator[Proposal]:
        shown = select_code(case, min(CODE_CHARACTERS * (1 + len(case.failed)), self.room))
        detailed = unlike_first(case.failing)[: _SHOWN_FAILURES if self.room > CODE_CHARACTERS else 1]
        others = [failure for failure in unlike_first(case.failing) if failure not in detailed]
        prompt = render(
            "graphwright.fix",
            "patch",
            story=clip(case.story, min(self.room // 4, 8000)),
            failing=list(_described(case, detailed, self.room // 8)),
            others=[(each.node_id, shortened(_first_line(each), 160)) for each in others[:_LISTED_FAILURES]],
            unlisted=len(others[_LISTED_FAILURES:]),
            shown=[(heading(case, unit), unit.text) for unit in shown],
            examples=[(clip(fix.symptom, 400), clip(fix.diff, 1500)) for fix in case.examples],
            failed=[(clip(attempt["diff"], 2000), attempt["reason"]) for attempt in case.failed],
        )
        looking, first = self.looking(case), [failure.node_id for failure in case.failing]
        try:
            reply = await looking.ask(Request([HumanMessage(prompt)], sample=len(case.failed)))
        except UnusableReply as error:
            yield Proposal({}, first, [unit.label for unit in shown], f"the reply could not be used: {error}")
        else:
            yield read_proposal(case, reply, [*shown, *looking.shown], first)


def read_proposal(case: Case, reply: Reply, shown: Sequence[Unit], first: Sequence[str]) -> Proposal:
    labels = [unit.label for unit in shown]
    if not reply.complete:
        return Proposal({}, first, labels, "the reply was cut off")
    try:
        return Proposal(read_reply(reply.text, shown, case.read), first, labels)
    except (UnusableReply, ValueError) as error:  # refused paths and passed limits are ValueErrors too
        return Proposal({}, first, labels, f"the reply could not be used: {error}")


def select_code(case: Case, room: int) -> list[Unit]:
    """The best suspects that fit: a small file whole, and of a large one its imports and the suspect parts."""
    least = case.suspects[0].score * _LEAST_SHARE / (1 + len(case.failed)) if case.suspects else 0
    shown: list[Unit] = []
    for path in case.homes:
        text = plain(case.text(path))
        if len(text) <= room // 2:
            shown.append(Unit(path, "", 1, len(split_lines(text)), text))
            room -= len(text)
    for suspect in (suspect for suspect in case.suspects if suspect.score >= least):
        unit = suspect.unit
        if any(other.holds(unit.path, unit.start) for other in shown):
            continue
        text = plain(case.text(unit.path))
        is_new = all(other.path != unit.path for other in shown)
        if is_new and len(text) <= min(_SMALL_FILE_CHARACTERS, room):
            pieces = [Unit(unit.path, "", 1, len(split_lines(text)), text)]
        else:
            pieces = [excerpt(unit, suspect.line, _LONGEST_EXCERPT_LINES)]
            top = _imports(unit.path, text) if is_new else None
            if top and (top.end < unit.start or unit.end < top.start):
                pieces.append(top)
        for piece in pieces:
            if len(piece.text) <= room:
                shown.append(piece)
                room -= len(piece.text)
    order = list(dict.fromkeys(unit.path for unit in shown))
    return sorted(shown, key=lambda unit: (order.index(unit.path), unit.start))


def _imports(path: str, text: str) -> Unit | None:
    """Without the licence and the docstring above them. In other languages, the top of the file."""
    if not path.endswith(".py"):
        return split_units(path, text)[0]
    body = parse(text).body
    before_code = takewhile(lambda node: not isinstance(node, Definition), body)
    imports = [node for node in before_code if isinstance(node, ast.Import | ast.ImportFrom)]
    if not imports:
        return None
    start = imports[0].lineno
    end = min(imports[-1].end_lineno or start, start + WINDOW_LINES)
    return Unit(path, "", start, end, "".join(split_lines(text)[start - 1 : end]))


def excerpt(unit: Unit, line: int | None, most_lines: int) -> Unit:
    """A unit, or of a long one the part that leads up to a line."""
    lines = split_lines(unit.text)
    if len(lines) <= most_lines:
        return unit
    skipped = min(max((line or 0) - unit.start - most_lines * 2 // 3, 0), len(lines) - most_lines)
    start, text = unit.start + skipped, "".join(lines[skipped : skipped + most_lines])
    return replace(unit, start=start, end=start + most_lines - 1, text=text, head=max(unit.head - skipped, 0))


def heading(case: Case, unit: Unit) -> str:
    if unit.text == plain(case.text(unit.path)):
        return f"{unit.path} (whole file)"
    name = f", {unit.name}" if unit.name else ""
    return f"{unit.path} (lines {unit.start}-{unit.end}{name})"


def unlike_first(failing: Sequence[TestResult]) -> list[TestResult]:
    """One failure of each kind, then the next of each, so that many alike do not hide another bug."""
    seen, rank = Counter[tuple[str, str]](), {}
    for failure in failing:
        is_raised = failure.exception not in ("", "AssertionError")
        kind = (failure.exception, _first_line(failure) if is_raised else without_parameters(failure.node_id))
        rank[failure.node_id] = seen[kind]
        seen[kind] += 1
    return sorted(failing, key=lambda failure: rank[failure.node_id])


def _described(case: Case, failing: Sequence[TestResult], room: int) -> Iterator[tuple[str, str, str]]:
    """Each failure's id, its test's source unless that was just shown, and what happened."""
    shown = set()
    for failure in failing:
        source = clip(source_of_test(failure, case.text) or _inherited_test(case, failure), 2000)
        yield failure.node_id, "" if source in shown else source, _account(failure, room)
        shown.add(source)


def _inherited_test(case: Case, failure: TestResult) -> str:
    """A test from a mixin or a base class is not where its id says, but its traceback finds it."""
    name = without_parameters(failure.node_id).rpartition("::")[2]
    frames = (frame for frame in failure.frames if frame.function == name)
    units = (u for f in frames for u in split_units(f.path, case.text(f.path)) if u.holds(f.path, f.line))
    return next((unit.text for unit in units), "")


def _first_line(failure: TestResult) -> str:
    return failure.message.partition("\n")[0]


def _account(failure: TestResult, room: int) -> str:
    detail = clip(failure.detail, min(room, 4000))
    return detail if _first_line(failure) in detail else f"{detail}\n{failure.message}".strip()
