"""OpenAI, and every server that speaks its protocol."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.utils.function_calling import convert_to_openai_tool
from langchain_openai.chat_models.base import BaseChatOpenAI

from graphwright.errors import GraphwrightError
from graphwright.models.backend import Listener, really_streams, secrets_of, stream
from graphwright.models.calls import ContextError, Profile, Request
from graphwright.models.caps import Cap
from graphwright.models.clients import Clients, new_chat
from graphwright.models.dialect import Dialect, for_model, provider_dialect
from graphwright.models.discovery import Program, Served, discover
from graphwright.models.faults import BrokenReplyError, Fault, Kind, diagnose
from graphwright.models.reasoning import has_reasoned, join_fragments, with_reasoning
from graphwright.models.replies import finish_reason, is_cut
from graphwright.models.sizes import is_small
from graphwright.settings import Settings

DEFAULT_MODEL = "gpt-6-luna"
_MOST_LOWERINGS = 6
_MOST_CHARACTERS_A_TOKEN = 16


class CompatibleBackend:
    def __init__(
        self,
        model: BaseChatOpenAI,
        name: str | None,
        secrets: Sequence[str],
        settings: Settings,
        notify: Callable[[str], None] | None = None,
    ) -> None:
        url = model.root_async_client.base_url
        self.server = f"{url.scheme}://{url.netloc.decode()}{url.path.rstrip('/')}"  # no password, no query
        self.profile = Profile(name or DEFAULT_MODEL)
        self.slots: int | None = None
        self.slow = False
        self._model, self._name, self._notify = model, name, notify
        self._small, self._chosen_cap = settings.small_model, model.max_tokens or settings.max_output_tokens
        self._secrets = [secret for secret in (*secrets, url.password) if secret]
        self._clients = Clients(model)
        self._provider = self._dialect = provider_dialect(url.host)
        self.discovery_seconds = 2

    @classmethod
    def connect(
        cls, name: str | None, base_url: str, settings: Settings, notify: Callable[[str], None] | None = None
    ) -> "CompatibleBackend":
        key = settings.api_key
        return cls(new_chat(name or DEFAULT_MODEL, base_url, key), name, [key or ""], settings, notify)

    @classmethod
    def adopt(cls, model: BaseChatOpenAI, settings: Settings) -> "CompatibleBackend":
        """Use a caller's model through copies; their own cap, temperature and extra fields win over ours."""
        return cls(model, model.model_name, secrets_of(model), settings)

    async def start(self) -> None:
        served = Served(self._name)
        if not self._provider.hosted:
            served = await discover((await self._clients.get()).root_async_client, self._name, self.discovery_seconds)
        name = served.name or DEFAULT_MODEL
        small = is_small(served.parameters) if self._small is None else self._small
        dialect = for_model(self._provider, name, served, small=small, chosen_cap=self._chosen_cap)
        if not really_streams(self._model):
            dialect = replace(dialect, streaming="never")
        self._dialect, self.slots, self.slow = dialect, served.slots, served.is_desktop_server
        known = (self._model.profile or {}) if name == self._name or self._provider.hosted else {}
        self.profile = Profile(
            name,
            small=small,
            prefill=served.program is Program.LLAMA_CPP and not dialect.cap.reasons,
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
        cap, size = dialect.cap, dialect.cap.size(request)
        for _ in range(_MOST_LOWERINGS):
            try:
                message = await self._send(dialect, request, size, listener)
            except GraphwrightError:
                raise
            except Exception as error:
                fault = self._diagnose(error)
            else:
                self._learn_from_reply(request, cap, message)
                return message
            if not (lowered := cap.lowered(request, size, fault)):
                break
            cap, size = lowered
            self._use(replace(self._dialect, cap=cap))
        raise self._learn_from_fault(replace(dialect, cap=cap), request, fault, streamed=bool(listener))

    def _diagnose(self, error: Exception) -> Fault:
        if isinstance(error, Fault):
            return error
        fault = diagnose(error, self._secrets, quota_is_credit=self._dialect.quota_is_credit)
        # With HTTP 200 and something that is no completion, the client fails in its own parsing.
        if fault.kind is Kind.REJECTED and not fault.status and not isinstance(error, UnicodeError):
            return Fault(Kind.TRANSIENT, f"unreadable reply: {fault}")
        return fault

    def _use(self, dialect: Dialect) -> None:
        self._dialect = dialect
        limits = (dialect.cap.context_tokens or self.profile.context_tokens, dialect.cap.minute_tokens)
        context = min(filter(None, limits), default=None)
        self.profile = replace(self.profile, context_tokens=context, streams=dialect.streaming != "never")

    def _learn_from_fault(self, dialect: Dialect, request: Request, fault: Fault, *, streamed: bool) -> Fault:
        """Remember what a fault teaches. Returns the fault to report: `ADAPTED` if a new wording is worth a try."""
        adapted = dialect.adapted(request, fault, streamed=streamed)
        if adapted == dialect and fault.kind is Kind.REJECTED and request.schema:  # so the schema was not the cause
            self._use(replace(self._dialect, schema_mode=self._provider.schema_mode))
        if streamed and "No generation chunks" in str(fault):  # the server ignores `stream`
            adapted = replace(dialect, streaming="never")
        if adapted != dialect and self._dialect == dialect:  # else a sibling call has already learnt something
            self._use(adapted)
        if fault.kind is Kind.NO_TOOLS:
            self.profile = replace(self.profile, tool_calling=False)
        return fault if adapted == dialect or fault.kind is Kind.TOO_LONG else Fault(Kind.ADAPTED, str(fault))

    def _learn_from_reply(self, request: Request, used: Cap, message: AIMessage) -> None:
        """Raises `ADAPTED` if reasoning that had no room of its own used up the cap."""
        cap = self._dialect.cap
        if has_reasoned(message):
            cap = replace(cap, reasons=True)
        if is_cut(message):
            cap = replace(cap, affordable=None)  # the account may have been topped up
        if cap != self._dialect.cap:
            self._use(replace(self._dialect, cap=cap))
        room_would_help = has_reasoned(message) and replace(used, reasons=True).size(request) != used.size(request)
        if is_cut(message) and room_would_help:
            raise Fault(Kind.ADAPTED, "reasoning used up the output cap")

    async def _send(self, dialect: Dialect, request: Request, cap: int | None, listener: Listener | None) -> AIMessage:
        given = self._model
        responses = bool(
            given.use_responses_api or dialect.needs_responses or (request.tools and dialect.tools_need_responses)
        )
        messages = [_encodable(message) for message in dialect.messages(request)]
        body = dialect.body(request, responses=responses)
        if cap:
            body["max_output_tokens" if responses else dialect.cap.field] = cap
        if given.temperature is not None:
            body.pop("temperature", None)
        if given.reasoning_effort is not None:
            body.pop("reasoning_effort", None)
        if not responses and (spelt_out := with_reasoning(messages, dialect.send_back)):
            body["messages"] = spelt_out
        options: dict[str, Any] = {"extra_body": body | dict(given.extra_body or {})}
        if request.tools:
            options["tools"] = [convert_to_openai_tool(tool) for tool in request.tools]
        chat = await self._clients.get(model_name=self.profile.name, use_responses_api=responses, max_tokens=None)
        if listener:
            most = cap * _MOST_CHARACTERS_A_TOKEN if cap else listener.most_characters
            listener = replace(listener, most_characters=most, running_usage=True)
            usage = {} if responses else {"stream_usage": dialect.stream_usage}
            message: AIMessage = await stream(chat, messages, listener, **options, **usage)
            join_fragments(message)
        else:  # without `stream=False`, a host that listens to messages would make this a stream unseen
            message = await chat.ainvoke(messages, stream=False, **options)
        reason = finish_reason(message)
        if any(word in reason for word in ("error", "abort", "failed", "insufficient")):
            raise BrokenReplyError(f"the reply ended with the reason {reason.split()[0]!r}")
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


def _encodable(message: BaseMessage) -> BaseMessage:
    """A lone surrogate would fail every call that quotes it."""
    fields = message.model_dump(include={"content", "tool_calls", "invalid_tool_calls"})
    cleaned = json.loads(json.dumps(fields, ensure_ascii=False).encode(errors="replace"))
    return message if cleaned == fields else message.model_copy(update=cleaned)
