"""For a model of 3B parameters or fewer: short prompts, and fresh samples in place of repairs.

Such a model cannot plan, and gains nothing from reading an error. But one sample in a few is right, and the checks
can tell which. So the files come from the requirement, and only the function at fault is drawn again.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath
from typing import NamedTuple

from langchain_core.messages import HumanMessage, SystemMessage

from graphwright.checks import results
from graphwright.checks.conventions import in_test_folder
from graphwright.checks.tree import Files
from graphwright.editing.replies import UnusableReply
from graphwright.judge import verdict
from graphwright.models import Request
from graphwright.new import agreement
from graphwright.new.plans import Plan
from graphwright.new.small import openings
from graphwright.new.small.blame import Function, functions_at_fault
from graphwright.new.small.layout import package_fronts, planned_paths
from graphwright.new.small.named_files import named_files
from graphwright.new.small.openings import Opening
from graphwright.new.small.test_writing import filled_in
from graphwright.new.small.tests import outline_tests
from graphwright.new.small.wording import missing_details
from graphwright.new.writer import Failure, Writer, empty_markers, prompt, read_files
from graphwright.sandbox import clip
from graphwright.state import Check, PlannedFile
from graphwright.toolchains.python.entry import find_entry
from graphwright.toolchains.python.roles import is_source
from graphwright.toolchains.registry import is_test_file

_ROLE = "You are an expert programmer."
# Left to itself, a small model spends half its tokens on docstrings, and then enforces the rules that it made up there.
_TERSE_ROLE = f"{_ROLE} You write short code, with no comments or docstrings."
_OUTPUT_TOKENS_EACH_FILE = 900
_TEMPERATURE = 1.0
_TRIES = 3
_SHOWN_CHARACTERS = 2000  # of each earlier file


class Question(NamedTuple):
    text: str
    reply_so_far: str = ""  # the files before the one that is asked for


class Draw(NamedTuple):
    number: int = 0  # the seed
    temperature: float = 0
    terse: bool = True


class SamplingWriter(Writer):
    repairs = 12
    is_doubted = True

    async def plan(self) -> Plan:
        return Plan([PlannedFile(path=path, purpose="", signatures=[]) for path in planned_paths(self.spec)])

    async def write(self, plan: Sequence[PlannedFile], current: Files) -> None:
        for path in sorted(self.to_ask(plan), key=in_test_folder):
            with self.writing(path):
                if path.endswith(".py") and is_test_file(path) and self.written:
                    self.written |= await self._tests(path, self.written)
                else:
                    self.written |= await self._first_usable(plan, path, current.get(path, ""))
            if self.unwritten and not self.written:  # the later files would have nothing to build on
                return
        self.written |= {path: text for path, text in empty_markers(plan).items() if path not in self.spec.existing}
        self.written |= package_fronts(self.written, self.spec)

    async def repair(self, failure: Failure) -> dict[str, str] | None:
        if not (choice := self._to_redraw(failure)):
            return None
        path, function = choice
        current = failure.files.get(path, self.spec.existing[path]) if path in self.spec.existing else ""
        if function:
            opening = openings.for_function(failure.files[path], function)
        else:
            opening = self._opening(failure.plan, failure.files, path, current)
        # Another style leads to other mistakes.
        draw = Draw(failure.attempt * _TRIES, _TEMPERATURE, terse=failure.attempt % 4 != 0)
        self.announce(path, "repairing")
        question = self._question(failure.plan, failure.files, path, current)
        sample = await self._sample(question, path, opening, draw, current)
        sample |= self._fronts(failure, sample)
        for file in failure.plan if not failure.unwritten else ():
            if failure.is_rewritable_test(file["path"]):  # the first sample may have offered nothing to test
                sample |= await self._tests(file["path"], {**failure.files, **sample})
        return sample

    def _to_redraw(self, failure: Failure) -> tuple[str, Function | None] | None:
        """A file, and the one function of it. Some faults lie outside any, so every other sample is of a whole file."""
        if failure.unwritten:
            return failure.unwritten[0], None
        suspects = [
            path
            for path in failure.suspects()
            if not is_test_file(path, failure.files[path]) and not path.endswith(".txt")
        ]
        if not suspects:
            return None
        places = [place for place in functions_at_fault(failure, suspects) if self._may_redraw(*place)]
        round_number, is_odd = divmod(failure.attempt, 2)
        if places and is_odd and self.profile.prefill and not self.is_vote(failure.files, failure.checks):
            return places[round_number % len(places)]
        is_named = any(finding["path"] for check in failure.checks for finding in check["findings"])
        return suspects[0 if is_named else -(1 + round_number % len(suspects))], None

    async def wrong_tests(self, files: Files, failing: Sequence[str], some_pass: bool) -> dict[str, str]:
        """Such a model is too weak to referee, and its tests are wrong as often as its code."""
        return dict.fromkeys(failing if some_pass else (), "it fails, and either it or the code is wrong")

    def is_vote(self, files: Files, checks: Sequence[Check]) -> bool:
        """Not where a sample is begun from a file of the user's, as all the others were."""
        is_new = not any(is_source(path) and path in self.spec.existing for path in files)
        return is_new and agreement.is_put_to_vote(files, checks)

    def own_checks(self, files: Files) -> list[Check]:
        if not any(map(is_source, files)):
            return []
        return [results.result(results.WORDING, missing_details(self.spec.requirement, files))]

    def _fronts(self, failure: Failure, sample: Files) -> dict[str, str]:
        """The `__init__.py` files that we wrote, where the new sample defines other names."""
        planned = {file["path"] for file in failure.plan}
        files = {path: text for path, text in {**failure.files, **sample}.items() if path in planned}
        return {
            path: text for path, text in package_fronts(files, self.spec).items() if text != failure.files.get(path)
        }

    def _may_redraw(self, path: str, function: Function) -> bool:
        """A function of the user's is left alone, unless the requirement is about it."""
        return path not in self.spec.existing or bool(re.search(rf"(?a)\b{function.name}\b", self.spec.requirement))

    def prefers(self, checks: Sequence[Check], best: Sequence[Check]) -> bool:
        """The first sample is the likeliest one, so a tie keeps it, unless it crashes where the other does not."""
        new, old = ((verdict.score(each), -len(agreement.crashes(each))) for each in (checks, best))
        return new > old

    def reason_to_stop(self, attempts: int, checks: Sequence[Check]) -> str:
        budget = _OUTPUT_TOKENS_EACH_FILE * min(2, max(1, len(named_files(self.spec.requirement))))
        if self.session.usage["output_tokens"] >= budget:
            return f"the {budget:,} tokens for samples are spent"
        only_its_own = [check["name"] for check in verdict.to_repair(checks)] == [results.MODEL_TESTS]
        is_suspect = agreement.crashes(checks) or not any(check["passed"] for check in checks)
        if only_its_own and attempts >= (8 if is_suspect else 4):  # its tests are often wrong too
            return "other samples did no better"
        return super().reason_to_stop(attempts, checks)

    def _opening(self, plan: Sequence[PlannedFile], files: Files, path: str, current: str) -> Opening:
        if current:  # it may hold anything, so nothing but the fence ends it
            return Opening(stop=("```",), tokens=Opening.tokens + len(current) // 2)
        sources = _sources(plan)
        opening = openings.for_source(self.spec.requirement, path, is_entry=sources[-1:] == [path])
        if path not in sources or not self.profile.prefill:
            return opening
        opening = replace(opening, imports=openings.imports_from(_earlier(plan, files, path)))
        # Begun at a definition, it has no place for imports. So that is for where it would stray, or can borrow them.
        first = openings.first_definition(self.spec.requirement, path, sources)
        if first and not opening.text and sources[1:]:
            return replace(opening, text=f"\n\n{first}" if opening.imports else first)
        if first and not opening.text and path in files:
            return replace(opening, text=openings.imports_of(files[path]) + first)
        return opening

    def _question(self, plan: Sequence[PlannedFile], files: Files, path: str, current: str = "") -> Question:
        """Where it can, the model writes all the files as one reply. Asked for one file, it puts everything in that."""
        earlier = {name: clip(text, _SHOWN_CHARACTERS) for name, text in _earlier(plan, files, path).items()}
        tests = clip("\n".join(self.spec.user_tests.values()), 800)
        ask = partial(prompt, "small_file", spec=self.spec, path=path, tests=tests, current=current)
        sources = _sources(plan)
        if current or not (self.profile.prefill and sources[1:] and path in sources):
            return Question(ask(wanted=[path], earlier=earlier))
        above = "".join(f"{name}:\n{_fence(name)}{text}```\n\n" for name, text in earlier.items())
        return Question(ask(wanted=sources, earlier={}), f"{above}{path}:\n")

    async def _first_usable(self, plan: Sequence[PlannedFile], path: str, current: str) -> dict[str, str]:
        question, opening = (
            self._question(plan, self.written, path, current),
            self._opening(plan, self.written, path, current),
        )
        for draw in (Draw(), Draw(1, _TEMPERATURE)):
            with suppress(UnusableReply):
                return await self._sample(question, path, opening, draw, current)
        # Perhaps it was no loop, and the file is simply long.
        longer = replace(opening, tokens=3 * opening.tokens)
        return await self._sample(question, path, longer, Draw(2, _TEMPERATURE), current)

    async def _sample(
        self, question: Question, path: str, opening: Opening, draw: Draw, current: str = ""
    ) -> dict[str, str]:
        if opening.pause and self.profile.prefill:
            up_to_pause = replace(opening, stop=(*opening.stop, opening.pause))
            arguments = await self._continue(question, path, up_to_pause, draw)
            opening = openings.after_arguments(opening, arguments, self.spec.requirement)
        added = await self._continue(question, path, opening, draw)
        text = f"{_begun(path, opening)}{added}" if self.profile.prefill else added
        files = read_files(f"{text.rstrip()}\n{opening.closing}", path, {path: current})
        if path in files and not current:
            files[path] = openings.finished(files[path], opening)
        return files

    async def _continue(self, question: Question, path: str, opening: Opening, draw: Draw) -> str:
        """What the model adds to the opening. Where it cannot be given one, its whole reply."""
        request = Request(
            [SystemMessage(_TERSE_ROLE if draw.terse else _ROLE), HumanMessage(question.text)],
            opening.tokens,
            prefill=question.reply_so_far + _begun(path, opening),
            stop=opening.stop,
            temperature=draw.temperature,
            sample=draw.number,
        )
        reply = await self.session.ask(request)
        added = reply.text.removeprefix(request.prefill) if self.profile.prefill else reply.text
        if not reply.complete:
            raise UnusableReply(f"the reply for {path} was cut off before its end")
        return added

    async def _tests(self, path: str, files: Files) -> dict[str, str]:
        """Tests written a line at a time, from the requirement alone. The project stands without them, unverified."""
        entry = find_entry(files)
        question = Question(prompt("small_tests", spec=self.spec))
        if entry is None or not self.profile.prefill:
            with suppress(UnusableReply):
                return await self._sample(question, path, Opening(), Draw())
            return {}
        go_on = partial(self._continue, question, path, draw=Draw())
        content = await filled_in(outline_tests(self.spec.requirement, files, entry, path), go_on)
        return {path: content} if content else {}


def _sources(plan: Sequence[PlannedFile]) -> list[str]:
    return [file["path"] for file in plan if is_source(file["path"])]


def _fence(path: str) -> str:
    suffix = PurePosixPath(path).suffix
    return f"```{'python' if suffix == '.py' else suffix[1:]}\n"


def _begun(path: str, opening: Opening) -> str:
    return f"{_fence(path)}{opening.imports}{opening.text}"


def _earlier(plan: Sequence[PlannedFile], files: Files, path: str) -> dict[str, str]:
    order = [file["path"] for file in plan]
    return {name: files[name] for name in order[: order.index(path) if path in order else 0] if name in files}
