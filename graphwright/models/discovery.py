"""What a self-hosted server tells about itself. Best effort: one that tells nothing works as well."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import openai


@dataclass
class Served:
    name: str | None = None
    owner: str = ""
    parameters: int | None = None
    context_tokens: int | None = None
    slots: int | None = None
    tool_calling: bool = True

    @property
    def is_llama_cpp(self) -> bool:
        return self.owner == "llamacpp"

    @property
    def is_desktop_server(self) -> bool:
        return self.owner in ("llamacpp", "library", "organization_owner")  # the others are Ollama and LM Studio


async def discover(client: openai.AsyncOpenAI, name: str | None, seconds: float) -> Served:
    """Describe the model of that name, or else the server's only one."""
    served = Served(name)
    with suppress(openai.OpenAIError, TimeoutError, ValueError, LookupError, TypeError, AttributeError):
        async with asyncio.timeout(seconds):
            listing: Any = await client.get("/models", cast_to=object)
            models = [model for model in listing["data"] if "embed" not in model["id"]] or listing["data"]
            named = [model for model in listing["data"] if model["id"] in (name, f"{name}:latest")]
            # llama.cpp answers to any name; another server's only model says nothing of the one that was named.
            (model,) = named or [model for model in models if not name or model.get("owned_by") == "llamacpp"]
            facts = model.get("meta") or {}
            context = _count(facts.get("n_ctx") or model.get("max_model_len") or model.get("context_length"))
            served = Served(name or model["id"], model.get("owned_by"), _count(facts.get("n_params")), context)
            if served.is_llama_cpp:
                root = str(client.base_url).rstrip("/").removesuffix("/v1")
                properties: Any = await client.get(f"{root}/props", cast_to=object)
                served.slots = _count(properties["total_slots"])
                served.tool_calling = bool(properties["chat_template_caps"]["supports_tool_calls"])
    return served


def _count(value: object) -> int | None:
    return value if isinstance(value, int) and value > 0 else None
