"""Live progress by file and by check: a redrawn list at a terminal, plain lines anywhere else."""

import asyncio
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import typer
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.pregel import Pregel
from langgraph.types import Command

from graphwright.cli import terminal
from graphwright.events import Event
from graphwright.models import Gateway
from graphwright.state import Job, ToolState

MARKS = {"passed": ("✓", "green"), "failed": ("✗", "red"), "skipped": ("-", "yellow")}
_BUSY = ("generating", "repairing", "running")
_ROWS = 20


def run_with_progress(graph: Pregel[Any, Any, Any, Any], gateway: Gateway, job: Job, asks: bool) -> ToolState:
    """Run a graph to its end. With `asks`, a pause for approval becomes a question at the terminal."""
    config: Any = {"configurable": {"thread_id": "terminal"}} if asks else {}
    graph = graph.copy({"checkpointer": InMemorySaver()}) if asks else graph

    async def run(step: Job | Command[Any]) -> Any:
        await gateway.profile()  # a first download draws its own bar
        state: Any = {}
        with _display() as show:
            async for mode, value in graph.astream(step, config, stream_mode=["custom", "values"]):
                if mode == "custom":
                    show(value)  # type: ignore[arg-type]
                else:
                    state = value
        return state

    with asyncio.Runner() as runner:
        state = runner.run(run(job))
        if pauses := state.get("__interrupt__"):
            state = runner.run(run(Command(resume=_ask(pauses[0].value["diff"]))))
    return {key: state[key] for key in ToolState.__annotations__ if key in state}  # type: ignore[return-value]


def _ask(diff: str) -> bool:
    try:
        return terminal.approve(diff)
    except typer.Abort:  # Ctrl-C at the question is a no, which keeps the draft
        return False


def _parts(event: Event) -> tuple[str, str, str]:
    """An event's subject, its state and any detail."""
    if event["type"] == "file":
        return event["path"], event["stage"], ""
    if event["type"] == "check":
        return event["name"], event["outcome"], event["summary"]
    return event["message"], "", ""


def _show_line(event: Event) -> None:
    subject, state, detail = _parts(event)
    if state not in ("planned", "running"):
        terminal.say(f"{subject}: {state}" + (f" ({detail})" if detail else ""))


@contextmanager
def _display() -> Iterator[Callable[[Event], None]]:
    if not sys.stderr.isatty():
        yield _show_line
        return
    from rich.console import Console
    from rich.live import Live
    from rich.spinner import Spinner
    from rich.table import Table
    from rich.text import Text

    rows: dict[str, tuple[str, str]] = {}
    spinner = Spinner("dots", style="cyan")

    def show(event: Event) -> None:
        subject, state, detail = _parts(event)
        rows[subject] = (state, detail)
        table = Table.grid(padding=(0, 1))
        hidden = set(sorted(rows, key=lambda name: rows[name][0] in _BUSY)[:-_ROWS])
        for name, (stage, text) in rows.items():
            if name not in hidden:
                mark = spinner if stage in _BUSY else Text(*MARKS.get(stage, ("·", "dim")))
                table.add_row(mark, Text(terminal.printable(name)), Text(terminal.printable(text or stage), "dim"))
        live.update(table)

    with Live(Spinner("dots", "planning", style="cyan"), console=Console(stderr=True), transient=True) as live:
        yield show
