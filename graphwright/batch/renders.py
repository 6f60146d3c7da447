"""The ledger's record of templates: each render, and which one each project was last brought up to."""

import json
from dataclasses import dataclass, replace

from typing_extensions import TypedDict

from graphwright.batch.ledger import Ledger
from graphwright.batch.results import Effect
from graphwright.files import Folder, Workspace, digest
from graphwright.files.history import StoredRun
from graphwright.state import Check, Status
from graphwright.templates import Rendered


class Outcome(TypedDict):
    """What came of bringing a project up to a render with no model."""

    effect: Effect
    status: Status
    changed: list[str]
    conflicts: list[str]
    notes: list[str]
    checks: list[Check]
    errors: list[str]
    run_id: str
    seconds: float


@dataclass(frozen=True)
class Step:
    """An attempt to bring a project up to a render. It counts while its run's files are written."""

    name: str
    render: str
    run_id: str
    outcome: Outcome | None = None  # None where the model's draft brought the render with it


class Renders:
    def __init__(self, ledger: Ledger, workspace: Workspace) -> None:
        self._ledger = ledger
        self._disk = Folder(workspace.root, hard_links=True)

    def has(self, key: str) -> bool:
        with self._ledger.transaction() as database:
            return database.execute("SELECT 1 FROM renders WHERE key = ?", (key,)).fetchone() is not None

    def store(self, key: str, rendered: Rendered) -> None:
        """Projects share most of their files, so each content is stored once."""
        digests = {path: digest(content) for path, content in rendered.files.items()}
        listing = replace(rendered, files={}).to_json() | {"files": digests}
        contents = ((digests[path], content) for path, content in rendered.files.items())
        with self._ledger.transaction() as database:
            database.executemany("INSERT OR IGNORE INTO contents VALUES (?, ?)", contents)
            database.execute("REPLACE INTO renders VALUES (?, ?)", (key, json.dumps(listing)))

    def load(self, key: str) -> Rendered:
        outline, digests = self.outline(key)
        query = "SELECT content FROM contents WHERE digest = ?"
        with self._ledger.transaction() as database:
            files = {path: database.execute(query, (each,)).fetchone()[0] for path, each in digests.items()}
        return replace(outline, files=files)

    def outline(self, key: str) -> tuple[Rendered, dict[str, str]]:
        """The render without its files, and their digests."""
        with self._ledger.transaction() as database:
            listing = json.loads(database.execute("SELECT listing FROM renders WHERE key = ?", (key,)).fetchone()[0])
        return Rendered.from_json(listing | {"files": {}}), listing["files"]

    def record(self, step: Step, *, is_written: bool = False) -> None:
        """Call it before the write too, so that no crash leaves a project ahead of its record."""
        row = (step.name, step.render, step.run_id, is_written, json.dumps(step.outcome))
        with self._ledger.transaction() as database:
            database.execute("REPLACE INTO steps VALUES (?, ?, ?, ?, ?)", row)

    def latest(self, name: str) -> Step | None:
        return next((step for step, _ in self._steps(name)), None)

    def base(self, name: str) -> Step | None:
        """The step that the project stands at. The history is asked, as `undo` and `apply` do not tell the ledger."""
        if self._disk.status(name) is None:
            return None
        for step, was_written in self._steps(name):
            run = StoredRun(self._disk, step.run_id)
            is_written = bool(run.writes) if run.count else was_written  # an old run may have been pruned
            if is_written != was_written:
                with self._ledger.transaction() as database:
                    query = "UPDATE steps SET is_written = ? WHERE name = ? AND run_id = ?"
                    database.execute(query, (is_written, name, step.run_id))
            if is_written:
                return step
        return None

    def _steps(self, name: str) -> list[tuple[Step, bool]]:
        """The latest first."""
        query = "SELECT render, run_id, is_written, outcome FROM steps WHERE name = ? ORDER BY rowid DESC"
        with self._ledger.transaction() as database:
            rows = database.execute(query, (name,)).fetchall()
        return [(Step(name, key, run, json.loads(outcome)), bool(written)) for key, run, written, outcome in rows]
