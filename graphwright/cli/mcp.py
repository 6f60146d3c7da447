"""`graphwright mcp`."""

import functools
import os
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, TextIO

import typer

from graphwright.cli.options import AllowPackageOption, DebugOption, ModelOption, SandboxOption, WorkspaceOption, home
from graphwright.cli.startup import importing
from graphwright.cli.terminal import say
from graphwright.errors import UsageError
from graphwright.extras import require_extra


def mcp(
    context: typer.Context,
    workspace: WorkspaceOption = None,
    allow_package: AllowPackageOption = None,
    template: Annotated[
        list[str] | None, typer.Option("--template", metavar="SRC", help="A template that `new` may use. Repeatable.")
    ] = None,
    sandbox: SandboxOption = "auto",
    model: ModelOption = None,
    debug: DebugOption = False,
) -> None:
    """Serve new, fix and check to an MCP client on stdio, confined to the current folder."""
    require_extra("mcp", "the MCP server")
    root = (workspace or Path()).expanduser().absolute()
    if root.exists() and not root.is_dir():
        raise UsageError(f"{root} is not a folder")
    requests, replies = _take_stdio()
    with importing():
        import asyncio

        from graphwright.mcp.server import build_server, serve
        from graphwright.mcp.tools import Jobs
        from graphwright.models import Gateway, open_gateway
        from graphwright.sandbox import choose_sandbox
        from graphwright.settings import load_settings
        from graphwright.templates import open_template

    settings = load_settings(home(context), model)  # now: later the caller may have written a `.env`
    with ExitStack() as opened:

        @functools.cache
        def gateway() -> Gateway:
            return opened.enter_context(open_gateway(settings=settings, embedded_by_default=True, notify=say))

        templates = {
            each: opened.enter_context(open_template(each, choose_sandbox(sandbox))) for each in template or ()
        }
        asyncio.run(
            serve(build_server(Jobs(root, gateway, sandbox, templates), allow_package or ()), requests, replies)
        )


def _take_stdio() -> tuple[TextIO, TextIO]:
    """Keep both pipes for the protocol. A library or a child process that prints then reaches stderr."""
    requests = os.fdopen(os.dup(0), encoding="utf-8", errors="replace")
    replies = os.fdopen(os.dup(1), "w", encoding="utf-8")
    with Path(os.devnull).open() as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    return requests, replies
