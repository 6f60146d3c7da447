"""A small model's tests, written a line at a time. It is shown the code's names, and never the code."""

import re
from contextlib import suppress

from graphwright.chains.replies import UnusableReply
from graphwright.chains.small import library, script, web
from graphwright.chains.small.brief import Brief
from graphwright.chains.small.sampler import TEMPERATURE, Draw, Sampler
from graphwright.chains.small.steps import Case, Step, comment
from graphwright.chains.small.usage import refusals
from graphwright.checks.entry import Entry
from graphwright.checks.source import Files

DRAW = Draw(is_terse=False)  # or it would test the terse sample, too


async def write_tests(sampler: Sampler, brief: Brief, files: Files, entry: Entry) -> str:
    """The test file, or nothing where no plain use can be had: the edges alone would prove too little."""
    heading, cases = _outline(brief, files, entry)
    content = heading
    bodies: list[str] = []
    for case in cases:
        fixture = "tmp_path" * any("tmp_path" in step.given + step.lead for step in case.steps)
        title = f"\n\ndef test_{len(bodies) + 1}({fixture}):\n{comment([case.claim], 4)}".rstrip()
        # Shown the earlier tests, it varies a plain use, but copies them whatever a claim says.
        body = await _body(sampler, heading if case.claim else content, title, case, brief.requirement)
        if not (body or bodies or case.claim):
            return ""
        asked = body.rpartition(" == ")[0] or body  # asked twice, it may give two answers
        if body and asked not in bodies:
            content += f"{title}{body}\n"
            bodies.append(asked)
    return content if bodies else ""


def _outline(brief: Brief, files: Files, entry: Entry) -> tuple[str, list[Case]]:
    if entry.app:
        return web.tests(brief, entry, files[entry.path])
    imports, cases = library.tests(brief, files, is_library=entry.kind == "library")
    if entry.kind == "library":
        return f"import pytest\n\n{imports}", cases
    helper, runs = script.tests(brief, entry, files[entry.path])
    imports = f"\nimport pytest\n\n{imports}" if imports else ""
    return f"import subprocess\nimport sys\n{imports}\n\n{helper}", [*cases, *runs]


async def _body(sampler: Sampler, above: str, title: str, case: Case, requirement: str) -> str:
    for draw in (DRAW, DRAW._replace(number=1, temperature=TEMPERATURE)):
        with suppress(UnusableReply):
            body = (await sampler.fill([Step(above + title), *case.steps], draw)).partition(title)[2]
            if _is_sound(body, requirement):
                # It ends the expected output with a line end, or leaves that out, by chance.
                body = re.sub(r'(assert output == f".+?)(?:\\n)*"$', r'\1\\n"', body)
                return re.sub(r'(assert output == )f("[^{]*")$', r"\1\2", body)
    return ""


def _is_sound(body: str, requirement: str) -> bool:
    """Whether a test uses only the stated members, and expects no output that was stated for another case."""
    subjects = re.findall(r"(?m)^    (\w+) = [A-Z]", body)
    members = {member for subject in subjects for member in re.findall(rf"\b{subject}\.(\w+)", body)}
    members |= {call for subject in subjects for call in re.findall(rf"(\w+\(){subject}\)", body)}  # such as len(
    stated = [
        *(text for text in re.findall(r'"([^"\n]+)"', requirement) if re.search(r" [A-Z]+$", text)),  # "total: N"
        *(example.output.replace("\n", "\\n") for example in script.stated_runs(requirement)),
        *(refusal.message for refusal in refusals(requirement)),
    ]
    expected = body.partition("assert output ==")[2]
    return all(member in requirement for member in members) and not any(text in expected for text in stated)
