"""Ruff, which reads code and never runs it."""

import json
import os
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruff import find_ruff_bin  # type: ignore[import-untyped]

from graphwright.concurrency import in_thread
from graphwright.errors import UsageError
from graphwright.loans import loan_at

_PATHS_A_CALL = 1000  # a command line has a limit


@dataclass(frozen=True)
class Diagnostic:
    path: str
    line: int
    code: str
    message: str

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.code} {self.message}"


async def lint(
    root: Path, paths: Sequence[str], select: Sequence[str] | None = None, options: Sequence[str] = ()
) -> list[Diagnostic]:
    """Ruff's findings for the selected rules, or under the project's own settings. It changes no file."""
    places = await in_thread(_places, root, paths)
    rules = [] if select is None else ["--isolated", "--target-version=py314", f"--select={','.join(select)}"]
    fixed = ["--no-cache", "--no-fix", "--no-fix-only", "--exit-zero", "--output-format=json"]
    named, found = list(places), []
    for start in range(0, len(named), _PATHS_A_CALL):
        arguments = [*fixed, *rules, *options, "--", *named[start : start + _PATHS_A_CALL]]
        found += await in_thread(_ruff_check, root, arguments)
    return [
        Diagnostic(places[each["filename"]], each["location"]["row"], each["code"] or "", each["message"])
        for each in found
    ]


def _places(root: Path, paths: Sequence[str]) -> dict[str, str]:
    """Each path, by where its file really is."""
    root = root.resolve()
    if loan := loan_at(root):
        loan.fetch([root])  # ruff runs there
    return {os.path.normpath(loan.place_of(root / path) if loan else root / path): path for path in paths}


def _ruff_check(root: Path, arguments: Sequence[str]) -> Any:
    done = subprocess.run([find_ruff_bin(), "check", *arguments], cwd=root, env={}, input=b"", capture_output=True)
    if done.returncode:
        raise UsageError(f"ruff could not run: {' '.join(done.stderr.decode(errors='replace').split())}")
    return json.loads(done.stdout)
