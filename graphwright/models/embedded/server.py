"""The child process: gets the weights, serves them on loopback, and ends when its parent does.

It reads one line of JSON from stdin, and reports notices, an error or its address as lines of JSON on stdout.
"""

import json
import os
import sys
import tempfile
import threading
from pathlib import Path
from typing import IO, Any

from graphwright.errors import ModelAccessError
from graphwright.models.embedded.memory import memory_bytes
from graphwright.models.embedded.weights import Weights, find_weights

_MOST_PROMPT_CACHE_MIB = 1024  # holds the prompts that are not in the slot; llama.cpp's default lets it grow to 8 GB
_ERRORS_ONLY = 1


def main() -> None:
    orders = json.loads(sys.stdin.readline())
    threading.Thread(target=_end_with_parent).start()
    reports = os.fdopen(os.dup(1), "w", buffering=1)
    with tempfile.TemporaryFile() as log:
        os.dup2(log.fileno(), 1)

        def report(**fields: str) -> None:
            reports.write(json.dumps(fields) + "\n")

        try:
            if "path" in orders:
                weights = Weights(Path(orders["path"]).stem, Path(orders["path"]))
            else:
                weights = find_weights(orders.get("repository"), lambda notice: report(notice=notice))
            os.dup2(log.fileno(), 2)  # only the download may draw on the terminal
            server = _serve(weights, orders["key"])
        except Exception as error:
            report(error=" ".join(f"{error} {_first_line(log)}".split()))
            os._exit(1)
        report(name=weights.name, url=f"{server.listening_address}/v1")
        threading.Event().wait()


def _end_with_parent() -> None:
    sys.stdin.read()
    os._exit(0)


def _first_line(log: IO[bytes]) -> str:
    log.seek(0)
    line = log.readline(300).decode(errors="replace").strip()
    return f"({line.partition(' E ')[2] or line})" if line else ""


def _threads() -> int:
    """Hyperthreads slow llama.cpp down, and larger machines mostly have them."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min(cores, max(4, cores // 2), 16)


def _serve(weights: Weights, key: str) -> Any:
    import xllamacpp  # type: ignore[import-untyped]

    params = xllamacpp.CommonParams()
    params.model.path = str(weights.path)
    params.hostnames, params.port, params.api_keys = ["127.0.0.1"], 0, [key]
    params.ui = params.endpoint_slots = params.warmup = False
    params.verbosity = _ERRORS_ONLY
    params.chat_template = weights.model.template
    params.n_ctx, params.n_parallel = weights.model.context_tokens, 1
    params.cache_ram_mib = min(_MOST_PROMPT_CACHE_MIB, memory_bytes() // 16 // 2**20)
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = _threads()
    params.flash_attn_type = xllamacpp.llama_flash_attn_type(0)  # off: it is slower on a CPU
    # When the last 8 tokens have occurred before, guess that the same 16 follow: a repair mostly copies its input.
    params.speculative.types = [xllamacpp.common_speculative_type.COMMON_SPECULATIVE_TYPE_NGRAM_SIMPLE]
    params.speculative.ngram_simple.size_n, params.speculative.ngram_simple.size_m = 8, 16
    try:
        return xllamacpp.Server(params)
    except RuntimeError:
        raise ModelAccessError(f"llama.cpp cannot load {weights.path}") from None
