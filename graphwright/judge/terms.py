"""What a folder is held to."""

from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass

from graphwright.state import Check
from graphwright.toolchains.base import Site
from graphwright.toolchains.recipe import Recipe


@dataclass(frozen=True)
class Terms:
    """With none of these, a folder is held to its own recipe."""

    requirement: str = ""
    planned: Recipe | None = None
    user_tests: Collection[str] = ()  # the paths of `--tests`
    examples: Collection[str] = ()  # the paths of the tests made from the requirement
    command: str | None = None  # `--check`
    disowned: Collection[str] = ()  # files in the folder that are our own earlier output, and not the user's
    may_change_tests: bool = False  # the task itself may be to change them
    is_job: Callable[[str], bool] = lambda _: False  # whether the run was meant to mend a test that already failed
    is_scaffold: bool = False  # the run is to finish the folder, so what was wrong with it before counts too
    runs_tests: bool = True
    further: Callable[[Site], Awaitable[Check]] | None = None  # one more check, for a run that all others verify
