"""`ChatOpenAI` objects that keep reasoning, never retry, and each belong to one event loop."""

import asyncio
import functools
import ipaddress
import json
from collections.abc import AsyncGenerator, Callable
from typing import Any
from urllib.parse import urlsplit

import openai
from langchain_core.language_models import LanguageModelInput
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_openai import ChatOpenAI
from langchain_openai.chat_models.base import BaseChatOpenAI

from graphwright.errors import UsageError
from graphwright.models.dialect import provider_dialect

_TIMEOUT = openai.Timeout(None, connect=4)  # the gateway keeps every other deadline
_REASONING, _SIGNATURES = "reasoning_content", "tool_call_extra_content"

_Copier = Callable[..., BaseChatOpenAI]


class ReasoningChatOpenAI(ChatOpenAI):
    """Keeps what ChatOpenAI drops and tool loops must send back: DeepSeek's reasoning and Gemini's signatures."""

    def _create_chat_result(self, response: Any, generation_info: dict[str, Any] | None = None) -> ChatResult:
        if isinstance(response, openai.BaseModel):
            response = response.model_dump(warnings=False)
        result = super()._create_chat_result(response, generation_info)
        for generation, choice in zip(result.generations, response["choices"], strict=True):
            generation.message.additional_kwargs.update(_to_keep(choice["message"]))
        return result

    def _convert_chunk_to_generation_chunk(
        self, chunk: dict[str, Any], default_chunk_class: type, base_generation_info: dict[str, Any] | None
    ) -> ChatGenerationChunk | None:
        generation = super()._convert_chunk_to_generation_chunk(chunk, default_chunk_class, base_generation_info)
        if generation and chunk.get("choices"):
            generation.message.additional_kwargs.update(_to_keep(chunk["choices"][0]["delta"]))
        return generation

    def _get_request_payload(self, input_: LanguageModelInput, **options: Any) -> dict[str, Any]:
        payload = super()._get_request_payload(input_, **options)
        for message, sent in zip(self._convert_input(input_).to_messages(), payload.get("messages", ()), strict=False):
            if _REASONING in message.additional_kwargs:
                sent[_REASONING] = message.additional_kwargs[_REASONING]
            signatures = message.additional_kwargs.get(_SIGNATURES, {})
            for position, call in enumerate(sent.get("tool_calls", ())):
                if signature := signatures.get(call["id"]) or (position == 0 and signatures.get("")):
                    call["extra_content"] = signature
        for field in {"messages", "input"} & payload.keys():  # a lone surrogate would fail every call that quotes it
            payload[field] = json.loads(json.dumps(payload[field], ensure_ascii=False).encode(errors="replace"))
        return payload


def _to_keep(message: dict[str, Any]) -> dict[str, Any]:
    calls = message.get("tool_calls") or ()
    signatures = {call.get("id") or "": call["extra_content"] for call in calls if call.get("extra_content")}
    return {key: value for key, value in ((_REASONING, message.get(_REASONING)), (_SIGNATURES, signatures)) if value}


def new_chat(name: str, base_url: str, api_key: str | None) -> ChatOpenAI:
    """A model that no environment variable redirects."""

    async def key() -> str:  # as a coroutine, it spares the sync client and stays out of what callbacks are shown
        return api_key or "none"

    root = openai.AsyncOpenAI(base_url=base_url, api_key=key, http_client=_http_client(base_url))
    return ReasoningChatOpenAI(
        model=name,
        base_url=base_url,
        api_key=key,
        openai_proxy=None,
        use_responses_api=None if provider_dialect(root.base_url.host).has_responses else False,
        root_async_client=root,
        async_client=root.chat.completions,
    )


def _http_client(base_url: str) -> Any:
    host = urlsplit(base_url).hostname or ""
    try:
        address = ipaddress.ip_address(host)
        local = address.is_loopback or address.is_unspecified
    except ValueError:
        local = f".{host}".endswith(".localhost")
    try:
        return openai.DefaultAsyncHttpxClient(trust_env=not local)  # an inherited proxy cannot reach our loopback
    except (ImportError, ValueError):
        raise UsageError("cannot use the proxy that the environment names; a SOCKS proxy needs socksio") from None


class Clients:
    """Copies of one model. A connection belongs to the loop that opened it, so each loop gets its own."""

    def __init__(self, model: BaseChatOpenAI) -> None:
        self._model = model
        self._by_loop: dict[asyncio.AbstractEventLoop, tuple[_Copier, AsyncGenerator[None, None]]] = {}

    async def get(self, **fields: object) -> BaseChatOpenAI:
        """This loop's copy with these fields. It is kept, as LangChain serialises each new one on its first call."""
        loop = asyncio.get_running_loop()
        if entry := self._by_loop.get(loop):
            return entry[0](**fields)
        for ended in [other for other in list(self._by_loop) if other.is_closed()]:
            self._by_loop.pop(ended, None)
        root = self._model.root_async_client
        callers_own = self._model.http_async_client or _custom_http_client(self._model)
        http_client = callers_own or _http_client(str(root.base_url))
        root = root.with_options(
            max_retries=0, timeout=self._model.request_timeout or _TIMEOUT, http_client=http_client
        )
        chat = self._model.model_copy(
            update={"root_async_client": root, "async_client": root.chat.completions, "stream_chunk_timeout": None}
        )
        if type(chat) is ChatOpenAI:
            object.__setattr__(chat, "__class__", ReasoningChatOpenAI)  # on the copy; the subclass adds no state
        closer = _close_at_end(None if callers_own else http_client)
        copy: _Copier = functools.cache(lambda **update: chat.model_copy(update=update))
        self._by_loop[loop] = (copy, closer)
        await anext(closer)
        return copy(**fields)

    def close(self) -> None:
        self._by_loop.clear()


def _custom_http_client(model: BaseChatOpenAI) -> Any:
    """The HTTP client inside an OpenAI client that the caller built; it may carry certificates or a transport."""
    http_client = model.root_async_client._client
    made_for_them = isinstance(model, ReasoningChatOpenAI) or type(http_client).__module__.startswith("langchain_")
    return None if made_for_them else http_client


async def _close_at_end(http_client: Any) -> AsyncGenerator[None, None]:
    """asyncio finishes a started generator on its own loop, when it is dropped or when the loop shuts down."""
    try:
        yield
    finally:
        if http_client:
            await http_client.aclose()
