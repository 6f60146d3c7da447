"""What a graph's nodes work with. State holds data; this holds settings and services, and is never checkpointed."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager, asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from graphwright.checks.tree import Tree
from graphwright.concurrency import held, in_thread
from graphwright.delivery import Delivery
from graphwright.errors import GraphwrightError, MachineError, UsageError
from graphwright.files import Draft, Folder, Run, Workspace
from graphwright.models import Gateway, Session
from graphwright.models.budget import Hold
from graphwright.new import scaffold
from graphwright.new.artifacts import binaries_in
from graphwright.new.generation import as_files, writer_for
from graphwright.new.host_checks import HostCheck
from graphwright.new.no_workspace import NoWorkspace
from graphwright.new.planning_writer import PlanningWriter
from graphwright.new.resuming import thread_id
from graphwright.new.spec import Spec
from graphwright.new.staging import keep_draft
from graphwright.new.tariff import Tariff, account
from graphwright.new.writer import Writer
from graphwright.nodes import emit
from graphwright.sandbox import Sandbox
from graphwright.state import RunState, Usage
from graphwright.templates import Rendered, Template


@dataclass(frozen=True)
class Services:
    gateway: Gateway | None  # None where drafts made elsewhere are only delivered
    workspace: Workspace
    sandbox: Sandbox | None
    overwrite: bool = False
    verify: bool = True
    approve: bool = False
    dry_run: bool = False
    check: str | None = None
    guidance: str = ""
    allow_packages: Sequence[str] = ()
    vouch: Callable[[list[str]], bool] | None = None  # asks a person whether to trust these packages
    tests_from: Path | None = None  # the folder in which a string may name the tests
    group: str = ""  # the batch that these runs belong to
    command: str = "new"  # what the history calls these runs
    planner: Gateway | None = None  # plans in the place of `gateway`
    host_checks: Sequence[HostCheck] = ()
    tariff: Tariff | None = None
    # A batch's limits, around each call to the model and to the planner.
    hold: Hold = nullcontext
    planner_hold: Hold = nullcontext
    # It gives an open template for the time of one render.
    open_template: Callable[[], AbstractContextManager[Template]] | None = None
    rendered: Rendered | None = None  # in its place, a template that is rendered already
    why_no_model: str = "no model was given"

    @property
    def has_workspace(self) -> bool:
        return not isinstance(self.workspace, NoWorkspace)

    @property
    def may_replace(self) -> bool:
        """Whether the user has agreed, or will be asked."""
        return self.overwrite or self.approve or self.dry_run

    def target(self, state: RunState) -> Path:
        return self.workspace.target(state.get("project"))

    def run(self, state: RunState) -> Run:
        return self.workspace.run(state["run_id"], state.get("project"))

    @property
    def delivery(self) -> Delivery:
        return Delivery(self.workspace, self.overwrite, self.approve, self.dry_run)

    def spec(self, state: RunState) -> Spec:
        folder = Folder(self.target(state), hard_links=True)
        template, earlier = scaffold.rendered_of(self.workspace, state), state["replaces"]

        @cache  # so that what a model was shown is what its edit is checked against
        def load(path: str) -> bytes | None:
            if path in template.files:
                return template.files[path]
            with suppress(OSError, GraphwrightError):
                return folder.read(path)
            return None

        return Spec(
            requirement=state["requirement"],
            guidance=self.guidance,
            user_tests=as_files(state["user_tests"]),
            test_data=binaries_in(state["user_tests"]),
            command=self.check,
            existing=Tree(state["existing"], load),
            may_replace=self.may_replace,
            allow_packages=[*self.allow_packages, *state["allowed"]],
            plan=state["plan"],
            declared=state["declared"],
            template=template,
            from_template={path for path in template.files if state["baseline"].get(path) in (None, earlier.get(path))},
        )

    def draft(self, state: RunState, only: list[str] | None = None) -> AbstractAsyncContextManager[Draft]:
        return held(partial(self.workspace.draft, state.get("project"), only, borrow=True))

    async def writer(self, state: RunState) -> Writer:
        if self.gateway is None:
            raise UsageError(self.why_no_model)
        spec = await in_thread(self.spec, state)
        return writer_for(self._session(self.gateway, state), await self.gateway.profile(), spec, emit)

    async def planning_writer(self, planner: Gateway, state: RunState) -> Writer:
        profile = replace(await planner.profile(), streams=False)  # or it would begin the bodies too
        spec = await in_thread(self.spec, state)
        return PlanningWriter(self._session(planner, state, for_planner=True), profile, spec, emit)

    def spending(self, state: RunState, usage: Usage) -> RunState:
        return RunState(usage=usage, cost=self.tariff.cost(usage, state["planner_usage"]) if self.tariff else None)

    def _session(self, gateway: Gateway, state: RunState, *, for_planner: bool = False) -> Session:
        within = self.planner_hold if for_planner else self.hold
        left = account(self.tariff, state["usage"], state["planner_usage"], within, for_planner=for_planner)
        return Session(gateway, left, Path(state["journal"]) if state.get("journal") else None)

    async def keep_draft(self, state: RunState, reason: str) -> bool:
        return self.has_workspace and await in_thread(keep_draft, self.workspace, state, reason)

    @asynccontextmanager
    async def keeping_work(self, state: RunState) -> AsyncIterator[None]:
        """If the run is cut short in here, keep what it has paid for and close its record."""
        try:
            yield
        except (GraphwrightError, asyncio.CancelledError) as error:
            reason = str(error) or "interrupted"
            is_kept = False
            with suppress(GraphwrightError):
                is_kept = await self.keep_draft(state, reason)
            await in_thread(self.run(state).finish, "aborted", reason)
            if thread_id() is None:  # so it cannot be resumed
                await in_thread(scaffold.forget, self.workspace, state)
            if is_kept and isinstance(error, MachineError | UsageError):
                error.args = (f"{reason}. The draft is kept for `graphwright apply {state['run_id']}`",)
            raise
