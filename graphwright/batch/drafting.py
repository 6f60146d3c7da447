"""The paid half of a job, up to its verdict. It is the same here and on a cluster's workers."""

import logging
import os
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

from langchain_core.language_models import BaseChatModel

from graphwright.batch.allowance import Allowance, Spent
from graphwright.batch.disk import machine_fault
from graphwright.concurrency import in_thread
from graphwright.errors import GraphwrightError, ModelAccessError, UsageError
from graphwright.files import Workspace, redact
from graphwright.models import Gateway, SharedBudgetError
from graphwright.new.graph import drafting_graph
from graphwright.new.host_checks import HostCheck, HostCheckError
from graphwright.new.services import Services
from graphwright.new.tariff import Tariff
from graphwright.sandbox import choose_sandbox, why_no_sandbox
from graphwright.state import DraftJob, RunState, no_usage

GivenModel = BaseChatModel | Gateway | str

_log = logging.getLogger(__name__)
_log.addHandler(logging.NullHandler())


@dataclass(frozen=True)
class Recipe:
    """How every job of a batch is made. It travels to workers, so it never holds a key or a server's address."""

    verify: bool
    check: str | None
    sandbox: str
    guidance: str
    overwrite: bool
    max_in_flight: int
    max_tokens: int | None
    runs_user_tests: bool
    allow_packages: tuple[str, ...]
    host_checks: tuple[HostCheck, ...]
    tariff: Tariff | None  # its cap is on all jobs together

    def services(self, gateway: Gateway, planner: Gateway | None, workspace: Workspace, group: str = "") -> Services:
        sandbox = choose_sandbox(self.sandbox) if self.verify else None
        if self.verify and sandbox is None and (self.runs_user_tests or self.check):
            raise UsageError(f"the batch's tests cannot run: {why_no_sandbox()}")
        return Services(
            gateway,
            workspace,
            sandbox,
            self.overwrite,
            self.verify,
            check=self.check,
            guidance=self.guidance,
            command="batch",
            allow_packages=self.allow_packages,
            group=group,
            planner=planner,
            host_checks=self.host_checks,
        )


class Drafter(Protocol):
    """Where drafts are made. It raises only what stops the whole batch; a job's own failure is an aborted draft."""

    @property
    def max_in_flight(self) -> int: ...

    @property
    def spent(self) -> Spent: ...

    async def draft(self, job: DraftJob) -> RunState: ...


class NoDrafter:
    """For a run in which no job needs the model."""

    max_in_flight = os.cpu_count() or 1
    spent = Spent()

    async def draft(self, job: DraftJob) -> RunState:
        return aborted(GraphwrightError("its stored draft is gone; run the batch again"))


class LocalDrafter:
    """Drafts in this process."""

    def __init__(
        self, recipe: Recipe, gateway: Gateway, planner: Gateway | None, workspace: Workspace, group: str = ""
    ) -> None:
        self._gateway = gateway
        self._allowance = Allowance(gateway, planner, recipe.max_tokens, recipe.tariff)
        services = replace(
            recipe.services(gateway, planner, workspace, group),
            hold=partial(self._allowance.hold, for_planner=False),
            planner_hold=partial(self._allowance.hold, for_planner=True),
        )
        self._graph = drafting_graph(services)

    @property
    def max_in_flight(self) -> int:
        return self._gateway.max_in_flight

    @property
    def spent(self) -> Spent:
        return self._allowance.spent

    async def draft(self, job: DraftJob) -> RunState:
        try:
            return await self._graph.ainvoke(job)  # type: ignore[return-value]
        except (ModelAccessError, SharedBudgetError, HostCheckError):
            raise
        except Exception as error:
            return aborted(error)


@asynccontextmanager
async def local_drafter(
    recipe: Recipe,
    model: GivenModel | None,
    planner: GivenModel | None,
    open_model: Callable[[GivenModel | None], Gateway],
    workspace: Workspace,
    group: str,
) -> AsyncIterator[Drafter]:
    async with AsyncExitStack() as stack:
        gateways = []
        for given in (model,) if planner is None else (model, planner):
            gateways.append(opened := open_model(given))
            if opened is not given:
                stack.push_async_callback(in_thread, opened.close)
        planning = None if planner is None else gateways[1]
        drafter = await in_thread(LocalDrafter, recipe, gateways[0], planning, workspace, group)
        for gateway in gateways:
            await gateway.profile()  # a download or an unreachable server shows before any job starts
        yield drafter


def aborted(error: Exception) -> RunState:
    """The state of a job that an error ended. The other jobs go on, unless the machine is at fault: that is raised."""
    if fault := machine_fault(error):
        raise fault
    _log.error("a job was aborted", exc_info=error)
    reason = str(error) if isinstance(error, GraphwrightError) else f"{type(error).__name__}: {error}"
    return RunState(status="aborted", errors=[redact(reason)], files_to_write=[], checks=[], usage=no_usage())
