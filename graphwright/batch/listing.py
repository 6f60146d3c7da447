"""A batch's jobs as a run would take them, found without a model and without writing."""

from dataclasses import dataclass
from pathlib import Path

from graphwright.batch.claims import place
from graphwright.batch.jobs import Batch
from graphwright.batch.ledger import ledger_folder, peek_at_claims
from graphwright.files import Workspace


@dataclass(frozen=True)
class ListedJob:
    row: int
    name: str
    folder: str
    requirement: str
    tests: list[str]
    conflict: str  # why a run would not give it its folder, if so
    answers: dict[str, object]


def list_jobs(batch: Batch, workspace: str | Path, overwrite: bool = False) -> list[ListedJob]:
    folder = Workspace(workspace)
    placed = place(batch, peek_at_claims(ledger_folder(folder)), folder.root, overwrite)
    return [
        ListedJob(
            job.row,
            job.name,
            str(folder.root / job.name),
            job.requirement,
            [file["path"] for file in job.tests],
            placed.conflicts.get(job.name, ""),
            dict(job.answers),
        )
        for job in placed.batch.jobs
    ]
