import asyncio
import threading
from contextlib import contextmanager

import pytest

from graphwright.concurrency import Slots, gather, held, run_sync


def test_run_sync_works_inside_a_running_loop():
    async def host():
        return run_sync(asyncio.sleep(0, "done"))

    assert asyncio.run(host()) == "done"


def test_cancelling_a_gather_lets_every_child_clean_up():
    cleaned = []

    async def child(steps):
        try:
            await asyncio.Event().wait()
        finally:
            for _ in range(steps):
                await asyncio.sleep(0)
            cleaned.append(steps)

    async def main():
        task = asyncio.ensure_future(gather([child(0), child(20)]))
        await asyncio.sleep(0.01)
        task.cancel()
        await asyncio.wait([task])

    asyncio.run(main())
    assert cleaned == [0, 20]


def test_what_is_held_is_closed_even_if_cancelled_while_it_is_made():
    began, go_on, closed = threading.Event(), threading.Event(), []

    @contextmanager
    def resource():
        began.set()
        go_on.wait()
        yield
        closed.append(True)

    async def main():
        task = asyncio.ensure_future(held(resource).__aenter__())
        await asyncio.to_thread(began.wait)
        task.cancel()
        go_on.set()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(main())
    assert closed


def test_slots_hold_across_threads_and_loops():
    slots, seen = Slots(2), []

    async def work():
        async with slots:
            seen.append(slots.in_use)
            await asyncio.sleep(0.001)

    threads = [threading.Thread(target=lambda: asyncio.run(gather(work() for _ in range(10)))) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (len(seen), max(seen), slots.in_use) == (30, 2, 0)
