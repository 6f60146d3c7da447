"""Starts a program in the sandbox. If it turns out to be a server, asks it for its pages."""

import functools
import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from graphwright.concurrency import in_thread
from graphwright.sandbox import Environment, Loopback, Sandbox
from graphwright.sandbox.interpreters import python_paths

_PROBE = Path(__file__).with_name("starting_probe.py")
_FIRST_PASSING_PORT = 32768  # the system hands these out
SERVER_SECONDS, PROGRAM_SECONDS = 40, 5


@dataclass(frozen=True)
class Started:
    """What became of a program."""

    exit_code: int | None = None  # None: it was still running
    output: str = ""
    read_input: bool = False  # it read its standard input, which holds one empty line
    refused_tcp: bool = False
    port: int = 0  # that it listened on
    pages: dict[str, int] = field(default_factory=dict)  # each page's status; 0 where it never answered
    errors: dict[str, str] = field(default_factory=dict)  # what the server printed for each page that gave 500

    @property
    def found_pages(self) -> list[str]:
        return [page for page, status in self.pages.items() if 0 < status != 404]

    def addresses(self, command: str) -> dict[str, str]:
        """For a check. Empty unless it answered, on a port of its own choice."""
        if not (any(self.pages.values()) and 0 < self.port < _FIRST_PASSING_PORT):
            return {}
        return {command: f"http://localhost:{self.port}{quote(next(iter(self.found_pages), '/'))}"}


async def start_program(
    sandbox: Sandbox,
    environment: Environment | None,
    command: str,
    cwd: Path,
    root: Path,
    *,
    variables: Mapping[str, str],
    is_server: bool = False,
    list_pages: Sequence[str] = (),
) -> Started:
    """`list_pages` is a command that prints a JSON list of a server's pages, for one that has no OpenAPI schema."""
    seconds = SERVER_SECONDS if is_server else PROGRAM_SECONDS
    job = {"command": command, "seconds": seconds, "list_pages": list(list_pages)}
    outcome = await sandbox.run(
        [sys.executable, "-I", "-S", str(_PROBE)],
        cwd=cwd,
        writable=[root],
        environment=environment,
        readable=[
            _PROBE.parent,
            *(Path(word) for word in list_pages if word.startswith("/")),
            *await in_thread(_own_interpreter),
        ],
        variables={"SDL_VIDEODRIVER": "dummy", "SDL_AUDIODRIVER": "dummy", "MPLBACKEND": "agg", **variables},
        stdin=json.dumps(job | {"may_connect": sandbox.loopback is Loopback.PRIVATE}),
    )
    try:
        return Started(**json.loads(outcome.stdout.replace(f"{root}/", "")), refused_tcp=outcome.refused_tcp)
    except (ValueError, TypeError):  # a limit ended the run
        return Started(outcome.exit_code or 1, outcome.stderr)


@functools.cache
def _own_interpreter() -> list[Path]:
    return python_paths(Path(sys.executable))
