"""Builds the environment that a plan calls for while its files are still being written."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from graphwright.concurrency import call_off
from graphwright.toolchains.packages import Trust
from graphwright.toolchains.python import environments
from graphwright.toolchains.python.requirement_lines import declared

PATIENCE_SECONDS = 1.0  # a model that answers sooner leaves no time to gain


@asynccontextmanager
async def warming(packages: Sequence[str], trust: Trust) -> AsyncIterator[None]:
    """Not for a folder whose own manifest may name an index. What fails here shows when the project is installed."""
    task = asyncio.create_task(_build(packages, trust))
    try:
        yield
    finally:
        await call_off([task])


async def _build(packages: Sequence[str], trust: Trust) -> None:
    """If the code turns out to need other packages too, the downloads still serve."""
    await asyncio.sleep(PATIENCE_SECONDS)
    wanted = (declared(line, "") for line in packages)
    if known := [each.line for each in wanted if not each.place and trust.allows(each.name, "python")]:
        await environments.build_environment([*known, "pytest"], environments.Source())
