"""Bodies that begin while the plan is still arriving.

A plan gives its conventions first, and lists each file after those that it uses. So a Python module with signatures
needs only the rows down to its own. One with none, such as an entry point, may need a later row after all, and is
called off if such a row comes. Other files may need any row, or a manifest's settings, and wait for the last.
"""

import asyncio
import contextvars
import re
from collections.abc import Callable, Collection, Coroutine, Sequence
from dataclasses import replace
from typing import Any

from graphwright.concurrency import call_off
from graphwright.files.paths import name_of
from graphwright.new.plans import Plan, plan_so_far
from graphwright.new.writer import empty_markers
from graphwright.state import PlannedFile
from graphwright.toolchains.python.roles import is_source
from graphwright.toolchains.python.source import module_name

_MOST_ROWS = 40  # by then every slot is busy, and each new row would mean reading all the others again
_BARE_START = re.compile(r"python3? (-m )?\S+( --help)?")


class HeadStart:
    def __init__(self, write_last: Callable[[Plan], Coroutine[Any, Any, str | None]], given: Collection[str]) -> None:
        self._write_last = write_last
        self._given = given  # the paths that need no model
        self._context = contextvars.copy_context()  # or a host's trace would show the bodies inside the plan's call
        self._text = ""
        self._conventions: list[str] = []  # as the bodies were told them
        self._rows: list[PlannedFile] = []
        self._bodies: dict[int, asyncio.Task[str | None]] = {}  # by the number of its row
        self._all: list[asyncio.Task[str | None]] = []

    def follow(self, text: str) -> None:
        """Take the plan's text so far, and begin what it allows."""
        if not text.startswith(self._text):  # another try
            self.start_over()
        news, self._text = text[len(self._text) :], text
        plan = plan_so_far(text) if "[" in news and len(self._rows) < _MOST_ROWS else Plan()
        for row in plan.files[len(self._rows) : _MOST_ROWS]:
            if not self._rows:
                self._conventions = plan.declared.get("conventions", [])
            self._rows.append(row)
            self._keep(lambda number: self._is_informed(number, self._rows))
            if self._may_begin(row):
                body = self._write_last(replace(plan, files=self._rows[:]))
                self._all.append(asyncio.create_task(body, context=self._context.copy()))
                self._bodies[len(self._rows) - 1] = self._all[-1]

    def _may_begin(self, row: PlannedFile) -> bool:
        """A second try at a body costs its prompt again, so a plan that has undone one guess gets no more."""
        is_marker = name_of(row["path"]) == "__init__.py" or bool(empty_markers([row]))
        is_worth_a_guess = len(self._bodies) == len(self._all) and not is_marker
        return row["path"] not in self._given and is_source(row["path"]) and bool(row["signatures"] or is_worth_a_guess)

    def _is_informed(self, number: int, rows: Sequence[PlannedFile]) -> bool:
        """Whether the rows below this one hold nothing that its writer might have used."""
        return bool(rows[number]["signatures"]) or not any(map(_offers_something, rows[number + 1 :]))

    def _keep(self, is_kept: Callable[[int], bool]) -> None:
        for number in [number for number in self._bodies if not is_kept(number)]:
            self._bodies.pop(number).cancel()

    def start_over(self) -> None:
        self._text = ""
        self.fitting(Plan())

    def fitting(self, plan: Plan) -> dict[str, asyncio.Task[str | None]]:
        """The bodies whose rows and conventions this plan still begins with. The rest are called off."""
        if plan.declared.get("conventions", []) != self._conventions:
            self._rows.clear()
        while self._rows != plan.files[: len(self._rows)]:
            self._rows.pop()
        self._keep(lambda number: number < len(self._rows) and self._is_informed(number, plan.files))
        self._keep(lambda number: not _is_told_how_to_start(self._rows[number], plan))
        return {self._rows[number]["path"]: body for number, body in self._bodies.items()}

    async def aclose(self) -> None:
        await call_off(self._all)


def _offers_something(row: PlannedFile) -> bool:
    """Names to import, or a file to read, such as a template."""
    return bool(row["signatures"]) or not row["path"].endswith((".py", "README.md", ".gitignore"))


def _is_told_how_to_start(row: PlannedFile, plan: Plan) -> bool:
    """Whether only a command of the plan says what this file must define or accept, as `uvicorn main:api` does."""
    commands = [*plan.declared.get("prepare", ()), plan.declared.get("run", "")]
    module = module_name(row["path"]).removesuffix(".__main__").rpartition(".")[2]
    naming = (each for each in commands if module in re.findall(r"\w+", each))
    return not row["signatures"] and not all(map(_BARE_START.fullmatch, naming))
