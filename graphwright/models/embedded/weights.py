"""Finding the embedded model's weights: on disk if they are there, else on the Hugging Face hub."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import huggingface_hub as hub
from filelock import FileLock

from graphwright.errors import ModelAccessError
from graphwright.settings import cache_folder

DEFAULT = "Qwen/Qwen2.5-Coder-1.5B-Instruct-GGUF/qwen2.5-coder-1.5b-instruct-q4_k_m.gguf"
FALLBACK = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
_REPACK_VERSION = 1
_SIZES = {DEFAULT: " (1.1 GB)", FALLBACK: " (3.4 GB)"}

Notify = Callable[[str], None]


@dataclass(frozen=True)
class Weights:
    name: str
    path: Path


class _Unavailable(ModelAccessError):
    """The hub does not give a file."""


def find_weights(choice: str | None, notify: Notify) -> Weights:
    """`choice` is "owner/repository" (safetensors, which are repacked), or "owner/repository/file.gguf"."""
    sources = [DEFAULT, FALLBACK] if choice is None else [choice]
    for source in sources:
        if _is_on_disk(source):
            return _fetch(source, notify)
    for source in sources[:-1]:
        try:
            return _fetch(source, notify)
        except _Unavailable as error:
            notify(f"{error}; trying {sources[-1]}")
    return _fetch(sources[-1], notify)


def _split(source: str) -> tuple[str, str]:
    owner, name, *file = source.split("/")
    return f"{owner}/{name}", "/".join(file)


def _repacked_path(repository: str) -> Path:
    return cache_folder() / "models" / f"{repository.replace('/', '--')}.v{_REPACK_VERSION}.gguf"


def _cached(repository: str, file: str) -> Path | None:
    found = hub.try_to_load_from_cache(repository, file)
    return Path(found) if isinstance(found, str) else None


def _is_on_disk(source: str) -> bool:
    repository, file = _split(source)
    if file:
        return bool(_cached(repository, file))
    return _repacked_path(repository).exists() or bool(_cached(repository, "model.safetensors"))


def _download(repository: str, file: str) -> Path:
    try:
        return _cached(repository, file) or Path(hub.hf_hub_download(repository, file))
    except Exception as error:  # the hub's client raises its own errors, its HTTP library's and the system's
        response = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
        reason = f"HTTP {response.status_code}" if response is not None else str(error.__cause__ or error)
        raise _Unavailable(f"cannot download {file} of {repository} ({reason})") from error


def _fetch(source: str, notify: Notify) -> Weights:
    repository, file = _split(source)
    if not _is_on_disk(source):
        notify(f"Downloading {repository}{_SIZES.get(source, '')}; this happens once")
    if file:
        return Weights(Path(file).stem, _download(repository, file))
    target = _repacked_path(repository)
    if not target.exists():
        from graphwright.models.embedded.repack import Checkpoint  # numpy and gguf are slow to import

        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(target.with_suffix(".lock")):
            if not target.exists():  # another process may have made it meanwhile
                checkpoint = Checkpoint(repository, lambda name: _download(repository, name))
                notify(f"Repacking {repository} for llama.cpp; this happens once")
                partial = target.with_suffix(".part")
                checkpoint.write_gguf(partial)
                partial.replace(target)
    return Weights(repository.partition("/")[2], target)
