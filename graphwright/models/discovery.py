"""What a self-hosted server tells about its model. Best effort: one that tells nothing works as well."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import openai

from graphwright.models.sizes import parameters_in


class Program(Enum):
    UNKNOWN = auto()
    LLAMA_CPP = auto()
    OLLAMA = auto()
    LM_STUDIO = auto()
    VLLM = auto()


_BY_OWNER = {
    "llamacpp": Program.LLAMA_CPP,
    "library": Program.OLLAMA,
    "organization_owner": Program.LM_STUDIO,
    "vllm": Program.VLLM,
}


@dataclass
class Served:
    name: str | None = None
    program: Program = Program.UNKNOWN
    parameters: int | None = None
    context_tokens: int | None = None
    slots: int | None = None
    tool_calling: bool = True
    thinks: bool = False

    @property
    def is_desktop_server(self) -> bool:
        return self.program in (Program.LLAMA_CPP, Program.OLLAMA, Program.LM_STUDIO)


async def discover(client: openai.AsyncOpenAI, name: str | None, seconds: float) -> Served:
    """Describe the model of that name, or else the server's only one. No model is loaded or called."""
    served = Served(name)
    with suppress(openai.OpenAIError, TimeoutError, ValueError, LookupError, TypeError, AttributeError):
        async with asyncio.timeout(seconds):
            listing: Any = await client.get("/models", cast_to=object)
            models = [model for model in listing["data"] if "embed" not in model["id"]] or listing["data"]
            named = [model for model in listing["data"] if model["id"] in (name, f"{name}:latest")]
            # llama.cpp answers to any name; another server's only model says nothing of the one that was named.
            (model,) = named or [model for model in models if not name or model.get("owned_by") == "llamacpp"]
            facts = model.get("meta") or {}
            served = Served(
                name or model["id"],
                _BY_OWNER.get(model.get("owned_by"), Program.UNKNOWN),
                _count(facts.get("n_params")),
                _count(facts.get("n_ctx") or model.get("max_model_len") or model.get("context_length")),
            )
            root = str(client.base_url).rstrip("/").removesuffix("/v1")
            if served.program is Program.LLAMA_CPP:
                _read_llama_cpp(served, await client.get(f"{root}/props", cast_to=object))
            elif served.program is Program.LM_STUDIO:
                _read_lm_studio(served, await client.get(f"{root}/api/v1/models", cast_to=object))
            elif served.program is Program.OLLAMA or ":" in model["id"]:  # Ollama gives a model's publisher as owner
                _read_ollama(served, await client.post(f"{root}/api/show", body={"model": model["id"]}, cast_to=object))
    return served


def _read_llama_cpp(served: Served, properties: Any) -> None:
    served.slots = _count(properties["total_slots"])
    served.tool_calling = bool(properties["chat_template_caps"]["supports_tool_calls"])


def _read_lm_studio(served: Served, listing: Any) -> None:
    for model in listing["models"]:
        loaded = [instance for instance in model["loaded_instances"] if instance["id"] == served.name]
        if loaded or model["key"] == served.name:
            served.parameters = parameters_in(model["params_string"] or "")
            served.context_tokens = _count(loaded[0]["config"]["context_length"]) if loaded else None


def _read_ollama(served: Served, shown: Any) -> None:
    served.parameters = parameters_in(shown["details"]["parameter_size"])
    served.program = Program.OLLAMA
    served.tool_calling = "tools" in shown["capabilities"]
    served.thinks = "thinking" in shown["capabilities"]


def _count(value: object) -> int | None:
    return value if isinstance(value, int) and value > 0 else None
