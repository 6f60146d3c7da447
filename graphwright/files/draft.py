"""The draft: a scratch copy of the target, and the only place where a model or its code writes."""

import os
import shutil
import weakref
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Self

from graphwright import limits
from graphwright.errors import GraphwrightError, UsageError
from graphwright.files.borrowed_view import BorrowedView
from graphwright.files.borrowing import DraftLoan
from graphwright.files.change import Change
from graphwright.files.comparison import Comparison, Intent
from graphwright.files.copying import Copier
from graphwright.files.disk_errors import DiskError, as_disk_error
from graphwright.files.folder import Folder
from graphwright.files.hidden import why_hidden
from graphwright.files.lending import Lent, lent_from
from graphwright.files.listing import Listing
from graphwright.files.originals import Originals, signature
from graphwright.files.paths import check_path, parents
from graphwright.files.scratch import Scratch
from graphwright.loans import open_loans

_open_drafts: "weakref.WeakValueDictionary[Path, Draft]" = weakref.WeakValueDictionary()


class Draft:
    """A copy of a target folder, less protected and ignored files, environments and caches. Use `take`."""

    def __init__(self, listing: Listing, lent: Lent | None) -> None:
        self._listing = listing
        self._target = listing.target
        self._scratch = Scratch()
        self.root = self._scratch.path / "draft" / (self._target.root.name or "root")
        self.intent = Intent()
        self._copy = Folder(self.root)
        self._originals = Originals(self._target, Folder(self._scratch.path))
        self._first_read: dict[str, bytes] = {}
        self._copier = Copier(listing, self._copy, self._originals)
        self._loan = DraftLoan(lent, self._copier, self.root, self._scratch.path) if lent and lent.folders else None
        self.folder = BorrowedView(self.root, loan=self._loan) if self._loan else self._copy
        try:
            with as_disk_error(f"copy {self._target.root} to a draft in {self._scratch.path.parent} (TMPDIR)"):
                self._fill(lent.folders if lent else {})
        except BaseException:
            self.close()
            raise
        _open_drafts[self.root] = self
        if self._loan:
            open_loans[self.root] = self._loan

    @classmethod
    def take(
        cls, target: Path, only: Iterable[str] | None = None, *, with_secrets: bool = False, borrow: bool = False
    ) -> "Draft":
        """Copy a target, which need not exist. `only` names the files and folders to copy, ignored or not.

        `with_secrets` is for a draft that no model sees. It adds the protected files that git would not ignore,
        but a plain `.env` only if git tracks it.

        With `borrow`, the bulk of a large target is not copied. This draft's methods, `folder` and the sandbox find
        those files, and nothing else that looks in `root` does. A run on them may end in a `LoanError`.
        """
        if target.exists() and not target.is_dir():
            raise UsageError(f"{target} is not a folder")
        named = None if only is None else {check_path(path) for path in only}
        folder = Folder(target.resolve(), hard_links=True)
        with as_disk_error(f"list the files of {target}"):
            lent = lent_from(folder, with_secrets) if borrow and named is None else None
            listing = lent.listing if lent else Listing(folder, named, with_secrets)
        return cls(listing, lent)

    def twin(self) -> "Draft":
        """Another draft of the same files, as they are in the target. The target is not listed again."""
        return Draft(self._listing, self._loan.lent if self._loan else None)

    @staticmethod
    def at(root: Path) -> "Draft | None":
        """The draft that has this root, if any."""
        return _open_drafts.get(root)

    def paths(self) -> list[str]:
        """The files that were copied or borrowed."""
        return list(self._listing.paths) if self._loan else sorted(self._originals.files)

    def holds_file(self, path: str) -> bool:
        """Whether a run would find one there."""
        return bool(self._borrowed(path)) or (self.root / path).is_file()

    def leaves_out(self, path: str) -> bool:
        """Whether the target has this file or folder and the draft does not."""
        is_held = os.path.lexists(self.root / path) or (self._loan and self._loan.lends(self.root / path))
        return not is_held and os.path.lexists(self._target.root / path)

    def why_hidden(self, path: str) -> str:
        """Why a file that the target has was kept from the draft; empty if it was not."""
        is_seen = path in self._originals.files or self._borrowed(path)
        is_unseen = not is_seen and os.path.isfile(self._target.root / path)  # noqa: PTH113
        return why_hidden(self._target, self._listing.rules, path) if is_unseen else ""

    def read(self, path: str, limit: int = limits.TEXT_FILE_BYTES) -> bytes:
        """A file as it is now. Unlike a plain read, safe after sandboxed code has run here."""
        self.fetch([path])
        return self._copy.read(path if path in self._originals.files else check_path(path), limit)

    def original(self, path: str) -> bytes | None:
        """A file as it was taken; None if it was not, or is past the limit for text.

        A borrowed file is as it was when first asked for. If it was edited before that, its `base` matches no file.
        """
        if path in self._first_read:
            return self._first_read[path]
        if (listed := self._borrowed(path)) is None:
            return self._originals.content(path)
        if listed.st_size > limits.TEXT_FILE_BYTES:
            return None
        with suppress(OSError, GraphwrightError), self._target.open(path) as file:
            content = file.read(listed.st_size)
            if signature(os.fstat(file.fileno())) == signature(listed):
                return self._first_read.setdefault(path, content)
            content = self._target.read(path)
            if not self._listing.is_new_secret(path):
                return self._first_read.setdefault(path, content)
        return None

    def base(self, path: str) -> str | None:
        """A file's digest at the time of taking; None if it was not taken."""
        listed = self._borrowed(path)
        return self._originals.digest_in_target(path, listed) if listed else self._originals.digest(path)

    def stamp(self, path: str) -> bytes | None:
        """For a borrowed file, what tells it from its other versions without reading it."""
        listed = self._borrowed(path)
        return repr(signature(listed)).encode() if listed else None

    def fetch(self, paths: Iterable[str]) -> None:
        """Have these files in `root`, even if they are borrowed. A folder is made, and not filled."""
        if self._loan:
            with self._using_disk():
                self._loan.fetch(self.root / path for path in paths)

    def fetch_all(self) -> None:
        """Become a full copy. `LoanError` if code has run on borrowed files since the last `reset`."""
        if self._loan:
            with self._using_disk():
                self._loan.call_in()

    def changes(self) -> list[Change]:
        """How the draft differs from when it was taken, or `RefusedError` if only a part of that could be written.

        A new file that git ignores counts if `FileTools` or `apply` wrote it, or if it is one of the user's, moved.
        """
        with self._using_disk():
            changes = self._compare().changes()
            if changes and shutil.disk_usage(self.root).free == 0:  # a command may have written half a file
                raise DiskError(f"the draft cannot be trusted: {self._scratch.path.parent} (TMPDIR) is full")
        return changes

    def leavings(self) -> dict[str, str]:
        """What commands made that `changes` does not hold, caches aside: each path, with the reason."""
        with self._using_disk():
            return {path: why.value for path, why in self._compare().leavings().items()}

    def apply(self, changes: Sequence[Change]) -> None:
        """Make these changes in the draft, such as those of another draft of the same target."""
        if self._loan and any(c.content is None and self._loan.lends(self.root / c.path) for c in changes):
            self.fetch_all()  # or a run would still find what was deleted
        self.fetch(step for change in changes for step in [*parents(change.path), change.path])
        with self._using_disk():
            for change in sorted(changes, key=lambda change: change.path, reverse=True):
                if change.content is None and self._copy.status(change.path):
                    (self._copy.remove_if_empty if change.folder else self._copy.remove)(change.path)
                    self.intent.note_deleted([change.path])
            for change in changes:
                if change.content is not None:
                    self._put(check_path(change.path), change.content, change)

    def reset(self) -> None:
        """Go back to the state when taken. Caches go too: stale bytecode could outlive the source it came from."""
        self.intent = Intent()
        with self._using_disk():
            self.root.chmod(0o700)
            # A run may have marked a lent folder as emptied, in a way that its status does not show.
            self._copier.reset(remade=self._loan.folders if self._loan else ())
        if self._loan:
            self._loan.has_run = False

    def close(self) -> None:
        self._scratch.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _using_disk(self) -> AbstractContextManager[None]:
        return as_disk_error(f"use the draft in {self._scratch.path.parent} (TMPDIR)")

    def _compare(self) -> Comparison:
        if self._loan and self._loan.has_run:
            self.fetch_all()
        elif self._loan and self._loan.is_open:  # a new file must be as private as any file that it is a copy of
            made = self._copy.walk(wanted=lambda entry: entry.path in self.intent.made)
            self._loan.fetch_by_size({entry.status.st_size for entry in made if entry.is_file} - {0})
        self.root.chmod(0o700)
        new_mode = self.root.parent.stat().st_mode & 0o777
        rules = self._listing.rules.after(self._rule_file)
        return Comparison(self._copy, self._originals, rules, self.intent, new_mode)

    def _rule_file(self, path: str) -> bytes | None:
        try:
            return self.folder.read(path)
        except (OSError, GraphwrightError):
            return None

    def _put(self, path: str, content: bytes, change: Change) -> None:
        if not change.folder:
            self._copy.write(path, content, change.mode or self._copy.mode(path))
        elif change.mode is None:
            self._copy.make_folder(path)
        else:
            self._copier.make_folder(path, change.mode)
        self.intent.note_made(path)

    def _fill(self, lent: dict[str, set[str]]) -> None:
        self.root.mkdir(parents=True)
        for path, folder in self._listing.folders.items():
            names = folder.files.keys() - lent.get(path, ())
            if names or path not in lent:
                self._copier.take(path, names)
        for path in self._listing.links:
            self._copier.take_link(path)

    def _borrowed(self, path: str) -> os.stat_result | None:
        return self._loan.borrowed(path) if self._loan else None
