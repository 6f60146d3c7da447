"""Wall time of each way to use graphwright, on projects of three sizes, with a simulated instant model.

    python -m benchmarks.interfaces [--repeat N] [--quick] [--only NAME ...]

Every interface ends with the same project, `verified` and passing the hidden tests, so a gap between two rows is
graphwright's own. `fix` starts from that project with one fault in it. Each figure is a median, after an untimed run
that warms the caches.
"""

import argparse
import asyncio
import json
import statistics
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks import task_sets
from benchmarks.contenders import GRAPHWRIGHT, PROGRAM, Contender
from benchmarks.latency import timed
from benchmarks.loopback import Json
from benchmarks.paced_server import INSTANT, PacedServer
from benchmarks.replay import Replay
from benchmarks.results import table
from benchmarks.task_sets import Task
from graphwright.errors import GraphwrightError

# The small and the large task, each with a fault for `fix` that the reference's own test catches.
FAULTS = {
    "slugify": ("slug.py", '"-", text', '"_", text'),
    "issue-tracker": ("tracker/service.py", "] != status", "] == status"),
}


@dataclass(frozen=True)
class Interface:
    tool: Contender
    respond: Callable[[Json], str | list[Json]]
    times_itself: bool = False


def command(name: str, *arguments: str) -> Contender:
    words = (*PROGRAM, name, *arguments, "-w", "{folder}", "--json", "--model", "{model}")
    return replace(GRAPHWRIGHT, name=name, command=words)


def library(method: str, task: Task, calls: int) -> Interface:
    host = str(Path(__file__).with_name("library_call.py"))
    words = (sys.executable, "-P", host, method, "{requirement}", "{folder}", "{model}", str(calls))
    return Interface(replace(GRAPHWRIGHT, name=method, command=words, subfolder="job"), Replay([task]), calls > 1)


def mcp(task: Task, calls: int) -> Interface:
    client = str(Path(__file__).with_name("mcp_call.py"))
    words = (sys.executable, "-P", client, "{requirement}", "{folder}", "{model}", str(calls))
    return Interface(replace(GRAPHWRIGHT, name="mcp", command=words, subfolder="job"), Replay([task]), calls > 1)


def check(task: Task) -> Interface:
    words = (*PROGRAM, "check", "{folder}", "--json")
    return Interface(replace(GRAPHWRIGHT, name="check", command=words, given_files=task.reference), Replay([task]))


def batch(task: Task) -> Interface:
    row = json.dumps({"name": "job", "requirement": task.requirement})
    tool = replace(command("batch", "jobs.jsonl"), given_files={"jobs.jsonl": row}, subfolder="job")
    return Interface(tool, Replay([task]))


def fix(task: Task) -> Interface:
    """The project has one fault, and the model's first reply mends it."""
    path, right, wrong = FAULTS[task.id]
    faulty = {**task.reference, path: task.reference[path].replace(right, wrong)}
    [line] = [line for line in faulty[path].splitlines() if wrong in line]
    patch = f"{path}\n<<<<<<< SEARCH\n{line}\n=======\n{line.replace(wrong, right)}\n>>>>>>> REPLACE\n"
    return Interface(replace(command("fix", "--apply"), given_files=faulty), lambda _: patch)


def agent(task: Task) -> Interface:
    """The model writes every file in one step, runs the tests in the next, and says that it is done."""
    steps: list[list[tuple[str, Json]]] = [
        [("write_file", {"path": path, "content": content}) for path, content in task.reference.items()],
        [("run_tests", {})],
    ]

    def respond(body: Json) -> str | list[Json]:
        step = sum(message["role"] == "assistant" for message in body["messages"])
        if step >= len(steps):
            return "Done."
        functions = [{"name": name, "arguments": json.dumps(arguments)} for name, arguments in steps[step]]
        return [
            {"index": index, "id": f"call-{step}-{index}", "type": "function", "function": function}
            for index, function in enumerate(functions)
        ]

    return Interface(command("agent", "{requirement}"), respond)


INTERFACES: dict[str, Callable[[Task], Interface]] = {
    "new": lambda task: Interface(GRAPHWRIGHT, Replay([task])),
    "batch of one row": batch,
    "invoke, whole process": lambda task: library("invoke", task, 1),
    "ainvoke, whole process": lambda task: library("ainvoke", task, 1),
    "invoke, a later call": lambda task: library("invoke", task, 2),
    "ainvoke, a later call": lambda task: library("ainvoke", task, 2),
    "mcp, whole process": lambda task: mcp(task, 1),
    "mcp, a later call": lambda task: mcp(task, 2),
    "check": check,
    "fix": fix,
    "agent": agent,
}


def ten_times(task: Task) -> Task:
    """The same project, with modules and their tests added until it has ten times the files."""
    files = dict(task.reference)
    for number in range(9 * len(files) // 2):
        functions = (f"def step_{step}(value: int) -> int:\n    return value + {step}\n" for step in range(8))
        files[f"part_{number}.py"] = "\n\n".join(functions)
        test = f"import part_{number}\n\n\ndef test_step():\n    assert part_{number}.step_1(1) == 2\n"
        files[f"tests/test_part_{number}.py"] = test
    return replace(task, reference=files)


async def seconds(interface: Interface, task: Task, scratch: Path) -> float:
    timing = await timed(interface.tool, task, PacedServer(interface.respond, INSTANT), scratch)
    return float(json.loads(timing.stdout)["call_seconds"]) if interface.times_itself else timing.seconds


async def measure(names: list[str], tasks: list[Task], repeat: int, scratch: Path) -> str:
    rows = {name: [name] for name in names}
    for task in tasks:
        runs: dict[str, list[float]] = {name: [] for name in names}
        await seconds(INTERFACES[names[0]](task), task, scratch)
        for name in names * repeat:
            runs[name].append(await seconds(INTERFACES[name](task), task, scratch))
        for name in names:
            rows[name].append(f"{statistics.median(runs[name]):.2f}")
    header = ["Interface", *(f"Seconds, {task.id} ({len(task.reference)} files)" for task in tasks)]
    return table(header, rows.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--repeat", type=int, choices=range(1, 100), default=5, metavar="N")
    parser.add_argument("--quick", action="store_true", help="once each")
    parser.add_argument(
        "--only", nargs="+", choices=["new", "batch", "invoke", "ainvoke", "mcp", "check", "fix", "agent"]
    )
    options = parser.parse_args()
    names = [name for name in INTERFACES if name.startswith(tuple(options.only or [""]))]
    tasks = task_sets.load(ids=FAULTS)
    tasks.append(ten_times(tasks[-1]))
    with tempfile.TemporaryDirectory(prefix="interfaces-") as scratch:
        try:
            print(asyncio.run(measure(names, tasks, 1 if options.quick else options.repeat, Path(scratch))))
        except GraphwrightError as error:
            parser.exit(1, f"error: {error}\n")


if __name__ == "__main__":
    main()
