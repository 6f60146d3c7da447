"""A run as Markdown for a review comment. Whatever a user, a log or a model wrote stands in a code block."""

import re

from graphwright.files import redact
from graphwright.fix.state import FixResult, FixStatus
from graphwright.phrases import counted, fenced
from graphwright.sandbox import clip
from graphwright.state import usage_line

_TITLES: dict[FixStatus, str] = {
    "verified": "a verified patch",
    "passing": "nothing to fix",
    "flaky": "only flaky tests fail",
    "failing": "no verified patch",
    "aborted": "a verified patch that could not be written",
}
_PATCH_CHARACTERS = 30_000  # a comment on GitHub holds 65,536
_LISTED_TESTS = 20


def markdown(result: FixResult) -> str:
    parts = [
        f"## graphwright fix: {_TITLES[result['status']]}",
        _block(redact(result["final_answer"]).partition("\n")[0], 2000),
    ]
    sections = {
        "Description": result.get("description") or "",
        "Tests to fix": _listed(result["targets"]),
        "Flaky tests, left alone": _listed(result["flaky"]),
        "Failing before and after": _listed(result["still_failing"]),
        "Did not run": _listed(result["unrun"]),
        "Attempts": "\n".join(
            f"{number}. {attempt['outcome']}: {attempt['reason']}"
            for number, attempt in enumerate(result["attempts"], 1)
        ),
    }
    for title, text in sections.items():
        parts += [f"### {title}", _block(redact(text), 4000)] if text else []
    if result["patch"]:
        parts += ["### Patch", _block(result["patch"], _PATCH_CHARACTERS, "diff")]
        parts.append("A model wrote this patch. It passes the tests, which does not make it right: review it.")
    return "\n\n".join([*parts, cost(result)]) + "\n"


def cost(result: FixResult) -> str:
    return (
        f"{counted(len(result['attempts']), 'attempt')}, {usage_line(result['usage'])}, "
        f"{result['seconds']:.1f} s ({result['test_seconds']:.1f} s in tests)"
    )


def _listed(tests: list[str]) -> str:
    more = len(tests) - _LISTED_TESTS
    return "\n".join([*tests[:_LISTED_TESTS], *([f"and {more} more"] if more > 0 else [])])


def _block(text: str, characters: int, language: str = "text") -> str:
    text = re.sub(r"[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]", "", clip(text, characters)).rstrip("\n")
    return fenced(text, language)
