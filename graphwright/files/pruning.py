"""Keeps the history bounded, at a cost per run that does not grow with it."""

import os
import time
from contextlib import suppress

from graphwright.errors import GraphwrightError
from graphwright.files.folder import Folder
from graphwright.files.history import StoredRun, run_ids
from graphwright.files.paths import HISTORY
from graphwright.files.records import RUNS, load, save

KEPT_RUNS = 1000
KEPT_BYTES = 500_000_000
KEPT_DRAFT_SECONDS = 30 * 24 * 3600  # younger drafts stay, whatever the count
UNFINISHED_SECONDS = 24 * 3600  # a younger run may be under way

# Only this file's size means anything: it grows with the history, and a pruning is due when it passes a mark.
_GROWTH = f"{HISTORY}/growth"
_PRUNED = f"{HISTORY}/pruned.json"
_TRASH = f"{HISTORY}/trash"


def note_growth(disk: Folder, size: int = 0) -> bool:
    """Count one run, or so many bytes. True if the history has grown by a quarter of a bound since it was pruned."""
    units = size * KEPT_RUNS // KEPT_BYTES if size else 1
    with suppress(OSError, GraphwrightError), disk.open(_GROWTH, os.O_WRONLY | os.O_APPEND | os.O_CREAT) as growth:
        os.write(growth.fileno(), b"." * units)
        grown = os.fstat(growth.fileno()).st_size
        return grown > KEPT_RUNS // 4 and grown > _runs_left(disk) // 4
    return False


def _runs_left(disk: Folder) -> int:
    """After the last pruning. Kept drafts can make them many, and then pruning costs more and must be rarer."""
    try:
        return int(load(disk, _PRUNED, runs=int)["runs"])
    except GraphwrightError:
        return 0


def prune(disk: Folder) -> None:
    """Drop the runs that were used longest ago, past either bound. The caller holds the lock."""
    with suppress(OSError, GraphwrightError):  # tidying up must not fail the run that set it off
        disk.remove(_GROWTH)
        used = {run_id: status.st_mtime for run_id in run_ids(disk) if (status := disk.status(f"{RUNS}/{run_id}"))}
        size, has_undo = 0, False
        for position, run_id in enumerate(sorted(used, key=lambda run_id: (used[run_id], run_id), reverse=True)):
            with suppress(OSError, GraphwrightError):
                run, age = StoredRun(disk, run_id), time.time() - used[run_id]
                if (run.kept and age < KEPT_DRAFT_SECONDS) or (not run.finished and age < UNFINISHED_SECONDS):
                    continue
                if position < KEPT_RUNS and size <= KEPT_BYTES:
                    size += sum(entry.status.st_size for entry in disk.walk(run.folder) if entry.is_file)
                if run.writes and not has_undo:
                    has_undo = True  # the latest write can be undone, however large
                elif position >= KEPT_RUNS or size > KEPT_BYTES:
                    disk.rename(run.folder, f"{_TRASH}/{run_id}")  # at once, so that no half of a run is left to undo
        disk.remove(_TRASH)
        save(disk, _PRUNED, {"runs": len(run_ids(disk))})
