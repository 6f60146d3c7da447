"""What the batch benchmarks share: a simulated server in this process, and the real command in another.

Every job takes the usual route: one call for a plan, then one each for a module and its tests.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.mock_server import Failure, MockServer, prompt_of

PLAN = {
    "files": [
        ["scaling.py", "the function", "scale(value: int) -> int"],
        ["tests/test_scaling.py", "its tests"],
    ],
    "run": "",
}
MODULE = "def scale(value: int) -> int:\n    return value * {factor}\n"
# Every job has the same module name and leaves the same marks, so none passes if it meets another's state.
TESTS = """import builtins
import tempfile
from pathlib import Path

from scaling import scale


def test_scale():
    assert scale(2) == 2 * {factor}


def test_no_other_job_was_here():
    assert not hasattr(builtins, "mark")
    builtins.mark = {factor}
    for folder in {{Path.cwd(), Path.home(), Path(tempfile.gettempdir())}}:
        assert not (folder / "mark").exists()
        (folder / "mark").touch()
    assert not Path({outside!r}).exists()
"""


@dataclass(frozen=True)
class Measurement:
    counts: dict[str, int]
    correct: int  # projects on disk that hold their own job's code
    seconds: float  # of the whole command, start-up and report included
    cpu_seconds: float
    peak_megabytes: float  # of the largest process
    calls: int
    refusals: int
    most_in_flight: int


class Simulation:
    """Answers after a fixed time, and with 429 above `capacity` calls in flight."""

    def __init__(self, seconds: float, capacity: int | None, outside: Path) -> None:
        self.seconds, self.capacity, self.outside = seconds, capacity, outside
        self.calls = self.refusals = self.in_flight = self.most_in_flight = 0
        self._lock = threading.Lock()

    def __call__(self, body: dict[str, Any]) -> object:
        with self._lock:
            if self.in_flight == self.capacity:
                self.refusals += 1
                return Failure(429, "too many requests", "rate_limit_exceeded", {"Retry-After": "1"})
            self.calls += 1
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
        time.sleep(self.seconds)
        with self._lock:
            self.in_flight -= 1
        prompt = prompt_of(body)
        if (path := re.search(r"^Write (\S+)\s*\Z", prompt, re.MULTILINE)) is None:
            return PLAN
        factor = re.findall(r"multiplies by (\d+)", prompt)[0]
        return (MODULE if path[1] == "scaling.py" else TESTS).format(factor=factor, outside=str(self.outside))


@contextmanager
def cluster_option(workers: int, settings: dict[str, str]) -> Iterator[list[str]]:
    """`--scheduler`, for a Dask cluster of worker processes on loopback."""
    if not workers:
        yield []
        return
    from distributed import LocalCluster

    loopback = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=workers, env=settings, dashboard_address=None, **loopback) as cluster:
        yield ["--scheduler", cluster.scheduler_address]


def measure(
    jobs: int, options: list[str], call_seconds: float = 0, capacity: int | None = None, workers: int = 0
) -> Measurement:
    with tempfile.TemporaryDirectory() as scratch:
        batch, workspace = Path(scratch, "jobs.jsonl"), Path(scratch, "out")
        requirement = "A Python module scaling.py with a function scale(value) that multiplies by {}, and its tests."
        rows = ({"name": f"job-{number}", "requirement": requirement.format(number)} for number in range(jobs))
        batch.write_text("".join(json.dumps(row) + "\n" for row in rows))
        simulation = Simulation(call_seconds, capacity, batch)
        with MockServer(simulation) as server, Path(scratch, "log").open("w+") as log:
            server.requests = server.headers = deque(maxlen=1)  # a child's peak memory starts from its parent's
            settings = {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "unused", "GRAPHWRIGHT_MODEL": "simulated"}
            line = [sys.executable, "-m", "graphwright", "batch", str(batch), "-w", str(workspace), *options]
            with cluster_option(workers, settings) as option:
                began, variables = time.perf_counter(), os.environ | settings
                with subprocess.Popen([*line, *option], cwd=scratch, env=variables, stdout=log, stderr=log) as process:
                    _, status, resources = os.wait4(process.pid, 0)
                seconds = time.perf_counter() - began
            if status:
                log.seek(0)
                print(*log.readlines()[-20:], sep="", file=sys.stderr)
        with (workspace / "results.json").open() as results:
            counts = json.loads(results.readline() + "]}")["counts"]
        modules = ((workspace / f"job-{number}/scaling.py", MODULE.format(factor=number)) for number in range(jobs))
        return Measurement(
            counts,
            sum(path.exists() and path.read_text() == expected for path, expected in modules),
            seconds,
            resources.ru_utime + resources.ru_stime,
            resources.ru_maxrss / (1024**2 if sys.platform == "darwin" else 1024),
            simulation.calls,
            simulation.refusals,
            simulation.most_in_flight,
        )
