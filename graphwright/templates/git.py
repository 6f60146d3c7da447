"""Running git, with the user's own settings and credentials."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from graphwright.errors import MachineError

_SECONDS = 300
# A git hook that calls us has variables that point at its own repository.
_OF_ANOTHER_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR")


class GitError(Exception):
    """git ran, and refused."""


def run_git(
    *arguments: str | Path, cwd: Path | None = None, variables: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[bytes]:
    inherited = {name: value for name, value in os.environ.items() if name not in _OF_ANOTHER_REPOSITORY}
    try:
        return subprocess.run(
            ["git", "-c", "core.fsmonitor=", "-c", f"core.hooksPath={os.devnull}", *arguments],
            cwd=cwd,
            env={**inherited, "GIT_TERMINAL_PROMPT": "0", **(variables or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_SECONDS,
            check=False,
        )
    except FileNotFoundError:
        raise MachineError("a template in git, and a roll-out, need the program git") from None
    except subprocess.TimeoutExpired:
        raise MachineError(f"git {arguments[0]} did not end in {_SECONDS} s") from None


def git(*arguments: str | Path, cwd: Path | None = None, variables: Mapping[str, str] | None = None) -> str:
    """The output, or `GitError`."""
    done = run_git(*arguments, cwd=cwd, variables=variables)
    if done.returncode:
        raise GitError(" ".join(done.stderr.decode(errors="replace").split()))
    return done.stdout.decode(errors="replace").strip()
