"""Drafts made by the workers of a Dask cluster. They need no shared disk, and each uses its own key."""

import asyncio
import concurrent.futures
import shutil
import socket
import sys
import tempfile
import uuid
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial, reduce
from pathlib import Path
from typing import Any

import distributed

from graphwright.batch.allowance import Spent
from graphwright.batch.drafting import Drafter, LocalDrafter, Recipe, aborted
from graphwright.concurrency import Slots, in_thread, run_sync
from graphwright.errors import GraphwrightError, MachineError, UsageError
from graphwright.files import Workspace, digest
from graphwright.models import Gateway, SharedBudgetError, open_gateway
from graphwright.models.budget import Budget
from graphwright.phrases import counted
from graphwright.state import DraftJob, RunState, tokens

AsyncClient = Any  # Dask's annotations describe only the blocking client
Replies = dict[str, bytes]  # the files of a job's journal, by name

_CONNECT_SECONDS = 10
_FIRST_WORKER_SECONDS = 120
_FIRST_JOB_TOKENS = 20_000  # a guess at a job's cost, until one has ended


@dataclass(frozen=True)
class Answer:
    """What a worker sends back for one job."""

    outcome: RunState | GraphwrightError  # an error stops the batch
    worker: str
    spent: Spent  # by this worker so far, on jobs that were cut short too
    replies: Replies  # after an error: what the job has paid for so far


class BatchPlugin(distributed.WorkerPlugin):
    """A batch's share of one worker: one gateway and one sandbox for all the jobs that it runs."""

    def __init__(self, recipe: Recipe, model: str | None, planner: str | None) -> None:
        self._recipe = recipe
        self._model = model
        self._planner = planner

    def setup(self, worker: distributed.Worker) -> None:
        _stop_profiler(worker)
        self._id = uuid.uuid4().hex
        self._scratch = tempfile.TemporaryDirectory(prefix="graphwright-", dir=worker.local_directory)
        self._starting = Slots(1)
        self._gateways: list[Gateway] = []
        self._drafter: LocalDrafter | None = None
        self._cancel: dict[object, Callable[[], object]] = {}

    async def teardown(self, worker: distributed.Worker) -> None:
        for cancel in list(self._cancel.values()):
            cancel()
        for gateway in self._gateways:
            await in_thread(gateway.close)
        with suppress(OSError):  # a cancelled job may still be closing its record
            await in_thread(self._scratch.cleanup)

    def transition(self, key: object, start: str, finish: str, **_: Any) -> None:
        """Dask lets a task that nobody waits for run on, and this one would go on paying."""
        if finish == "released" and (cancel := self._cancel.get(key)):
            cancel()

    async def answer(self, key: object, job: DraftJob, replies: Replies) -> Answer:
        journal = Path(self._scratch.name, f".replies-{uuid.uuid4().hex}")
        work = asyncio.ensure_future(self._draft(job, journal, replies))
        self._cancel[key] = partial(work.get_loop().call_soon_threadsafe, work.cancel)
        outcome: RunState | GraphwrightError
        try:
            outcome, replies = await work, {}
        except (GraphwrightError, OSError) as error:
            cause = error if isinstance(error, GraphwrightError) else MachineError(str(error))
            outcome = type(cause)(str(cause))  # without its causes, which hold the request and so the key
            replies = await in_thread(_read_replies, journal)
        finally:
            del self._cancel[key]
            await in_thread(shutil.rmtree, journal, ignore_errors=True)
        return Answer(outcome, self._id, self._drafter.spent if self._drafter else Spent(), replies)

    async def _draft(self, job: DraftJob, journal: Path, replies: Replies) -> RunState:
        await in_thread(_write_replies, journal, replies)
        async with self._starting:
            self._drafter = self._drafter or await in_thread(self._start)
        # Nothing is ever written to a project here, so one empty workspace serves every job.
        drafted = await self._drafter.draft(job | {"replaces": {}, "journal": str(journal)})
        if run_id := drafted.pop("run_id", None):
            await in_thread(Workspace(self._scratch.name).run(run_id).finish, drafted["status"])
        drafted["kept"] = False
        return drafted

    def _start(self) -> LocalDrafter:
        planner = None if self._planner is None else self._open(self._planner)
        return LocalDrafter(self._recipe, self._open(self._model), planner, Workspace(self._scratch.name))

    def _open(self, model: str | None) -> Gateway:
        recipe = self._recipe
        gateway = open_gateway(model, max_in_flight=recipe.max_in_flight, max_tokens=recipe.max_tokens, stream=False)
        self._gateways.append(gateway)
        return gateway


def _stop_profiler(worker: distributed.Worker) -> None:
    """It calls `sys._current_frames`, which in Python 3.11 can freeze or crash a process that starts many threads."""
    if sys.version_info[:2] == (3, 11) and (profiler := worker.periodic_callbacks.pop("profile", None)):
        profiler.stop()


