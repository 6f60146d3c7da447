"""`graphwright check`: the judge alone, on any folder, with no model."""

import time
from collections.abc import Callable, Collection
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from typing_extensions import TypedDict

from graphwright import limits
from graphwright.checks.results import describe
from graphwright.errors import MachineError, UsageError
from graphwright.events import Event
from graphwright.files import Draft
from graphwright.judge import verdict
from graphwright.judge.judge import Judge
from graphwright.judge.terms import Terms
from graphwright.sandbox import Sandbox, why_no_sandbox
from graphwright.state import Check, Status
from graphwright.toolchains.base import Setup
from graphwright.toolchains.packages import Trust, is_asked_by_a_model

VERSION = 1


class FolderReport(TypedDict):
    version: int
    folder: str
    status: Status
    final_answer: str
    checks: list[Check]
    errors: list[str]
    recipes: list[dict[str, Any]]
    seconds: float


async def check_folder(
    folder: Path,
    sandbox: Sandbox | None,
    *,
    command: str | None = None,
    allow_packages: Collection[str] = (),
    seconds: float = limits.TEST_RUN_SECONDS,
    report: Callable[[Event], None] = lambda _: None,
) -> FolderReport:
    """Whether a folder works from a clean start. Nothing in it changes. A `MachineError` if that cannot be told."""
    began = time.monotonic()
    if not folder.is_dir():
        raise UsageError(f"there is no folder {folder}")
    if sandbox is None:
        raise MachineError(f"nothing can be run: {why_no_sandbox()}")
    setup = Setup(sandbox, folder, Trust(allowed=allow_packages), seconds=seconds)
    # Unless a model reads the findings, the draft may hold the keys and certificates that the project has committed.
    take_draft = partial(Draft.take, folder, with_secrets=not is_asked_by_a_model(), borrow=True)
    judgement = await Judge(take_draft, setup, Terms(command=command), report).examine()
    checks, status = judgement.checks, verdict.status_of(judgement.checks)
    if status != "failing" and (lack := verdict.could_not_run(checks)):
        raise MachineError(f"{folder} cannot be checked here: {lack}")
    if not checks:
        raise UsageError(f"no project was found in {folder.absolute()}: name another folder, or give --check a command")
    return FolderReport(
        version=VERSION,
        folder=str(folder.absolute()),
        status=status,
        final_answer=f"{status}: {verdict.evidence(checks)}",
        checks=checks,
        errors=describe(checks),
        recipes=[asdict(recipe) for recipe in judgement.recipes],
        seconds=round(time.monotonic() - began, 2),
    )
