"""What `graphwright fix` costs on a real bug, against one plain run of the project's suite.

python -m benchmarks.fix_cost FOLDER [...]

Each checkout's newest bug fix is replayed, as in `fix_commits`. Both sides are measured in CPU seconds, children
included, with the environment built. The plain run is the project's test command in that environment: cold, as on a
fresh checkout, and warm, with the project's bytecode cached.
The time to start Python and import graphwright is left out.
"""

import argparse
import asyncio
import os
import statistics
from pathlib import Path

from benchmarks.fix_commits import bug_fixes, checkouts, job_of, leave_our_environment, replaying
from benchmarks.results import table
from graphwright.errors import GraphwrightError
from graphwright.files import Draft
from graphwright.fix import build_fix_graph
from graphwright.judge.bench import Bench, tree_of
from graphwright.judge.running import PartRun
from graphwright.sandbox import choose_sandbox
from graphwright.toolchains.base import Setup, Site, TestRequest
from graphwright.toolchains.registry import find_parts

ROUNDS = 2
# The sandbox removes every `__pycache__` before a command.
_WITH_BYTECODE = "env -u PYTHONDONTWRITEBYTECODE PYTHONPYCACHEPREFIX=$PWD/.bytecode"


def cpu_seconds() -> float:
    return sum(os.times()[:4])


async def plain_runs(folder: Path) -> tuple[float, float]:
    """Cold and warm."""

    async def timed(site: Site, command: str) -> float:
        began = cpu_seconds()
        for _ in range(ROUNDS):
            await site.run(command)
        return (cpu_seconds() - began) / ROUNDS

    async def both(site: Site) -> tuple[float, float]:
        cold, caching = await timed(site, site.part.recipe.test), f"{_WITH_BYTECODE} {site.part.recipe.test}"
        await site.run(caching)
        return cold, await timed(site, caching)

    with Draft.take(folder) as draft:
        setup = Setup(choose_sandbox("auto"), folder, extra_packages=("pytest",))
        run = PartRun(Bench(lambda: draft, setup, (), reused=draft), find_parts(tree_of(draft), tree_of(draft))[0])
        await run.test(TestRequest())  # this finds any further package that the tests need
        return await run.on_site(both)


def measure(checkout: Path) -> list | None:
    for commit in bug_fixes(checkout, "2020-01-01"):
        with job_of(commit, is_replayed=True) as folder:
            graph = build_fix_graph(replaying(commit), folder)
            try:
                if graph.invoke({})["status"] != "verified":
                    continue
            except GraphwrightError:
                continue
            began = cpu_seconds()
            for _ in range(ROUNDS):
                graph.invoke({})
            fixing = (cpu_seconds() - began) / ROUNDS
            cold, warm = asyncio.run(plain_runs(folder))
            return [commit.name, *(round(each, 2) for each in (fixing, cold, warm, fixing / cold, fixing / warm))]
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    leave_our_environment()
    rows = list(filter(None, map(measure, checkouts(parser.parse_args().folders))))
    print(table(["Commit", "fix", "Cold run", "Warm run", "Times cold", "Times warm"], rows))
    cold, warm = (statistics.median(row[column] for row in rows) for column in (4, 5))
    print(f"\nmedian: {cold:.1f} times a cold run, {warm:.1f} times a warm one")


if __name__ == "__main__":
    main()
