"""One body of async code that serves sync and async callers, on any thread."""

import asyncio
import concurrent.futures
import contextvars
import functools
import os
import threading
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable, Sequence
from contextlib import AbstractContextManager, ExitStack, asynccontextmanager
from typing import Any, TypeVar

T = TypeVar("T")

_CLEAN_UP_SECONDS = 10
_starting = threading.Lock()


@functools.cache
def _background_loop(process: int) -> asyncio.AbstractEventLoop:
    """One for each process: a forked child inherits the loop, but not the thread that runs it."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name=f"graphwright-{process}", daemon=True).start()
    return loop


def run_sync(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine to its end from sync code, even where this thread already runs a loop."""
    with _starting:
        loop = _background_loop(os.getpid())
    ended = threading.Event()

    async def run() -> T:
        try:
            return await coroutine
        finally:
            ended.set()

    # The task inherits this thread's context variables, which carry LangChain's callbacks and the stream writer.
    future = asyncio.run_coroutine_threadsafe(run(), loop)
    try:
        return future.result()
    except KeyboardInterrupt:
        future.cancel()
        ended.wait(_CLEAN_UP_SECONDS)
        raise


async def in_thread(function: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    """Run blocking work off the loop. When cancelled, wait for it, so that clean-up never races a half-done write."""
    call = functools.partial(contextvars.copy_context().run, function, *args, **kwargs)
    work = asyncio.get_running_loop().run_in_executor(None, call)
    try:
        return await asyncio.shield(work)
    except asyncio.CancelledError:
        await asyncio.wait([work])
        raise


@asynccontextmanager
async def held(make: Callable[[], AbstractContextManager[T]]) -> AsyncIterator[T]:
    """Use a context manager whose making and closing block. It is closed even if the caller is cancelled early."""
    stack = ExitStack()
    try:
        yield await in_thread(lambda: stack.enter_context(make()))
    finally:
        await in_thread(stack.close)


async def gather(awaitables: Iterable[Awaitable[T]]) -> list[T]:
    """Like `asyncio.gather`, but the first error ends the others before it is raised."""
    tasks = [asyncio.ensure_future(awaitable) for awaitable in awaitables]
    try:
        return await asyncio.gather(*tasks)
    except BaseException:
        await call_off(tasks)
        raise


async def call_off(tasks: Sequence[asyncio.Task[Any]]) -> None:
    """Cancel tasks, and wait until they have cleaned up."""
    for task in tasks:
        if not task.cancelling():  # a second cancellation would break off its clean-up
            task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


class Slots:
    """A first-come semaphore that any threads and loops can share, and whose size can change while in use."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.in_use = 0
        self._waiting: deque[concurrent.futures.Future[None]] = deque()
        self._lock = threading.Lock()

    def resize(self, size: int) -> None:
        with self._lock:
            self.size = size
            self._admit()

    async def __aenter__(self) -> None:
        turn: concurrent.futures.Future[None] = concurrent.futures.Future()
        with self._lock:
            self._waiting.append(turn)
            self._admit()
        if turn.done():
            return
        try:
            await asyncio.wrap_future(turn)
        except asyncio.CancelledError:
            if not turn.cancel():  # admitted in the same instant
                self._leave()
            raise

    async def __aexit__(self, *_: object) -> None:
        self._leave()

    def _leave(self) -> None:
        with self._lock:
            self.in_use -= 1
            self._admit()

    def _admit(self) -> None:
        while self._waiting and self.in_use < self.size:
            turn = self._waiting.popleft()
            if turn.set_running_or_notify_cancel():
                self.in_use += 1
                turn.set_result(None)
