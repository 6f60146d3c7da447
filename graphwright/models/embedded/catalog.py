"""The models that run when none is named, best first."""

from dataclasses import dataclass

from graphwright.models.embedded.memory import memory_bytes

# Ours is shorter than the published one, has no date in it to spoil the prompt cache, and never starts a thought.
_SMOLLM3_TEMPLATE = (
    "<|im_start|>system\nReasoning Mode: /no_think\n\n"
    "{% if messages[0].role != 'system' %}{{ '<|im_end|>\n' }}{% endif %}"
    "{% for message in messages %}"
    "{% if message.role == 'assistant' %}{{ '<|im_start|>assistant\n<think>\n\n</think>\n' }}"
    "{% elif message.role != 'system' or not loop.first %}{{ '<|im_start|>' + message.role + '\n' }}{% endif %}"
    "{{ message.content + '<|im_end|>\n' }}"
    "{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\n<think>\n\n</think>\n' }}{% endif %}"
)


@dataclass(frozen=True)
class Model:
    # Each is "owner/repository/file.gguf", or "owner/repository" for a checkpoint to repack. The smaller comes first.
    sources: tuple[str, ...]
    needs_bytes: int = 0  # of the machine's memory, with room left for tests and the system
    context_tokens: int = 8192
    template: str = ""  # in place of the one in the file


SMOLLM3 = Model(
    ("ggml-org/SmolLM3-3B-GGUF/SmolLM3-Q4_K_M.gguf", "HuggingFaceTB/SmolLM3-3B"),
    needs_bytes=5 * 10**9,
    template=_SMOLLM3_TEMPLATE,
)
SMOLLM2 = Model(
    (
        "HuggingFaceTB/SmolLM2-1.7B-Instruct-GGUF/smollm2-1.7b-instruct-q4_k_m.gguf",
        "HuggingFaceTB/SmolLM2-1.7B-Instruct",
    ),
    context_tokens=4096,  # a token takes nearly three times the memory that it does in SmolLM3
)
_MODELS = (SMOLLM3, SMOLLM2)


def defaults() -> list[Model]:
    """Those that this machine has the memory for."""
    return [model for model in _MODELS if model.needs_bytes <= memory_bytes()]


def named(source: str) -> Model:
    known = next((model for model in _MODELS if source in model.sources), Model(()))
    return Model((source,), template=known.template)
