"""Getting the embedded model from a hub on loopback."""

import hashlib
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import gguf
import huggingface_hub
import jinja2
import numpy as np
import pytest

from graphwright.errors import ModelAccessError
from graphwright.models.embedded import catalog, downloads
from graphwright.models.embedded.weights import find_weights

PUBLISHED, CHECKPOINT = catalog.SMOLLM3.sources
WEIGHTS = bytes(range(256)) * 400
CONFIG = {
    "model_type": "smollm3",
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
    "pre_tokenizer": {"pretokenizers": [{"type": "Split"}, {"type": "ByteLevel"}]},
    "model": {"vocab": {"a": 1, "aa": 2}, "merges": [["a", "a"]]},
    "added_tokens": [{"id": 0, "content": "<end>", "special": True}],
}


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.asked.append(name := self.path[1:].replace("/resolve/main", ""))
        if (content := self.server.files.get(name)) is None:
            is_served = any(file.startswith(name.rpartition("/")[0] + "/") for file in self.server.files)
            return self._begin(404 if is_served else 403, 0, self.server.explanation if is_served else {})
        self._begin(200, len(content), {"ETag": hashlib.sha256(content).hexdigest(), "X-Repo-Commit": "0" * 40})

    def do_GET(self):
        content = self.server.files[self.path[1:].replace("/resolve/main", "")]
        start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").partition("-")[0])
        self.server.starts.append(start)
        body = self.server.mishap(content[start:])
        self._begin(206 if start else 200, len(body), {})
        self.wfile.write(body)

    def _begin(self, status, length, headers):
        self.send_response(status)
        for name, value in {"Content-Length": length, **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files, server.asked, server.starts, server.mishap = {}, [], [], bytes
        server.explanation = {"X-Error-Code": "EntryNotFound"}
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        address = f"http://127.0.0.1:{server.server_port}" + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(huggingface_hub.constants, "HUGGINGFACE_CO_URL_TEMPLATE", address)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "shared"))
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setenv("GRAPHWRIGHT_CACHE_DIR", str(tmp_path))
        monkeypatch.setattr(downloads, "_WORTH_A_NOTICE_BYTES", 1000)
        monkeypatch.setattr(catalog, "memory_bytes", lambda: 16 * 10**9)
        yield server
        server.shutdown()


def shard(tensor):
    rows = np.arange(32, dtype=np.float32).repeat(32)
    data = (rows.view(np.uint32) >> 16).astype("<u2").tobytes()
    index = json.dumps({tensor: {"dtype": "BF16", "shape": [32, 32], "data_offsets": [0, len(data)]}}).encode()
    return len(index).to_bytes(8, "little") + index + data


def checkpoint(config=CONFIG):
    shards = {f"model.layers.0.self_attn.{part}_proj.weight": f"{part}.safetensors" for part in "qv"}
    described = {"config": config, "tokenizer": TOKENIZER, "tokenizer_config": {}}
    described["model.safetensors.index"] = {"weight_map": shards}
    files = {f"{name}.json": json.dumps(content).encode() for name, content in described.items()}
    files |= {"chat_template.jinja": b"t", **{file: shard(tensor) for tensor, file in shards.items()}}
    return {f"{CHECKPOINT}/{name}": content for name, content in files.items()}


def test_the_published_file_is_preferred_announced_and_then_found_without_the_hub(hub):
    hub.files, notices = {PUBLISHED: WEIGHTS, **checkpoint()}, []
    found = find_weights(None, lambda notice: notices.append((notice, list(hub.starts))))
    assert (found.path.read_bytes(), found.model.template) == (WEIGHTS, catalog.SMOLLM3.template)
    ((notice, downloads_before),) = notices
    assert "MB" in notice and downloads_before == []
    hub.asked.clear()
    assert (find_weights(None, print), hub.asked) == (found, [])


