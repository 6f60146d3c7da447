"""Takes each job from wherever the ledger says it stands to its result. Only this process writes projects."""

import asyncio
import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from graphwright.batch.allowance import Spent
from graphwright.batch.disk import Reserve, machine_fault
from graphwright.batch.drafting import Drafter, aborted
from graphwright.batch.jobs import BatchJob
from graphwright.batch.ledger import Ledger
from graphwright.batch.renders import Renders, Step
from graphwright.batch.results import JobResult, is_written
from graphwright.batch.rollout import Rollout
from graphwright.concurrency import call_off, gather, held, in_thread
from graphwright.errors import GraphwrightError, MachineError, UsageError
from graphwright.files import digest
from graphwright.files.disk_errors import DiskError
from graphwright.models import SharedBudgetError
from graphwright.new.graph import deliver
from graphwright.new.services import Services
from graphwright.new.tariff import Tariff
from graphwright.state import DraftJob, FileArtifact, RunState, no_usage

_WATCH_SECONDS = 0.1


class Driver:
    """One run of a batch over one ledger."""

    def __init__(
        self,
        services: Services,
        ledger: Ledger,
        conflicts: Mapping[str, str],
        tariff: Tariff | None,
        retry_failed: bool,
        rollout: Rollout | None = None,
    ) -> None:
        self._services = services
        self._workspace = services.workspace
        self._ledger = ledger
        self._conflicts = conflicts
        self._tariff = tariff
        self._retry_failed = retry_failed
        self._rollout = rollout
        self._renders = Renders(ledger, services.workspace)
        self._paid_now: set[str] = set()
        self._made_now: set[str] = set()
        self.stopped = ""  # why no more jobs are started
        self.fault: MachineError | None = None

    def unfinished(self, jobs: Sequence[BatchJob]) -> list[BatchJob]:
        placed = (job for job in jobs if job.name not in self._conflicts)
        return [job for job in placed if self._needs_draft(job) or self._is_behind(job)]

    def needs_model(self, job: BatchJob) -> bool:
        return self._needs_draft(job) and self._recall(job)[0] is None

    async def run(
        self, jobs: Sequence[BatchJob], drafter: Drafter, group: str, on_result: Callable[[JobResult], None]
    ) -> None:
        self._services = replace(self._services, group=group)
        # More jobs than calls, so that the model is kept busy while some are checked or written.
        open_jobs = drafter.max_in_flight * 3 // 2 + 2
        queue = iter(jobs)
        async with held(lambda: closing(Reserve(self._ledger.folder))) as self._reserve:
            watch = asyncio.ensure_future(self._watch_disk())
            try:
                await gather(self._work(queue, drafter, on_result) for _ in range(min(open_jobs, len(jobs))))
            finally:
                await call_off([watch])

    def result(self, job: BatchJob) -> JobResult:
        """The job's result as things stand."""
        if conflict := self._conflicts.get(job.name):  # never stored: the name's record is the other batch's
            return self._result(job, RunState(status="aborted", errors=[conflict])) | {"resumed": False}
        if (result := self._ledger.result(job)) is None:
            result = self._result(job, RunState())
        else:
            cost = Spent(result["usage"], result.pop("planner_usage", no_usage())).cost(self._tariff)
            result.update({"row": job.row, "resumed": job.name not in self._paid_now, "cost": cost})
        return self._rollout.described(job, result, job.name in self._made_now) if self._rollout else result

    def files(self, job: BatchJob) -> list[FileArtifact]:
        return (self._ledger.draft(job) or RunState()).get("files_to_write", [])

    def _needs_draft(self, job: BatchJob) -> bool:
        if not job.requirement:
            return False
        result = self._ledger.result(job)
        if result is None or result["status"] == "aborted" or not (self._workspace.root / job.name).exists():
            return True
        base = self._renders.base(job.name) if self._ledger.render_of_draft(job) else None
        if base is None:  # after an undo, the folder may be left with only the user's own files
            return (result["status"] == "failing" and self._retry_failed) or bool(self._ledger.render_of_draft(job))
        is_mended = is_written(result) and base.outcome and base.outcome["status"] != "failing"
        return result["status"] == "failing" and self._retry_failed and not is_mended

    def _is_behind(self, job: BatchJob) -> bool:
        """Whether a roll-out is due. It waits until the model's part, if there is one, is written."""
        if self._rollout is None:
            return False
        result = self._ledger.result(job)
        return (not job.requirement or bool(result and is_written(result))) and self._rollout.is_due(job)

    async def _work(self, queue: Iterator[BatchJob], drafter: Drafter, on_result: Callable[[JobResult], None]) -> None:
        while not self.stopped and (job := next(queue, None)):
            try:
                on_result(await self._finish(job, drafter))
            except SharedBudgetError as error:  # the jobs that need no further call still finish
                self.stopped = str(error)
            except (GraphwrightError, OSError) as error:
                if (fault := machine_fault(error)) is None:
                    raise
                self._stop(fault)

    async def _watch_disk(self) -> None:
        """Another program may fill the disk while every job waits for the model, and no write of ours would tell."""
        while not self._reserve.is_all_that_is_left():
            await asyncio.sleep(_WATCH_SECONDS)
        self._stop(DiskError(f"the disk of {self._workspace.root} is full"))

    def _stop(self, fault: MachineError) -> None:
        """Start no more jobs. The open ones go on, since their calls are paid for whether or not we wait."""
        self._reserve.close()
        self.fault = self.fault or fault
        self.stopped = str(self.fault)

    def _store_draft(self, job: BatchJob, drafted: RunState, render: str) -> None:
        try:
            self._ledger.store_draft(job, drafted, render)
        except DiskError as fault:
            self._stop(fault)
            self._ledger.store_draft(job, drafted, render)  # into the room that the reserve held
        if isinstance(self.fault, DiskError):
            raise self.fault  # what room there is goes to the other jobs' replies, not to this one's files

    async def _finish(self, job: BatchJob, drafter: Drafter) -> JobResult:
        if self._rollout is None:
            return await self._generate(job, drafter)
        if await in_thread(self._needs_draft, job):
            self._made_now.add(job.name)
            await self._generate(job, drafter)
        if await in_thread(self._is_behind, job):
            await self._rollout.bring_up(job, self._services.group)
        return await in_thread(self.result, job)

    async def _generate(self, job: BatchJob, drafter: Drafter) -> JobResult:
        began = time.monotonic()
        drafted, own = await in_thread(self._recall, job)
        try:
            on_disk = await in_thread(self._digests, job.name, own)
        except (GraphwrightError, OSError) as error:
            return await in_thread(self._record, job, aborted(error))
        replaces = {path: content for path, content in own if on_disk.get(path) == content}
        render, start = await in_thread(self._starting_point, job, drafted)
        if drafted is None:
            if await in_thread(self._lacks_its_template, job):
                reason = f"{job.name}/ was made from a template: give it with --template, or remove the folder"
                return await in_thread(self._record, job, aborted(UsageError(reason)))
            request = DraftJob(requirement=job.requirement, project=job.name, tests=list(job.tests), replaces=replaces)
            if start:
                request["rendered"] = start
            if self.fault:  # it came while this job was getting ready
                raise self.fault
            drafted = await drafter.draft(request | {"journal": str(self._journal(job))})
            drafted["seconds"] = round(time.monotonic() - began, 2)
            drafted.pop("rendered", None)  # the ledger has it
            self._paid_now.add(job.name)
        await in_thread(self._store_draft, job, drafted, render)
        if start and "started" in drafted:
            drafted["rendered"] = start
            await in_thread(self._expect, job, drafted, render)
        # The draft may come from another machine or another day: it is held against the folder as this job found it.
        drafted.update({"project": job.name, "replaces": replaces, "baseline": {**on_disk}})
        delivery = asyncio.ensure_future(self._deliver(job, drafted))
        try:
            return await asyncio.shield(delivery)
        finally:
            while not delivery.done():  # however often we are cancelled: the results must name every project on disk
                with suppress(asyncio.CancelledError):
                    await asyncio.wait([delivery])

    def _lacks_its_template(self, job: BatchJob) -> bool:
        return self._rollout is None and self._renders.base(job.name) is not None

    def _starting_point(self, job: BatchJob, drafted: RunState | None) -> tuple[str, dict[str, Any] | None]:
        """The key of a render, and the render. A stored draft keeps its own, and a roll-out then brings it up."""
        if drafted is not None:
            key = self._ledger.render_of_draft(job)
        else:
            key = self._rollout.key(job) if self._rollout else ""
        return key, self._renders.load(key).to_json() if key else None

    def _expect(self, job: BatchJob, drafted: RunState, render: str) -> None:
        """Record which run will write the template's files, and claim them."""
        if not drafted.get("run_id"):
            drafted["run_id"] = self._workspace.begin("batch", job.requirement, job.name, self._services.group).id
        self._ledger.store_outputs(job.name, self._renders.outline(render)[1])
        self._renders.record(Step(job.name, render, drafted["run_id"]))

    async def _deliver(self, job: BatchJob, drafted: RunState) -> JobResult:
        state = drafted
        if "started" in drafted:  # else an error ended the graph, and there is nothing to write or log
            try:
                state = await deliver(self._services, drafted)
            except Exception as error:
                state = aborted(error)
        paid = RunState(usage=drafted["usage"], planner_usage=drafted.get("planner_usage", no_usage()))
        return await in_thread(self._record, job, state | paid | {"seconds": drafted["seconds"]})

    def _recall(self, job: BatchJob) -> tuple[RunState | None, set[tuple[str, str]]]:
        """The draft that is already paid for, if it is still wanted, and the files that this name has had."""
        drafted = self._ledger.draft(job)
        if drafted is not None:
            drafted.pop("run_id", None)  # that run is over
            is_retried = drafted["status"] == "failing" and self._retry_failed and self._ledger.result(job)
            if drafted["status"] == "aborted" or is_retried:
                drafted = None
        return drafted, self._ledger.outputs(job.name)

    def _digests(self, name: str, own: set[tuple[str, str]]) -> dict[str, str]:
        """What the project's folder holds now: all that a draft sees, and our own files even if ignored."""
        digests: dict[str, str] = {}
        if self._workspace.target(name).exists():
            for only in (None, {path for path, _ in own}):
                with self._workspace.draft(name, only) as draft:
                    digests |= {path: base for path in draft.paths() if (base := draft.base(path))}
        return digests

    def _journal(self, job: BatchJob) -> Path:
        return self._ledger.folder / "replies" / digest(f"{job.name}/{job.fingerprint}".encode())[:32]

    def _record(self, job: BatchJob, state: RunState) -> JobResult:
        shutil.rmtree(self._journal(job), ignore_errors=True)  # a retry must get new replies
        result = self._result(job, state)
        planners = state.get("planner_usage", no_usage())
        self._ledger.store_result(job, result | {"planner_usage": planners} if planners["calls"] else result)
        return result

    def _result(self, job: BatchJob, state: RunState) -> JobResult:
        usage = state.get("usage", no_usage())
        has_files = state.get("status", "aborted") != "aborted" and not state.get("kept")
        result = JobResult(
            name=job.name,
            row=job.row,
            requirement=job.requirement,
            status=state.get("status", "pending"),
            resumed="status" in state and job.name not in self._paid_now,
            files=[file["path"] for file in state["files_to_write"]] if has_files else [],
            checks=state.get("checks", []),
            errors=state.get("errors", []),
            usage=usage,
            cost=Spent(usage, state.get("planner_usage", no_usage())).cost(self._tariff),
            seconds=state.get("seconds", 0),
            run_id=state.get("run_id", ""),
            run_command=state.get("run_command", ""),
        )
        if other_parts := state.get("other_parts"):
            result["other_parts"] = other_parts
        return result
