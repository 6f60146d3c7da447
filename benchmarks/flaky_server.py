"""Whole runs against a simulated server that fails 30% of requests: 429, 500, dropped and stalled in equal parts.

    python -m benchmarks.flaky_server [--runs 200] [--seed 0]

Each run needs one reply, a JSON array of files. The default retry policy is used with its clock sped up sixty times,
since a stall is otherwise waited out for minutes. Exits 1 if under 99% complete, or if any run hangs.
"""

import argparse
import asyncio
import json
import random
import re
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from graphwright import build_graph
from graphwright.errors import GraphwrightError
from graphwright.models import Patience, open_gateway
from tests.mock_server import DROP, STALL, Failure, MockServer, prompt_of

FAILURE_RATE = 0.3
SPEED_UP = 60
RUNS_AT_ONCE = 8
HANG_SECONDS = 120
FAULTS = {
    "429": Failure(429, "Rate limit reached", "rate_limit_exceeded", {"Retry-After": 1 / SPEED_UP}),
    "500": Failure(500, "Internal error"),
    "dropped": DROP,
    "stalled": STALL,
}


def project(number: int) -> dict[str, str]:
    return {"counter.py": f"START = {number}\n", "README.md": f"# Counter {number}\n"}


class Flaky:
    """Decides each try's fate from the seed, the run and the try's number, whatever order they arrive in."""

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.tries: Counter[int] = Counter()
        self.fates: list[str] = []

    def __call__(self, body: dict[str, object]) -> object:
        number = int(re.findall(r"starts at (\d+)", prompt_of(body))[0])
        self.tries[number] += 1
        dice = random.Random(f"{self.seed}/{number}/{self.tries[number]}")
        fate = dice.choice(list(FAULTS)) if dice.random() < FAILURE_RATE else "answered"
        self.fates.append(fate)
        return FAULTS.get(fate) or [{"path": path, "content": text} for path, text in project(number).items()]


def sped_up() -> Patience:
    times = {name: value / SPEED_UP for name, value in vars(Patience()).items() if name != "tries"}
    return Patience(**times)


async def measure(runs: int, seed: int, workspace: Path, patience: Patience) -> dict[str, object]:
    flaky, at_once = Flaky(seed), asyncio.Semaphore(RUNS_AT_ONCE)

    async def run(number: int) -> str:
        job = {"requirement": f"A counter that starts at {number}", "project": f"run{number}"}
        try:
            async with at_once, asyncio.timeout(HANG_SECONDS):
                await app.ainvoke(job)
        except TimeoutError:
            return "hung"
        except GraphwrightError:
            return "failed"
        files = {workspace / job["project"] / path: text for path, text in project(number).items()}
        return (
            "complete" if all(path.is_file() and path.read_text() == text for path, text in files.items()) else "failed"
        )

    with MockServer(flaky) as server, open_gateway(settings=server.settings, patience=patience) as gateway:
        app = build_graph(gateway, workspace, verify=False)
        outcomes = Counter(await asyncio.gather(*map(run, range(runs))))
    counts = {outcome: outcomes[outcome] for outcome in ("complete", "failed", "hung")}
    return {"runs": runs, **counts, "requests": dict(Counter(flaky.fates)), "calls_paid": gateway.usage["calls"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        result = asyncio.run(measure(options.runs, options.seed, Path(folder), sped_up()))
    print(json.dumps({**result, "seconds": round(time.monotonic() - began, 1)}))
    sys.exit(bool(result["hung"]) or result["complete"] < 0.99 * options.runs)


if __name__ == "__main__":
    main()
