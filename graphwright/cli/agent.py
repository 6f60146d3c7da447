"""`graphwright agent`."""

import logging
import sys
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from graphwright.cli.given import read_text
from graphwright.cli.options import (
    AllowPackageOption,
    DebugOption,
    JsonOption,
    ModelOption,
    SandboxOption,
    SkillsOption,
    WorkspaceOption,
)
from graphwright.cli.startup import chosen_model, importing
from graphwright.cli.terminal import is_interactive
from graphwright.errors import UsageError
from graphwright.extras import require_extra
from graphwright.state import EXIT_CODES

if TYPE_CHECKING:
    from graphwright.agent.mcp_tools import McpServers

TaskArgument = Annotated[
    str | None, typer.Argument(metavar="TASK", help='What to do; "-" reads stdin. Without one, a prompt opens.')
]
ToolsOption = Annotated[
    str | None,
    typer.Option("--tools", metavar="A,B", help='The only tools allowed. "default" is all but web_search, web_fetch.'),
]
PythonOption = Annotated[
    Path | None, typer.Option("--python", metavar="PATH", help="The interpreter for commands, if not the project's.")
]
HostsOption = Annotated[
    list[str] | None,
    typer.Option("--allow-host", metavar="HOST[:PORT]", help="A private host that web_fetch may reach. Repeatable."),
]
McpOption = Annotated[
    Path | None, typer.Option("--mcp", metavar="FILE", help="Add the tools of the servers in an mcpServers file.")
]


def agent(
    context: typer.Context,
    task: TaskArgument = None,
    workspace: WorkspaceOption = None,
    tools: ToolsOption = None,
    read_only: Annotated[bool, typer.Option("--read-only", help="Allow no tool that writes or runs code.")] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Change and delete files, and call MCP tools, without asking.")
    ] = False,
    mcp: McpOption = None,
    skills: SkillsOption = None,
    python: PythonOption = None,
    allow_package: AllowPackageOption = None,
    allow_host: HostsOption = None,
    searxng: Annotated[str | None, typer.Option(metavar="URL", help="A SearXNG server for web_search.")] = None,
    max_steps: Annotated[int, typer.Option(metavar="N", min=1, help="Replies of the model in a turn.")] = 50,
    max_tokens: Annotated[int, typer.Option(metavar="N", min=1, help="Tokens in a turn.")] = 1_000_000,
    max_seconds: Annotated[int, typer.Option(metavar="N", min=1, help="Seconds in a turn.")] = 1800,
    sandbox: SandboxOption = "auto",
    as_json: JsonOption = False,
    model: ModelOption = None,
    debug: DebugOption = False,
) -> None:
    """Work on the files of the current folder with tools, for one task or at a prompt."""
    if task == "-" or (task is None and not is_interactive()):
        task = read_text(sys.stdin.buffer, "standard input")
    if task is None and as_json:
        raise UsageError("--json needs a task")
    if mcp:
        require_extra("mcp", "--mcp")

    with importing():
        from langgraph.checkpoint.memory import InMemorySaver

        from graphwright.agent import build_agent
        from graphwright.cli.agent_conversation import Conversation
        from graphwright.files import Workspace

    place = Workspace(workspace or Path())
    with chosen_model(context, model) as gateway, _servers(mcp) as servers:
        graph = build_agent(
            gateway,
            place.root,
            allow=None if tools is None else tools.replace(",", " ").split(),
            read_only=read_only,
            overwrite=overwrite,
            approve=is_interactive(),
            checkpointer=InMemorySaver() if is_interactive() else None,
            skills=skills or (),
            sandbox=sandbox,
            python=python,
            allow_hosts=allow_host or (),
            searxng=searxng,
            allow_packages=allow_package or (),
            mcp=servers,
            max_steps=max_steps,
            max_tokens=max_tokens,
            max_seconds=max_seconds,
        )
        conversation = Conversation(graph, place, as_json=as_json)
        if task is not None:
            raise typer.Exit(EXIT_CODES[conversation.turn(task)["status"]])
        from graphwright.cli.agent_prompt import converse

        converse(conversation, debug=debug)


def _servers(path: Path | None) -> AbstractContextManager["McpServers | None"]:
    if path is None:
        return nullcontext()
    with importing():
        from graphwright.agent.mcp_tools import mcp_servers

    logging.getLogger("mcp").addHandler(logging.NullHandler())  # else a server's stray line prints a traceback
    return mcp_servers(path)
