"""A small model's tests, written a line at a time into their outlines."""

import re
from collections.abc import Awaitable, Callable
from contextlib import suppress

from graphwright.editing.replies import UnusableReply
from graphwright.new.small.openings import Opening
from graphwright.new.small.tests import Line, Outline, Outlines
from graphwright.toolchains.python.source import syntax_error

Continue = Callable[[Opening], Awaitable[str]]  # gives what the model adds to the opening


async def filled_in(outlines: Outlines, go_on: Continue) -> str:
    """The test file, or nothing if no test is usable."""
    tests = ""
    calls: set[str] = set()  # one made twice can only repeat or contradict itself
    for outline in outlines.tests:
        if outline.unless and re.search(outline.unless, tests):
            continue
        # Shown the earlier tests, it varies a plain use, but copies them whatever a claim says.
        above = (outlines.shown or outlines.heading) + ("" if outline.claim else tests)
        head = f"\n\ndef test_{outline.name}{len(calls) + 1}({outline.parameters}):"
        head += f"\n    # {outline.claim}" if outline.claim else ""
        with suppress(UnusableReply):
            body = await _body(above + head, outline, go_on)
            call = body.rpartition("==")[0] or body
            if call not in calls and re.search(r"\bassert\b|\.raises\(", body) and not syntax_error(head + body):
                tests += f"{head}{body}\n"
                calls.add(call)
    return tests and outlines.heading + tests


async def _body(above: str, outline: Outline, go_on: Continue) -> str:
    body = ""
    for line in outline.lines:
        line = Line(line) if isinstance(line, str) else line
        if re.search(line.after, body):
            body += f"\n    {line.start}"
            added = await go_on(Opening(above + body, line.stop, tokens=line.tokens)) if line.tokens else ""
            body = (body + added).rstrip() + line.end
    return body
