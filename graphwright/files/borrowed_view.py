"""A draft's folder with its borrowed files in it, for use outside the sandbox."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from typing import BinaryIO

from graphwright.errors import RefusedError
from graphwright.files.borrowing import DraftLoan
from graphwright.files.folder import Entry, Folder
from graphwright.files.originals import signature
from graphwright.files.paths import is_within, join, parents


@dataclass(frozen=True)
class BorrowedView(Folder):
    """It behaves as a full copy. A borrowed file is copied when it is named, but not to be listed or searched."""

    loan: DraftLoan = field(kw_only=True)

    def opened(self, path: str = "", create: bool = False) -> AbstractContextManager[int]:  # type: ignore[override]
        self._fetch(path)
        return super().opened(path, create)

    def parent(self, path: str, create: bool = False) -> AbstractContextManager[tuple[int, str]]:  # type: ignore[override]
        self._fetch(path)
        return super().parent(path, create)

    def names(self, path: str = "") -> list[str]:
        held = super().names(path)
        lent = self.loan.lent.listing.folders[path].names if path in self.loan.folders else ()
        return list({*held, *(name for name in lent if join(path, name) in self.loan.lent)})

    def open(self, path: str, flags: int = os.O_RDONLY) -> BinaryIO:
        if flags == os.O_RDONLY and (listed := self.loan.borrowed(path)):
            with suppress(OSError, RefusedError):
                file = self.loan.lent.listing.target.open(path)
                if signature(os.fstat(file.fileno())) == signature(listed):
                    return file
                file.close()  # it may hold a key by now, which copying looks for
        return super().open(path, flags)

    def walk(self, path: str = "", wanted: Callable[[Entry], bool] = lambda _: True) -> Iterator[Entry]:
        """No entry's `parent` is open any more."""
        self.loan.fetch(self.root / folder for folder in self.loan.folders if is_within(folder, path))
        entries = list(super().walk(path, wanted))
        for folder in [path, *(entry.path for entry in entries if entry.is_folder)]:
            for name in self.loan.folders.get(folder, ()):
                listed = self.loan.borrowed(join(folder, name))
                if listed and wanted(entry := Entry(join(folder, name), name, -1, listed)):
                    entries.append(entry)
        return iter(sorted(entries, key=lambda entry: entry.path.split("/")))

    def rename(self, path: str, destination: str) -> None:
        self._own(path)
        super().rename(path, destination)

    def remove(self, path: str) -> None:
        self._own(path)
        super().remove(path)

    def _fetch(self, path: str) -> None:
        self.loan.fetch(self.root / step for step in [*parents(path), path])

    def _own(self, path: str) -> None:
        """Before a path goes: while it is lent, a run would still find it."""
        if self.loan.lends(self.root / path):
            self.loan.call_in()
