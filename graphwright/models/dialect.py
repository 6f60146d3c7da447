"""How a request is worded for one OpenAI-compatible server, and what its refusals teach."""

import hashlib
import re
from dataclasses import dataclass, replace
from typing import Any, Literal

from langchain_core.messages import AIMessage, BaseMessage

from graphwright.models.calls import Request
from graphwright.models.faults import Fault, Kind

_LEAST_OUTPUT = 256
_REASONING_TOKENS = 8192
_CACHEABLE_TOKENS = 1024
_REASONING_NAME = re.compile(r"(?:^|/)(?:gpt-[5-9]|o\d)|reason|thinking|-r1\b")
_RECENT_OPENAI_NAME = re.compile(r"gpt-(?:5\.[6-9]|[6-9])")
_CAP_FIELD = re.compile(r"max_(?:completion_|output_|new_)?tokens")
_UNKNOWN_FIELD = re.compile(r"unsupported|not supported|unrecognized|unknown|not permitted|not allowed|instead|extra")
_CONTEXT_SIZE = re.compile(r"(?:context (?:length|size|window) (?:is |of |\()(?:only )?)(\d{3,})")


@dataclass(frozen=True)
class Dialect:
    hosted: bool = False  # a known provider, which need not be asked what it serves
    cap_field: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    default_cap: int = 16384
    largest_cap: int | None = None
    context_tokens: int | None = None  # prompt and output together
    reasons: bool = False  # reasoning counts toward the cap
    schema_mode: Literal["json_schema", "json_object", "text"] = "json_schema"
    enforces_schema: bool = False  # others may accept a schema and ignore it
    has_responses: bool = False  # OpenAI's second API, which some of its models need
    tools_need_responses: bool = False
    temperature: bool = True
    seed: bool = False
    streaming: Literal["optional", "never", "always"] = "optional"
    stream_usage: bool = True
    cache_key: bool = False
    cache_breakpoint: bool = False
    thinking_off: bool = False
    route_by_schema: bool = False
    sends_reasoning_back: bool = True
    quota_is_credit: bool = True

    def cap(self, request: Request) -> int:
        """The output cap: what was asked for, within what the server is known to allow."""
        cap = request.max_tokens + _REASONING_TOKENS * self.reasons if request.max_tokens else self.default_cap
        if self.context_tokens:  # the estimate is raised by half: code takes more tokens than prose
            cap = min(cap, max(_LEAST_OUTPUT, self.context_tokens - request.estimated_tokens * 3 // 2 - 256))
        return min(cap, self.largest_cap or cap)

    def response_format(self, request: Request) -> dict[str, Any] | None:
        if request.schema is None or request.tools or request.prefill or self.schema_mode == "text":
            return None
        if self.schema_mode == "json_object":
            return {"type": "json_object"} if request.schema.get("type") == "object" else None
        schema = {"name": "reply", "schema": request.schema, "strict": _is_closed(request.schema)}
        return {"type": "json_schema", "json_schema": schema}

    def messages(self, request: Request) -> list[BaseMessage]:
        enforced = self.enforces_schema and self.schema_mode == "json_schema" and self.response_format(request)
        messages = list(request.messages) if enforced else request.messages_with_schema()
        shared = messages[: request.shared_messages]
        if self.cache_breakpoint and shared and sum(len(message.text) for message in shared) >= 3 * _CACHEABLE_TOKENS:
            block = {"type": "text", "text": shared[-1].text, "prompt_cache_breakpoint": {"mode": "explicit"}}
            messages[len(shared) - 1] = shared[-1].model_copy(update={"content": [block]})
        if not self.sends_reasoning_back:
            messages = [message.model_copy(update={"additional_kwargs": {}}) for message in messages]
        return [*messages, AIMessage(request.prefill)] if request.prefill else messages

    def body(self, request: Request, *, responses: bool) -> dict[str, Any]:
        """Fields sent as they are. Passed by name, ChatOpenAI would rename them, or raise on a cut reply."""
        body: dict[str, Any] = {"max_output_tokens" if responses else self.cap_field: self.cap(request)}
        if form := self.response_format(request):
            if responses:
                body["text"] = {"format": {"type": form["type"], **form.get("json_schema", {})}}
            else:
                body["response_format"] = form
            if self.route_by_schema:
                body["provider"] = {"require_parameters": True}
        if self.temperature and request.temperature is not None:
            body["temperature"] = request.temperature
        if request.stop:
            body["stop"] = list(request.stop)
        if self.seed:
            body["seed"] = request.sample
        if self.thinking_off:
            body["enable_thinking"] = False
        if self.cache_key and request.shared_messages:
            prefix = repr([message.content for message in request.messages[: request.shared_messages]])
            body["prompt_cache_key"] = hashlib.sha256(prefix.encode()).hexdigest()[:32]
        return body

    def adapted(self, request: Request, fault: Fault, *, streamed: bool) -> "Dialect":
        """The dialect that avoids this refusal; an equal one if no wording would."""
        words = str(fault).lower()
        if fault.kind is Kind.TOO_LONG and (size := _CONTEXT_SIZE.search(words)):
            return replace(self, context_tokens=int(size[1]))
        no_route = fault.kind is Kind.NOT_FOUND and "requested parameters" in words
        names_schema = re.search(r"response_format|json_schema|grammar", words)
        if fault.kind is Kind.REJECTED and fault.status and (changes := self._changes(request, words, streamed)):
            return replace(self, **changes)
        # Many servers do not say that the schema is what they dislike, and some answer it with a 500.
        about_schema = no_route or (fault.kind is Kind.REJECTED and fault.status in (400, 422))
        if self.response_format(request) and (about_schema or (fault.kind is Kind.TRANSIENT and names_schema)):
            return replace(self, schema_mode="json_object" if self.schema_mode == "json_schema" else "text")
        return self

    def _changes(self, request: Request, words: str, streamed: bool) -> dict[str, Any]:
        if _CAP_FIELD.search(words):
            cap = self.cap(request)
            if smaller := [size for size in map(int, re.findall(r"\d{4,}", words)) if size < cap]:
                return {"largest_cap": max(smaller)}
            if _UNKNOWN_FIELD.search(words):
                return {"cap_field": "max_completion_tokens" if self.cap_field == "max_tokens" else "max_tokens"}
            return {"largest_cap": cap // 2} if cap > 4 * _LEAST_OUTPUT else {}
        lessons: list[tuple[object, dict[str, Any]]] = [
            ("/responses" in words and request.tools, {"tools_need_responses": True}),
            ("temperature" in words, {"temperature": False}),
            ("enable_thinking" in words, {"thinking_off": True}),
            ("prompt_cache" in words, {"cache_key": False, "cache_breakpoint": False}),
            ("reasoning_content" in words and _UNKNOWN_FIELD.search(words), {"sends_reasoning_back": False}),
            ("stream_options" in words, {"stream_usage": False}),
            (re.search(r"\bstream", words), {"streaming": "never" if streamed else "always"}),
        ]
        return next((changes for applies, changes in lessons if applies), {})


_OPENAI = Dialect(
    hosted=True, cap_field="max_completion_tokens", default_cap=32768, enforces_schema=True, has_responses=True
)
PROVIDERS = {
    "api.openai.com": replace(_OPENAI, cache_key=True),
    "openai.azure.com": _OPENAI,
    "ai.azure.com": _OPENAI,
    "cognitiveservices.azure.com": _OPENAI,
    "api.deepseek.com": Dialect(hosted=True, schema_mode="json_object", reasons=True),
    "aliyuncs.com": Dialect(hosted=True, schema_mode="json_object", quota_is_credit=False),
    "openrouter.ai": Dialect(hosted=True, route_by_schema=True),
    "api.anthropic.com": Dialect(hosted=True),
    "generativelanguage.googleapis.com": Dialect(hosted=True, reasons=True, quota_is_credit=False),
}


def provider_dialect(host: str) -> Dialect:
    return next((dialect for domain, dialect in PROVIDERS.items() if f".{host}".endswith(f".{domain}")), Dialect())


def for_model(dialect: Dialect, name: str) -> Dialect:
    """Add what a model's name tells."""
    if _REASONING_NAME.search(name.lower()):
        dialect = replace(dialect, reasons=True, temperature=False)
    if dialect.cache_key and _RECENT_OPENAI_NAME.match(name):
        dialect = replace(dialect, tools_need_responses=True, cache_breakpoint=True)
    return dialect


def _is_closed(schema: Any) -> bool:
    """Whether OpenAI's strict mode takes a schema: every object is closed and requires all of its fields."""
    if isinstance(schema, list):
        return all(map(_is_closed, schema))
    if not isinstance(schema, dict):
        return True
    if schema.get("type") == "object" and (
        schema.get("additionalProperties") is not False
        or set(schema.get("required", ())) != set(schema.get("properties", ()))
    ):
        return False
    return all(map(_is_closed, schema.values()))
