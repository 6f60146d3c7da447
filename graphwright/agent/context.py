"""The conversation as the model gets it: valid whatever happened before, and within its context."""

import math
from collections.abc import Sequence

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolCall, ToolMessage

from graphwright.agent.toolbox import failure
from graphwright.models import Profile
from graphwright.sandbox import clip

DROPPED = "[dropped to save space]"
INTERRUPTED = "That turn was interrupted, and its changes were not written."

_MOST_CHARACTERS = 160_000
_SMALL_MODEL_CHARACTERS = 8_000
_WORTH_DROPPING = 200


def room_for(profile: Profile) -> int:
    """The characters that the conversation may take: about half of the model's context."""
    most = _SMALL_MODEL_CHARACTERS if profile.small else _MOST_CHARACTERS
    return min(most, profile.context_tokens * 2) if profile.context_tokens else most


def pending_calls(messages: Sequence[AnyMessage]) -> list[ToolCall]:
    """The calls of the last reply that have no result yet. By position, as some servers repeat their ids."""
    for answered, message in enumerate(reversed(messages)):
        if not isinstance(message, ToolMessage):
            return message.tool_calls[answered:] if isinstance(message, AIMessage) else []
    return []


def fitted(messages: Sequence[AnyMessage], room: int) -> list[AnyMessage]:
    """Drop old tool output, then whole early turns, until the rest fits.

    Space is freed half a room at a time. Between those times the conversation only grows, so a server's cache holds.
    """
    kept = [_clipped(message, room // 3) for message in _closed(messages)]
    step = room // 2
    to_free = math.ceil((sum(map(_size, kept)) - room) / step) * step
    latest = max((at for at, message in enumerate(kept) if isinstance(message, AIMessage)), default=0)
    for at, message in enumerate(kept[:latest]):
        if to_free <= 0:
            return kept
        kept[at] = _shrunk(message)
        to_free -= _size(message) - _size(kept[at])
    start, to_free = 0, min(to_free, math.ceil((sum(map(_size, kept)) - room) / step) * step)
    for at, message in enumerate(kept):
        if to_free > 0 and isinstance(message, HumanMessage):
            to_free -= sum(map(_size, kept[start:at]))
            start = at
    return kept[start:]


def _closed(messages: Sequence[AnyMessage]) -> list[AnyMessage]:
    """Give an end to turns that were broken off: providers refuse a call that has no result."""
    closed: list[AnyMessage] = []
    for message in messages:
        if not isinstance(message, ToolMessage):
            closed += [failure(call, "Not run.") for call in pending_calls(closed)]
        if isinstance(message, HumanMessage) and closed and isinstance(closed[-1], ToolMessage):
            closed.append(AIMessage(INTERRUPTED))
        closed.append(message)
    return closed


def _size(message: AnyMessage) -> int:
    return len(message.text) + len(str(getattr(message, "tool_calls", "")))


def _clipped(message: AnyMessage, characters: int) -> AnyMessage:
    if isinstance(message, ToolMessage) and len(message.text) > characters:
        return message.model_copy(update={"content": clip(message.text, characters)})
    return message


def _shrunk(message: AnyMessage) -> AnyMessage:
    if isinstance(message, ToolMessage) and message.name != "load_skill" and len(message.text) > _WORTH_DROPPING:
        return message.model_copy(update={"content": DROPPED})
    return message
