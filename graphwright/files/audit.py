"""The audit log: one JSON object a line, and no secret."""

import fcntl
import json
import os
import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from graphwright.errors import ConflictError, RefusedError
from graphwright.files.folder import Folder
from graphwright.files.logins import with_passwords_as
from graphwright.files.paths import HISTORY

VERSION = 1
LOG = f"{HISTORY}/log.jsonl"
OLDER_LOG = f"{HISTORY}/log.1.jsonl"
LOG_BYTES = 10_000_000  # then it becomes the one older log
FIELD_CHARACTERS = 1000

_SECRET_NAME = r"key|token|secret|passw(?:or)?d|credentials?"
_SECRET = rf"""(?xs)
    -----BEGIN[A-Z ]{{0,30}}PRIVATE\ KEY-----.*?(?:-----END[A-Z ]{{0,30}}-----|\Z)
  | \b(?:sk|pk|rk|gsk|hf|gh[pousr]|github_pat|glpat|xox[a-z])[-_][\w-]{{12,}}
  | \b(?:AKIA|ASIA|AIza|eyJ)[\w.-]{{16,}}
  | (?P<bearer>\bBearer\ )[\w.~+/=-]{{8,}}
  | (?P<name>(?i:{_SECRET_NAME})["']?\ ?[=:]\ ?["']?)[^\s"',;&]{{6,}}
"""


def redact(text: str) -> str:
    """Hide the values of secret environment variables, and whatever looks like a key or a password."""
    if len(text) < 8:
        return text
    for name in filter(re.compile(rf"(?i)(?:{_SECRET_NAME})$").search, list(os.environ)):
        if len(value := os.environ.get(name, "")) >= 8:
            text = text.replace(value, "[redacted]")
    text = with_passwords_as("[redacted]", text)
    return re.sub(_SECRET, lambda found: (found["bearer"] or found["name"] or "") + "[redacted]", text)


def field(text: str) -> str:
    """Text fit to store. Cut after redacting, so that no half of a secret stays."""
    return redact(text[: 4 * FIELD_CHARACTERS])[:FIELD_CHARACTERS]


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")


def append(root: Path, run: str, event: str, path: str = "", outcome: str = "ok", detail: str = "") -> None:
    """Add a line. A full disk must not turn a finished write into an error, so a line that cannot be kept is lost."""
    line = {"version": VERSION, "time": now(), "run": run, "event": event}
    line |= {"path": field(path), "outcome": outcome, "detail": field(detail)}
    folder = Folder(root)
    with suppress(OSError, RefusedError), _open_log(folder) as log:
        os.write(log.fileno(), json.dumps(line).encode() + b"\n")  # one call, so that lines never interleave
        status = os.fstat(log.fileno())
        if status.st_size > LOG_BYTES:
            fcntl.flock(log, fcntl.LOCK_EX)
            if (current := folder.status(LOG)) and current.st_ino == status.st_ino:
                folder.rename(LOG, OLDER_LOG)


def _open_log(folder: Folder) -> BinaryIO:
    flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT
    try:
        return folder.open(LOG, flags)
    except RefusedError:  # a link in its place must neither redirect the log nor silence it
        folder.rename(LOG, OLDER_LOG)
        return folder.open(LOG, flags)


def outcome_of(error: Exception) -> str:
    """The audit log's word for an error."""
    return "conflict" if isinstance(error, ConflictError) else "refused" if isinstance(error, ValueError) else "failed"
