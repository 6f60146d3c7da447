"""Tokens and money counted, and capped while many calls are in flight."""

import asyncio
import math
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from dataclasses import dataclass

from graphwright.errors import BudgetError, UsageError
from graphwright.state import Usage, add_usage, no_usage, tokens

_FIRST_GUESS = 1000  # output tokens of a call, until one has been seen
LONG_REPLY = 4000  # held against a cap in money: output is dearest, and a short plan says little of the bodies
POLL_SECONDS = 0.02

Hold = Callable[[int], AbstractAsyncContextManager[object]]  # around a call with this many input tokens


@dataclass(frozen=True)
class Prices:
    """What a million tokens cost, in any one currency."""

    input: float
    output: float

    def __post_init__(self) -> None:
        if not all(map(_is_amount, (self.input, self.output))):
            raise UsageError("a price must be a number, zero or more")

    def of(self, usage: Usage) -> float:
        return round((usage["input_tokens"] * self.input + usage["output_tokens"] * self.output) / 1e6, 8)


@dataclass(frozen=True)
class MoneyCap:
    amount: float
    prices: Prices
    spent: float = 0  # before the budget that gets it began, perhaps at other prices

    def __post_init__(self) -> None:
        if not (_is_amount(self.amount) and self.amount):
            raise UsageError(f"max_cost (--max-cost) must be a number above zero, not {self.amount!r}")


def why_over_tokens(max_tokens: int | None, usage: Usage) -> str:
    if max_tokens is not None and tokens(usage) >= max_tokens:
        return f"the budget of {max_tokens:,} tokens is spent ({tokens(usage):,} used)"
    return ""


def why_over_cost(max_cost: float, spent: float, prompt: float) -> str:
    if spent + prompt >= max_cost:
        return f"the next call would pass the cap of {money(max_cost)} on the cost ({money(spent)} is spent)"
    return ""


def money(cost: float) -> str:
    return f"{cost:,.2f}" if cost >= 1 else f"{cost:.4f}"


def _is_amount(value: object) -> bool:
    return isinstance(value, int | float) and 0 <= value < math.inf


class Budget:
    """Each call in flight holds its likely cost, so a cap is passed by about one call, not by one per slot."""

    def __init__(
        self,
        max_tokens: int | None,
        usage: Usage | None = None,
        error: type[BudgetError] = BudgetError,
        money_cap: MoneyCap | None = None,
        within: Hold = nullcontext,
    ) -> None:
        self._within = within  # a wider limit, which must admit each call too
        self._error = error
        self._max_tokens = max_tokens
        self._money_cap = money_cap
        self._usage = self._at_start = usage.copy() if usage else no_usage()
        self._held = self._dearest = no_usage()
        self._lock = threading.Lock()

    @property
    def usage(self) -> Usage:
        with self._lock:
            return self._usage.copy()

    def charge(self, cost: Usage) -> None:
        with self._lock:
            self._usage = add_usage(self._usage, cost)
            self._dearest = max(self._dearest, cost, key=tokens)

    @asynccontextmanager
    async def hold(self, input_tokens: int) -> AsyncIterator[None]:
        """Wait while the calls in flight may use up the rest; raise `BudgetError` once they have."""
        while (held := self._try_hold(input_tokens)) is None:
            await asyncio.sleep(POLL_SECONDS)
        try:
            async with self._within(input_tokens):
                yield
        finally:
            with self._lock:
                self._held = add_usage(self._held, held, -1)

    def _try_hold(self, input_tokens: int) -> Usage | None:
        prompt = Usage(calls=1, input_tokens=input_tokens, output_tokens=0)
        with self._lock:
            if reason := self._why_spent(self._usage, prompt):
                raise self._error(reason)
            if self._why_spent(add_usage(self._usage, self._held), prompt):
                return None
            likely = self._likely(prompt)
            self._held = add_usage(self._held, likely)
            return likely

    def _likely(self, prompt: Usage) -> Usage:
        if self._money_cap:
            return prompt | {"output_tokens": max(self._dearest["output_tokens"], LONG_REPLY)}
        if tokens(self._dearest):
            return max(prompt, self._dearest, key=tokens)
        return prompt | {"output_tokens": _FIRST_GUESS}

    def _why_spent(self, usage: Usage, prompt: Usage) -> str:
        reason, cap = why_over_tokens(self._max_tokens, usage), self._money_cap
        if reason or cap is None:
            return reason
        spent = cap.spent + cap.prices.of(add_usage(usage, self._at_start, -1))
        return why_over_cost(cap.amount, spent, cap.prices.of(prompt))