def test_where_it_is_refused_the_shards_are_repacked_once_and_deleted(hub, tmp_path):
    hub.files, notices = checkpoint(), []
    with ThreadPoolExecutor(3) as threads:
        (found,) = set(threads.map(lambda _: find_weights(None, notices.append), range(3)))
    assert (found.name, hub.asked.count(f"{CHECKPOINT}/q.safetensors")) == ("SmolLM3-3B", 1)
    assert any("HTTP 403" in notice for notice in notices)
    rows = {
        tensor.name: gguf.dequantize(tensor.data, tensor.tensor_type)[:4, 0].round().tolist()
        for tensor in gguf.GGUFReader(found.path).tensors
    }
    assert rows == {"blk.0.attn_q.weight": [0, 2, 1, 3], "blk.0.attn_v.weight": [0, 1, 2, 3]}
    assert list(tmp_path.rglob("*.safetensors")) == []


@pytest.mark.parametrize("is_mirror", [False, True])
def test_a_checkpoint_may_lack_a_list_of_shards(hub, is_mirror):
    hub.files = checkpoint()
    hub.files[f"{CHECKPOINT}/model.safetensors"] = hub.files[f"{CHECKPOINT}/q.safetensors"]
    del hub.files[f"{CHECKPOINT}/model.safetensors.index.json"]
    if is_mirror:
        hub.explanation = {}
    assert [tensor.name for tensor in gguf.GGUFReader(find_weights(None, print).path).tensors] == [
        "blk.0.attn_q.weight"
    ]


def test_a_cut_download_resumes_and_no_other_is_begun(hub):
    hub.files, hub.mishap = {PUBLISHED: WEIGHTS, **checkpoint()}, lambda body: body[:40_000]
    with pytest.raises(ModelAccessError, match="cannot download"):
        find_weights(None, print)
    hub.mishap, notices = bytes, []
    assert find_weights(None, notices.append).path.read_bytes() == WEIGHTS
    assert hub.starts == [0, 40_000]
    assert "the last" in notices[0]


def test_a_damaged_download_is_never_used(hub):
    hub.files, hub.mishap = {PUBLISHED: WEIGHTS}, lambda body: body[::-1]
    with pytest.raises(ModelAccessError, match="damaged"):
        find_weights(None, print)
    hub.mishap = bytes
    assert find_weights(None, print).path.read_bytes() == WEIGHTS


def test_a_machine_with_little_memory_gets_the_smaller_model(hub, monkeypatch):
    monkeypatch.setattr(catalog, "memory_bytes", lambda: 4 * 10**9)
    hub.files, notices = {PUBLISHED: WEIGHTS, catalog.SMOLLM2.sources[0]: b"small"}, []
    assert find_weights(None, notices.append).path.read_bytes() == b"small"
    assert "memory" in notices[0]
    assert find_weights(PUBLISHED, print).path.read_bytes() == WEIGHTS


def test_the_model_that_an_earlier_release_repacked_serves_while_the_hub_refuses(hub, tmp_path):
    (tmp_path / "models").mkdir()
    (kept := tmp_path / "models/HuggingFaceTB--SmolLM2-1.7B-Instruct.v1.gguf").touch()
    assert find_weights(None, print).path == kept


def test_another_architecture_is_refused_before_its_weights_are_fetched(hub):
    hub.files = checkpoint({"model_type": "bert"})
    with pytest.raises(ModelAccessError, match="Llama architecture"):
        find_weights(CHECKPOINT, print)
    assert hub.asked == [f"{CHECKPOINT}/config.json"]


@pytest.mark.parametrize("system", [[], [{"role": "system", "content": "Be brief."}]])
def test_our_template_closes_every_turn_and_the_thought(system):
    template = jinja2.Template(catalog.SMOLLM3.template)
    text = template.render(messages=[*system, {"role": "user", "content": "Hi"}], add_generation_prompt=True)
    assert text.count("<|im_start|>") == text.count("<|im_end|>") + 1 == 3
    assert text.endswith("<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n")
