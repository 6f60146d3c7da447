"""Bodies that begin while the plan is still arriving.

A plan gives its conventions first, and lists each file after those that it uses. So a Python module with signatures
needs only the rows down to its own. Other files may need any row, or a manifest's settings, and wait for the last.
"""

import asyncio
import contextvars
from collections.abc import Callable, Collection, Coroutine
from dataclasses import replace
from typing import Any

from graphwright.concurrency import call_off
from graphwright.new.plans import Plan, plan_so_far
from graphwright.state import PlannedFile
from graphwright.toolchains.python.roles import is_source

_MOST_ROWS = 40  # by then every slot is busy, and each new row would mean reading all the others again


class HeadStart:
    def __init__(self, write_last: Callable[[Plan], Coroutine[Any, Any, str | None]], given: Collection[str]) -> None:
        self._write_last = write_last
        self._given = given  # the paths that need no model
        self._context = contextvars.copy_context()  # or a host's trace would show the bodies inside the plan's call
        self._text = ""
        self._conventions: list[str] = []  # as the bodies were told them
        self._rows: list[PlannedFile] = []
        self._bodies: list[tuple[int, asyncio.Task[str | None]]] = []  # each with the number of its row
        self._begun: list[asyncio.Task[str | None]] = []  # also those that were called off

    def follow(self, text: str) -> None:
        """Take the plan's text so far, and begin what it allows."""
        if not text.startswith(self._text):  # another try
            self.start_over()
        news, self._text = text[len(self._text) :], text
        if "[" not in news or len(self._rows) >= _MOST_ROWS:  # a row is known to be whole when the next opens
            return
        plan = plan_so_far(text)
        for row in plan.files[len(self._rows) : _MOST_ROWS]:
            if not self._rows:
                self._conventions = plan.declared.get("conventions", [])
            self._rows.append(row)
            if row["signatures"] and row["path"] not in self._given and is_source(row["path"]):
                self._begin(replace(plan, files=self._rows[:]))

    def _begin(self, plan: Plan) -> None:
        task = asyncio.create_task(self._write_last(plan), context=self._context.copy())
        self._begun.append(task)
        self._bodies.append((len(plan.files) - 1, task))

    def start_over(self) -> None:
        self._text = ""
        self.fitting(Plan())

    def fitting(self, plan: Plan) -> dict[str, asyncio.Task[str | None]]:
        """The bodies whose rows and conventions this plan still begins with. The rest are called off."""
        if plan.declared.get("conventions", []) != self._conventions:
            self._rows.clear()
        while self._rows != plan.files[: len(self._rows)]:
            self._rows.pop()
        while self._bodies and self._bodies[-1][0] >= len(self._rows):
            self._bodies.pop()[1].cancel()
        return {self._rows[number]["path"]: body for number, body in self._bodies}

    async def aclose(self) -> None:
        await call_off(self._begun)
