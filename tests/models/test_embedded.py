import asyncio
import json
import subprocess
import sys
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gguf
import numpy as np
import pytest

from graphwright.errors import ModelAccessError
from graphwright.models import open_gateway
from graphwright.models.embedded import weights
from tests.models.helpers import SCHEMA, ask, profile_of

TINY = "embedded:HuggingFaceTB/SmolLM2-135M-Instruct"
CONFIG = {
    "model_type": "llama",
    "num_hidden_layers": 1,
    "max_position_embeddings": 64,
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_attention_heads": 8,
    "rms_norm_eps": 1e-5,
    "vocab_size": 3,
    "bos_token_id": 0,
    "eos_token_id": 0,
}
TOKENIZER = {
    "pre_tokenizer": {"type": "ByteLevel"},
    "model": {"vocab": {"a": 1, "aa": 2}, "merges": [["a", "a"]]},
    "added_tokens": [{"id": 0, "content": "<end>", "special": True}],
}


class Hub:
    """Stands in for the hub's client; it has the fallback, as a one-tensor checkpoint, and refuses the rest."""

    def __init__(self, folder):
        self.folder, self.asked, self.held = folder, [], set()
        rows = np.arange(32, dtype=np.float32).repeat(32)
        data = (rows.view(np.uint32) >> 16).astype("<u2").tobytes()
        entry = {"dtype": "BF16", "shape": [32, 32], "data_offsets": [0, len(data)]}
        index = json.dumps({"model.layers.0.self_attn.q_proj.weight": entry}).encode()
        (folder / "model.safetensors").write_bytes(len(index).to_bytes(8, "little") + index + data)
        for name, content in {
            "config": CONFIG,
            "tokenizer": TOKENIZER,
            "tokenizer_config": {"chat_template": "t"},
        }.items():
            (folder / f"{name}.json").write_text(json.dumps(content))

    def try_to_load_from_cache(self, _repository, file):
        return str(self.folder / file) if file in self.held else None

    def hf_hub_download(self, repository, file):
        self.asked.append(file)
        if repository != weights.FALLBACK:
            raise OSError("refused")
        return str(self.folder / file)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    monkeypatch.setenv("GRAPHWRIGHT_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(weights, "hub", Hub(tmp_path))
    return weights.hub


def test_a_refused_default_falls_back_to_one_repack_and_the_hub_is_not_asked_again(hub):
    notices = []
    with ThreadPoolExecutor(3) as threads:
        (found,) = set(threads.map(lambda _: weights.find_weights(None, notices.append), range(3)))
    assert (found.name, found.path.parent) == ("SmolLM2-1.7B-Instruct", hub.folder / "cache/models")
    assert hub.asked.count("model.safetensors") == 1
    assert any("Qwen" in notice and "refused" in notice for notice in notices)
    (tensor,) = gguf.GGUFReader(found.path).tensors
    assert tensor.name == "blk.0.attn_q.weight"
    assert gguf.dequantize(tensor.data, tensor.tensor_type)[:8, 0].round().tolist() == [0, 2, 1, 3, 4, 6, 5, 7]
    hub.asked.clear()
    assert (weights.find_weights(None, notices.append), hub.asked) == (found, [])


def test_the_default_is_preferred_when_it_is_on_disk(hub):
    hub.held = {"model.safetensors", Path(weights.DEFAULT).name}
    assert weights.find_weights(None, print).name == "qwen2.5-coder-1.5b-instruct-q4_k_m"
    assert hub.asked == []


def test_another_architecture_is_refused_before_its_weights_are_fetched(hub):
    (hub.folder / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(ModelAccessError, match="Llama architecture"):
        weights.find_weights(weights.FALLBACK, print)
    assert hub.asked == ["config.json"]


def test_a_damaged_model_file_gives_one_line_and_prints_nothing(tmp_path, capfd):
    (tmp_path / "bad.gguf").write_bytes(b"not a model")
    with pytest.raises(ModelAccessError, match=r"\Athe embedded model cannot start: .*bad\.gguf.*\Z"):
        profile_of(open_gateway(str(tmp_path / "bad.gguf")))
    assert capfd.readouterr() == ("", "")


def test_cancelling_the_start_ends_the_child(tmp_path):
    (tmp_path / "any.gguf").touch()
    gateway = open_gateway(str(tmp_path / "any.gguf"))

    async def run():
        start = asyncio.ensure_future(gateway.profile())
        await asyncio.sleep(0)
        child = gateway._backend._process
        start.cancel()
        await asyncio.wait([start])
        return child

    assert asyncio.run(run()).poll() is not None


@pytest.mark.embedded
def test_a_real_model_writes_code_behind_a_key_and_is_restarted_after_a_crash(capfd):
    with open_gateway(TINY) as gateway:
        profile = profile_of(gateway)
        assert (profile.small, profile.prefill, profile.tool_calling) == (True, True, False)
        options = {"prefill": "```python\n", "stop": ["```"], "temperature": 0, "max_tokens": 80}
        reply = ask(gateway, "Write add(a,b) in Python", **options)
        assert reply.complete
        assert "a + b" in reply.text
        again = ask(gateway, "Write add(a,b) in Python", **options)
        assert again.message.usage_metadata["input_token_details"]["cache_read"] > 20
        assert set(json.loads(ask(gateway, "Capital of France?", schema=SCHEMA, temperature=0).text)) == {"a"}
        assert not ask(gateway, "Count to fifty.", max_tokens=3).complete

        keyless = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with pytest.raises(urllib.error.HTTPError, match="401"):
            keyless.open(f"{gateway._backend.access[0]}/chat/completions", b"{}")

        gateway._backend._process.kill()
        with pytest.raises(ModelAccessError, match="ended"):
            ask(gateway)
        assert ask(gateway, max_tokens=3).text
        child = gateway._backend._process
    assert child.poll() is not None
    assert capfd.readouterr() == ("", "")


@pytest.mark.embedded
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_server_does_not_outlive_a_killed_parent():
    program = f"""
import asyncio, os
from graphwright.models import open_gateway
gateway = open_gateway({TINY!r})
asyncio.run(gateway.profile())
print(gateway._backend._process.pid, flush=True)
os.kill(os.getpid(), 9)
"""
    child = int(subprocess.run([sys.executable, "-c", program], capture_output=True, check=False).stdout)

    def alive():
        try:
            return "zombie" not in Path(f"/proc/{child}/status").read_text()
        except OSError:
            return False

    for _ in range(100):
        if alive():
            time.sleep(0.1)
    assert not alive()
