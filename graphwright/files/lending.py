"""Which files of a large target are lent to a draft, and how all else in it is kept from a run's sight."""

import copy
import os
import stat
import sys
from collections import Counter

from graphwright.errors import RefusedError
from graphwright.files.folder import Folder
from graphwright.files.listing import ListedFolder, Listing

# The cost of a copy is counted in small files.
WORTH_LENDING = 1000
ALWAYS_COPIED = 200
_BYTES_A_FILE = 50_000

Kind = tuple[str, str]  # a top folder, and a suffix


class Lent:
    """The bulk of a listing. The rarest kinds of file are not in it, so a small project beside its data is copied."""

    def __init__(self, listing: Listing) -> None:
        self.listing = listing
        self._owner = (os.geteuid(), os.getegid(), listing.folders[""].status.st_dev if listing.folders else None)
        self.folders: dict[str, set[str]] = {}  # each with the names of its lent files
        kinds = self._by_kind() if sys.platform == "linux" else {}
        if not kinds:
            return
        tops = {top for top, _ in kinds}
        self.folders = {path: set() for path in self._open_folders() if not path or path.partition("/")[0] in tops}
        for places in kinds.values():
            for path, names in places.items():
                self.folders[path].update(names)

    def __contains__(self, path: str) -> bool:
        folder, _, name = path.rpartition("/")
        return name in self.folders.get(folder, ()) or path in self.folders

    def write_mask(self, mask: Folder) -> None:
        """A layer with a whiteout, as overlays call it, for each name in a lent folder that is not lent itself."""
        for path, lent in self.folders.items():
            listed, prefix = self.listing.folders[path], f"{path}/" if path else ""
            if hidden := [name for name in listed.names if name not in lent and prefix + name not in self.folders]:
                with mask.opened(path, create=True) as folder:
                    for name in hidden:
                        os.mknod(name, stat.S_IFCHR, os.makedev(0, 0), dir_fd=folder)

    def are_names_unchanged(self) -> bool:
        """Whether no name has come or gone. The mask knows only those that were listed."""
        return self.listing.is_unchanged(dict.fromkeys(self.folders, ()))

    def renewed(self) -> "Lent | None":
        """After other names have come or gone, such as an editor's swap file. None if what is lent has changed."""
        lent = copy.copy(self)
        try:
            lent.listing = self.listing.with_names_now(self.folders)
        except (OSError, RefusedError):
            return None
        return lent if lent.is_unchanged() else None

    def is_unchanged(self) -> bool:
        """Whether that holds, and no lent file was written to: it might hold a key by now."""
        return self.listing.is_unchanged(self.folders)

    def _by_kind(self) -> dict[Kind, dict[str, list[str]]]:
        """The names to lend, by their kind and then by their folder."""
        kinds: dict[Kind, dict[str, list[str]]] = {}
        costs: Counter[Kind] = Counter()
        for path, folder in self._open_folders().items():
            by_suffix: dict[str, list[str]] = {}
            for name, status in folder.files.items():
                if status.st_mode & stat.S_IRUSR and (status.st_uid, status.st_gid, status.st_dev) == self._owner:
                    by_suffix.setdefault(name.rpartition(".")[2] if "." in name else "", []).append(name)
            for suffix, names in by_suffix.items():
                kind = (path.partition("/")[0], suffix)
                kinds.setdefault(kind, {})[path] = names
                costs[kind] += len(names) + sum(folder.files[name].st_size for name in names) // _BYTES_A_FILE
        if costs.total() <= WORTH_LENDING:
            return {}
        room = ALWAYS_COPIED
        for kind in sorted(costs, key=costs.__getitem__):
            if (room := room - costs[kind]) >= 0:
                del kinds[kind]
        return kinds

    def _open_folders(self) -> dict[str, ListedFolder]:
        """Those in which a run can write as in a copy. An overlay cannot copy up what is another user's."""
        found: dict[str, ListedFolder] = {}
        for path, folder in self.listing.folders.items():
            status = folder.status
            is_ours = (status.st_uid, status.st_gid, status.st_dev) == self._owner
            is_reached = not path or path.rpartition("/")[0] in found
            if is_ours and is_reached and folder.names and status.st_mode & stat.S_IRWXU == stat.S_IRWXU:
                found[path] = folder
        return found


_latest: list[Lent] = []  # a run takes a draft at each step, and mostly finds the folder as it was


def lent_from(target: Folder, with_secrets: bool) -> Lent:
    for lent in _latest[:]:
        if (lent.listing.target, lent.listing.with_secrets) == (target, with_secrets) and lent.listing.is_current():
            return lent
    lent = Lent(Listing(target, with_secrets=with_secrets))
    if sum(len(folder.names) for folder in lent.listing.folders.values()) > WORTH_LENDING:
        _latest[:] = [lent]
    return lent
