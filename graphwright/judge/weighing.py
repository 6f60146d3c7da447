"""From what was seen after a change, and before it, to the checks that count."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from graphwright.checks import results
from graphwright.checks.node_ids import is_within
from graphwright.judge import baseline, guard
from graphwright.judge.examination import Examination
from graphwright.judge.suites import Suite, as_check
from graphwright.phrases import name_some
from graphwright.state import Baseline, Check, Finding, Gap
from graphwright.toolchains.registry import part_of


@dataclass
class Weighing:
    seen: Examination
    before: Baseline
    changed: Collection[str] | None  # None where the folder itself is judged

    def other_checks(self) -> list[Check]:
        if self.seen.terms.is_scaffold:
            return self.seen.checks
        return [self._less_old_findings(check) for check in self.seen.checks]

    def test_checks(self) -> list[Check]:
        """One run of a part's suite holds both the user's tests and the model's."""
        seen, checks = self.seen, []
        has_run = bool(seen.suite.report.output or seen.suite.report.results)
        had_tests = self.changed is None or any(part.toolchain.test_files(part.users_files) for part in seen.parts)
        users = seen.users_suite.only(self._is_users, with_problem=had_tests)
        models = seen.suite.only(self._is_models, with_problem=not had_tests or bool(self._rewritten))
        if has_run and had_tests and (users.is_filled or self.before["passed"] or self.changed is None):
            checks.append(self._users_check(users))
        if models.is_filled or (has_run and not had_tests):
            checks.append(as_check(results.MODEL_TESTS, models, proves=self._proves))
        if self._altered and seen.terms.may_change_tests:
            reason = f"the change alters your tests in {name_some(self._altered)}"
            checks.append(results.skipped(results.FAIR_PLAY, reason, "proof"))
        return checks

    @cached_property
    def _altered(self) -> list[str]:
        change = (self.seen.users_files, self.seen.files, self.changed or ())
        return [*guard.altered_tests(*change), *guard.altered_inline_tests(*change)]

    @property
    def _rewritten(self) -> list[str]:
        """Test files that were run twice: as the user wrote them, and as the model did."""
        return [] if self.seen.terms.may_change_tests else self._altered

    @cached_property
    def _known(self) -> set[str]:
        tests = (*self.before["passed"], *self.before["failed"], *self.before["unrun"])
        return set(map(baseline.without_parameters, tests))

    def _is_given(self, test: str) -> bool:
        """These have runs and checks of their own."""
        terms = self.seen.terms
        return _file(test) in terms.user_tests or _file(test) in terms.examples

    def _is_users(self, test: str) -> bool:
        if self.changed is None or self._is_given(test):
            return self.changed is None
        if _file(test) in self.seen.users_files and (_file(test) not in self.changed or _file(test) == test):
            return True
        return baseline.without_parameters(test) in self._known

    def _is_models(self, test: str) -> bool:
        return not self._is_given(test) and (_file(test) in self._rewritten or not self._is_users(test))

    def _proves(self, test: str) -> bool:
        part = part_of(self.seen.parts, test)
        return part is not None and part.toolchain.proves(part.files, part.own_path(test))

    def _users_check(self, suite: Suite) -> Check:
        before, report, terms = self.before, suite.report, self.seen.terms
        worse = {
            **dict.fromkeys(baseline.hidden(before, report), "it failed before the change, and now it is skipped"),
            **dict.fromkeys(baseline.lost(before, report), "it passed before the change, and now it does not run"),
        }
        exempt = self._altered if terms.may_change_tests else []
        counted = [test for test in worse if not self._is_given(test) and _file(test) not in exempt]
        check = as_check(
            results.OWN_TESTS,
            suite,
            proves=self._proves,
            excused=[test for test in baseline.predating(before, report) if not terms.is_job(test)],
            further=[Finding(path="", test=test, message=worse[test]) for test in counted],
        )
        # Tests that were there before say nothing of files that a change only adds, unless those mend one.
        only_adds = self.changed and not any(path in self.seen.users_files for path in self.changed)
        if only_adds and not any(is_within(test, old) for old in before["failed"] for test in report.passes):
            check["passed"] = 0
        return check

    def _less_old_findings(self, check: Check) -> Check:
        """A folder that did not install or start before is no worse for the change, and no nearer to `verified`."""
        weighed = baseline.without_old_findings(self.before, check)
        gaps: dict[str, Gap] = {results.DEPENDENCIES: "machine", results.BUILD: "proof", results.SMOKE: "proof"}
        if check["name"] in gaps and check["findings"] and not weighed["findings"]:
            cause = check["findings"][0]["message"].partition("\n")[0]
            return results.skipped(check["name"], f"it fails as it did before the change: {cause}", gaps[check["name"]])
        return weighed


def _file(test: str) -> str:
    return test.partition("::")[0]
