"""A Llama or SmolLM3 checkpoint in safetensors, rewritten as a quantised GGUF file without PyTorch."""

import json
import math
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Storage
from numpy.typing import NDArray

from graphwright.errors import ModelAccessError
from graphwright.models.embedded.downloads import Repository

_ARCHITECTURES = {"llama": gguf.MODEL_ARCH.LLAMA, "smollm3": gguf.MODEL_ARCH.SMOLLM3}
# llama.cpp names a tokenizer's splitting rules. These can be told from the architecture and the steps alone.
_SPLITTERS = {
    ("llama", "Digits", "ByteLevel"): "smollm",
    ("llama", "ByteLevel"): "gpt-2",
    ("smollm3", "Split", "ByteLevel"): "smaug-bpe",
}
_TINY_CHECKPOINT_BYTES = 10**9  # below this, four bits a weight cost too much quality and save little time
_ROWS_AT_ONCE = 4096  # as floats, a whole table of embeddings would take gigabytes
_SHARD_LIST, _TEMPLATE_FILE = "model.safetensors.index.json", "chat_template.jinja"


class Checkpoint:
    """Fetches only the files it needs, and the large ones only once the small ones show that they can be used."""

    def __init__(self, repository: Repository) -> None:
        def read(file: str) -> Any:
            return json.loads(repository.fetch([file])[0].read_bytes())

        name, advice = repository.name, "choose a GGUF file instead, as embedded:OWNER/REPOSITORY/FILE.gguf"
        self._config = read("config.json")
        self._architecture = self._config.get("model_type")
        if self._architecture not in _ARCHITECTURES or self._config.get("rope_scaling"):
            raise ModelAccessError(f"{name} has neither the plain Llama architecture nor SmolLM3's; {advice}")
        self._tokenizer = read("tokenizer.json")
        splitter = self._tokenizer.get("pre_tokenizer") or {}
        steps = [step.get("type") for step in splitter.get("pretokenizers", [splitter])]
        self._splitter = _SPLITTERS.get((self._architecture, *steps))
        self._template = read("tokenizer_config.json").get("chat_template")
        if not self._template and repository.has(_TEMPLATE_FILE):
            self._template = repository.fetch([_TEMPLATE_FILE])[0].read_text("utf-8")
        if not self._splitter or not self._template:
            raise ModelAccessError(f"{name} has no chat template, or a tokenizer that cannot be repacked; {advice}")
        is_whole = repository.on_disk("model.safetensors") or not repository.has(_SHARD_LIST)
        shards = ["model.safetensors"] if is_whole else sorted(set(read(_SHARD_LIST)["weight_map"].values()))
        self._shards = repository.fetch([Path(shard).name for shard in shards])

    def write_gguf(self, target: Path) -> None:
        """One tensor at a time, so that a machine that can run the model can also repack it."""
        writer = gguf.GGUFWriter(target, self._architecture)
        self._describe_network(writer)
        self._describe_tokenizer(writer)
        names = gguf.get_tensor_name_map(_ARCHITECTURES[self._architecture], self._config["num_hidden_layers"])
        tensors = {
            name: tensor
            for shard in self._shards
            for tensor in _list_tensors(shard)
            if (name := names.get_name(tensor.name, try_suffixes=(".weight", ".bias")))  # llama.cpp computes the rest
        }
        for name, tensor in tensors.items():
            storage = self._storage(name, tensor.shape)
            shape = gguf.quant_shape_to_byte_shape(tensor.shape, storage)
            writer.add_tensor_info(name, shape, np.dtype(np.uint8), math.prod(shape), storage)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for name, tensor in tensors.items():
            storage = self._storage(name, tensor.shape)
            rows = np.concatenate([gguf.quantize(values, storage) for values in tensor.pieces()])
            is_rotated = ".attn_q." in name or ".attn_k." in name
            writer.write_tensor_data(_pair_rotary_rows(rows, self._head_size) if is_rotated else rows)
        writer.close()
        with target.open("rb+") as written:
            os.fsync(written.fileno())

    def _storage(self, name: str, shape: tuple[int, ...]) -> Storage:
        if len(shape) == 1 or shape[-1] % 32:
            return Storage.F32
        is_tiny = sum(shard.stat().st_size for shard in self._shards) < _TINY_CHECKPOINT_BYTES
        # Keys and values that several heads share are few weights, and lose the most to rounding.
        is_shared = (".attn_k." in name or ".attn_v." in name) and shape[0] < shape[1]
        return Storage.Q4_0 if name.startswith("blk.") and not (is_tiny or is_shared) else Storage.Q8_0

    @property
    def _head_size(self) -> int:
        return int(self._config.get("head_dim") or self._config["hidden_size"] // self._config["num_attention_heads"])

    def _describe_network(self, writer: gguf.GGUFWriter) -> None:
        config = {"num_key_value_heads": self._config["num_attention_heads"], "rope_theta": 10000.0} | self._config
        adders: dict[str, Callable[[Any], None]] = {
            "num_hidden_layers": writer.add_block_count,
            "max_position_embeddings": writer.add_context_length,
            "hidden_size": writer.add_embedding_length,
            "intermediate_size": writer.add_feed_forward_length,
            "num_attention_heads": writer.add_head_count,
            "num_key_value_heads": writer.add_head_count_kv,
            "rope_theta": writer.add_rope_freq_base,
            "rms_norm_eps": writer.add_layer_norm_rms_eps,
            "bos_token_id": writer.add_bos_token_id,
            "eos_token_id": writer.add_eos_token_id,
        }
        for key, add in adders.items():
            add(config[key])
        for add in (writer.add_key_length, writer.add_value_length, writer.add_rope_dimension_count):
            add(self._head_size)

    def _describe_tokenizer(self, writer: gguf.GGUFWriter) -> None:
        tokens = [f"[PAD{number}]" for number in range(self._config["vocab_size"])]
        types = [gguf.TokenType.UNUSED] * len(tokens)
        for text, number in self._tokenizer["model"]["vocab"].items():
            tokens[number], types[number] = text, gguf.TokenType.NORMAL
        for added in self._tokenizer["added_tokens"]:
            tokens[added["id"]] = added["content"]
            types[added["id"]] = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        merges = self._tokenizer["model"]["merges"]
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(str(self._splitter))
        writer.add_token_list(tokens)
        writer.add_token_types(types)
        writer.add_token_merges([merge if isinstance(merge, str) else " ".join(merge) for merge in merges])
        writer.add_add_bos_token(False)  # the chat template writes its own
        writer.add_chat_template(self._template)


@dataclass(frozen=True)
class _Tensor:
    """In a safetensors file. That package cannot give bfloat16 to numpy."""

    name: str
    shape: tuple[int, ...]
    stored_as: Storage
    path: Path
    start: int
    end: int

    def pieces(self) -> Iterator[NDArray[np.float32]]:
        raw = np.fromfile(self.path, np.uint8, self.end - self.start, offset=self.start)
        if len(self.shape) == 1:
            yield gguf.dequantize(raw, self.stored_as)
            return
        rows = raw.reshape(*self.shape[:-1], -1)
        for first in range(0, len(rows), _ROWS_AT_ONCE):
            yield gguf.dequantize(rows[first : first + _ROWS_AT_ONCE], self.stored_as)


def _list_tensors(path: Path) -> Iterator[_Tensor]:
    with path.open("rb") as file:
        index = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        data_start = file.tell()
    for name, entry in index.items():
        if name != "__metadata__":
            start, end = (data_start + offset for offset in entry["data_offsets"])
            yield _Tensor(name, tuple(entry["shape"]), Storage[entry["dtype"]], path, start, end)


def _pair_rotary_rows(values: NDArray[Any], head_size: int) -> NDArray[Any]:
    """Transformers rotates row i of a head with row i + half; llama.cpp rotates neighbours."""
    order = np.arange(len(values)).reshape(-1, 2, head_size // 2).transpose(0, 2, 1).ravel()
    return values[order]
