"""Bodies that begin while the plan is still arriving.

A plan lists each file after those that it uses. So a file with signatures needs only the rows down to its own. The
others (entry points, tests, build files, documents) may need any row, and wait for the last.
"""

import asyncio
import contextvars
from collections.abc import Callable, Coroutine, Sequence
from typing import Any

from graphwright.chains.plans import rows_so_far
from graphwright.concurrency import call_off
from graphwright.state import PlannedFile

_MOST_ROWS = 40  # by then every slot is busy, and each new row would mean reading all the others again


class HeadStart:
    def __init__(self, write_last: Callable[[Sequence[PlannedFile]], Coroutine[Any, Any, str]]) -> None:
        self._write_last = write_last
        self._context = contextvars.copy_context()  # or a host's trace would show the bodies inside the plan's call
        self._brackets = 0
        self._rows: list[PlannedFile] = []
        self._bodies: list[tuple[int, asyncio.Task[str]]] = []  # each with the number of its row
        self._all: list[asyncio.Task[str]] = []

    def follow(self, text: str) -> None:
        """Take the plan's text so far, and begin what it allows."""
        if len(self._rows) >= _MOST_ROWS or text.count("[") == self._brackets:
            return
        self._brackets = text.count("[")
        rows = rows_so_far(text)[:_MOST_ROWS]
        self.fitting(rows)
        for number in range(len(self._rows), len(rows)):
            if rows[number]["signatures"]:
                self._all.append(
                    asyncio.create_task(self._write_last(rows[: number + 1]), context=self._context.copy())
                )
                self._bodies.append((number, self._all[-1]))
        self._rows = rows

    def fitting(self, plan: Sequence[PlannedFile]) -> dict[str, asyncio.Task[str]]:
        """The bodies whose rows this plan still begins with. The rest, from a try that failed, are called off."""
        while self._rows != list(plan[: len(self._rows)]):
            self._rows.pop()
        while self._bodies and self._bodies[-1][0] >= len(self._rows):
            self._bodies.pop()[1].cancel()
        return {self._rows[number]["path"]: body for number, body in self._bodies}

    async def aclose(self) -> None:
        await call_off(self._all)
