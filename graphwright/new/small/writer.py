"""For a model of 3B parameters or fewer: short prompts, and fresh samples in place of repairs.

Such a model cannot plan, and gains nothing from reading an error. But one sample in a few is right, and the checks
can tell which. So the files come from the requirement, and only the function at fault is drawn again.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath
from typing import NamedTuple

from langchain_core.messages import AIMessage, HumanMessage, SystemMessage

from graphwright.checks import results
from graphwright.checks.conventions import in_test_folder
from graphwright.checks.tree import Files
from graphwright.editing.replies import UnusableReply
from graphwright.judge import verdict
from graphwright.models import Request
from graphwright.new.plans import Plan
from graphwright.new.small import openings
from graphwright.new.small.blame import Function, functions_at_fault
from graphwright.new.small.layout import package_fronts, planned_paths
from graphwright.new.small.named_files import named_files
from graphwright.new.small.openings import Opening
from graphwright.new.small.slips import with_main_called, without_slips
from graphwright.new.small.tests import outline_tests
from graphwright.new.small.wording import missing_details
from graphwright.new.writer import Failure, Writer, empty_markers, prompt, read_files
from graphwright.sandbox import clip
from graphwright.state import Check, PlannedFile
from graphwright.toolchains.python.entry import find_entry
from graphwright.toolchains.python.roles import is_source
from graphwright.toolchains.python.source import syntax_error
from graphwright.toolchains.registry import is_test_file

_ROLE = "You are an expert programmer."
# Left to itself, a small model spends half its tokens on docstrings, and then enforces the rules that it made up there.
_TERSE_EXCHANGE = (
    HumanMessage("Make shapes.py with square(side), the area of a square.\n\nWrite the complete shapes.py."),
    AIMessage("```python\ndef square(side):\n    return side * side\n```"),
)
_OUTPUT_TOKENS_EACH_FILE = 1100
_LINE_TOKENS = 60
_TEMPERATURE = 0.8
_TRIES = 3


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
        if failure.unwritten:
            path = failure.unwritten[0]
            current = self.spec.existing.get(path, "")
            question = self._question(failure.plan, failure.files, path, current)
            draw = Draw(failure.attempt * _TRIES, _TEMPERATURE)
            return await self._sample(question, path, self._opening(failure.plan, path, current), draw, current)
        suspects = [
            path
            for path in failure.suspects()
            if not is_test_file(path, failure.files[path]) and not path.endswith(".txt")
        ]
        if not suspects:
            return None
        places = [place for place in functions_at_fault(failure, suspects) if self._may_redraw(*place)]
        existing = {path: failure.files[path] for path in suspects if path in self.spec.existing}
        round_number, is_odd = divmod(failure.attempt, 2)
        draw = Draw(failure.attempt * _TRIES, _TEMPERATURE)
        if places and is_odd and self.profile.prefill:
            path, function = places[round_number % len(places)]
            opening = openings.for_function(failure.files[path], function)
        else:  # some faults lie outside any function, so every other sample is of a whole file
            is_named = any(finding["path"] for check in failure.checks for finding in check["findings"])
            path = suspects[0 if is_named else -(1 + round_number % len(suspects))]
            opening = self._opening(failure.plan, path, existing.get(path, ""))
            if failure.attempt % 4 == 2:  # another style leads to other mistakes
                draw = Draw(draw.number, _TEMPERATURE if failure.attempt > 2 else 0, terse=False)
        self.announce(path, "repairing")
        current = existing.get(path, "")
        question = self._question(failure.plan, failure.files, path, current)
        sample = await self._sample(question, path, opening, draw, current)
        for file in failure.plan:
            if failure.is_rewritable_test(file["path"]):  # the first sample may have offered nothing to test
                sample |= await self._tests(file["path"], {**failure.files, **sample})
        return sample

    async def wrong_tests(self, files: Files, failing: Sequence[str], some_pass: bool) -> dict[str, str]:
        """Such a model is too weak to referee, and its tests are wrong as often as its code."""
        return dict.fromkeys(failing if some_pass else (), "it fails, and either it or the code is wrong")

    async def mends(self, files: Files) -> dict[str, str]:
        # In a file that exists, what looks like a slip may be the user's own code.
        fresh = [path for path in files if is_source(path, files[path]) and path not in self.spec.existing]
        mended = {path: text for path in fresh if (text := without_slips(files[path])) != files[path]}
        return mended | await super().mends({**files, **mended})

    def own_checks(self, files: Files) -> list[Check]:
        if not any(map(is_source, files)):
            return []
        return [results.result(results.WORDING, missing_details(self.spec.requirement, files))]

    def _may_redraw(self, path: str, function: Function) -> bool:
        """A function of the user's is left alone, unless the requirement is about it."""
        return path not in self.spec.existing or bool(re.search(rf"(?a)\b{function.name}\b", self.spec.requirement))

    def prefers(self, checks: Sequence[Check], best: Sequence[Check]) -> bool:
        """The first sample is the likeliest one, so a tie keeps it, unless it crashes where the other does not."""
        return (verdict.score(checks), -_crashes(checks)) > (verdict.score(best), -_crashes(best))

    def reason_to_stop(self, attempts: int, checks: Sequence[Check]) -> str:
        budget = _OUTPUT_TOKENS_EACH_FILE * min(2, max(1, len(named_files(self.spec.requirement))))
        if self.session.usage["output_tokens"] >= budget:
            return f"the {budget:,} tokens for samples are spent"
        only_its_own = [check["name"] for check in verdict.to_repair(checks)] == [results.MODEL_TESTS]
        is_suspect = _crashes(checks) or not any(check["passed"] for check in checks)
        if only_its_own and attempts >= (8 if is_suspect else 3):  # its tests are wrong as often as its code
            return "other samples did no better"
        return super().reason_to_stop(attempts, checks)

    def _opening(self, plan: Sequence[PlannedFile], path: str, current: str) -> Opening:
        if current:  # it may hold anything, so nothing but the fence ends it
            return Opening(stop=("```",), tokens=Opening.tokens + len(current) // 2)
        sources = [file["path"] for file in plan if is_source(file["path"])]
        return openings.for_source(self.spec.requirement, path, is_entry=sources[-1:] == [path])

    def _question(self, plan: Sequence[PlannedFile], files: Files, path: str, current: str = "") -> str:
        order = [file["path"] for file in plan]
        earlier = {
            name: clip(files[name], 1500)
            for name in order[: order.index(path) if path in order else 0]
            if name in files
        }
        tests = clip("\n".join(self.spec.user_tests.values()), 800)
        return prompt("small_file", spec=self.spec, path=path, earlier=earlier, tests=tests, current=current)

    async def _first_usable(self, plan: Sequence[PlannedFile], path: str, current: str) -> dict[str, str]:
        question, opening = self._question(plan, self.written, path, current), self._opening(plan, path, current)
        for draw in (Draw(), Draw(1, _TEMPERATURE)):
            with suppress(UnusableReply):
                return await self._sample(question, path, opening, draw, current)
        # Perhaps it was no loop, and the file is simply long.
        longer = replace(opening, tokens=3 * opening.tokens)
        return await self._sample(question, path, longer, Draw(2, _TEMPERATURE), current)

    async def _sample(
        self, question: str, path: str, opening: Opening, draw: Draw, current: str = ""
    ) -> dict[str, str]:
        text = await self._continue(question, path, opening, draw)
        files = read_files(f"{text.rstrip()}\n{opening.closing}", path, {path: current})
        if path in files and not current and "def main():" in opening.text:
            files[path] = with_main_called(files[path])
        return files

    async def _continue(self, question: str, path: str, opening: Opening, draw: Draw) -> str:
        suffix = PurePosixPath(path).suffix
        prefill = f"```{'python' if suffix == '.py' else suffix[1:]}\n{opening.text}"
        request = Request(
            [SystemMessage(_ROLE), *(_TERSE_EXCHANGE if draw.terse else ()), HumanMessage(question)],
            opening.tokens,
            prefill=prefill,
            stop=opening.stop,
            temperature=draw.temperature,
            sample=draw.number,
        )
        reply = await self.session.ask(request)
        if not reply.complete:
            raise UnusableReply(f"the reply for {path} was cut off before its end")
        return reply.text

    async def _tests(self, path: str, files: Files) -> dict[str, str]:
        """Tests written a line at a time, from the requirement alone. The project stands without them, unverified."""
        entry = find_entry(files)
        question = prompt("small_tests", spec=self.spec)
        if entry is None or not self.profile.prefill:
            with suppress(UnusableReply):
                return await self._sample(question, path, Opening(), Draw(terse=False))
            return {}
        heading, outlines = outline_tests(self.spec.requirement, files, entry)
        content = heading
        calls: set[str] = set()  # one made twice can only repeat or contradict itself
        for outline in outlines:
            # Shown the earlier tests, it varies a plain use, but copies them whatever a claim says.
            above = heading if outline.claim else content
            test = f"\n\ndef test_{len(calls) + 1}({outline.parameters}):"
            test += f"\n    # {outline.claim}" if outline.claim else ""
            with suppress(UnusableReply):
                body = await self._lines(question, path, above + test, outline.lines)
                call = body.rpartition("==")[0] or body
                if call not in calls and not syntax_error(test + body):
                    content += f"{test}{body}\n"
                    calls.add(call)
        return {path: content} if calls else {}

    async def _lines(self, question: str, path: str, above: str, starts: Sequence[str]) -> str:
        body = ""
        for start in starts:
            opening = Opening(f"{above}{body}\n    {start}", ("```", "\n"), tokens=_LINE_TOKENS)
            text = await self._continue(question, path, opening, Draw(terse=False))  # or it tests the sample, too
            body = text.partition("\n")[2][len(above) :].rstrip()
        return body


def _crashes(checks: Sequence[Check]) -> int:
    """Failures raised in the project's own code, which say more than a wrong expected value does."""
    return sum(
        bool(each["path"]) for check in checks if check["name"] == results.MODEL_TESTS for each in check["findings"]
    )
