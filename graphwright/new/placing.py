"""Files that a model names and may not write: secrets, binaries and locks. Each gets a note in the report."""

import re
from dataclasses import dataclass, field

from graphwright.editing.replies import undecorated
from graphwright.files import is_protected

_BINARY = re.compile(
    r"(?i)\.(png|jpe?g|gif|ico|icns|bmp|webp|avif|tiff?|mp[34]|wav|ogg|flac|webm|mov|woff2?|[ot]tf|eot|pdf|zip|gz|tar"
    r"|jar|whl|xlsx?|docx?|pptx|db|sqlite3?|pkl|pickle|joblib|npy|npz|parquet|onnx|h5|pyc|mo|so|dll|exe|wasm"
    r"|heic|psd|ttc|m4a|aac|opus|avi|mkv|7z|rar|tgz|bz2|xz|zst|od[tsp]|epub|safetensors|gguf|class|dylib|bin)$"
)
_LOCK = re.compile(
    r"(?:^|/)(package-lock\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|go\.sum|bun\.lockb"
    r"|(yarn|bun|deno|Cargo|uv|poetry|pdm|pixi|Pipfile|Gemfile|Podfile|composer|pubspec|mix|flake)\.lock)$"
)


def is_lock(path: str) -> bool:
    return bool(_LOCK.search(path))


def is_binary(path: str) -> bool:
    return bool(_BINARY.search(path))


@dataclass
class Placing:
    """Gives each name back, or another in its place, or None for a file that is left out."""

    takes_locks: bool = False  # an array of finished files may be a project that its own tools have locked
    notes: list[str] = field(default_factory=list)

    def __call__(self, names: list[str]) -> list[str | None]:
        plain = [undecorated(name).replace("\\", "/").removeprefix("./") for name in names]
        return [self._place(name, plain) for name in plain]

    def _place(self, name: str, names: list[str]) -> str | None:
        example = f"{name}.example"
        if is_protected(name) and not is_protected(example):
            self.notes.append(f"{name} would hold secrets, so it is never written: copy {example} to it")
            return None if example in names else example
        if is_binary(name):
            self.notes.append(f"{name} is left out: a model cannot write a binary file")
            return None
        if is_lock(name) and not self.takes_locks:
            self.notes.append(f"{name} is not taken from the model: only its package manager can write it")
            return None
        return name
