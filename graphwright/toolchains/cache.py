"""A bounded cache of folders, which any number of processes may share."""

import asyncio
import contextlib
import os
import shutil
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

from graphwright.concurrency import in_thread
from graphwright.errors import MachineError

_IN_USE_SECONDS = 6 * 3600
_READY = "ready"  # written last. It holds the size in bytes, and its time is that of the last use


@dataclass(frozen=True)
class Cache:
    """Past either bound the least recently used entries go, unless they may be in use."""

    folder: Path
    most_entries: int
    most_bytes: int
    proof: str = _READY  # a path that every sound entry has
    in_use_seconds: float = _IN_USE_SECONDS

    async def entry(
        self,
        key: str,
        fill: Callable[[Path], Awaitable[None]],
        after_eviction: Callable[[], Awaitable[None]] | None = None,
    ) -> Path:
        """The folder for a key of 16 hex digits. If it is new, `fill` gets it empty."""
        entry = self.folder / key
        try:
            if not await in_thread(self._mark_used, entry):
                async with self._locked(entry):
                    if not await in_thread(self._mark_used, entry):
                        await self._fill(entry, fill)
                if await in_thread(self._evict) and after_eviction:
                    await after_eviction()
        except OSError as error:
            raise MachineError(f"cannot use the cache (GRAPHWRIGHT_CACHE_DIR moves it): {error}") from error
        return entry

    async def existing(self, key: str) -> Path | None:
        entry = self.folder / key
        return entry if await in_thread(self._mark_used, entry) else None

    async def _fill(self, entry: Path, fill: Callable[[Path], Awaitable[None]]) -> None:
        def finish() -> None:
            (entry / _READY).write_text(str(sum(path.lstat().st_size for path in entry.rglob("*"))))

        await in_thread(shutil.rmtree, entry, ignore_errors=True)
        try:
            await in_thread(entry.mkdir)
            await fill(entry)
            await in_thread(finish)
        except BaseException:
            await in_thread(shutil.rmtree, entry, ignore_errors=True)
            raise

    def _mark_used(self, entry: Path) -> bool:
        with contextlib.suppress(OSError):  # a read-only cache still serves what it has
            os.utime(entry / _READY)
        return (entry / _READY).exists() and (entry / self.proof).exists()

    def _try_lock(self, entry: Path) -> contextlib.ExitStack | None:
        import filelock  # only a cold cache pays for the import

        (self.folder / "locks").mkdir(parents=True, exist_ok=True)
        # A fixed set of lock files, because one that is deleted can be held twice.
        lock = filelock.FileLock(self.folder / "locks" / entry.name[:2], thread_local=False)
        held = contextlib.ExitStack()
        with contextlib.suppress(filelock.Timeout):
            held.enter_context(lock.acquire(blocking=False))
            return held
        return None

    @contextlib.asynccontextmanager
    async def _locked(self, entry: Path) -> AsyncIterator[None]:
        with contextlib.ExitStack() as stack:
            while not await in_thread(lambda: (held := self._try_lock(entry)) and stack.enter_context(held)):
                await asyncio.sleep(0.05)
            yield

    def _last_use_and_size(self, entry: Path) -> tuple[float, int]:
        try:
            return (entry / _READY).stat().st_mtime, int((entry / _READY).read_text())
        except (OSError, ValueError):  # being built, which its lock shows, or left by a crash
            return 0, self.most_bytes + 1

    def _evict(self) -> bool:
        """Whether any entry was removed."""
        entries = {entry: self._last_use_and_size(entry) for entry in self.folder.glob("[0-9a-f]" * 16)}
        total, evicted = 0, False
        for rank, entry in enumerate(sorted(entries, key=entries.__getitem__, reverse=True)):
            total += entries[entry][1]
            if (rank >= self.most_entries or total > self.most_bytes) and (held := self._try_lock(entry)):
                with held:
                    if self._last_use_and_size(entry)[0] < time.time() - self.in_use_seconds:
                        (entry / _READY).unlink(missing_ok=True)
                        shutil.rmtree(entry, ignore_errors=True)
                        evicted = True
        return evicted
