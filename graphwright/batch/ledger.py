"""What a folder's batches have paid for and written, kept where `kill -9` cannot lose it.

A job is recorded twice: its draft as soon as it is paid for, and its result once that draft is delivered.
"""

import json
import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from graphwright.batch.claims import Claim
from graphwright.batch.jobs import BatchJob, Origin
from graphwright.batch.results import RESULTS_NAME, JobResult
from graphwright.errors import UsageError
from graphwright.files import Workspace, digest
from graphwright.files.disk_errors import DiskError
from graphwright.new.artifacts import content_of
from graphwright.state import RunState

VERSION = 3

_FILE = "ledger.sqlite"
_TABLES = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS drafts (name TEXT, fingerprint TEXT, state TEXT, PRIMARY KEY (name, fingerprint));
CREATE TABLE IF NOT EXISTS results (name TEXT PRIMARY KEY, fingerprint TEXT, result TEXT);
CREATE TABLE IF NOT EXISTS outputs (name TEXT, path TEXT, digest TEXT, PRIMARY KEY (name, path, digest)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS claims (
    name TEXT PRIMARY KEY, requirement TEXT, fingerprint TEXT, kind TEXT, place BLOB, sheet TEXT
);
CREATE TABLE IF NOT EXISTS renders (key TEXT PRIMARY KEY, listing TEXT);
CREATE TABLE IF NOT EXISTS contents (digest TEXT PRIMARY KEY, content BLOB);
CREATE TABLE IF NOT EXISTS steps (
    name TEXT, render TEXT, run_id TEXT, is_written INTEGER, outcome TEXT, UNIQUE (name, run_id)
);
CREATE TABLE IF NOT EXISTS draft_renders (name TEXT, fingerprint TEXT, render TEXT, PRIMARY KEY (name, fingerprint));
"""


class Ledger:
    """Open for one batch at a time. Any thread may call it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._path = folder / _FILE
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
                version = _version(self._database, folder)
                self._database.executescript(_TABLES)
                if version == 1:  # cut short, this is simply done again
                    self.store_claims(_claims_of_version_1(self._database, folder).values())
                if version != VERSION:
                    self._database.execute(f"PRAGMA user_version = {VERSION}")
            except sqlite3.Error as error:
                raise UsageError(f"cannot open {self._path}: {error}") from error
            self.close = opened.pop_all().close

    def claims(self) -> dict[str, Claim]:
        with self.transaction() as database:
            return _claims(database)

    def store_claims(self, claims: Iterable[Claim]) -> None:
        rows = (
            (c.name, c.requirement, c.fingerprint, c.origin.kind, os.fsencode(c.origin.place), c.origin.sheet)
            for c in claims
        )
        with self.transaction() as database:
            database.executemany("REPLACE INTO claims VALUES (?, ?, ?, ?, ?, ?)", rows)

    def draft(self, job: BatchJob) -> RunState | None:
        state: RunState | None = self._load("SELECT state FROM drafts WHERE name = ? AND fingerprint = ?", job)
        return state

    def result(self, job: BatchJob) -> JobResult | None:
        result: JobResult | None = self._load("SELECT result FROM results WHERE name = ? AND fingerprint = ?", job)
        return result

    def outputs(self, name: str) -> set[tuple[str, str]]:
        """The path and digest of every file ever drafted under this name."""
        with self.transaction() as database:
            return set(database.execute("SELECT path, digest FROM outputs WHERE name = ?", (name,)))

    def render_of_draft(self, job: BatchJob) -> str:
        """The key of the render that the job's draft starts from; empty if it has none."""
        query = "SELECT render FROM draft_renders WHERE name = ? AND fingerprint = ?"
        with self.transaction() as database:
            found = database.execute(query, (job.name, job.fingerprint)).fetchone()
        return found[0] if found else ""

    def store_outputs(self, name: str, digests: Mapping[str, str]) -> None:
        with self.transaction() as database:
            database.executemany(
                "INSERT OR IGNORE INTO outputs VALUES (?, ?, ?)", ((name, *each) for each in digests.items())
            )

    def store_draft(self, job: BatchJob, state: RunState, render: str = "") -> None:
        """Claims the files before they are written, so that no crash leaves output that we do not know as ours."""
        written = [*state["files_to_write"], *(file for file in state.get("user_tests", ()) if "encoding" in file)]
        files = [(job.name, file["path"], digest(content_of(file))) for file in written]
        with self.transaction() as database:
            database.execute("REPLACE INTO drafts VALUES (?, ?, ?)", (job.name, job.fingerprint, json.dumps(state)))
            database.executemany("INSERT OR IGNORE INTO outputs VALUES (?, ?, ?)", files)
            database.execute("REPLACE INTO draft_renders VALUES (?, ?, ?)", (job.name, job.fingerprint, render))
            database.execute("DELETE FROM results WHERE name = ?", (job.name,))

    def store_result(self, job: BatchJob, result: JobResult) -> None:
        with self.transaction() as database:
            database.execute("REPLACE INTO results VALUES (?, ?, ?)", (job.name, job.fingerprint, json.dumps(result)))

    def _load(self, query: str, job: BatchJob) -> Any:
        with self.transaction() as database:
            found = database.execute(query, (job.name, job.fingerprint)).fetchone()
        return json.loads(found[0]) if found else None

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._turn, self._database:
                yield self._database
        except sqlite3.Error as error:
            raise DiskError(f"cannot keep the batch's record in {self._path}: {error}") from error


def ledger_folder(workspace: Workspace) -> Path:
    return workspace.history_folder / "batch"


def peek_at_claims(folder: Path) -> dict[str, Claim]:
    """Read a ledger of any version without changing it, also while a batch runs."""
    path = folder / _FILE
    if not path.is_file():
        return {}
    # Even a reader makes SQLite's side files, unless it says that nobody writes. With no log there, nobody does.
    access = "mode=ro" if path.with_name(f"{_FILE}-wal").exists() else "immutable=1"
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?{access}", uri=True)) as database:
            version = _version(database, folder)
            if version == 1:
                return _claims_of_version_1(database, folder)
            return _claims(database) if version else {}
    except sqlite3.Error as error:
        raise UsageError(f"cannot open {path}: {error}") from error


def _version(database: sqlite3.Connection, folder: Path) -> int:
    version: int = database.execute("PRAGMA user_version").fetchone()[0]
    if version > VERSION:
        raise UsageError(f"{folder / _FILE} has version {version}; this graphwright reads up to {VERSION}")
    return version


def _claims(database: sqlite3.Connection) -> dict[str, Claim]:
    return {
        name: Claim(name, requirement, fingerprint, Origin(kind, os.fsdecode(place), sheet))
        for name, requirement, fingerprint, kind, place, sheet in database.execute("SELECT * FROM claims")
    }


def _claims_of_version_1(database: sqlite3.Connection, folder: Path) -> dict[str, Claim]:
    """Version 1 did not record where a job came from. Only the last batch is known, from its results file."""
    last_batch: dict[str, str] = {}
    with suppress(OSError, ValueError, KeyError, TypeError):
        results = json.loads((folder.parent.parent / RESULTS_NAME).read_bytes())
        last_batch = {job["name"]: results["source"] for job in results["jobs"]}
    claims = {}
    for query in ("SELECT * FROM drafts ORDER BY rowid", "SELECT * FROM results"):  # the latest entry of a name counts
        for name, fingerprint, entry in database.execute(query):
            origin = Origin("unrecorded", last_batch.get(name, f"{name}/"))  # no input's name has a slash
            claims[name] = Claim(name, json.loads(entry).get("requirement", ""), fingerprint, origin)
    return claims
