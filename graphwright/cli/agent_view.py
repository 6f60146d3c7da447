"""What the agent is doing, on stderr as it happens, and its result on stdout."""

import json
import sys
from typing import Any

import typer

from graphwright.agent.state import AgentOutput
from graphwright.cli.terminal import printable, say, show
from graphwright.phrases import counted, shortened
from graphwright.state import usage_line

_ARGUMENT_CHARACTERS = 60
_RESULT_CHARACTERS = 100


class View:
    """At a terminal the model's text appears as it arrives. Elsewhere it waits for a tool call, to come in lines."""

    def __init__(self) -> None:
        self._live = sys.stderr.isatty()
        self._text = ""  # since the last tool call
        self._line_is_open = False

    def on_event(self, event: dict[str, Any]) -> None:
        if event["type"] == "file":  # these follow the answer, and the report names the files
            return
        if event["type"] == "text":
            self._text += event["text"]
            if self._live:
                typer.echo(printable(event["text"]), nl=False, err=True)
                self._line_is_open = not self._text.endswith("\n")
            return
        self.end_line()
        if self._text.strip() and not self._live:
            say(self._text.strip())
        self._text = ""
        if event["type"] == "tool_call":
            arguments = (f"{name}={_short(value)}" for name, value in event["arguments"].items())
            _line(" ".join(["*", event["name"], *arguments]), fg="cyan")
        elif event["type"] == "tool_result":
            first, *rest = event["text"].splitlines() or [""]
            more = f" (+{counted(len(rest), 'line')})" if rest else ""
            if event["ok"]:
                _line(f"  {shortened(first, _RESULT_CHARACTERS)}{more}", dim=True)
            else:
                _line(f"  {shortened(first, 3 * _RESULT_CHARACTERS)}{more}", fg="yellow")
        elif event["type"] == "notice":
            say(event["message"])

    def end_line(self) -> None:
        if self._line_is_open:
            say("")
            self._line_is_open = False

    def conclude(self, result: AgentOutput) -> None:
        self.end_line()
        already_shown = self._live and sys.stdout.isatty() and self._text.strip()
        text = result["report"] if already_shown else result["final_answer"]
        if text:
            show(text)
        steps = counted(result["steps"], "step")
        status = result["status"] if result["written_files"] or result["errors"] else "no change"
        _line(f"{status}: {steps}, {usage_line(result['usage'])}, {result['seconds']:.1f} s", dim=True)


def _line(text: str, **style: Any) -> None:
    typer.secho(printable(text).replace("\n", "\\n"), err=True, **style)


def _short(value: object) -> str:
    return shortened(json.dumps(value, ensure_ascii=False, default=str), _ARGUMENT_CHARACTERS)
