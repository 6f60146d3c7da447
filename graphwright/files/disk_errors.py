"""A disk that is full, read-only or failing is the machine's fault, and is reported in one line."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from graphwright.errors import MachineError, WriteError

_FAILURES = frozenset({errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EIO})


class DiskError(WriteError, MachineError):
    """The disk did not take a write. The user's files are as they were."""


def is_disk_failure(error: OSError) -> bool:
    return error.errno in _FAILURES


@contextmanager
def as_disk_error(action: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DiskError(f"could not {action}: {error.strerror}") from error
