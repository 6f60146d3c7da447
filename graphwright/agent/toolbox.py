"""The tools of one step: what is offered is exactly what can run."""

import asyncio
import functools
import inspect
import re
from collections.abc import Callable, Sequence
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolCall, ToolMessage
from langchain_core.tools import BaseTool, StructuredTool, create_schema_from_function
from langgraph.errors import GraphBubbleUp
from pydantic import ValidationError

from graphwright.agent.changes import Changes
from graphwright.agent.permissions import READING, RUNNING, WRITING
from graphwright.agent.runners import Runners
from graphwright.agent.services import AgentServices
from graphwright.agent.skills import Skill
from graphwright.agent.turn import Turn
from graphwright.concurrency import in_thread
from graphwright.editing.replies import UnusableReply, check_whole, explain
from graphwright.errors import GraphwrightError, RefusedError
from graphwright.files import check_path
from graphwright.sandbox import clip
from graphwright.toolchains.packages import Trust

OBSERVATION_CHARACTERS = 52_000  # the file tools cut their own results just below this, and say how to read on

_CLIP_NOTE = re.compile(r"\[\.\.\. [\d,]+ characters cut|\[cut after \d+ lines")
_RUNNERS = (*RUNNING, "lint", "load_skill")
_NO_FILE_TOOLS = (*_RUNNERS, "show_changes")


def as_tool(method: Any) -> BaseTool:
    """An async method as a tool, described by its docstring."""
    description = " ".join(method.__doc__.split())
    return StructuredTool(
        name=method.__name__, description=description, args_schema=_schema(method.__func__), coroutine=method
    )


@functools.cache
def _schema(function: Callable[..., Any]) -> Any:
    itself = next(iter(inspect.signature(function).parameters))
    return create_schema_from_function(function.__name__, function, filter_args=[itself])


def _loaded_skills(services: AgentServices, messages: Sequence[AnyMessage]) -> list[Skill]:
    calls = [call for message in messages if isinstance(message, AIMessage) for call in message.tool_calls]
    loaded = [call["args"].get("name") for call in calls if call["name"] == "load_skill"]
    return [skill for name, skill in services.skills.by_name.items() if name in loaded]


def trust_in(services: AgentServices, messages: Sequence[AnyMessage]) -> Trust:
    """Only the user's messages, and the skills in use, may name a package."""
    said = [message.text for message in messages if isinstance(message, HumanMessage)]
    skills = [skill.body for skill in _loaded_skills(services, messages)]
    return Trust("\n".join([services.guidance, *said, *skills]), services.allow_packages)


class Toolbox:
    def __init__(self, services: AgentServices, turn: Turn, messages: Sequence[AnyMessage]) -> None:
        self.runners = Runners(services, turn, trust_in(services, messages), _loaded_skills(services, messages))
        every = [
            *turn.file_tools,
            *(as_tool(getattr(self.runners, name)) for name in _RUNNERS),
            as_tool(Changes(services.workspace, turn).show_changes),
            *services.outside_tools,
        ]
        self.tools = {tool.name: tool for tool in every if tool.name in services.allowed}
        self.paths = turn.paths()
        self._run, self._draft = turn.run, turn.draft

    async def call(self, call: ToolCall) -> ToolMessage:
        """Run one call. Whatever goes wrong comes back as an observation."""
        name = call["name"]
        if name not in self.tools:
            return await self._failed(call, "refused", f"Refused: {name} is not a tool here ({', '.join(self.tools)}).")
        tool = self.tools[name]
        is_file_tool = name in (*READING, *WRITING) and name not in _NO_FILE_TOOLS
        try:
            if name == "write_file":
                await in_thread(self._check_rewrite, call["args"].get("path"), call["args"].get("content"))
            result = await (in_thread(tool.invoke, call) if is_file_tool else tool.ainvoke(call))
        except asyncio.CancelledError:  # by Ctrl-C or the time budget. What it began outside the draft may go on
            if not is_file_tool:
                await in_thread(self._run.log, name, outcome="interrupted", detail=str(call["args"]))
            raise
        except GraphBubbleUp:  # a host's tool may `interrupt`
            raise
        except (ValidationError, GraphwrightError) as error:
            return await self._failed(call, "refused", f"Refused: {explain(error)}")
        except Exception as error:
            return await self._failed(call, "failed", f"Failed: {type(error).__name__}: {error}")
        if not isinstance(result, ToolMessage):
            return await self._failed(call, "failed", f"Failed: {name} gave a {type(result).__name__}, not a result")
        if not is_file_tool:  # those log themselves
            await in_thread(self._run.log, name, detail=str(call["args"]))
        if isinstance(result.content, str):
            result.content = _sendable(result.content)
        return result

    def _check_rewrite(self, path: object, content: object) -> None:
        """A model may save effort, or have seen only the ends of a long file."""
        if not (isinstance(path, str) and isinstance(content, str) and check_path(path) in self.paths):
            return
        old = self._draft.read(path).decode(errors="replace")
        try:
            check_whole(path, old, content)
            if _CLIP_NOTE.search(content) and not _CLIP_NOTE.search(old):
                raise UnusableReply(f"{path} leaves out the part that was cut when you read it")
        except UnusableReply as error:
            raise RefusedError(f"{error}. Use edit_file; or, if you mean it, delete the file first") from None

    async def _failed(self, call: ToolCall, outcome: str, text: str) -> ToolMessage:
        event = call["name"] if call["name"] in self.tools else "tool"  # a model's word is not the name of an event
        await in_thread(self._run.log, event, outcome=outcome, detail=text)
        return failure(call, _sendable(text))


def failure(call: ToolCall, text: str) -> ToolMessage:
    return ToolMessage(text, tool_call_id=call["id"], name=call["name"], status="error")


def _sendable(text: str) -> str:
    return clip(text, OBSERVATION_CHARACTERS).encode(errors="replace").decode()
