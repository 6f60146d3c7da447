"""Files that a draft borrows from the user's folder in the place of copying them.

The draft decides what is lent, and the sandbox mounts it. Neither imports the other, so they meet here.
"""

import weakref
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from graphwright.errors import MachineError


class LoanError(MachineError):
    """A run on borrowed files does not count, and its draft is spoilt. It must be made again on a full copy."""


@dataclass(frozen=True)
class Overlay:
    """The folders of one overlay mount. Each hides what those after it hold under the same name."""

    draft: Path  # the mount covers it, and all that a run writes goes there
    mask: Path  # blanks out whatever the target holds and does not lend
    target: Path
    work: Path  # empty, for the kernel's own use


class Loan(Protocol):
    def overlay(self) -> Overlay | None:
        """For one run. None if the draft holds all its files by now."""

    def confirm(self, overlay: Overlay) -> None:
        """After a run: `LoanError` unless all that it could read of the target is as it was listed."""

    def lends(self, path: Path) -> bool:
        """Whether a run finds this file or folder, though the draft may hold no copy."""

    def place_of(self, path: Path) -> Path:
        """Where a file of the draft can be read outside the sandbox: there, or in the target."""

    def fetch(self, paths: Iterable[Path]) -> None:
        """Copy those of these files that are lent, for use outside the sandbox. A folder is made, and not filled."""

    def call_in(self) -> None:
        """Copy all that is lent."""


open_loans: "weakref.WeakValueDictionary[Path, Loan]" = weakref.WeakValueDictionary()  # by the root of the draft


def loan_at(path: Path) -> Loan | None:
    """That of the draft in which a path lies."""
    return next(filter(None, map(open_loans.get, (path, *path.parents))), None) if open_loans else None
