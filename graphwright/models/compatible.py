"""OpenAI, and every server that speaks its protocol."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.utils.function_calling import convert_to_openai_tool
from langchain_openai.chat_models.base import BaseChatOpenAI

from graphwright.errors import GraphwrightError
from graphwright.models.backend import Listener, really_streams, secrets_of, stream
from graphwright.models.calls import SMALL_PARAMETERS, ContextError, Profile, Request, is_small
from graphwright.models.clients import Clients, new_chat
from graphwright.models.dialect import Dialect, for_model, provider_dialect
from graphwright.models.discovery import Served, discover
from graphwright.models.faults import BrokenReplyError, Fault, Kind, diagnose
from graphwright.models.replies import finish_reason

DEFAULT_MODEL = "gpt-6-luna"
_SMALL_MODEL_CAP = 2048  # small models loop
_MOST_CHARACTERS_A_TOKEN = 16


class CompatibleBackend:
    def __init__(
        self,
        model: BaseChatOpenAI,
        name: str | None,
        secrets: Sequence[str],
        notify: Callable[[str], None] | None = None,
    ) -> None:
        url = model.root_async_client.base_url
        self.server = f"{url.scheme}://{url.netloc.decode()}{url.path.rstrip('/')}"  # no password, no query
        self.profile = Profile(name or DEFAULT_MODEL)
        self.slots: int | None = None
        self.slow = False
        self._model, self._name, self._notify = model, name, notify
        self._secrets = [secret for secret in (*secrets, url.password) if secret]
        self._clients = Clients(model)
        self._provider = self._dialect = provider_dialect(url.host)
        self.discovery_seconds = 2

    @classmethod
    def connect(
        cls, name: str | None, base_url: str, api_key: str | None, notify: Callable[[str], None] | None = None
    ) -> "CompatibleBackend":
        return cls(new_chat(name or DEFAULT_MODEL, base_url, api_key), name, [api_key or ""], notify)

    @classmethod
    def adopt(cls, model: BaseChatOpenAI) -> "CompatibleBackend":
        """Use a caller's model through copies; their own cap, temperature and extra fields win over ours."""
        return cls(model, model.model_name, secrets_of(model))

    async def start(self) -> None:
        served = Served(self._name)
        if not self._provider.hosted:
            served = await discover((await self._clients.get()).root_async_client, self._name, self.discovery_seconds)
        name = served.name or DEFAULT_MODEL
        small = served.parameters <= SMALL_PARAMETERS if served.parameters else is_small(name)
        dialect = replace(for_model(self._provider, name), context_tokens=served.context_tokens)
        if served.is_llama_cpp:
            dialect = replace(dialect, enforces_schema=True, seed=True, temperature=True)
        if small and not dialect.reasons:
            dialect = replace(dialect, default_cap=_SMALL_MODEL_CAP)
        if not really_streams(self._model):
            dialect = replace(dialect, streaming="never")
        self._dialect, self.slots, self.slow = dialect, served.slots, served.is_desktop_server
        known = (self._model.profile or {}) if name == self._name or self._provider.hosted else {}
        self.profile = Profile(
            name,
            small=small,
            prefill=served.is_llama_cpp and not dialect.reasons,
            tool_calling=served.tool_calling,
            context_tokens=served.context_tokens or known.get("max_input_tokens"),
            streams=dialect.streaming != "never",
        )
        if self._notify:
            self._notify(f"Using {name} at {self.server}")
            self._notify = None

    async def call(self, request: Request, listener: Listener | None) -> AIMessage:
        dialect = self._dialect
        if dialect.streaming == "always":
            listener = listener or Listener(lambda _: None)
        try:
            return await self._call(request, listener)
        except GraphwrightError:
            raise
        except Exception as error:
            fault = diagnose(error, self._secrets, quota_is_credit=dialect.quota_is_credit)
            # With HTTP 200 and something that is no completion, the client fails in its own parsing.
            if fault.kind is Kind.REJECTED and not fault.status and not isinstance(error, UnicodeError):
                fault = Fault(Kind.TRANSIENT, f"unreadable reply: {fault}")
        raise self._learn(dialect, request, fault, streamed=bool(listener))

    def _learn(self, dialect: Dialect, request: Request, fault: Fault, *, streamed: bool) -> Fault:
        """Remember what a fault teaches. Returns the fault to report: `ADAPTED` if a new wording is worth a try."""
        adapted = dialect.adapted(request, fault, streamed=streamed)
        if adapted == dialect and fault.kind is Kind.REJECTED and request.schema:  # so the schema was not the cause
            self._dialect = replace(self._dialect, schema_mode=self._provider.schema_mode)
        if streamed and "No generation chunks" in str(fault):  # the server ignores `stream`
            adapted = replace(dialect, streaming="never")
        if adapted != dialect and self._dialect is dialect:  # else a sibling call has already learnt something
            self._dialect = adapted
        self.profile = replace(
            self.profile,
            tool_calling=self.profile.tool_calling and fault.kind is not Kind.NO_TOOLS,
            context_tokens=self._dialect.context_tokens or self.profile.context_tokens,
            streams=self._dialect.streaming != "never",
        )
        futile = fault.kind is Kind.TOO_LONG and adapted.cap(request) >= dialect.cap(request)
        return fault if adapted == dialect or futile else Fault(Kind.ADAPTED, str(fault))

    async def _call(self, request: Request, listener: Listener | None) -> AIMessage:
        dialect, given = self._dialect, self._model
        responses = bool(given.use_responses_api or (request.tools and dialect.tools_need_responses))
        body = dialect.body(request, responses=responses)
        if given.temperature is not None:
            body.pop("temperature", None)
        if given.max_tokens:
            body["max_output_tokens" if responses else dialect.cap_field] = given.max_tokens
        options: dict[str, Any] = {"extra_body": body | dict(given.extra_body or {})}
        if request.tools:
            options["tools"] = [convert_to_openai_tool(tool) for tool in request.tools]
        cap = given.max_tokens or dialect.cap(request)
        chat = await self._clients.get(model_name=self.profile.name, use_responses_api=responses, max_tokens=None)
        messages = dialect.messages(request)
        if listener:
            listener = replace(listener, most_characters=cap * _MOST_CHARACTERS_A_TOKEN)
            usage = {} if responses else {"stream_usage": dialect.stream_usage}
            message: AIMessage = await stream(chat, messages, listener, **options, **usage)
        else:  # without `stream=False`, a host that listens to messages would make this a stream unseen
            message = await chat.ainvoke(messages, stream=False, **options)
        reason = finish_reason(message)
        if listener and not reason:
            raise BrokenReplyError("the stream ended with no finish reason")
        if any(word in reason for word in ("error", "abort", "failed", "insufficient")):
            raise BrokenReplyError(f"the reply ended with the reason {reason.split()[0]!r}")
        if message.additional_kwargs.get("reasoning_content") and not self._dialect.reasons:
            self._dialect = replace(self._dialect, reasons=True)
        return message

    def check(self, request: Request, message: AIMessage) -> None:
        """Ollama, for one, drops input that overflows its context, and says so only through its token count."""
        if self._provider.hosted or not message.usage_metadata:
            return
        counted = message.usage_metadata["input_tokens"]
        at_a_context_size = (counted + 16) % 1024 <= 32
        if counted > 1000 and request.estimated_tokens > counted * (1.5 if at_a_context_size else 3):
            if at_a_context_size:
                self.profile = replace(self.profile, context_tokens=counted)
            raise ContextError(
                f"the server cut the input: it read {counted:,} of about {request.estimated_tokens:,} tokens; "
                "raise its context length (for Ollama, OLLAMA_CONTEXT_LENGTH)"
            )

    def close(self) -> None:
        self._clients.close()
