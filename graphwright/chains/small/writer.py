"""Short prompts, and fresh samples in place of repairs.

A small model cannot plan, and gains nothing from reading an error. But one sample in a few is right, and the checks
can tell which. So files are outlined from the requirement, and only the function at fault is drawn again.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

from graphwright.chains.named_files import named_files
from graphwright.chains.plans import Plan
from graphwright.chains.replies import UnusableReply
from graphwright.chains.small import outline, script, tests
from graphwright.chains.small.blame import Fault, functions_at_fault
from graphwright.chains.small.brief import Brief
from graphwright.chains.small.layout import package_fronts, planned_paths
from graphwright.chains.small.sampler import TEMPERATURE, Draw, Sampler
from graphwright.chains.small.slips import without_slips
from graphwright.chains.small.statements import mention
from graphwright.chains.small.steps import Step
from graphwright.chains.writer import Failure, Writer, prompt, read_files
from graphwright.checks import verdict
from graphwright.checks.entry import find_entry
from graphwright.checks.mends import with_imports
from graphwright.checks.roles import is_source, is_test_file
from graphwright.checks.source import Files
from graphwright.checks.wording import WITH_RESULT
from graphwright.sandbox import clip
from graphwright.state import Check, PlannedFile

_OUTPUT_TOKENS_EACH_FILE = 1200
_MOST_HELPERS = 2


class _Style(NamedTuple):
    scope: Literal["function", "outline", "free"] = "function"
    with_notes: bool = True
    with_feedback: bool = False
    is_terse: bool = True
    is_new: bool = False  # its likeliest text has not been seen yet


# Another way of asking leads to other mistakes. Some faults lie outside any function, and an outline may misread
# the requirement, so every third sample is of a whole file.
_STYLES = (
    *(_Style(with_notes=False, is_new=True), _Style(with_feedback=True), _Style("free", is_new=True)),
    *(_Style(), _Style(with_notes=False), _Style("free", is_terse=False, is_new=True)),
    *(_Style(with_feedback=True), _Style(is_terse=False), _Style("outline")),
)


class SamplingWriter(Writer):
    repairs = 20
    drops_details = True

    async def plan(self) -> Plan:
        return Plan([PlannedFile(path=path, purpose="", signatures=[]) for path in planned_paths(self.spec)])

    async def write(self, plan: Sequence[PlannedFile], current: Files) -> None:
        for path in sorted(self.to_ask(plan), key=is_test_file):
            self.announce(path, "generating")
            if path.endswith(".py") and is_test_file(path):
                with suppress(UnusableReply):  # the project stands without them, unverified
                    self.written |= await self._tests(plan, path)
            else:
                self.written |= await self._whole(plan, self.written, path, Draw(tries=3), current.get(path, ""))
            self.announce(path, "generated")
        self.written |= package_fronts(self.written, self.spec)

    async def repair(self, failure: Failure) -> dict[str, str] | None:
        plan, files, attempt = failure.plan, failure.files, failure.attempt
        planned = [file["path"] for file in plan]
        suspects = [path for path in failure.suspects() if path in planned and not is_test_file(path)]
        if not suspects:
            return None
        briefs = {path: self._brief(plan, path) for path in suspects}
        faults = [fault for fault in functions_at_fault(failure, briefs) if self._may_redraw(fault)]
        style = _STYLES[(attempt - 1) % len(_STYLES)]
        is_greedy = style.is_new and attempt <= len(_STYLES) and self.profile.prefill
        draw = Draw(attempt, 0 if is_greedy else TEMPERATURE, is_terse=style.is_terse)
        if faults and style.scope == "function" and self.profile.prefill:
            path, function, finding = fault = faults[(attempt - attempt // 3 - 1) % len(faults)]
            self.announce(path, "repairing")
            notes = briefs[path].notes_for(function) * style.with_notes + fault.feedback * style.with_feedback
            steps = outline.one_function(briefs[path], files[path], function, notes)
            if WITH_RESULT in finding["message"]:
                steps = outline.with_result(files[path], function)
            return await self._sample(plan, files, path, steps, draw)
        named = [finding["path"] for check in failure.checks for finding in check["findings"]]
        paths = [fault.path for fault in faults] or [path for path in named if path in suspects] or suspects[::-1]
        path = paths[attempt // 3 % len(paths)]
        self.announce(path, "repairing")
        current = files[path] if path in self.spec.existing else ""
        if style.scope == "free":
            return await self._sample(plan, files, path, [outline.free(briefs[path], current)], draw, current)
        return await self._whole(plan, files, path, draw._replace(temperature=TEMPERATURE), current)

    def _may_redraw(self, fault: Fault) -> bool:
        """A function of the user's is left alone, unless the requirement is about it."""
        return fault.path not in self.spec.existing or bool(mention(fault.function.name).search(self.spec.requirement))

    def prefers(self, checks: Sequence[Check], best: Sequence[Check]) -> bool:
        """The first sample is the likeliest one, so a tie keeps it, unless it crashes where the other does not."""
        return (verdict.score(checks), -_crashes(checks)) > (verdict.score(best), -_crashes(best))

    def reason_to_stop(self, attempts: int, checks: Sequence[Check]) -> str:
        budget = _OUTPUT_TOKENS_EACH_FILE * min(2, max(1, len(named_files(self.spec.requirement))))
        if self.session.usage["output_tokens"] >= budget:
            return f"the {budget:,} tokens for samples are spent"
        first, *others = verdict.to_repair(checks)
        patience = 5 if first["passed"] > len(first["findings"]) else 9
        if first["name"] == verdict.MODEL_TESTS and not others and not _crashes(checks) and attempts >= patience:
            return "other samples did no better"  # by now a test is as likely to be wrong as the code
        return super().reason_to_stop(attempts, checks)

    def _brief(self, plan: Sequence[PlannedFile], path: str) -> Brief:
        return Brief(self.spec.requirement, path, [file["path"] for file in plan if is_source(file["path"])])

    async def _whole(
        self, plan: Sequence[PlannedFile], files: Files, path: str, draw: Draw, current: str
    ) -> dict[str, str]:
        brief = self._brief(plan, path)
        is_outlined = is_source(path) and self.profile.prefill and not current  # it would drop what a file holds
        steps = outline.outlined(brief, _earlier(plan, files, path)) if is_outlined else [outline.free(brief, current)]
        return await self._sample(plan, files, path, steps, draw, current)

    async def _sample(
        self, plan: Sequence[PlannedFile], files: Files, path: str, steps: Sequence[Step], draw: Draw, current: str = ""
    ) -> dict[str, str]:
        earlier = {name: clip(content, 1500) for name, content in _earlier(plan, files, path).items()}
        wanted = clip("\n".join(self.spec.user_tests.values()), 800)
        question = prompt("small_file", spec=self.spec, path=path, earlier=earlier, tests=wanted, current=current)
        sampler = Sampler(self.session, self.profile, question, path)
        for _ in range(_MOST_HELPERS + 1):
            sample = read_files(await sampler.fill(steps, draw), path, {path: current})
            for name in filter(is_source, sample):
                sample[name] = script.guarded(self._brief(plan, name), sample[name])
                if name not in self.spec.existing:  # there, what looks like a slip may be the user's own code
                    sample[name] = without_slips(sample[name], self.spec.requirement)
                sample[name] = with_imports(name, {**files, **sample})
            if not (self.profile.prefill and is_source(path) and (steps := outline.with_helper(sample.get(path, "")))):
                break
        return sample

    async def _tests(self, plan: Sequence[PlannedFile], path: str) -> dict[str, str]:
        entry = find_entry(self.written)
        sampler = Sampler(self.session, self.profile, prompt("small_tests", spec=self.spec), path)
        if entry is None or not self.profile.prefill:
            return read_files(await sampler.fill([outline.ONE_PIECE], tests.DRAW), path, {})
        content = await tests.write_tests(sampler, self._brief(plan, entry.path), self.written, entry)
        return {path: content} if content else {}


def _earlier(plan: Sequence[PlannedFile], files: Files, path: str) -> dict[str, str]:
    order = [file["path"] for file in plan]
    return {name: files[name] for name in order[: order.index(path)] if name in files}


def _crashes(checks: Sequence[Check]) -> int:
    """Failures raised in the project's own code, which say more than a wrong expected value does."""
    findings = (each for check in checks if check["name"] == verdict.MODEL_TESTS for each in check["findings"])
    return sum(bool(each["path"]) or "Traceback" in each["message"].partition("\n")[0] for each in findings)
