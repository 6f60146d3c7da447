"""`graphwright fix`."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, BinaryIO

import typer

from graphwright import limits
from graphwright.cli.options import (
    AllowPackageOption,
    DebugOption,
    JsonOption,
    ModelOption,
    SandboxOption,
    WorkspaceOption,
)
from graphwright.cli.startup import chosen_model, importing
from graphwright.cli.terminal import is_interactive, say, show, show_diff, show_patch
from graphwright.errors import UsageError

if TYPE_CHECKING:
    from graphwright.fix.state import FixJob, FixResult

_LOG_TAIL_BYTES = 20_000


def fix(
    context: typer.Context,
    description: Annotated[str, typer.Argument(metavar="DESCRIPTION", help="The bug, if no test shows it yet.")] = "",
    workspace: WorkspaceOption = None,
    log: Annotated[
        Path | None, typer.Option("--log", metavar="FILE", help="A log that ends in the bug; - reads stdin.")
    ] = None,
    test: Annotated[
        list[str] | None, typer.Option("--test", metavar="NODEID", help="Fix only this test. Repeatable.")
    ] = None,
    only: Annotated[
        list[str] | None, typer.Option("--only", metavar="GLOB", help="Change only these files. Repeatable.")
    ] = None,
    python: Annotated[
        str | None, typer.Option("--python", metavar="PATH", help="The interpreter that runs the tests.")
    ] = None,
    check: Annotated[
        str | None, typer.Option("--check", metavar="CMD", help="A shell command to run instead of the tests.")
    ] = None,
    timeout: Annotated[
        float, typer.Option("--timeout", metavar="SECONDS", help="For one run of the suite; a test gets a third.")
    ] = limits.TEST_RUN_SECONDS,
    apply: Annotated[bool, typer.Option("--apply", help="Write the patch, as well as printing it.")] = False,
    summary: Annotated[
        Path | None, typer.Option("--summary", metavar="FILE", help="Write Markdown for a review comment.")
    ] = None,
    allow_package: AllowPackageOption = None,
    sandbox: SandboxOption = "auto",
    as_json: JsonOption = False,
    model: ModelOption = None,
    debug: DebugOption = False,
) -> None:
    """Turn failing tests or a bug's description into a verified patch on stdout. Works in the current folder."""
    if summary and (summary.is_dir() or not summary.parent.is_dir()):
        raise UsageError(f"cannot write the summary to {summary}: give a file in a folder that exists")
    job: FixJob = {"description": description, "log": _read_log(log) if log else "", "tests": test or []}

    with importing():
        import asyncio

        from graphwright.fix.graph import build_fix_graph
        from graphwright.fix.state import EXIT_CODES
        from graphwright.fix.summary import cost, markdown

    with chosen_model(context, model) as gateway:
        graph = build_fix_graph(
            gateway,
            workspace or Path(),
            apply,
            python=python,
            check=check,
            only=only or (),
            sandbox=sandbox,
            timeout=timeout,
            allow_packages=allow_package or (),
            vouch=_ask_to_trust if is_interactive() else None,
        )
        result = asyncio.run(_follow(graph, job))
    if as_json:
        show(json.dumps(result))
    else:
        show_patch(result["patch"])
    if summary:
        summary.write_text(markdown(result), encoding="utf-8")
    if not result["patch"]:
        _say_what_was_tried(result)
    say(f"{result['final_answer']}\n{cost(result)}")
    raise typer.Exit(EXIT_CODES[result["status"]])


def _ask_to_trust(packages: list[str]) -> bool:
    from graphwright.cli.progress import ask_to_trust  # slow to import, and seldom needed

    return ask_to_trust(packages)


async def _follow(graph: Any, job: "FixJob") -> "FixResult":
    """Run the graph, and print its progress."""
    result: FixResult = {}
    async for mode, item in graph.astream(job, stream_mode=["custom", "values"], output_keys=graph.output_channels):
        if mode == "values":
            result = item
        elif item["type"] == "notice":
            say(item["message"])
        elif item["type"] == "check":
            first_line = item["summary"].partition("\n")[0]
            say(f"{item['name']}: {first_line or item['outcome']}")
    return result


def _say_what_was_tried(result: "FixResult") -> None:
    for number, attempt in enumerate(result["attempts"], 1):
        if attempt["diff"]:
            say(f"attempt {number} tried:")
            show_diff("".join(attempt["diff"].splitlines(keepends=True)[1:40]), err=True)


def _read_log(path: Path) -> str:
    try:
        if str(path) == "-":
            text = _tail(sys.stdin.buffer)
        else:
            with path.open("rb") as file:
                text = _tail(file)
    except OSError as error:
        raise UsageError(f"cannot read the log {path}: {error.strerror}") from error
    if not text.strip():
        raise UsageError(f"the log {path} is empty")
    return text


def _tail(file: BinaryIO) -> str:
    if file.seekable():
        file.seek(max(file.seek(0, 2) - _LOG_TAIL_BYTES, 0))
        return file.read(_LOG_TAIL_BYTES).decode(errors="replace")
    tail = b""
    while chunk := file.read(2**20):
        tail = (tail + chunk)[-_LOG_TAIL_BYTES:]
    return tail.decode(errors="replace")
