"""Verified fixes, kept with a workspace's history and found again by full-text search."""

import json
import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

from graphwright.errors import UsageError
from graphwright.files import Workspace

VERSION = 1
KEPT_FIXES = 500
_QUERY_WORDS = 60
_LEAST_OVERLAP = 0.4  # of the shorter symptom's words
_IN_EVERY_SYMPTOM = {"test", "tests", "py", "assert", "assertionerror"}
_COLUMNS = "rowid, time, symptom, diff, tests"


@dataclass(frozen=True)
class RememberedFix:
    """What went wrong, the patch that mended it, and the tests that proved it."""

    id: int
    time: str
    symptom: str
    diff: str
    tests: list[str]


class Memory:
    """The fixes of one workspace. Reading creates nothing."""

    def __init__(self, workspace: Workspace) -> None:
        self.path = workspace.history_folder / "fixes.sqlite"

    def remember(self, symptom: str, diff: str, tests: Sequence[str]) -> None:
        now = datetime.now(UTC).isoformat(timespec="seconds")
        with self._open() as database:
            database.execute("DELETE FROM fixes WHERE diff = ?", (diff,))
            row = database.execute(
                "INSERT INTO fixes VALUES (?, ?, ?, ?)",
                (now, symptom.encode(errors="replace").decode(), diff, json.dumps(tests)),
            )
            database.execute("DELETE FROM fixes WHERE rowid <= ? - ?", (row.lastrowid, KEPT_FIXES))

    def fixes(self) -> list[RememberedFix]:
        """Every fix, newest first."""
        return self._select("ORDER BY rowid DESC")

    def search(self, text: str) -> list[RememberedFix]:
        """The fixes whose symptom holds any word of the text, best first."""
        # Each word is quoted, so that nothing in a description is read as query syntax.
        query = " OR ".join(f'"{word}"' for word in _words(text)[:_QUERY_WORDS])
        return self._select("WHERE fixes MATCH ? ORDER BY rank", query) if query else []

    def similar(self, symptom: str, count: int = 2) -> list[RememberedFix]:
        """The few fixes that are close enough to serve as examples."""
        words = set(_words(symptom))

        def is_close(fix: RememberedFix) -> bool:
            theirs = set(_words(fix.symptom))
            return len(words & theirs) >= _LEAST_OVERLAP * min(len(words), len(theirs))

        return [fix for fix in self.search(symptom) if is_close(fix)][:count]

    def clear(self) -> None:
        """Forget everything. This also works on a damaged file."""
        self.path.unlink(missing_ok=True)

    def _select(self, clause: str, *values: str) -> list[RememberedFix]:
        if not self.path.exists():
            return []
        with self._open() as database:
            rows = database.execute(f"SELECT {_COLUMNS} FROM fixes {clause}", values).fetchall()
        return [RememberedFix(number, time, text, diff, json.loads(tests)) for number, time, text, diff, tests in rows]

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        if self.path.is_symlink():  # a cloned repository can hold one
            raise UsageError(f"{self.path} is a link; `graphwright memory clear` removes it")
        try:
            with closing(sqlite3.connect(self.path, timeout=30)) as database, database:
                (version,) = database.execute("PRAGMA user_version").fetchone()
                if version > VERSION:
                    raise UsageError(f"{self.path} has format version {version}; this graphwright reads {VERSION}")
                if version == 0:
                    database.execute(
                        "CREATE VIRTUAL TABLE IF NOT EXISTS fixes "
                        "USING fts5(time UNINDEXED, symptom, diff UNINDEXED, tests UNINDEXED)"
                    )
                    database.execute(f"PRAGMA user_version = {VERSION}")
                yield database
        except sqlite3.Error as error:
            raise UsageError(f"cannot use {self.path}: {error}; `graphwright memory clear` starts afresh") from error


def _words(text: str) -> list[str]:
    return [word for word in dict.fromkeys(re.findall(r"[^\W_]{2,}", text.lower())) if word not in _IN_EVERY_SYMPTOM]
