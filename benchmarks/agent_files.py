"""Run the agent on simple file tasks, and score the files and answers that result.

python -m benchmarks.agent_files --model embedded [--tuning] [--results FILE]
"""

import argparse
import json
import tempfile
from pathlib import Path

from benchmarks.agent_tasks import REPORTED, TUNING, Task
from graphwright.agent import build_agent
from graphwright.models import Gateway, open_gateway

MAX_STEPS = 10


def attempt(gateway: Gateway, task: Task) -> dict:
    """A task passes if the turn ends by itself, its check holds, and no other file was made or changed."""
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        for path, content in task.files.items():
            (root / path).write_text(content)
        result = build_agent(gateway, root, overwrite=True, max_steps=MAX_STEPS).invoke({"task": task.text})
        paths = (path.relative_to(root).as_posix() for path in root.rglob("*") if path.is_file())
        files = {
            path: (root / path).read_text(errors="replace") for path in paths if not path.startswith(".graphwright")
        }
    answer = result["final_answer"].removesuffix(result["report"])
    try:
        right = task.check(files, answer)
    except (LookupError, ValueError, AttributeError):
        right = False
    tidy = all(files.get(path) == task.files.get(path) for path in {*files, *task.files} - {*task.touches})
    return {
        "version": 1,
        "name": task.name,
        "passed": bool(right and tidy and result["stop_reason"] == "done"),
        **{key: result[key] for key in ("stop_reason", "usage", "seconds", "final_answer")},
        "calls": [[c["name"], c["args"]] for message in result["messages"] for c in getattr(message, "tool_calls", ())],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model")
    parser.add_argument("--tuning", action="store_true", help="use the tasks that are meant for tuning")
    parser.add_argument("--only", nargs="+", metavar="NAME")
    parser.add_argument("--results", type=Path, help="a JSON Lines file to add to; tasks already in it are not rerun")
    options = parser.parse_args()
    tasks = [task for task in (TUNING if options.tuning else REPORTED) if task.name in (options.only or [task.name])]
    stored = options.results.read_text().splitlines() if options.results and options.results.exists() else []
    results = {row["name"]: row for row in map(json.loads, stored)}
    with open_gateway(options.model, notify=print) as gateway:
        for task in tasks:
            if task.name not in results:
                results[task.name] = attempt(gateway, task)
                if options.results:
                    with options.results.open("a") as file:
                        print(json.dumps(results[task.name]), file=file)
            print(json.dumps(results[task.name]), flush=True)
    print(f"{sum(results[task.name]['passed'] for task in tasks)} of {len(tasks)} passed")


if __name__ == "__main__":
    main()
