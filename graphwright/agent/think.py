"""One reply of the model: tool calls, or the answer that ends the turn."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolMessage

from graphwright.agent import actions, small
from graphwright.agent.context import room_for
from graphwright.agent.prompting import request_for
from graphwright.agent.services import AgentServices
from graphwright.agent.state import AgentState, TextEvent
from graphwright.agent.stopping import out_of_time, stop
from graphwright.agent.toolbox import Toolbox
from graphwright.agent.turn import Turn
from graphwright.agent.unseen import named_but_unseen
from graphwright.concurrency import in_thread
from graphwright.editing.replies import UnusableReply
from graphwright.errors import BudgetError, ModelError
from graphwright.models import ContextError, Reply, Request, Session, ToolsRefusedError
from graphwright.nodes import emit

_TRIES = 3


async def think(services: AgentServices, state: AgentState, turn: Turn) -> AgentState:
    last, found = state["messages"][-1], AgentState()
    if isinstance(last, HumanMessage):
        found["unseen"] = await in_thread(named_but_unseen, last.text, services.workspace.root, turn.draft)
    return found | await _next_reply(services, state | found, turn)


async def _next_reply(services: AgentServices, state: AgentState, turn: Turn) -> AgentState:
    budgets = services.budgets
    if state["steps"] >= budgets.steps:
        return stop("steps", f"the budget of {budgets.steps} steps is spent")
    toolbox = Toolbox(services, turn, state["messages"])
    last = state["messages"][-1]
    looks_first = isinstance(last, HumanMessage) and (await services.gateway.profile()).small
    if looks_first and (look := small.first_look(last.text, toolbox.paths, toolbox.tools)):
        return {"messages": [look]}
    session = services.gateway.session(state["usage"], budgets.tokens)
    began = time.monotonic()
    update: AgentState
    try:
        async with asyncio.timeout(budgets.seconds - state["seconds"]):
            message = await _usable_reply(services, session, toolbox, state)
        message.id = None  # a server that repeats its ids would have each reply replace the one before
        update = {
            "messages": [message],
            "steps": state["steps"] + 1,
            "stop_reason": "" if message.tool_calls else "done",
        }
    except TimeoutError:
        update = out_of_time(budgets)
    except BudgetError as error:
        update = stop("tokens", str(error))
    except ModelError as error:
        update = stop("error", str(error))
    return update | {"usage": session.usage, "seconds": state["seconds"] + time.monotonic() - began}


async def _usable_reply(services: AgentServices, session: Session, toolbox: Toolbox, state: AgentState) -> AIMessage:
    messages = state["messages"]
    shrink, complaint, problem = 1, list[AnyMessage](), ""
    for attempt in range(_TRIES):
        profile = await services.gateway.profile()
        request = request_for(services, profile, toolbox, state, room_for(profile) // shrink, complaint)
        try:
            reply = await session.ask(replace(request, sample=attempt), None if request.schema else _text_emitter())
            message = _read(reply, request, has_acted=isinstance(messages[-1], ToolMessage))
            if profile.small:
                small.check_data(message)
            return message
        except ToolsRefusedError as error:  # the profile now says so
            problem = str(error)
        except ContextError as error:
            shrink, problem = shrink * 3, str(error)
        except UnusableReply as error:
            problem = str(error)
            complaint = [HumanMessage(f"Your reply was not used: {problem}. Try again.")]
            if request.tools and isinstance(messages[-1], ToolMessage):
                complaint.insert(0, AIMessage("..."))  # some providers refuse a user's message after a tool's
    raise ModelError(f"no usable reply in {_TRIES} tries: {problem}")


def _read(reply: Reply, request: Request, *, has_acted: bool) -> AIMessage:
    if not reply.complete:
        raise UnusableReply("it was cut off; write a long file in parts")
    if request.schema:
        message = actions.read_action(reply.text)
        if message.text:
            emit(TextEvent(type="text", text=message.text))
        return message
    for call in reply.message.invalid_tool_calls:
        raise UnusableReply(f"the arguments of {call['name']} are not a complete JSON object, so no call was run")
    if not (reply.text.strip() or reply.message.tool_calls or has_acted):
        raise UnusableReply("it was empty")
    return reply.message


def _text_emitter() -> Callable[[str], None]:
    shown = ""

    def emit_new(text: str) -> None:
        nonlocal shown
        # A call that is tried again starts its text afresh.
        emit(TextEvent(type="text", text=text.removeprefix(shown) if text.startswith(shown) else f"\n{text}"))
        shown = text

    return emit_new
