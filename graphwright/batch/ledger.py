"""What a folder's batches have paid for and written, kept where `kill -9` cannot lose it.

A job is recorded twice: its draft as soon as it is paid for, and its result once that draft is delivered.
"""

import json
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from graphwright.batch.jobs import BatchJob
from graphwright.batch.results import JobResult
from graphwright.errors import UsageError, WriteError
from graphwright.files import digest
from graphwright.state import RunState

VERSION = 1

_TABLES = f"""
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS drafts (name TEXT, fingerprint TEXT, state TEXT, PRIMARY KEY (name, fingerprint));
CREATE TABLE IF NOT EXISTS results (name TEXT PRIMARY KEY, fingerprint TEXT, result TEXT);
CREATE TABLE IF NOT EXISTS outputs (name TEXT, path TEXT, digest TEXT, PRIMARY KEY (name, path, digest)) WITHOUT ROWID;
PRAGMA user_version = {VERSION};
"""


class Ledger:
    """Open for one batch at a time. Any thread may call it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._path = folder / "ledger.sqlite"
        self._turn = threading.Lock()
        folder.mkdir(exist_ok=True)
        for path in (folder, *folder.iterdir()):
            if path.is_symlink():  # a cloned project can bring one, to have some other file written over
                raise UsageError(f"{path} is a link, not a batch's record; move it away")
        with ExitStack() as opened:
            try:
                opened.enter_context(FileLock(folder / "lock", timeout=0, thread_local=False))
            except Timeout:
                raise UsageError(
                    "another batch is running in this folder; wait for it, or use another folder"
                ) from None
            try:
                self._database = opened.enter_context(closing(sqlite3.connect(self._path, check_same_thread=False)))
                (version,) = self._database.execute("PRAGMA user_version").fetchone()
                if version > VERSION:
                    raise UsageError(f"{self._path} has version {version}; this graphwright reads up to {VERSION}")
                self._database.executescript(_TABLES)
            except sqlite3.Error as error:
                raise UsageError(f"cannot open {self._path}: {error}") from error
            self.close = opened.pop_all().close

    def draft(self, job: BatchJob) -> RunState | None:
        state: RunState | None = self._load("SELECT state FROM drafts WHERE name = ? AND fingerprint = ?", job)
        return state

    def result(self, job: BatchJob) -> JobResult | None:
        result: JobResult | None = self._load("SELECT result FROM results WHERE name = ? AND fingerprint = ?", job)
        return result

    def outputs(self, name: str) -> set[tuple[str, str]]:
        """The path and digest of every file ever drafted under this name."""
        with self._transaction() as database:
            return set(database.execute("SELECT path, digest FROM outputs WHERE name = ?", (name,)))

    def store_draft(self, job: BatchJob, state: RunState) -> None:
        """Claims the files before they are written, so that no crash leaves output that we do not know as ours."""
        files = [(job.name, file["path"], digest(file["content"].encode())) for file in state["files_to_write"]]
        with self._transaction() as database:
            database.execute("REPLACE INTO drafts VALUES (?, ?, ?)", (job.name, job.fingerprint, json.dumps(state)))
            database.executemany("INSERT OR IGNORE INTO outputs VALUES (?, ?, ?)", files)
            database.execute("DELETE FROM results WHERE name = ?", (job.name,))

    def store_result(self, job: BatchJob, result: JobResult) -> None:
        with self._transaction() as database:
            database.execute("REPLACE INTO results VALUES (?, ?, ?)", (job.name, job.fingerprint, json.dumps(result)))

    def _load(self, query: str, job: BatchJob) -> Any:
        with self._transaction() as database:
            found = database.execute(query, (job.name, job.fingerprint)).fetchone()
        return json.loads(found[0]) if found else None

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._turn, self._database:
                yield self._database
        except sqlite3.Error as error:
            raise WriteError(f"cannot keep the batch's record in {self._path}: {error}") from error
