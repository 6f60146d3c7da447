"""The one way to a model: a queue, a deadline, retries and token accounts around each call."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Self

from langchain_core.messages import AIMessage

from graphwright.concurrency import Slots, in_thread
from graphwright.errors import ModelAccessError
from graphwright.models import journal
from graphwright.models.backend import Backend, Listener
from graphwright.models.budget import Budget, MoneyCap
from graphwright.models.calls import Profile, Reply, Request, SharedBudgetError, ToolsRefusedError, estimate_tokens
from graphwright.models.faults import Fault, Kind
from graphwright.models.replies import read_reply, with_prefill, without_thinking
from graphwright.models.retries import Patience, Retries
from graphwright.models.streaming import Streaming
from graphwright.models.throttle import Throttle
from graphwright.state import Usage

OnText = Callable[[str], None]

_SLOW_PATIENCE = Patience.within(2700)


class Gateway:
    """One per model, shared by any graphs, threads and event loops. `open_gateway` makes one."""

    def __init__(
        self,
        backend: Backend,
        *,
        max_in_flight: int = 16,
        max_tokens: int | None = None,
        money_cap: MoneyCap | None = None,
        stream: bool = True,
        patience: Patience | None = None,
    ) -> None:
        self._backend = backend
        self._streaming = Streaming(stream)
        self._patience = patience
        self._throttle = Throttle(max_in_flight)
        self._budget = Budget(max_tokens, error=SharedBudgetError, money_cap=money_cap)
        self._starting = Slots(1)
        self._started = self._answered = False
        self._denials: tuple[int, str] = (0, "")  # how many times the model was out of reach, and the last reason

    @property
    def usage(self) -> Usage:
        """What all sessions together have paid for."""
        return self._budget.usage

    @property
    def max_in_flight(self) -> int:
        """The ceiling on calls in flight. After `profile()`, it is no more than the server's slots."""
        return self._throttle.most

    async def profile(self) -> Profile:
        """What the model can do. The first use starts the embedded model, or asks a server what it serves."""
        if not self._started:
            await self._start()
        return self._backend.profile if self._streaming.is_on else replace(self._backend.profile, streams=False)

    def session(
        self, usage: Usage | None = None, max_tokens: int | None = None, journal: Path | None = None
    ) -> "Session":
        """An account for one run's calls. Replies are stored in the `journal` folder, and served from it again."""
        return Session(self, Budget(max_tokens, usage), journal)

    def close(self) -> None:
        """Stop the embedded server and drop connections. A later call starts afresh."""
        self._started = False
        self._backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def _start(self) -> None:
        denials = self._denials[0]
        async with self._starting:
            if self._started:
                return
            self._give_up_if_denied_since(denials)
            try:
                await self._backend.start()
            except ModelAccessError as error:
                self._deny(error)
                raise
            if self._backend.slots:  # queue here, where waiting costs none of the deadline
                self._throttle.cap(self._backend.slots)
            self._started = True

    def _deny(self, error: ModelAccessError) -> None:
        """Fail the calls that are waiting now. Later ones try again: credit gets topped up, and servers return."""
        self._denials = (self._denials[0] + 1, str(error))
        self._started = False

    def _give_up_if_denied_since(self, denials: int) -> None:
        count, reason = self._denials
        if count != denials:
            raise ModelAccessError(reason)

    async def _call(self, request: Request, on_text: OnText | None, account: Budget) -> tuple[Reply, Usage]:
        patience = self._patience or (_SLOW_PATIENCE if self._backend.slow else Patience())
        retries = Retries(patience, self._backend.server, self._backend.profile.name)
        denials = self._denials[0]
        while True:
            async with self._throttle.slots, self._budget.hold(request.estimated_tokens):
                outcome = await self._use_slot(request, on_text, retries, denials)
                if isinstance(outcome, AIMessage):
                    cost = _cost(request, outcome)
                    self._budget.charge(cost)
                    account.charge(cost)
                    self._backend.check(request, outcome)
                    return read_reply(outcome, request), cost
            await asyncio.sleep(outcome)

    async def _use_slot(
        self, request: Request, on_text: OnText | None, retries: Retries, denials: int
    ) -> AIMessage | float:
        """Try until there is a reply, or until it is better to give the slot up for the seconds returned."""
        while True:
            self._give_up_if_denied_since(denials)
            began = time.monotonic()
            try:
                outcome = await self._try(request, on_text, retries)
                self._answered |= isinstance(outcome, AIMessage) or outcome.kind is not Kind.UNREACHABLE
                if isinstance(outcome, AIMessage):
                    self._throttle.succeeded()
                    return outcome
                crowded = outcome.kind is Kind.THROTTLED and not self._throttle.refused()
                seconds, successes = time.monotonic() - began, self._throttle.successes
                pause = retries.pause_after(outcome, seconds, answered=self._answered, successes=successes)
            except ModelAccessError as error:
                self._deny(error)
                raise
            if crowded:
                return pause
            await asyncio.sleep(pause)  # in the slot, so that a struggling server gets no new call in its place

    async def _try(self, request: Request, on_text: OnText | None, retries: Retries) -> AIMessage | Fault:
        now = asyncio.get_running_loop().time
        began = now()
        end = began + retries.seconds_left
        timer = asyncio.timeout_at(min(end, began + retries.reply_seconds))
        shown = ""

        def heard(text: str) -> None:
            nonlocal shown
            # A server may send an empty chunk at once, and only then read the prompt or think.
            # Some also hold a tool call back until it is whole.
            allowed = retries.patience.silence_seconds if text and not request.tools else retries.reply_seconds
            if not timer.expired():
                timer.reschedule(min(end, now() + allowed))
            visible = on_text and text and without_thinking(with_prefill(text, request.prefill))
            if on_text and visible and visible != shown and not "<think>".startswith(visible.lstrip()):
                on_text(shown := visible)

        streamed = self._streaming.is_on and self._backend.profile.streams
        outcome: AIMessage | Fault
        try:
            async with timer:
                outcome = await self._backend.call(request, Listener(heard) if streamed else None)
        except TimeoutError:
            outcome = Fault(Kind.SILENT, f"timed out after {now() - began:.3g} s")
        except Fault as fault:
            outcome = fault
        self._streaming.learn(outcome if isinstance(outcome, Fault) else None, streamed=streamed)
        return outcome


