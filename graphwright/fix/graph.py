"""The fix graph's wiring."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from langchain_core.language_models import BaseChatModel
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Checkpointer

from graphwright import limits
from graphwright.errors import UsageError
from graphwright.files import Workspace
from graphwright.fix.attempts import find_patch, reproduce
from graphwright.fix.begin import run_tests
from graphwright.fix.ending import final, write_files
from graphwright.fix.packages import Vouch
from graphwright.fix.services import FixServices
from graphwright.fix.state import FixJob, FixResult, FixState, FixStep
from graphwright.models import Gateway, open_gateway
from graphwright.nodes import default_input, node
from graphwright.sandbox import choose_sandbox, why_no_sandbox

_MOST_STEPS = 100  # far above what the attempts allow; inside a host's chain the default is only 25


def build_fix_graph(
    model: BaseChatModel | Gateway | str | None = None,
    workspace: str | Path = ".",
    apply: bool = False,
    checkpointer: Checkpointer = None,
    *,
    python: str | Path | None = None,
    check: str | None = None,
    only: Sequence[str] = (),
    sandbox: str = "auto",
    timeout: float = limits.TEST_RUN_SECONDS,
    allow_packages: Sequence[str] = (),
    vouch: Vouch | None = None,
) -> CompiledStateGraph[FixState, None, FixJob, FixResult]:
    """A graph that turns the failing tests of `workspace`, or `{"description": ...}`, into a verified patch.

    model: a LangChain chat model, a name, or "embedded". By default, the one that the settings name.
    apply: write the patch. Otherwise it is only returned, and kept for `graphwright apply`.
    python: the interpreter for the tests. By default the project's own, the active one, or one built for it.
    check: a shell command to run instead of the project's tests, such as "make check".
    only: globs for the files that may change.
    sandbox: "auto", "bubblewrap", "nono" or "none".
    timeout: seconds for one run of the suite. A single test gets a third at most.
    allow_packages: packages that a patch may declare though they are not well known.
    vouch: called with other such names, once the model has failed to do without them. True trusts them.
    """
    if not 0 < timeout < float("inf"):
        raise UsageError(f"the timeout must be a positive number of seconds, not {timeout}")
    if check is not None and not check.strip():
        raise UsageError("the check command is empty")
    isolation = choose_sandbox(sandbox)
    if isolation is None:
        raise UsageError(f"no test can run: {why_no_sandbox()}")
    globs = [only] if isinstance(only, str) else list(only)
    allowed = [allow_packages] if isinstance(allow_packages, str) else list(allow_packages)
    services = FixServices(
        open_gateway(model), Workspace(workspace), isolation, apply, python, check, globs, timeout, allowed, vouch
    )
    graph = StateGraph(FixState, input_schema=FixJob, output_schema=FixResult)
    for step in (run_tests, reproduce, find_patch, write_files, final):
        graph.add_node(step.__name__, node(partial(step, services), step.__name__))
    graph.add_edge(START, "run_tests")
    graph.add_conditional_edges("run_tests", next_step)
    graph.add_conditional_edges("reproduce", next_step, ["find_patch", "write_files"])
    graph.add_conditional_edges("find_patch", next_step, ["find_patch", "write_files"])
    graph.add_edge("write_files", "final")
    graph.add_edge("final", END)
    compiled = graph.compile(checkpointer, name="graphwright-fix")
    default_input(compiled, {"description": "", "log": "", "tests": []})
    return compiled.with_config(recursion_limit=_MOST_STEPS)


def next_step(state: FixState) -> FixStep:
    return state["next_step"]
