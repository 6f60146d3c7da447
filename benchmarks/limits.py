"""Each stated limit is refused quickly under a 1 GB memory cap, and work below the limits grows with the job.

python -m benchmarks.limits [--quick]

Each case runs in a fresh process whose address space is capped. Large inputs are made before the clock starts.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import Any

from graphwright.errors import GraphwrightError
from graphwright.files import Change, Draft, Workspace
from graphwright.tools import FileTools

MEMORY_CAP = 2**30
REFUSAL_SECONDS = 2

Action = Callable[[], object]


def _commit(folder: Path, changes: list[Change]) -> Action:
    return lambda: Workspace(folder).begin("limits", "").commit(changes)


def _sparse(path: Path) -> None:
    path.write_text("a line\n" * 10_000)
    os.truncate(path, 4 * MEMORY_CAP)


def many_files(folder: Path) -> Action:
    return _commit(folder, [Change(f"{number}.py", b"x", None) for number in range(100_000)])


def many_files_in_a_draft(folder: Path) -> Action:
    draft = Draft.take(folder)
    for number in range(2000):
        (draft.root / f"{number}.py").touch()
    return draft.changes


def large_text_committed(folder: Path) -> Action:
    return _commit(folder, [Change("a.txt", b"x" * 100_000_000, None)])


def large_text_written(folder: Path) -> Action:
    content = "x" * 200_000_000
    return lambda: FileTools(folder).write_file("a.txt", content)


def large_file_read(folder: Path) -> Action:
    _sparse(folder / "a.log")
    return lambda: FileTools(folder).read_file("a.log")


def large_file_edited(folder: Path) -> Action:
    _sparse(folder / "a.log")
    return lambda: FileTools(folder).edit_file("a.log", "a", "b")


def large_file_in_a_draft(folder: Path) -> Action:
    draft = Draft.take(folder)
    _sparse(draft.root / "a.bin")
    return draft.changes


def deep_path(folder: Path) -> Action:
    return _commit(folder, [Change("a/" * 32 + "b", b"x", None)])


def long_path(folder: Path) -> Action:
    return _commit(folder, [Change("a/" * 10_000_000, b"x", None)])


def _graph(folder: Path, respond: Callable[[Any], object]) -> Any:
    from graphwright import build_graph  # only these cases pay for LangGraph
    from graphwright.testing import ScriptedModel

    return build_graph(ScriptedModel(respond=respond), folder)


def long_requirement(folder: Path) -> Action:
    graph, requirement = _graph(folder, lambda _: ""), "x" * 100_000_000
    return lambda: graph.invoke({"requirement": requirement})


# A case prepares its input in a folder, and returns the action that must be refused.
CASES: dict[str, Callable[[Path], Action]] = {
    case.__name__: case
    for case in (
        many_files,
        many_files_in_a_draft,
        large_text_committed,
        large_text_written,
        large_file_read,
        large_file_edited,
        large_file_in_a_draft,
        deep_path,
        long_path,
        long_requirement,
    )
}


def refusal(name: str, folder: Path) -> dict[str, Any]:
    action = CASES[name](folder)
    started = time.perf_counter()
    try:
        action()
        message = ""
    except GraphwrightError as error:
        message = str(error)
    return {
        "seconds": round(time.perf_counter() - started, 3),
        "refused": "limit" in message,
        "message": message[-120:],
    }


def rewrite(folder: Path, files: int) -> None:
    """The life of a change: draft, tools, diff, commit and undo, over existing files of 4 kB."""
    workspace = Workspace(folder)
    run = workspace.begin("limits", "")
    with workspace.draft() as draft:
        tools = FileTools(draft.root, run=run)
        for path in draft.paths():
            tools.edit_file(path, "line 200\n", "changed\n")
        changes = draft.changes()
    workspace.diff(changes)
    if not len(run.commit(changes, overwrite=True)) == len(workspace.undo()) == files:
        raise RuntimeError("not every file was changed and restored")


def scaling(files: int, folder: Path) -> dict[str, Any]:
    for number in range(files):
        (folder / f"package{number // 10}").mkdir(exist_ok=True)
        (folder / f"package{number // 10}/{number}.py").write_text("".join(f"line {n}\n" for n in range(450)))
    started = time.perf_counter()
    rewrite(folder, files)
    seconds = time.perf_counter() - started
    resident = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    tracemalloc.start()
    rewrite(folder, files)
    return {
        "seconds": seconds,
        "peak resident kB": resident,
        "peak allocated kB": tracemalloc.get_traced_memory()[1] // 1000,
    }


def generation(files: int, folder: Path) -> dict[str, Any]:
    """The whole graph on a scripted model: a plan, a call for each file, every check, and the write."""
    project = {f"kit/m{n}.py": f"def f{n}(x):\n    return x + {n}\n" for n in range(files - 2)}  # and a README
    project["tests/test_kit.py"] = "from kit.m1 import f1\n\n\ndef test_f1():\n    assert f1(1) == 2\n"
    plan = {"files": [{"path": path, "signatures": text.splitlines()[:1]} for path, text in project.items()]}
    graph = _graph(folder, lambda messages: project.get(messages[-1].text.rpartition("Write ")[2], plan))
    started = time.perf_counter()
    result = graph.invoke({"requirement": "A kit of functions"})
    if (result["status"], len(result["written_files"])) != ("verified", files):
        raise RuntimeError(result["final_answer"])
    return {
        "seconds": time.perf_counter() - started,
        "peak resident kB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
    }


JOBS = {"rewrite": scaling, "generate": generation}


def growth(job: str, repeats: int) -> dict[str, Any]:
    medians = {}
    for files in (50, 500):
        rounds = [capped("--job", job, "--files", str(files)) for _ in range(repeats)]
        medians[files] = {key: round(statistics.median(found[key] for found in rounds), 3) for key in rounds[0]}
    ratios = {key: round(medians[500][key] / medians[50][key], 1) for key in medians[50]}
    return {"scaling": medians, "500 files over 50": ratios}


def capped(*arguments: str) -> Any:
    """What this script finds for these arguments, in a process of its own under the memory cap."""
    command = [sys.executable, "-m", "benchmarks.limits", *arguments]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True, cwd=Path(__file__).parents[1]).stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one round of scaling, not the median of five")
    parser.add_argument("--case", choices=CASES, help="run one refusal in this process")
    parser.add_argument("--files", type=int, help="run one round of scaling in this process")
    parser.add_argument("--job", choices=JOBS, default="rewrite", help="the work that --files scales")
    options = parser.parse_args()
    if options.case or options.files:
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            found = refusal(options.case, folder) if options.case else JOBS[options.job](options.files, folder)
            print(json.dumps(found))
        return
    refusals = {name: capped("--case", name) for name in CASES}
    jobs = {job: growth(job, 1 if options.quick else 5) for job in JOBS}
    print(json.dumps({"refusals": refusals, **jobs}, indent=2))
    refused = all(found["refused"] and found["seconds"] <= REFUSAL_SECONDS for found in refusals.values())
    sys.exit(not refused or any(max(found["500 files over 50"].values()) > 10 for found in jobs.values()))


if __name__ == "__main__":
    main()