def _read_replies(journal: Path) -> Replies:
    return {path.name: path.read_bytes() for path in journal.glob("*.json")}


def _write_replies(journal: Path, replies: Replies) -> None:
    for name, content in replies.items():
        journal.mkdir(parents=True, exist_ok=True)
        (journal / Path(name).name).write_bytes(content)


def draft_on_worker(plugin: str, job: DraftJob, replies: Replies) -> Answer:
    worker = distributed.get_worker()
    key = worker.get_current_task()
    # A job mostly waits, so it gives up its place among the worker's threads.
    distributed.secede()  # type: ignore[no-untyped-call]
    batch = worker.plugins[plugin]
    assert isinstance(batch, BatchPlugin)
    return run_sync(batch.answer(key, job, replies))


class ClusterDrafter:
    """The driver's end."""

    def __init__(self, client: AsyncClient, plugin: str, recipe: Recipe) -> None:
        self.max_in_flight = recipe.max_in_flight
        self._client = client
        self._plugin = plugin
        self._budget = Budget(recipe.max_tokens, error=SharedBudgetError)
        self._spent_by: dict[str, Spent] = {}

    @property
    def spent(self) -> Spent:
        return reduce(Spent.plus, self._spent_by.values(), Spent())

    async def draft(self, job: DraftJob) -> RunState:
        # The cap admits whole jobs, since the driver does not see their single calls.
        async with self._budget.hold(0 if self._spent_by else _FIRST_JOB_TOKENS):
            drafted = await self._draft(job)
            self._budget.charge(drafted["usage"])
        return drafted

    async def _draft(self, job: DraftJob) -> RunState:
        journal = Path(job["journal"])
        replies = await in_thread(_read_replies, journal)
        try:
            answer = await self._ask(job, replies)
        except distributed.KilledWorker:
            return aborted(GraphwrightError("every worker that took this job died"))
        except (concurrent.futures.CancelledError, OSError) as error:
            raise GraphwrightError("lost the Dask scheduler; run the batch again to resume") from error
        except Exception as error:
            return aborted(error)
        known = self._spent_by.get(answer.worker, Spent())
        self._spent_by[answer.worker] = max(answer.spent, known, key=lambda spent: tokens(spent.usage))
        if isinstance(answer.outcome, GraphwrightError):
            await in_thread(_write_replies, journal, answer.replies)
            raise type(answer.outcome)(f"on a worker: {answer.outcome}")
        return answer.outcome

    async def _ask(self, job: DraftJob, replies: Replies) -> Answer:
        if self._client.status != "running":
            raise ConnectionError(self._client.status)
        future = self._client.submit(
            partial(draft_on_worker, self._plugin, job, replies), key=f"graphwright-{uuid.uuid4().hex}"
        )
        try:
            answer: Answer = await future
            return answer
        finally:
            future.release()


@asynccontextmanager
async def cluster_drafter(
    address: str,
    recipe: Recipe,
    model: str | None,
    planner: str | None,
    workspace: Workspace,
    notify: Callable[[str], None],
) -> AsyncIterator[Drafter]:
    # Named after the folder, so that a resumed batch replaces the plugin that a killed one left behind.
    plugin = "graphwright-" + digest(repr((socket.gethostname(), workspace.root)).encode())[:16]
    try:
        client = await distributed.Client(address, asynchronous=True, set_as_default=False, timeout=_CONNECT_SECONDS)  # type: ignore[no-untyped-call]
    except (OSError, ValueError, TypeError) as error:
        raise UsageError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    try:
        workers = await _count_workers(client, address, notify)
        notify(f"Running on {counted(workers, 'Dask worker')} at {address}.")
        share = replace(recipe, max_in_flight=max(1, recipe.max_in_flight // workers))
        try:
            await client.register_plugin(BatchPlugin(share, model, planner), name=plugin)
        except ImportError as error:
            raise UsageError(f"the scheduler and every worker need graphwright installed: {error}") from error
        yield ClusterDrafter(client, plugin, recipe)
    finally:
        with suppress(Exception):  # the scheduler may be gone
            await asyncio.wait_for(client.unregister_worker_plugin(plugin), _CONNECT_SECONDS)
        await client.close()


async def _count_workers(client: AsyncClient, address: str, notify: Callable[[str], None]) -> int:
    if not await client.nthreads():
        notify(f"Waiting for a worker: start one with `dask worker {address}`.")
        try:
            await client.wait_for_workers(1, timeout=_FIRST_WORKER_SECONDS)
        except TimeoutError:
            raise UsageError(f"no worker joined {address} in {_FIRST_WORKER_SECONDS} s") from None
    return max(1, len(await client.nthreads()))
