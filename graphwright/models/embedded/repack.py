"""A Llama-architecture checkpoint in safetensors, rewritten as a quantised GGUF file without PyTorch."""

import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Storage
from numpy.typing import NDArray

from graphwright.errors import ModelAccessError

# llama.cpp names a tokenizer's splitting rules; these are the ones that can be told from the steps alone.
_SPLITTERS = {("Digits", "ByteLevel"): "smollm", ("ByteLevel",): "gpt-2"}
_TINY_CHECKPOINT_BYTES = 10**9  # below this, four bits a weight cost too much quality and save little time


class Checkpoint:
    """Fetches only the files it needs, and the large one only once the small ones show that it can be used."""

    def __init__(self, name: str, fetch: Callable[[str], Path]) -> None:
        advice = "choose a GGUF file instead, as embedded:OWNER/REPOSITORY/FILE.gguf"
        self._config = json.loads(fetch("config.json").read_bytes())
        if self._config.get("model_type") != "llama" or self._config.get("rope_scaling"):
            raise ModelAccessError(f"{name} does not have the plain Llama architecture; {advice}")
        self._tokenizer = json.loads(fetch("tokenizer.json").read_bytes())
        splitter = self._tokenizer.get("pre_tokenizer") or {}
        self._splitter = _SPLITTERS.get(tuple(step.get("type") for step in splitter.get("pretokenizers", [splitter])))
        self._template = json.loads(fetch("tokenizer_config.json").read_bytes()).get("chat_template")
        if not self._splitter or not self._template:
            raise ModelAccessError(f"{name} has no chat template, or a tokenizer that cannot be repacked; {advice}")
        self._weights = fetch("model.safetensors")

    def write_gguf(self, target: Path) -> None:
        writer = gguf.GGUFWriter(target, "llama")
        self._describe_network(writer)
        self._describe_tokenizer(writer)
        names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, self._config["num_hidden_layers"])
        usual = Storage.Q8_0 if self._weights.stat().st_size < _TINY_CHECKPOINT_BYTES else Storage.Q4_0
        for source_name, values in _read_safetensors(self._weights):
            name = names.get_name(source_name, try_suffixes=(".weight", ".bias"))
            if name is None:
                continue  # a buffer that llama.cpp computes itself
            if ".attn_q." in name or ".attn_k." in name:
                values = _pair_rotary_rows(values, self._head_size)
            storage = usual if name.startswith("blk.") else Storage.Q8_0
            if values.ndim == 1 or values.shape[-1] % 32:
                storage = Storage.F32
            writer.add_tensor(name, gguf.quantize(values, storage), raw_dtype=storage)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        with target.open("rb+") as written:
            os.fsync(written.fileno())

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


def _read_safetensors(path: Path) -> Iterator[tuple[str, NDArray[np.float32]]]:
    """One tensor at a time. The safetensors package cannot give bfloat16 to numpy."""
    with path.open("rb") as file:
        index = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        data_start = file.tell()
        for name, entry in index.items():
            if name != "__metadata__":
                start, end = entry["data_offsets"]
                file.seek(data_start + start)
                raw = np.frombuffer(file.read(end - start), dtype=np.uint8)
                yield name, gguf.dequantize(raw.reshape(*entry["shape"][:-1], -1), Storage[entry["dtype"]])


def _pair_rotary_rows(values: NDArray[np.float32], head_size: int) -> NDArray[np.float32]:
    """Transformers rotates row i of a head with row i + half; llama.cpp rotates neighbours."""
    order = np.arange(len(values)).reshape(-1, 2, head_size // 2).transpose(0, 2, 1).ravel()
    return values[order]
