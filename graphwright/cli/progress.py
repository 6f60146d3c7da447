"""Live progress by file and by check: a redrawn list at a terminal, plain lines anywhere else."""

import asyncio
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.pregel import Pregel
from langgraph.types import Command
from rich.console import Console, ConsoleOptions, RenderResult
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from graphwright.cli import terminal
from graphwright.cli.checks_view import MARKS
from graphwright.events import ApprovalRequest, Event
from graphwright.models import Gateway
from graphwright.phrases import counted, name_some
from graphwright.state import Job, ToolState

_BUSY = ("generating", "repairing", "running")
_DONE = MARKS["passed"]
_DOING = {"generating": "Writing", "running": "Checking", "passed": "Checking"}
_displays: list[Live] = []


def run_with_progress(graph: Pregel[Any, Any, Any, Any], gateway: Gateway | None, job: Job, asks: bool) -> ToolState:
    """Run a graph to its end. With `asks`, a pause for approval becomes a question at the terminal."""
    config: Any = {"configurable": {"thread_id": "terminal"}} if asks else {}
    graph = graph.copy({"checkpointer": InMemorySaver()}) if asks else graph

    async def run(step: Job | Command[Any]) -> Any:
        if gateway:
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
        try:
            state = runner.run(run(job))
            if pauses := state.get("__interrupt__"):
                state = runner.run(run(Command(resume=_ask(pauses[0].value, state))))
        except KeyboardInterrupt:
            terminal.say("Interrupted. `graphwright log` shows what was kept.")
            raise
    return {key: state[key] for key in ToolState.__annotations__ if key in state}  # type: ignore[return-value]


def _ask(request: ApprovalRequest, state: ToolState) -> bool:
    """Show only what the user stands to lose, with the evidence right above the question."""
    patches = re.split(r"(?m)^(?=diff --git )", request["diff"])[1:]
    changed = [patch for patch in patches if "\nnew file mode" not in patch]
    terminal.show_diff("".join(changed), err=True)
    added = len(patches) - len(changed)
    others = f" and adds {counted(added, 'file')}" if added else ""
    terminal.say(f"\nThe draft is {state['status']}. It changes {name_some(request['paths'])}{others}.")
    return terminal.approve("")


def ask_to_trust(packages: list[str]) -> bool:
    """Called from a run's own thread, so the live display has to make way."""
    for live in _displays:
        live.stop()
    try:
        terminal.say(f"The code needs {name_some(packages)}: not well known, and a model may have made the name up.")
        return terminal.confirm("Install it all the same?")
    finally:
        for live in _displays:
            live.start()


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
        terminal.say(": ".join(filter(None, [subject, state])) + (f" ({detail})" if detail else ""))


@contextmanager
def _display() -> Iterator[Callable[[Event], None]]:
    if not sys.stderr.isatty():
        yield _show_line
        return
    board = _Board()
    with Live(board, console=Console(stderr=True), refresh_per_second=8, transient=True) as live:
        _displays.append(live)
        try:
            yield board.note
        finally:
            _displays.remove(live)


class _Board:
    """The latest state of each file and check, under a line that says what the run waits for."""

    def __init__(self) -> None:
        self._rows: dict[tuple[bool, str], tuple[str, str]] = {}  # by whether it is a check, and its name
        self._doing = "Planning"
        self._started = time.monotonic()
        self._spinner = Spinner("dots", style="cyan")

    def note(self, event: Event) -> None:
        subject, state, detail = _parts(event)
        if event["type"] == "notice":
            self._doing = subject
            return
        rows = dict(self._rows)  # another thread is drawing the old one
        if event["type"] == "check":  # the model has answered
            rows |= {key: ("generated", "") for key, row in rows.items() if row[0] in ("generating", "repairing")}
        rows[event["type"] == "check", subject] = (state, detail)
        self._rows, self._doing = rows, _DOING.get(state, self._doing)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        rows, seconds = self._rows, time.monotonic() - self._started
        room = max(1, console.height - 4)
        shown = set(sorted(rows, key=lambda key: (key[0], rows[key][0] in _BUSY))[-room:])
        table = Table.grid(padding=(0, 1))
        table.add_column(min_width=3, justify="right")
        for key in sorted((key for key in rows if key in shown), key=lambda key: key[0]):
            state, detail = rows[key]
            mark = ("·", "dim") if state == "planned" else MARKS.get(state, _DONE)
            cells = [(key[1], ""), (detail or state, "dim")]
            lines = (Text(terminal.printable(" ".join(text.split())), style, no_wrap=True) for text, style in cells)
            table.add_row(self._spinner if state in _BUSY else Text(*mark), *lines)
        more = f", {len(rows) - room} more lines not shown" if len(rows) > room else ""
        heading = Table.grid(padding=(0, 1))
        heading.add_row(self._spinner, Text.assemble((self._doing, "bold"), (f"  {seconds:.0f} s{more}", "dim")))
        yield heading
        yield table
