"""What one run of a batch may spend, on its model and its planner together."""

import asyncio
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from graphwright.models import Gateway, SharedBudgetError
from graphwright.models.budget import LONG_REPLY, POLL_SECONDS, why_over_cost, why_over_tokens
from graphwright.new.tariff import Tariff
from graphwright.state import Usage, add_usage, no_usage


@dataclass(frozen=True)
class Spent:
    usage: Usage = field(default_factory=no_usage)
    planners: Usage = field(default_factory=no_usage)  # the part of `usage` that the planner took

    def plus(self, other: "Spent", sign: int = 1) -> "Spent":
        return Spent(add_usage(self.usage, other.usage, sign), add_usage(self.planners, other.planners, sign))

    def cost(self, tariff: Tariff | None) -> float | None:
        return tariff.cost(self.usage, self.planners) if tariff else None


class Allowance:
    """It reads the gateways' own counts, so a reply that an earlier run paid for is free."""

    def __init__(
        self, gateway: Gateway, planner: Gateway | None, max_tokens: int | None, tariff: Tariff | None
    ) -> None:
        self._gateway = gateway
        self._planner = None if planner is gateway else planner
        self._max_tokens = max_tokens if self._planner else None  # one gateway keeps this limit itself
        self._tariff = tariff
        self._before = self._counts()
        self._held = Spent()
        self._lock = threading.Lock()

    @property
    def spent(self) -> Spent:
        return self._counts().plus(self._before, -1)

    @asynccontextmanager
    async def hold(self, input_tokens: int, *, for_planner: bool) -> AsyncIterator[None]:
        """Around a call. It waits while those in flight may use up the rest, and raises once they have."""
        while (held := self._try_hold(input_tokens, for_planner)) is None:
            await asyncio.sleep(POLL_SECONDS)
        try:
            yield
        finally:
            with self._lock:
                self._held = self._held.plus(held, -1)

    def _try_hold(self, input_tokens: int, for_planner: bool) -> Spent | None:
        with self._lock:
            spent, prompt = self.spent, _call(input_tokens, 0, for_planner)
            if reason := self._why_over(spent, prompt):
                raise SharedBudgetError(reason)
            if self._why_over(spent.plus(self._held), prompt):
                return None
            usual_reply = spent.usage["output_tokens"] // max(1, spent.usage["calls"])
            likely = _call(input_tokens, max(usual_reply, LONG_REPLY), for_planner)
            self._held = self._held.plus(likely)
            return likely

    def _counts(self) -> Spent:
        planners = self._planner.usage if self._planner else no_usage()
        return Spent(add_usage(self._gateway.usage, planners), planners)

    def _why_over(self, spent: Spent, prompt: Spent) -> str:
        reason, tariff = why_over_tokens(self._max_tokens, spent.usage), self._tariff
        if reason or tariff is None or tariff.max_cost is None:
            return reason
        so_far, next_call = (tariff.cost(each.usage, each.planners) for each in (spent, prompt))
        return why_over_cost(tariff.max_cost, so_far, next_call)


def _call(input_tokens: int, output_tokens: int, for_planner: bool) -> Spent:
    usage = Usage(calls=1, input_tokens=input_tokens, output_tokens=output_tokens)
    return Spent(usage, usage if for_planner else no_usage())
