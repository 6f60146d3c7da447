"""`graphwright check`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from graphwright import limits
from graphwright.cli.options import AllowPackageOption, CheckOption, DebugOption, JsonOption, SandboxOption, UnusedModel
from graphwright.cli.startup import importing
from graphwright.cli.terminal import say, show
from graphwright.errors import UsageError


def check(
    folder: Annotated[Path | None, typer.Argument(metavar="DIR", help="By default the current folder.")] = None,
    workspace: Annotated[Path | None, typer.Option("--workspace", "-w", hidden=True)] = None,
    command: CheckOption = None,
    allow_package: AllowPackageOption = None,
    timeout: Annotated[
        float, typer.Option("--timeout", metavar="SECONDS", min=1, help="For one run of the tests.")
    ] = limits.TEST_RUN_SECONDS,
    sandbox: SandboxOption = "auto",
    as_json: JsonOption = False,
    model: UnusedModel = None,
    debug: DebugOption = False,
) -> None:
    """Say whether a folder installs, passes its tests and starts. It uses no model and changes nothing."""
    if folder and workspace:
        raise UsageError("give one folder to check")
    with importing():
        import asyncio

        from graphwright.cli.checks_view import show_checks, show_verdict
        from graphwright.events import Event
        from graphwright.judge.folder import check_folder
        from graphwright.sandbox import choose_sandbox
        from graphwright.state import EXIT_CODES

    def progress(event: Event) -> None:
        if event["type"] == "check" and event["outcome"] == "running" and not as_json:
            say(f"{event['name']}...")

    report = asyncio.run(
        check_folder(
            (folder or workspace or Path()).expanduser(),
            choose_sandbox(sandbox),
            command=command,
            allow_packages=allow_package or (),
            seconds=timeout,
            report=progress,
        )
    )
    if as_json:
        show(json.dumps(report))
    else:
        show_checks(report["checks"], report["errors"])
        show_verdict(report["status"], report["final_answer"], after_checks=bool(report["checks"]))
    raise typer.Exit(EXIT_CODES[report["status"]])
