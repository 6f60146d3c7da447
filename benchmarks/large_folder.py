"""CPU time of a command in a folder with many unrelated files, against the same command without them.

    python -m benchmarks.large_folder [--files 50000] [--kind NAME ...] [--run NAME ...] [--sandbox auto] [--repeat 3]

The model is simulated and answers at once. CPU time is that of the command and all its children. Each figure is a
median, the two folders take turns, and a run counts only if it is `verified`.
"""

import argparse
import json
import os
import re
import resource
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.contenders import PROGRAM
from benchmarks.results import table
from benchmarks.task_sets import write_files
from tests.mock_server import Answer, MockServer, prompt_of

REQUIREMENT = "A Python module scaling.py with a function scale(value) that doubles it, and its tests."
PLAN = {"files": [["scaling.py", "the function", "scale(value: int) -> int"], ["tests/test_scaling.py", "its tests"]]}
RIGHT = "def scale(value: int) -> int:\n    return value * 2\n"
WRONG = RIGHT.replace("* 2", "* 3")
TESTS = "from scaling import scale\n\n\ndef test_scale():\n    assert scale(2) == 4\n"
MEND = "scaling.py\n<<<<<<< SEARCH\n    return value * 3\n=======\n    return value * 2\n>>>>>>> REPLACE\n"
CONTENTS = {
    ".csv": "id,name,amount\n" + "{n},item {n},12.50\n" * 20,
    ".json": '{{"id": {n}, "name": "item {n}", "tags": ["red", "green", "blue"], "note": "nothing to see here"}}\n',
    ".txt": "Note {n}, which has nothing to do with the project.\n" * 10,
    ".py": "import math\n\n\ndef area_{n}(radius):\n    return math.pi * radius**2 + {n}\n",
}


@dataclass(frozen=True)
class Kind:
    path: Callable[[int], str]
    in_git: bool = False
    ignored: str = "*.log\nbuild/\n"

    def fill(self, folder: Path, files: int) -> None:
        paths = map(self.path, range(files))
        write_files(folder, {path: CONTENTS[Path(path).suffix].format(n=n) for n, path in enumerate(paths)})
        if self.in_git:
            (folder / ".gitignore").write_text(self.ignored)
            for arguments in (["init", "-q"], ["add", "."]):
                subprocess.run(["git", "-C", folder, *arguments], check=True)


KINDS = {
    "data": Kind(lambda n: f"data/{n // 100}/record{n}.csv"),
    "flat": Kind(lambda n: f"note{n}.txt"),
    "deep": Kind(lambda n: f"archive/{'/'.join(f'{n // 10:04}')}/item{n}.json"),
    "git": Kind(lambda n: f"data/{n // 100}/item{n}.json", in_git=True),
    "ignored": Kind(lambda n: f"record{n}.csv", in_git=True, ignored="*.csv\n"),
    "source": Kind(lambda n: f"legacy/part{n // 100}/shape{n}.py", in_git=True),
}


def writing(first_try: str) -> Callable[[dict[str, Any]], object]:
    def respond(body: dict[str, Any]) -> object:
        prompt = prompt_of(body)
        if asked := re.search(r"^Write (scaling|tests/test_scaling)\.py", prompt, re.MULTILINE):
            return first_try if asked[1] == "scaling" else TESTS
        return MEND if "value * 3" in prompt else PLAN

    return respond


def acting(body: dict[str, Any]) -> object:
    files = {"scaling.py": RIGHT, "tests/test_scaling.py": TESTS}
    steps = [[("write_file", {"path": path, "content": text}) for path, text in files.items()], [("run_tests", {})]]
    step = sum(message["role"] == "assistant" for message in body["messages"])
    return Answer(tool_calls=steps[step]) if step < len(steps) else "Done."


@dataclass(frozen=True)
class Run:
    arguments: tuple[str, ...]
    respond: object = ""
    given: Mapping[str, str] = field(default_factory=dict)


RUNS = {
    "new": Run(("new", REQUIREMENT, "-w", "."), writing(RIGHT)),
    "repair": Run(("new", REQUIREMENT, "-w", "."), writing(WRONG)),
    "change": Run(("new", REQUIREMENT, "-w", ".", "--overwrite"), writing(RIGHT), {"scaling.py": "scale = None\n"}),
    "check": Run(("check", "."), given={"scaling.py": RIGHT, "tests/test_scaling.py": TESTS}),
    "fix": Run(("fix", "--apply", "-w", "."), MEND, {"scaling.py": WRONG, "tests/test_scaling.py": TESTS}),
    "agent": Run(("agent", REQUIREMENT, "-w", "."), acting),
}


def cpu_seconds(run: Run, folder: Path, sandbox: str) -> float:
    """The folder is left as it was found."""
    before = set(folder.iterdir())
    write_files(folder, run.given)
    with MockServer(run.respond) as server:
        settings = {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "unused", "GRAPHWRIGHT_MODEL": "simulated"}
        command = [*PROGRAM, *run.arguments, "--json", "--sandbox", sandbox]
        began = _children_seconds()
        done = subprocess.run(command, cwd=folder, env=os.environ | settings, capture_output=True, text=True)
        seconds = _children_seconds() - began
    subprocess.run(["rm", "-rf", "--", *set(folder.iterdir()) - before], check=True)
    if done.returncode or json.loads(done.stdout)["status"] != "verified":
        raise SystemExit(f"{run.arguments[0]} was not verified:\n{done.stdout[-2000:]}\n{done.stderr[-2000:]}")
    return seconds


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(kind: str, options: argparse.Namespace) -> Iterator[list[str]]:
    with tempfile.TemporaryDirectory(prefix="large-folder-") as scratch:
        empty, large = Path(scratch, "empty"), Path(scratch, "large")
        for folder, files in ((empty, 0), (large, options.files)):
            folder.mkdir()
            KINDS[kind].fill(folder, files)
        for name in options.run:
            cpu_seconds(RUNS[name], empty, options.sandbox)  # warms the caches
            turns = [
                [cpu_seconds(RUNS[name], folder, options.sandbox) for folder in (empty, large)]
                for _ in range(options.repeat)
            ]
            without, among = map(statistics.median, zip(*turns, strict=True))
            print(f"{kind}, {name}: {among / without:.1f} times", file=sys.stderr)
            yield [kind, name, f"{without:.2f}", f"{among:.2f}", f"{among / without:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--files", type=int, default=50_000)
    parser.add_argument("--kind", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--run", nargs="+", choices=RUNS, default=["new", "repair"])
    parser.add_argument("--sandbox", choices=["auto", "bubblewrap", "nono", "none"], default="auto")
    parser.add_argument("--repeat", type=int, default=3)
    options = parser.parse_args()
    rows = [row for kind in options.kind for row in measure(kind, options)]
    print(table(["Files", "Run", "CPU seconds without them", f"Among {options.files:,}", "Times"], rows))


if __name__ == "__main__":
    main()
