"""Finding the embedded model's weights: on disk if they are there, else on the Hugging Face hub."""

from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from graphwright.errors import ModelAccessError
from graphwright.models.embedded import catalog
from graphwright.models.embedded.catalog import Model
from graphwright.models.embedded.downloads import Notify, Repository, Unavailable
from graphwright.settings import cache_folder

_REPACK_VERSION = 1


@dataclass(frozen=True)
class Weights:
    name: str
    path: Path
    model: Model = Model(())  # noqa: RUF009 (it is frozen)


def find_weights(choice: str | None, notify: Notify) -> Weights:
    """`choice` is "owner/repository" (safetensors, which are repacked), or "owner/repository/file.gguf"."""
    models = [catalog.named(choice)] if choice else catalog.defaults()
    if not choice and catalog.SMOLLM3 not in models:
        notify(f"With less than {catalog.SMOLLM3.needs_bytes // 10**9} GB of memory, a smaller and weaker model runs")
    refusal = None
    for model in models:
        sources = [_Source(name, notify) for name in model.sources]
        for source in sorted(sources, key=lambda source: not source.on_disk()):
            if refusal:
                notify(f"{refusal}; trying {source.repository.name}")
            try:
                return Weights(source.model_name, source.on_disk() or source.fetch(), model)
            except Unavailable as error:
                if source.repository.has_begun:  # the next try resumes it, which beats starting on another
                    raise
                refusal = error
    raise ModelAccessError(str(refusal))


class _Source:
    def __init__(self, source: str, notify: Notify) -> None:
        owner, name, *file = source.split("/")
        self.repository, self._file, self._notify = Repository(f"{owner}/{name}", notify), "/".join(file), notify
        self.model_name = Path(self._file).stem or name
        self._repacked = cache_folder() / "models" / f"{owner}--{name}.v{_REPACK_VERSION}.gguf"

    def on_disk(self) -> Path | None:
        if self._file:
            return self.repository.on_disk(self._file)
        return self._repacked if self._repacked.exists() else None

    def fetch(self) -> Path:
        self._repacked.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self._repacked.with_suffix(".lock")):
            if done := self.on_disk():  # by another process, meanwhile
                return done
            return self.repository.fetch([self._file])[0] if self._file else self._repack()

    def _repack(self) -> Path:
        from graphwright.models.embedded.repack import Checkpoint  # numpy and gguf are slow to import

        checkpoint = Checkpoint(self.repository)
        self._notify(f"Repacking {self.repository.name} for llama.cpp; this happens once")
        partial = self._repacked.with_suffix(".part")
        checkpoint.write_gguf(partial)
        partial.replace(self._repacked)
        self.repository.discard()
        return self._repacked
