"""Tokens counted, and capped while many calls are in flight."""

import asyncio
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from graphwright.errors import BudgetError
from graphwright.state import Usage, add_usage, no_usage, tokens

_FIRST_GUESS = 1000  # output tokens of a call, until one has been seen
_POLL_SECONDS = 0.02


class Budget:
    """Each call in flight holds its likely cost, so the cap is passed by about one call, not by one per slot."""

    def __init__(
        self, max_tokens: int | None, usage: Usage | None = None, error: type[BudgetError] = BudgetError
    ) -> None:
        self._error = error
        self._max_tokens = max_tokens
        self._usage = usage.copy() if usage else no_usage()
        self._held = self._dearest = 0
        self._lock = threading.Lock()

    @property
    def usage(self) -> Usage:
        with self._lock:
            return self._usage.copy()

    def charge(self, cost: Usage) -> None:
        with self._lock:
            self._usage = add_usage(self._usage, cost)
            self._dearest = max(self._dearest, tokens(cost))

    @asynccontextmanager
    async def hold(self, input_tokens: int) -> AsyncIterator[None]:
        """Wait while the calls in flight may use up the rest; raise `BudgetError` once they have."""
        while (held := self._try_hold(input_tokens)) is None:
            await asyncio.sleep(_POLL_SECONDS)
        try:
            yield
        finally:
            with self._lock:
                self._held -= held

    def _try_hold(self, input_tokens: int) -> int | None:
        if self._max_tokens is None:
            return 0
        with self._lock:
            spent = tokens(self._usage)
            if spent >= self._max_tokens:
                raise self._error(f"the budget of {self._max_tokens:,} tokens is spent ({spent:,} used)")
            if spent + self._held >= self._max_tokens:
                return None
            likely = max(input_tokens, self._dearest) if self._dearest else input_tokens + _FIRST_GUESS
            self._held += likely
            return likely
