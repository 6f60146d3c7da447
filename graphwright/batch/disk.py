"""A disk that fills up: telling it from a job's own failure, and keeping room for what is already paid for."""

import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import IO

from graphwright.errors import GraphwrightError, MachineError
from graphwright.files import redact
from graphwright.files.disk_errors import DiskError, is_disk_failure

_RESERVE_BYTES = 4_000_000
_NEXT_TO_NOTHING = 16_000


def machine_fault(error: BaseException) -> MachineError | None:
    """The error as one that stops the whole batch, if the machine is behind it."""
    if isinstance(error, MachineError):
        return error
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, OSError) and is_disk_failure(cause):
            where = f" to {cause.filename}" if isinstance(cause.filename, str) else ""
            said = str(error) if isinstance(error, GraphwrightError) else f"could not write{where}: {cause.strerror}"
            return DiskError(redact(said))
        cause = cause.__cause__
    return None


class Reserve:
    """Room that a batch holds back, to store the replies that are on their way when the disk fills."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._file: IO[bytes] | None = None
        self._size = 0
        with suppress(OSError):  # then there is no room to hold
            self._file = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115  # nameless, so never left behind
            size = min(_RESERVE_BYTES, shutil.disk_usage(folder).free // 4)
            self._size = self._file.write(os.urandom(size))  # zeros would take no room on a disk that compresses

    def is_all_that_is_left(self) -> bool:
        with suppress(OSError):
            return shutil.disk_usage(self._folder).free < min(self._size, _NEXT_TO_NOTHING)
        return False

    def close(self) -> None:
        """Give the room back."""
        if self._file:
            self._file.close()
