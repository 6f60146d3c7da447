import pytest

from graphwright.checks.pytest_run import TestReport, TestResult
from graphwright.judge.baseline import baseline_of, harmed


def report(outcomes):
    return TestReport({test: TestResult(test, outcome) for test, outcome in outcomes.items()})


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("sort.test.js::sorts [1, 2]", "sort.test.js::sorts []"),
        ("app/[id]/page.test.tsx::renders", "app/[id]/form.test.tsx::submits"),
        ("app/[id]/test_page.py::test_get", "app/[id]/test_page.py::test_post"),
    ],
)
def test_a_bracket_in_a_title_or_a_path_does_not_make_two_tests_one(one, other):
    assert harmed(baseline_of(report({one: "failed"})), report({one: "failed", other: "failed"})) == [other]
    assert harmed(baseline_of(report({one: "passed", other: "passed"})), report({one: "passed"})) == [other]


def test_a_parametrised_test_may_change_its_ids():
    before, after = report({"test_a.py::test_at[12:00]": "passed"}), report({"test_a.py::test_at[12:01]": "passed"})
    assert harmed(baseline_of(before), after) == []
