"""For a model of 3B parameters or fewer: short prompts, and fresh samples in place of repairs.

Such a model cannot plan, and gains nothing from reading an error. But one sample in a few is right, and the checks
can tell which. So the files come from the requirement, and only the function at fault is drawn again.
"""

import ast
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath
from typing import NamedTuple

from langchain_core.messages import BaseMessage

from graphwright.chains.named_files import named_files
from graphwright.chains.plans import Plan
from graphwright.chains.replies import UnusableReply
from graphwright.chains.small import openings, styles
from graphwright.chains.small.brief import Brief
from graphwright.chains.small.layout import package_fronts, planned_paths
from graphwright.chains.small.openings import Opening
from graphwright.chains.small.slips import without_slips
from graphwright.chains.small.styles import BARE, Style, styles_for
from graphwright.chains.small.tests import outline_tests
from graphwright.chains.writer import Failure, Writer, prompt, read_files
from graphwright.checks import verdict
from graphwright.checks.entry import find_entry
from graphwright.checks.roles import is_source, is_test_file
from graphwright.checks.source import Files, parse, syntax_error
from graphwright.models import Request
from graphwright.sandbox import clip
from graphwright.state import Check, PlannedFile

Function = ast.FunctionDef | ast.AsyncFunctionDef

_OUTPUT_TOKENS_EACH_FILE = 1100
_LINE_TOKENS = 60
_TEMPERATURE = 0.8


class Draw(NamedTuple):
    style: Style = BARE
    seed: int = 0
    temperature: float = 0


def _draw(attempt: int, ways: Sequence[Style]) -> Draw:
    """Odd attempts take each style's likeliest text in turn. The others, and all after that, are left to chance."""
    round_number, is_odd = divmod(attempt, 2)
    if is_odd and round_number + 1 < len(ways):
        return Draw(ways[round_number + 1])
    return Draw(ways[(round_number - 1) % len(ways)], attempt + 1, _TEMPERATURE)


