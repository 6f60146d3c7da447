"""One draft's loan: the files that stay in the target, until something needs a copy of them."""

import os
import tempfile
import threading
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from graphwright.files.copying import Copier
from graphwright.files.folder import Folder
from graphwright.files.lending import Lent
from graphwright.loans import LoanError, Overlay


class DraftLoan:
    """A `Loan` to the draft at `root`. `scratch` is out of the sandbox's reach."""

    def __init__(self, lent: Lent, copier: Copier, root: Path, scratch: Path) -> None:
        self.lent = lent
        self.is_open = True  # until it is called in
        self._copier = copier
        self._root = root
        self._scratch = scratch
        self.has_run = False  # then the draft may hold the overlay's marks for what a run deleted
        self._mask: Path | None = None
        self._lent_to: dict[Overlay, Lent] = {}  # as each run's mask knew it
        self._lock = threading.RLock()

    @property
    def folders(self) -> Mapping[str, set[str]]:
        """Each with the names of its lent files. There are none once the loan is called in."""
        return self.lent.folders if self.is_open else {}

    def borrowed(self, path: str) -> os.stat_result | None:
        """The listed status of a file that is lent, and of which there is no copy."""
        return self.lent.listing.status(path) if self.is_open and not self._copier.has_taken(path) else None

    def overlay(self) -> Overlay | None:
        with self._lock:
            if self.is_open and not self.lent.are_names_unchanged():
                self._renew()
            if not self.is_open:
                return None
            try:
                self._mask = self._mask or self._new_mask()
            except OSError:  # before Linux 5.8, only root can make a whiteout
                self.call_in()
                return None
            overlay = Overlay(self._root, self._mask, self.lent.listing.target.root, self._new_folder())
            self._lent_to[overlay] = self.lent
            return overlay

    def confirm(self, overlay: Overlay) -> None:
        self.has_run = True
        if not self._lent_to.pop(overlay).is_unchanged():
            raise LoanError(f"{self.lent.listing.target.root} changed while code ran on it; try again")

    def lends(self, path: Path) -> bool:
        return self.is_open and self._inside(path) in self.lent

    def place_of(self, path: Path) -> Path:
        is_borrowed = self.lends(path) and not os.path.lexists(path)
        return self.lent.listing.target.root / self._inside(path) if is_borrowed else path

    def fetch(self, paths: Iterable[Path]) -> None:
        with self._lock:
            for path in map(self._inside, filter(self.lends, paths)):
                folder, _, name = path.rpartition("/")
                if path in self.lent.folders:
                    self._copier.take(path, ())
                else:
                    self._copier.take(folder, [name])

    def fetch_by_size(self, sizes: Collection[int]) -> None:
        with self._lock:
            for folder, names in self.folders.items() if sizes else ():
                listed = self.lent.listing.folders[folder].files
                if alike := [name for name in names if listed[name].st_size in sizes]:
                    self._copier.take(folder, alike)

    def call_in(self) -> None:
        with self._lock:
            if self.is_open and self.has_run:
                raise LoanError(f"the draft of {self.lent.listing.target.root} must be a full copy; try again")
            for folder, names in self.folders.items():
                self._copier.take(folder, names)
            self.is_open = False

    def _renew(self) -> None:
        if lent := self.lent.renewed():
            self.lent, self._mask = lent, None
        else:
            self.call_in()

    def _new_mask(self) -> Path:
        mask = self._new_folder()
        self.lent.write_mask(Folder(mask))
        return mask

    def _new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._scratch))

    def _inside(self, path: Path) -> str:
        return os.path.normpath(path).removeprefix(str(self._root)).removeprefix("/")
