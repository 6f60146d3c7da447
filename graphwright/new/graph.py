"""The graph's wiring. Each node's work is in the module of its name."""

from collections.abc import Callable, Coroutine, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from langchain_core.language_models import BaseChatModel
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Checkpointer

from graphwright.concurrency import in_thread
from graphwright.errors import UsageError
from graphwright.files import Workspace
from graphwright.models import Gateway, open_gateway
from graphwright.new import final, generate_files, referee, repair, verify, vouch, writing
from graphwright.new.host_checks import HostCheck, listed_checks
from graphwright.new.no_workspace import NoWorkspace
from graphwright.new.services import Services
from graphwright.new.tariff import GivenPrices, tariff_of
from graphwright.nodes import default_input, node
from graphwright.sandbox import choose_sandbox
from graphwright.state import DraftJob, Job, NextStep, RunState, TemplateJob, ToolState
from graphwright.templates import Rendered, Template, open_template

Step = Callable[[Services, RunState], Coroutine[Any, Any, RunState]]

_DRAFTING: tuple[Step, ...] = (
    generate_files.generate_files,
    verify.verify,
    repair.repair,
    vouch.vouch,
    referee.referee,
)
_DELIVERY: tuple[Step, ...] = (writing.approve, writing.write_files, final.final)
_AFTER_VERIFY = ("repair", "vouch", "referee")
_MOST_STEPS = 100  # far above what the repair budgets allow; inside a host's chain the default is only 25


def build_graph(
    model: BaseChatModel | Gateway | str | None = None,
    workspace: str | Path | None = "workspace",
    overwrite: bool = False,
    verify: bool = True,
    approve: bool = False,
    checkpointer: Checkpointer = None,
    *,
    check: str | None = None,
    sandbox: str = "auto",
    dry_run: bool = False,
    guidance: str = "",
    allow_packages: Sequence[str] = (),
    vouch: Callable[[list[str]], bool] | None = None,
    tests_from: str | Path | None = None,
    template: str | Path | Template | Rendered | None = None,
    planner: BaseChatModel | Gateway | str | None = None,
    checks: HostCheck | Iterable[HostCheck] | None = None,
    prices: GivenPrices | None = None,
    planner_prices: GivenPrices | None = None,
    max_cost: float | None = None,
) -> CompiledStateGraph[RunState, None, Any, ToolState]:
    """A graph that turns `{"requirement": ...}` into a tested project in `workspace`.

    model: a LangChain chat model, a name, or "embedded". By default, the one that the settings name.
    workspace: with None, the result holds the files and the verdict, and nothing is left on disk.
    overwrite: let existing files be replaced.
    verify: check and repair the draft before it is written.
    approve: ask, by `interrupt`, before an existing file is replaced. It needs a checkpointer.
    check: a shell command that must pass, such as "npm test".
    sandbox: "auto", "bubblewrap", "nono" or "none".
    dry_run: write nothing, and keep the draft for `graphwright apply`.
    guidance: conventions that every project follows.
    allow_packages: packages to trust though they are not well known.
    vouch: asked whether to trust other such packages, once the model has failed to do without them.
    tests_from: a folder in which the input's `tests` may name a file or folder by a string. A `Path` always may.
    template: a Copier or Cookiecutter template, as a folder or a git URL. The input's `data` holds its answers.
    planner: another model, given as `model` is, that makes the plan.
    checks: functions, sync or async, from the project's files to findings, which are then repaired.
    prices: of a million tokens in and out, for the result's `cost`. `planner_prices`: the planner's, if they differ.
    max_cost: a cap on one run's cost.
    """
    host_checks = listed_checks(checks, check, verify=verify)
    tariff = tariff_of(prices, planner_prices, max_cost, has_planner=planner is not None)
    if workspace is None and (dry_run or approve):
        raise UsageError("with no workspace nothing is written or kept, so there is no dry run and nothing to approve")
    gateway, why_no_model = None, ""
    try:
        gateway = open_gateway(model)
    except UsageError as error:
        if template is None or model is not None:
            raise
        why_no_model = str(error)  # a job with no requirement needs none
    services = Services(
        gateway,
        NoWorkspace() if workspace is None else Workspace(workspace),
        choose_sandbox(sandbox) if verify else None,
        overwrite=overwrite,
        verify=verify,
        approve=approve,
        dry_run=dry_run,
        check=check,
        guidance=guidance,
        allow_packages=[allow_packages] if isinstance(allow_packages, str) else allow_packages,
        vouch=vouch,
        tests_from=None if tests_from is None else Path(tests_from),
        planner=None if planner is None else open_gateway(planner),
        host_checks=host_checks,
        tariff=tariff,
        open_template=_opener(template, sandbox, leaves_nothing=workspace is None),
        rendered=template if isinstance(template, Rendered) else None,
        why_no_model=why_no_model,
    )
    takes: Any = Job if template is None else TemplateJob
    graph = StateGraph(RunState, input_schema=takes, output_schema=ToolState)
    _add_drafting(graph, services, then="approve")
    _add_nodes(graph, services, _DELIVERY)
    graph.add_edge("approve", "write_files")
    graph.add_edge("write_files", "final")
    graph.add_edge("final", END)
    compiled = graph.compile(checkpointer, name="graphwright")
    default_input(compiled, {"requirement": "", "project": None, "tests": None, "data": None})
    return compiled.with_config(recursion_limit=_MOST_STEPS)


