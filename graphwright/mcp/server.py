"""The protocol's side: the list of tools, one call of a tool, and the transport."""

import json
from collections.abc import Callable, Collection, Coroutine, Mapping
from functools import partial
from typing import Any, NamedTuple, TextIO

import anyio
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from pydantic import ValidationError

from graphwright import __version__
from graphwright.editing.replies import explain
from graphwright.errors import GraphwrightError, UsageError
from graphwright.mcp import schemas
from graphwright.mcp.progress import with_progress
from graphwright.mcp.tools import Jobs, Report
from graphwright.toolchains.packages import asked_by_a_model


class _Tool(NamedTuple):
    job: Callable[[Any, Report], Coroutine[Any, Any, Mapping[str, Any]]]
    takes: type[schemas.Arguments]
    gives: type[schemas.Result]
    is_read_only: bool = False


def build_server(jobs: Jobs, allow_packages: Collection[str] = ()) -> Server:
    instructions = f"These tools work in {jobs.root} and in the folders inside it."
    if jobs.templates:
        instructions += f" `new` can start from these templates: {', '.join(jobs.templates)}"
    server = Server("graphwright", __version__, instructions)
    tools = {
        "new": _Tool(jobs.new, schemas.NewArguments, schemas.NewResult),
        "fix": _Tool(jobs.fix, schemas.FixArguments, schemas.FixResult),
        "check": _Tool(jobs.check, schemas.CheckArguments, schemas.CheckResult, is_read_only=True),
    }

    async def list_tools() -> list[types.Tool]:
        return [_described(name, tool) for name, tool in tools.items()]

    async def tell(step: int, line: str) -> None:
        request = server.request_context
        if request.meta and (token := request.meta.progressToken) is not None:
            await request.session.send_progress_notification(token, step, message=_sendable(line))

    async def call_tool(name: str, arguments: dict[str, Any]) -> dict[str, Any] | types.CallToolResult:
        try:
            if name not in tools:
                raise UsageError(f"there is no tool {name!r}; the tools are {', '.join(tools)}")
            tool = tools[name]
            with asked_by_a_model(allow_packages):
                result = await with_progress(partial(tool.job, tool.takes.model_validate(arguments)), tell)
        except (GraphwrightError, OSError, ValidationError) as error:
            return _tool_error(explain(error))
        except Exception as error:
            return _tool_error(f"unexpected {type(error).__name__}: {error}")
        fields = {key: value for key, value in result.items() if key in tool.gives.model_fields}
        return tool.gives.model_validate(json.loads(_sendable(json.dumps(fields, ensure_ascii=False)))).model_dump()

    server.list_tools()(list_tools)  # type: ignore[no-untyped-call]
    server.call_tool(validate_input=False)(call_tool)  # pydantic's messages name the argument
    return server


async def serve(server: Server, requests: TextIO, replies: TextIO) -> None:
    """Until `requests` ends, or this is cancelled."""
    async with stdio_server(_Requests(requests), anyio.wrap_file(replies)) as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


class _Requests(anyio.AsyncFile[str]):
    async def readline(self) -> str:
        """The inherited one cannot be cancelled, so a signal would not end an idle server."""
        return await anyio.to_thread.run_sync(self.wrapped.readline, abandon_on_cancel=True)


def _described(name: str, tool: _Tool) -> types.Tool:
    return types.Tool(
        name=name,
        description=" ".join((tool.job.__doc__ or "").split()),
        inputSchema=tool.takes.model_json_schema(),
        outputSchema=tool.gives.model_json_schema(),
        annotations=types.ToolAnnotations(readOnlyHint=tool.is_read_only),
    )


def _tool_error(message: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(type="text", text=_sendable(message))], isError=True)


def _sendable(text: str) -> str:
    """A file's name may not be valid Unicode, and the transport would die of it."""
    return text.encode(errors="replace").decode()
