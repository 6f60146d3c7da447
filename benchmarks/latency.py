"""Wall time of `graphwright new`, verification included, against the one-shot baseline, on a simulated server.

    python -m benchmarks.latency [paced] [instant] [--repeat N] [--quick]

paced:    the large tasks, at 0.5 s to the first token and 60 tokens a second for each stream. Each
          repeat takes about four minutes.
instant:  small tasks with no wait for the model, and the commands that need no model.

Each figure is the median of whole processes, after an untimed run that warms the caches. The tools take turns.
A run counts only if its project passes the hidden tests and, for graphwright, is `verified`.
"""

import argparse
import asyncio
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks import task_sets
from benchmarks.attempt import attempt
from benchmarks.compare import claimed_status
from benchmarks.contenders import GRAPHWRIGHT, ONE_SHOT, PROGRAM, Contender
from benchmarks.paced_server import INSTANT, MODEL, PACED, PacedServer
from benchmarks.replay import Replay
from benchmarks.results import table
from benchmarks.score import score
from benchmarks.task_sets import Task
from graphwright.errors import GraphwrightError

SMALL_TASKS = ("slugify", "tip-cli", "fastapi-greeting")  # a module, a script and a web app
LIMIT_SECONDS = 240


@dataclass(frozen=True)
class Timing:
    seconds: float
    model_seconds: float  # from the first call to the last token; a busy machine adds little to it
    output_tokens: int
    project: Path
    stdout: str


async def timed(tool: Contender, task: Task, server: PacedServer, scratch: Path) -> Timing:
    """Time one run, and refuse it unless it did the whole job."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    run = await attempt(tool, task.requirement, folder, server.app, MODEL, LIMIT_SECONDS)
    problems = [*server.refusals, (await score(task, run.project)).reason]
    if tool.reports_status and (status := claimed_status(run.stdout)) != "verified":
        problems.append(f"status {status}: {(folder / 'stderr.txt').read_text()[-1000:]}")
    if any(problems):
        raise GraphwrightError(f"{tool.name} on {task.id}: {'; '.join(filter(None, problems))}")
    return Timing(run.seconds, server.busy_seconds, server.output_tokens, run.project, run.stdout)


def median(timings: Sequence[Timing]) -> float:
    return statistics.median(timing.seconds for timing in timings)


async def paced(tasks: list[Task], repeat: int, scratch: Path) -> str:
    rows = []
    for task in tasks:
        await timed(GRAPHWRIGHT, task, PacedServer(Replay([task]), INSTANT), scratch)
        sides = {
            "one-shot, unchecked": (ONE_SHOT, Replay([task])),
            "graphwright, plan of every public signature": (GRAPHWRIGHT, Replay([task])),
            "graphwright, plan of the shared signatures": (GRAPHWRIGHT, Replay([task], shared_only=True)),
        }
        runs = defaultdict(list)
        for _ in range(repeat):
            for name, (tool, replay) in sides.items():
                runs[name].append(run := await timed(tool, task, PacedServer(replay, PACED), scratch))
                print(f"{task.id}, {name}: {run.seconds:.1f} s, the model's {run.model_seconds:.1f}", file=sys.stderr)
        baseline = median(runs["one-shot, unchecked"])
        for name, each in runs.items():
            models = statistics.median(run.model_seconds for run in each)
            seconds = [f"{median(each):.1f}", f"{models:.1f}"]
            rows.append([task.id, name, f"{each[0].output_tokens:,}", *seconds, f"{baseline / median(each):.2f}"])
    return table(["Task", "Run", "Output tokens", "Seconds", "The model's", "Times as fast as one-shot"], rows)


def command_seconds(*arguments: str | Path) -> float:
    started = time.perf_counter()
    subprocess.run([*PROGRAM, *arguments], check=True, capture_output=True)
    return time.perf_counter() - started


async def instant(tasks: list[Task], repeat: int, scratch: Path) -> str:
    seconds = defaultdict(list)
    for task in tasks:
        await timed(GRAPHWRIGHT, task, PacedServer(Replay([task]), INSTANT), scratch)
        for _ in range(repeat):
            baseline, ours = [
                await timed(tool, task, PacedServer(Replay([task]), INSTANT), scratch)
                for tool in (ONE_SHOT, GRAPHWRIGHT)
            ]
            seconds["one-shot, unchecked"].append(baseline.seconds)
            seconds[f"`new`, verified: {task.id}"].append(ours.seconds)
            seconds["`--help`"].append(command_seconds("--help"))
            seconds["`log`"].append(command_seconds("log", "-w", ours.project))
            seconds["`undo`"].append(command_seconds("undo", "-w", ours.project))
    medians = {name: statistics.median(each) for name, each in sorted(seconds.items())}
    rows = [[name, f"{each:.2f}", f"{each / medians['one-shot, unchecked']:.2f}"] for name, each in medians.items()]
    return table(["Run", "Seconds", "Times one-shot's time"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="paced | instant", help="default: both")
    parser.add_argument("--repeat", type=int, choices=range(1, 100), metavar="N", help="default: 3 paced, 5 instant")
    parser.add_argument("--quick", action="store_true", help="one task, once")
    options = parser.parse_args()
    parts = {
        "paced": (paced, task_sets.load(tier="large"), 3),
        "instant": (instant, task_sets.load(ids=SMALL_TASKS), 5),
    }
    if unknown := set(options.parts) - set(parts):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    with tempfile.TemporaryDirectory(prefix="latency-") as scratch:
        for name in options.parts or parts:
            measure, tasks, repeat = parts[name]
            size = (tasks[:1], 1) if options.quick else (tasks, options.repeat or repeat)
            try:
                print(f"Simulated server, {name}:\n\n{asyncio.run(measure(*size, Path(scratch)))}\n", flush=True)
            except GraphwrightError as error:
                parser.exit(1, f"error: {error}\n")


if __name__ == "__main__":
    main()
