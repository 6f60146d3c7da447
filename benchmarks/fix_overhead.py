"""What `graphwright fix` itself costs in a large repository: the time of a run, less the time in the tests.

The model is scripted and answers at once. The time to start Python and import graphwright is given apart.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.task_sets import write_files
from graphwright.fix import build_fix_graph
from graphwright.testing import ScriptedModel

FUNCTIONS_A_FILE = 20
FILES_A_PACKAGE = 50


def module(number: int) -> str:
    return "\n\n".join(
        f'def scale_{number}_{n}(values, factor={n}):\n    """Multiply each value."""\n'
        "    return [value * factor for value in values]\n"
        for n in range(FUNCTIONS_A_FILE)
    )


def repository(count: int) -> tuple[dict[str, str], str]:
    """The files, and a reply that mends their one fault."""
    files = {f"app/part{n // FILES_A_PACKAGE}/module{n}.py": module(n) for n in range(count)}
    files |= {f"{Path(path).parent}/__init__.py": "" for path in files} | {
        "app/__init__.py": "",
        ".gitignore": "*.log\n",
    }
    number = count // 2
    path = f"app/part{number // FILES_A_PACKAGE}/module{number}.py"
    files[path] += "\n\ndef total(values):\n    return sum(values[1:])\n"
    name = path.removesuffix(".py").replace("/", ".")
    files["tests/test_total.py"] = f"from {name} import total\n\n\ndef test_total():\n    assert total([1, 2]) == 3\n"
    return (
        files,
        f"{path}\n<<<<<<< SEARCH\n    return sum(values[1:])\n=======\n    return sum(values)\n>>>>>>> REPLACE",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=5000)
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    files, reply = repository(options.files)
    overheads = []
    with tempfile.TemporaryDirectory() as folder:
        write_files(Path(folder), files)
        for _ in range(options.runs):
            model, began = ScriptedModel(replies=[reply]), time.monotonic()
            result = build_fix_graph(model, folder, python=sys.executable).invoke({})
            overheads.append(time.monotonic() - began - result["test_seconds"])
            if result["status"] != "verified":
                raise SystemExit(result["final_answer"])
    began = time.monotonic()
    subprocess.run([sys.executable, "-c", "import graphwright.cli.program, graphwright.fix.graph"], check=True)
    print(
        f"{len(files):,} files, {sum(map(len, files.values())) / 1e6:.1f} MB; start-up {time.monotonic() - began:.2f} s"
    )
    print(f"overhead: median {statistics.median(overheads):.2f} s, worst {max(overheads):.2f} s of {options.runs} runs")
    print(f"tests: {result['test_seconds']:.2f} s; prompt: {len(model.requests[0][-1].text):,} characters")


if __name__ == "__main__":
    main()