class SamplingWriter(Writer):
    repairs = 12
    is_doubted = True

    async def plan(self) -> Plan:
        return Plan([PlannedFile(path=path, purpose="", signatures=[]) for path in planned_paths(self.spec)])

    async def write(self, plan: Sequence[PlannedFile], current: Files) -> None:
        for path in sorted(self.to_ask(plan), key=is_test_file):
            self.announce(path, "generating")
            if path.endswith(".py") and is_test_file(path):
                self.written |= await self._tests(path, self.written)
            else:
                self.written |= await self._first_usable(plan, path, current.get(path, ""))
            self.announce(path, "generated")
        self.written |= package_fronts(self.written, self.spec)

    async def repair(self, failure: Failure) -> dict[str, str] | None:
        suspects = [path for path in failure.suspects() if not is_test_file(path) and not path.endswith(".txt")]
        if not suspects:
            return None
        places = [place for place in _functions_at_fault(failure, suspects) if self._may_redraw(*place)]
        round_number, is_odd = divmod(failure.attempt, 2)
        function = None
        if places and not is_odd and self.profile.prefill:
            path, function = places[(round_number - 1) % len(places)]
        else:  # some faults lie outside any function, so every other sample is of a whole file
            named = [finding["path"] for check in failure.checks for finding in check["findings"]]
            likely = [path for path in suspects if path in named] or [path for path, _ in places] or suspects[::-1]
            path = likely[round_number % len(likely)]
        brief, files = self._brief(failure.plan, path), failure.files
        current = files[path] if path in self.spec.existing else ""
        opening = openings.for_function(files[path], function) if function else self._opening(brief, files, current)
        draw = _draw(failure.attempt, styles_for(brief.kind, bool(current)))
        self.announce(path, "repairing")
        sample = await self._sample(brief, files, opening, draw, current)
        for tests in filter(failure.is_rewritable_test, brief.plan):  # the first sample offered nothing to test
            sample |= await self._tests(tests, {**files, **sample})
        return sample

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
        only_its_own = [check["name"] for check in verdict.to_repair(checks)] == [verdict.MODEL_TESTS]
        is_suspect = _crashes(checks) or not any(check["passed"] for check in checks)
        if only_its_own and attempts >= (8 if is_suspect else 3):  # its tests are wrong as often as its code
            return "other samples did no better"
        return super().reason_to_stop(attempts, checks)

    async def _first_usable(self, plan: Sequence[PlannedFile], path: str, current: str) -> dict[str, str]:
        brief = self._brief(plan, path)
        opening = self._opening(brief, self.written, current)
        ways = styles_for(brief.kind, bool(current))
        for style in ways[:2]:
            with suppress(UnusableReply):
                return await self._sample(brief, self.written, opening, Draw(style), current)
        # Perhaps it was no loop, and the file is simply long.
        longer = replace(opening, tokens=3 * opening.tokens)
        return await self._sample(brief, self.written, longer, Draw(ways[0], 1, _TEMPERATURE), current)

    def _brief(self, plan: Sequence[PlannedFile], path: str) -> Brief:
        return Brief(self.spec.requirement, path, [file["path"] for file in plan])

    def _opening(self, brief: Brief, files: Files, current: str) -> Opening:
        if current:  # it may hold anything, so nothing but the fence ends it
            return Opening(stop=("```",), tokens=Opening.tokens + len(current) // 2)
        return openings.for_source(brief, brief.earlier(files))

    async def _sample(self, brief: Brief, files: Files, opening: Opening, draw: Draw, current: str) -> dict[str, str]:
        question = styles.question(
            draw.style,
            brief.requirement if current or draw.style == BARE else brief.text,  # in case its share was misread
            brief.path,
            guidance=self.spec.guidance,
            earlier={name: clip(content, 1500) for name, content in brief.earlier(files).items()},
            tests=clip("\n".join(self.spec.user_tests.values()), 800),
            current=current,
        )
        text = await self._continue(styles.conversation(draw.style, question), brief.path, opening, draw)
        sample = read_files(f"{text.rstrip()}\n{opening.closing}", brief.path, {brief.path: current})
        # In a file that exists, what looks like a slip may be the user's own code.
        fresh = [name for name in sample if is_source(name) and name not in self.spec.existing]
        return sample | {name: without_slips(sample[name], replace(brief, path=name)) for name in fresh}

    async def _continue(self, messages: Sequence[BaseMessage], path: str, opening: Opening, draw: Draw) -> str:
        suffix = PurePosixPath(path).suffix
        prefill = f"```{'python' if suffix == '.py' else suffix[1:]}\n{opening.text}"
        request = Request(
            messages, opening.tokens, prefill=prefill, stop=opening.stop, temperature=draw.temperature, sample=draw.seed
        )
        reply = await self.session.ask(request)
        if not reply.complete:
            raise UnusableReply(f"the reply for {path} was cut off before its end")
        return reply.text

    async def _tests(self, path: str, files: Files) -> dict[str, str]:
        """Tests written a line at a time, from the requirement alone. The project stands without them, unverified."""
        entry = find_entry(files)
        question = styles.conversation(BARE, prompt("small_tests", spec=self.spec))  # or it tests the example too
        if entry is None or not self.profile.prefill:
            with suppress(UnusableReply):
                return read_files(await self._continue(question, path, Opening(), Draw()), path, {})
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

    async def _lines(self, question: Sequence[BaseMessage], path: str, above: str, starts: Sequence[str]) -> str:
        body = ""
        for start in starts:
            opening = Opening(f"{above}{body}\n    {start}", ("```", "\n"), tokens=_LINE_TOKENS)
            text = await self._continue(question, path, opening, Draw())
            body = text.partition("\n")[2][len(above) :].rstrip()
        return body


def _crashes(checks: Sequence[Check]) -> int:
    """Failures raised in the project's own code, which say more than a wrong expected value does."""
    return sum(
        bool(each["path"]) for check in checks if check["name"] == verdict.MODEL_TESTS for each in check["findings"]
    )


def _functions_at_fault(failure: Failure, suspects: list[str]) -> list[tuple[str, Function]]:
    """For each finding, the innermost function of its traceback, or else those that it calls by name or by route."""
    functions = [
        (path, node)
        for path in suspects
        for parent in parse(failure.files[path]).body
        for node in (parent.body if isinstance(parent, ast.ClassDef) else [parent])
        if isinstance(node, Function) and node.body[0].lineno > node.lineno
    ]
    places = []
    findings = [finding for check in failure.checks for finding in check["findings"]]
    for finding in [finding for finding in findings if finding["path"]] or findings:
        message = finding["message"]
        numbers = re.findall(rf"(?:^line |{re.escape(finding['path'])}:)(\d+)", message) if finding["path"] else []
        line = int(numbers[-1]) if numbers else 0
        inside = [(p, f) for p, f in functions if p == finding["path"] and f.lineno <= line <= (f.end_lineno or 0)]
        places += inside if line else [(path, each) for path, each in functions if _is_mentioned(each, message)]
    return list(dict.fromkeys(places))


def _is_mentioned(function: Function, message: str) -> bool:
    routes = re.findall(r"""["'](/[\w-]+)""", " ".join(map(ast.unparse, function.decorator_list)))
    return bool(re.search(rf"\b{function.name}\(", message)) or any(route in message for route in routes)
