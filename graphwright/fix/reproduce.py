"""Turn a description or a log into a test that fails for the right reason."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import PurePosixPath

from langchain_core.messages import HumanMessage

from graphwright.checks.pytest_run import TestReport, TestResult
from graphwright.editing.linting import Ruff, linter_of
from graphwright.editing.locate import names, words
from graphwright.editing.replies import UnusableReply, read_artifacts, read_body
from graphwright.editing.templates import render
from graphwright.fix.first_run import RERUNS, find_flaky
from graphwright.fix.guard import Guard
from graphwright.fix.project import Patch
from graphwright.fix.proposals import CODE_CHARACTERS, Case, Proposer, excerpt, heading, select_code
from graphwright.fix.runner import Runner
from graphwright.judge.baseline import failures
from graphwright.models import Request
from graphwright.sandbox import clip
from graphwright.toolchains.python.source import module_name, syntax_error
from graphwright.toolchains.registry import is_test_file

TRIES = 3
_ASSERTIONS = ("AssertionError", "Failed")


class NotReproduced(Exception):
    """No test showed the bug. The message says what became of the last one."""


@dataclass(frozen=True)
class Reproduction:
    patch: Patch  # the new test
    targets: list[str]
    report: TestReport  # of the suite with it


class Reproducer:
    def __init__(self, case: Case, proposer: Proposer, runner: Runner, guard: Guard, baseline: TestReport) -> None:
        self._case = case
        self._proposer = proposer
        self._runner = runner
        self._guard = guard
        self._baseline = baseline
        self._tests = sorted(path for path in case.project.paths if is_test_file(path))

    async def reproduce(self) -> Reproduction:
        path, rejected = self._new_path(), list[tuple[str, str]]()
        session = self._proposer.session if self._proposer.profile.small else self._proposer.looking(self._case)
        for _ in range(TRIES):
            text = ""
            try:
                reply = await session.ask(self._request(path, rejected))
                text = reply.text
                if not reply.complete:
                    raise UnusableReply("the reply was cut off")
                return await self._prove(*self._read(text, path))
            except ValueError as error:
                rejected.append((clip(text, 2000), str(error)))
        raise NotReproduced(rejected[-1][1])

    def _new_path(self) -> str:
        """Beside the project's other tests, and named for the suspect."""
        collected = [test.partition("::")[0] for test in self._baseline.results]
        beside = next(filter(is_test_file, [*collected, *self._tests]), "tests/_")
        subject = self._case.suspects[0].unit.short_name.strip("_") or "bug"
        options = (
            PurePosixPath(beside).with_name(f"test_{subject}_regression{n if n > 1 else ''}.py") for n in count(1)
        )
        return next(str(path) for path in options if not (self._case.project.target / path).exists())

    def _request(self, path: str, rejected: Sequence[tuple[str, str]]) -> Request:
        case, best = self._case, self._case.suspects[0]
        if self._proposer.profile.small and best.unit.name and not self._runner.command:
            code = textwrap.dedent(excerpt(best.unit, best.line, 20).text)
            opening = f"from {module_name(best.unit.path)} import {best.unit.name.partition('.')[0]}"
            prompt = render(
                "graphwright.fix", "reproduce_small", story=clip(case.story, 600), code=code, opening=opening
            )
            prefill = f"```python\nimport pytest\n\n{opening}\n\n\ndef test_"
            temperature = 0.7 if rejected else 0
            stop = ["```", "\ndef "]
            return Request(
                [HumanMessage(prompt)], 200, prefill=prefill, stop=stop, temperature=temperature, sample=len(rejected)
            )
        clues = set(words(f"{case.story} {best.unit.path}"))
        model = max(self._tests, key=lambda test: len(clues.intersection(words(test))), default=None)
        prompt = render(
            "graphwright.fix",
            "reproduce",
            story=clip(case.story, min(self._proposer.room // 4, 8000)),
            shown=[(heading(case, u), u.text) for u in select_code(case, min(CODE_CHARACTERS, self._proposer.room))],
            model=model and (model, case.text(model)[:1500]),
            path=path,
            command=self._runner.own_command,
            rejected=rejected,
        )
        return Request([HumanMessage(prompt)], sample=len(rejected))

    def _read(self, reply: str, path: str) -> tuple[str, str]:
        artifacts = read_artifacts(reply)
        if artifacts is None:
            return path, read_body(reply, path)
        tests = [each for each in artifacts if is_test_file(each["path"])]
        if not tests:
            raise UnusableReply("the reply holds no test file")
        is_taken = (self._case.project.target / tests[0]["path"]).exists()  # existing tests are read-only
        return path if is_taken else tests[0]["path"], tests[0]["content"]

    async def _prove(self, path: str, content: str) -> Reproduction:
        error = path.endswith(".py") and syntax_error(content)
        if error and not await self._runner.compiles({path: content}, path):
            raise UnusableReply(f"the test is not valid Python: {error}")
        patch = await self._without_findings(path, content)
        report = await self._runner.run(patch, [path], trace=True, repeats=RERUNS)
        failing = failures(report)
        if not failing:
            raise UnusableReply("the test passes on the present code" if report.passes else "no test ran")
        for failure in failing.values() if not self._runner.command else ():
            if not self._shows_a_bug(failure, content):
                raise UnusableReply(f"the test fails for a reason of its own: {clip(failure.message, 400)}")
        if await find_flaky(self._runner, patch, list(failing), report):
            raise UnusableReply("the test fails only sometimes")
        self._guard.add_tests([path])
        self._runner.chosen.append(path)  # the project's settings may not collect it
        return Reproduction(patch, list(failing), report.merged(self._baseline))

    async def _without_findings(self, path: str, content: str) -> Patch:
        """A test's style is not worth another call, and must not fail the project's lint job either."""
        content = content if "pytest." in content else content.replace("import pytest\n\n", "", 1)
        codes = sorted({finding.code for finding in await self._guard.new_findings({path: content}, {})})
        linter = "ruff" if isinstance(linter_of(self._case.project.files, path), Ruff) else "flake8"
        return {path: f"# {linter}: noqa: {', '.join(codes)}\n{content}" if codes else content}

    def _shows_a_bug(self, failure: TestResult, content: str) -> bool:
        """It must fail by an assertion about the project's code, or by an exception from inside that code."""
        if failure.outcome != "failed":
            return False
        # Only Python's runners say what a test ran.
        if not failure.path.endswith(".py") or any(self._guard.may_change(frame.path) for frame in failure.frames):
            return True
        modules = {part for each in self._case.suspects for part in module_name(each.unit.path).split(".")}
        ran_code = any(not is_test_file(call.path) for call in failure.covered)
        return failure.exception in _ASSERTIONS and (ran_code or not modules.isdisjoint(names(content)))


def is_about(story: str, case: Case, failing: Sequence[TestResult]) -> bool:
    """False when the story names a function of the project, and the failing tests ran other code only."""
    spelt_as_code = set(re.findall(r"\w+(?=\()|(?<=`)\w+|(?<=, in )\w+|\b[^\W_]+_\w+", story))
    named = spelt_as_code & {suspect.unit.short_name for suspect in case.suspects}
    ran = {call.function for failure in failing for call in failure.covered}
    names_a_test = any(failure.node_id.rpartition("::")[2] in story for failure in failing)
    return not named or not ran or names_a_test or not named.isdisjoint(ran)
