"""One try of one call. The gateway adds the queue, the retries and the accounts."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import Any, Protocol, cast

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.messages.ai import add_ai_message_chunks
from langchain_core.runnables import Runnable, RunnableBinding
from pydantic import SecretStr

from graphwright import limits
from graphwright.errors import GraphwrightError
from graphwright.models.calls import Profile, Request
from graphwright.models.faults import Fault, Kind, diagnose
from graphwright.models.replies import finish_reason
from graphwright.models.sizes import is_small


@dataclass(frozen=True)
class Listener:
    """Follows a streamed try."""

    on_text: Callable[[str], None]  # gets the text so far after every chunk, even one that adds none
    most_characters: int = 2 * limits.TEXT_FILE_BYTES  # ends a stream from a server that ignores its cap
    running_usage: bool = False  # a chunk's token counts are the totals so far, not its own share


class Backend(Protocol):
    server: str  # how errors name it
    profile: Profile  # final once `start` has run, but for what refusals teach
    slots: int | None  # calls that the server runs at once, if it is known to queue the rest
    slow: bool  # probably on a CPU

    async def start(self) -> None:
        """Get ready. Runs before the first call, and again after the model was out of reach."""

    async def call(self, request: Request, listener: Listener | None) -> AIMessage:
        """Raises `Fault` or one of graphwright's errors."""

    def check(self, request: Request, message: AIMessage) -> None:
        """Raise if a reply, paid for as it is, does not answer the whole request."""

    def close(self) -> None: ...


async def stream(
    model: Runnable[Any, Any], messages: Sequence[BaseMessage], listener: Listener, **options: Any
) -> AIMessageChunk:
    chunks: list[AIMessageChunk] = []
    text, size = "", 0
    async with aclosing(cast(AsyncGenerator[AIMessageChunk, None], model.astream(messages, **options))) as source:
        async for chunk in source:
            chunks.append(chunk)
            text += chunk.text
            size += len(chunk.text) + sum(len(call["args"] or "") for call in chunk.tool_call_chunks)
            listener.on_text(text)
            if size > listener.most_characters:
                chunks.append(AIMessageChunk(content="", response_metadata={"stop_reason": "length"}))
                break
            if len(chunks) % 64 == 0:
                await asyncio.sleep(0)  # a source that never waits would starve the deadline
    message = add_ai_message_chunks(*chunks)
    if not finish_reason(message):
        raise Fault(Kind.UNFINISHED, "the stream ended with no finish reason")
    if listener.running_usage:
        message.usage_metadata = next((chunk.usage_metadata for chunk in chunks[::-1] if chunk.usage_metadata), None)
    return message


def secrets_of(model: object) -> list[str]:
    values = [value.get_secret_value() for value in vars(model).values() if isinstance(value, SecretStr)]
    return [value for value in values if value]


class ChatModelBackend:
    """Any LangChain chat model, with the cap, temperature and retries that its owner gave it."""

    slots: int | None = None
    slow = False

    def __init__(self, model: Runnable[Any, Any], small: bool | None = None) -> None:
        self._model = model
        inner = model.bound if isinstance(model, RunnableBinding) else model
        self._secrets = secrets_of(inner)
        self._whole_reply_options: dict[str, Any] = {}
        self.server = type(inner).__name__
        names = (getattr(inner, attribute, None) for attribute in ("model_name", "model", "model_id"))
        name = next((name for name in names if isinstance(name, str) and name), self.server)
        facts = getattr(inner, "profile", None) or {}
        binds_tools = getattr(type(inner), "bind_tools", BaseChatModel.bind_tools) is not BaseChatModel.bind_tools
        self.profile = Profile(
            name,
            small=is_small(getattr(inner, "parameter_count", None)) if small is None else small,
            tool_calling=binds_tools and facts.get("tool_calling", True),
            context_tokens=facts.get("max_input_tokens"),
            streams=really_streams(inner),
        )

    async def start(self) -> None:
        pass

    async def call(self, request: Request, listener: Listener | None) -> AIMessage:
        try:
            return await self._call(request, listener)
        except GraphwrightError:
            raise
        except Fault:
            # From now on, a host that listens to messages must not turn a plain call into such a stream.
            self._whole_reply_options = {"stream": False}
            raise
        except NotImplementedError:
            fault = Fault(Kind.NO_TOOLS if request.tools else Kind.REJECTED, "not implemented")
        except Exception as error:
            fault = diagnose(error, self._secrets)
        if fault.kind is Kind.NO_TOOLS:
            self.profile = replace(self.profile, tool_calling=False)
        raise fault

    async def _call(self, request: Request, listener: Listener | None) -> AIMessage:
        model = cast(BaseChatModel, self._model).bind_tools(request.tools) if request.tools else self._model
        messages = request.messages_with_schema()
        if listener:
            return await stream(model, messages, listener)
        message = await model.ainvoke(messages, **self._whole_reply_options)
        if not isinstance(message, AIMessage):
            return AIMessage(message.content if isinstance(message, BaseMessage) else str(message))
        return message

    def check(self, request: Request, message: AIMessage) -> None:
        pass

    def close(self) -> None:
        pass


def really_streams(model: object) -> bool:
    """LangChain's own methods only pretend: the base class's are empty, and the fakes' chop up a finished reply."""
    if not isinstance(model, BaseChatModel) or model.disable_streaming:
        return False
    if "streaming" in model.model_fields_set and not getattr(model, "streaming", True):
        return False
    return any(not method.__module__.startswith("langchain_core.") for method in (model._stream, model._astream))
