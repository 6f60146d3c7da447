"""Files from the Hugging Face hub. Its client starts a cut download afresh, so these are kept and resumed here."""

import hashlib
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path

import huggingface_hub as hub
from huggingface_hub.file_download import http_get
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

from graphwright.errors import ModelAccessError
from graphwright.settings import cache_folder

Notify = Callable[[str], None]

_WORTH_A_NOTICE_BYTES = 50 * 10**6
_SHA256_LENGTH = 64  # a large file's tag on the hub is this digest of it


class Unavailable(ModelAccessError):
    """The hub does not give a file."""


class Repository:
    """One model's files. Whoever fetches them holds a lock."""

    def __init__(self, name: str, notify: Notify) -> None:
        self.name = name
        self.has_begun = False  # to send a large file
        self._notify = notify
        self._folder = cache_folder() / "models" / name.replace("/", "--")

    def on_disk(self, file: str) -> Path | None:
        if (self._folder / file).exists():
            return self._folder / file
        shared = hub.try_to_load_from_cache(self.name, file)
        return Path(shared) if isinstance(shared, str) else None

    def has(self, file: str) -> bool:
        with self._asking(file):
            try:
                return bool(self.on_disk(file) or self._describe(file))
            except hub.errors.HfHubHTTPError as error:  # a mirror's 404 lacks the header that the client goes by
                if error.response.status_code == HTTPStatus.NOT_FOUND:
                    return False
                raise

    def fetch(self, files: Sequence[str]) -> list[Path]:
        wanted = {}
        for file in files:
            with self._asking(file):
                if not self.on_disk(file):
                    wanted[file] = self._describe(file)
        total = sum(size for size, _ in wanted.values())
        left = total - sum(_size(self._partial(file, tag)) for file, (_, tag) in wanted.items())
        if total > _WORTH_A_NOTICE_BYTES:
            self._announce(total, left)
            self.has_begun = True
        for file, (size, tag) in wanted.items():
            with self._asking(file):
                self._download(file, size, tag)
        return [self.on_disk(file) or self._folder / file for file in files]

    def discard(self) -> None:
        """Delete our own downloads. The hub's shared cache is not ours to clear."""
        shutil.rmtree(self._folder, ignore_errors=True)

    def _announce(self, total: int, left: int) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        if (free := shutil.disk_usage(self._folder).free) < left:
            raise ModelAccessError(f"{self.name} needs {_shown(left)} in {self._folder}, which has {_shown(free)} free")
        amount = _shown(total) if left == total else f"the last {_shown(left)} of {_shown(total)}"
        self._notify(f"Downloading {self.name} ({amount}); this happens once, and resumes if it is cut")

    def _describe(self, file: str) -> tuple[int, str]:
        facts = hub.get_hf_file_metadata(hub.hf_hub_url(self.name, file))
        return facts.size or 0, facts.etag or ""

    def _partial(self, file: str, tag: str) -> Path:
        """Named by the content, so that halves of two versions are never joined."""
        return self._folder / f"{file}.{hashlib.sha256(tag.encode()).hexdigest()[:12]}.part"

    def _download(self, file: str, size: int, tag: str) -> None:
        partial, url = self._partial(file, tag), hub.hf_hub_url(self.name, file)
        partial.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("ab") as out:
            http_get(
                url,
                out,
                resume_size=out.tell(),
                headers=build_hf_headers(),
                expected_size=size or None,
                displayed_filename=file,
            )
        with partial.open("rb") as done:
            is_damaged = len(tag) == _SHA256_LENGTH and hashlib.file_digest(done, "sha256").hexdigest() != tag
        if is_damaged:
            partial.unlink()
            raise OSError("it arrived damaged")
        partial.replace(self._folder / file)

    @contextmanager
    def _asking(self, file: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # the hub's client raises its own errors, its HTTP library's and the system's
            response = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
            reason = f"HTTP {response.status_code}" if response is not None else str(error.__cause__ or error)
            raise Unavailable(f"cannot download {file} of {self.name} ({reason})") from error


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _shown(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 10**9 else f"{size / 1e6:.0f} MB"