class Session:
    """One run's calls."""

    def __init__(self, gateway: Gateway, account: Budget, journal_folder: Path | None) -> None:
        self._gateway = gateway
        self._account = account
        self._journal_folder = journal_folder

    @property
    def usage(self) -> Usage:
        return self._account.usage

    async def ask(self, request: Request, on_text: OnText | None = None) -> Reply:
        """Make one call. `on_text` gets the current try's text so far: as it arrives, or else once at the end."""
        profile = await self._gateway.profile()
        if request.tools and not profile.tool_calling:
            raise ToolsRefusedError(f"{profile.name} does not take tools")
        if not profile.prefill and (request.prefill or request.stop):
            request = replace(request, prefill="", stop=())
        last_shown = ""

        def show(text: str) -> None:
            nonlocal last_shown
            last_shown = text
            if on_text:
                on_text(text)

        entry = self._journal_folder and journal.entry_path(self._journal_folder, profile.name, request)
        if entry and (stored := await in_thread(journal.load, entry)):
            reply, cost = stored
            self._account.charge(cost)  # this run paid for it, before the crash that lost the count
        else:
            async with self._account.hold(request.estimated_tokens):
                reply, cost = await self._gateway._call(request, show if on_text else None, self._account)
            if entry:
                await in_thread(journal.store, entry, reply, cost)
        if reply.text and not last_shown:
            show(reply.text)
        return reply


def _cost(request: Request, message: AIMessage) -> Usage:
    """What the provider counted, or an estimate where it counts nothing."""
    if (counted := message.usage_metadata) and (counted["input_tokens"] or counted["output_tokens"]):
        return Usage(calls=1, input_tokens=counted["input_tokens"], output_tokens=counted["output_tokens"])
    return Usage(calls=1, input_tokens=request.estimated_tokens, output_tokens=estimate_tokens([message]))