def _opener(
    source: object, sandbox: str, *, leaves_nothing: bool
) -> Callable[[], AbstractContextManager[Template]] | None:
    """A template is copied once for all runs, unless nothing may stay on disk between them."""
    if source is None or isinstance(source, Rendered):
        return None
    if isinstance(source, Template):
        return lambda: nullcontext(source)
    if not isinstance(source, str | Path):
        raise UsageError(f"template must be a folder or a git URL, not {type(source).__name__}")
    isolation = choose_sandbox(sandbox)
    template = open_template(source, isolation)  # a bad source shows now
    if not leaves_nothing:
        return lambda: nullcontext(template)
    template.close()
    return partial(open_template, source, isolation)


def drafting_graph(services: Services) -> CompiledStateGraph[RunState, None, DraftJob, RunState]:
    """The same graph up to its verdict. `deliver` does the rest, later or on another machine."""
    graph = StateGraph(RunState, input_schema=DraftJob, output_schema=RunState)
    _add_drafting(graph, services, then=END)
    return graph.compile(name="graphwright").with_config(recursion_limit=_MOST_STEPS)


async def deliver(services: Services, drafted: RunState) -> RunState:
    """Write what `drafting_graph` made. A draft from another workspace comes without its `run_id`."""
    state, project = drafted.copy(), drafted.get("project")
    state["folder"] = str(services.workspace.target(project))
    if not state.get("run_id"):
        run = await in_thread(services.workspace.begin, services.command, state["requirement"], project, services.group)
        state["run_id"] = run.id
    for step in _DELIVERY:
        state.update(await step(services, state))
    return state


def after_verify(state: RunState) -> NextStep:
    return state["next_step"]


def _add_drafting(graph: StateGraph[RunState, None, Any, Any], services: Services, then: str) -> None:
    _add_nodes(graph, services, _DRAFTING)
    graph.add_edge(START, "generate_files")
    graph.add_edge("generate_files", "verify")
    graph.add_conditional_edges("verify", after_verify, {**{step: step for step in _AFTER_VERIFY}, "done": then})
    for step in _AFTER_VERIFY:
        graph.add_edge(step, "verify")


def _add_nodes(graph: StateGraph[RunState, None, Any, Any], services: Services, steps: tuple[Step, ...]) -> None:
    for step in steps:
        graph.add_node(step.__name__, node(partial(step, services), step.__name__))
