"""Do templates give the same bytes through `graphwright batch` as through their own tool?

    python -m benchmarks.template_fidelity TEMPLATE [KEY=VALUE ...]

The own tool runs in the sandbox too, so that a stranger's hooks reach neither the disk nor the network. It runs
twice, to tell the files that it makes at random.
"""

import asyncio
import json
import sys
import tempfile
from pathlib import Path

from graphwright.batch import run_batch
from graphwright.files import is_protected
from graphwright.sandbox import choose_sandbox, existing_environment

NAME = "project"


def tree(root):
    files = (path for path in root.rglob("*") if path.is_file())
    return {path.relative_to(root).as_posix(): (path.read_bytes(), path.stat().st_mode & 0o777) for path in files}


async def own_tool(source, pairs, folder):
    if any(source.glob("copier.y*ml")):
        data = [word for pair in pairs for word in ("--data", pair)]
        command = ["copier", "copy", "--trust", "--defaults", "--no-cleanup", *data, source, folder / NAME]
    else:
        command = ["cookiecutter", "--no-input", "--keep-project-on-failure", source, *pairs]
    folder.mkdir()
    environment = await existing_environment(Path(sys.executable))
    outcome = await choose_sandbox().run(
        [sys.executable, "-m", *command], cwd=folder, environment=environment, readable=[source]
    )
    if outcome.exit_code:
        print(f"{command[0]} ended with {outcome.exit_code}: {outcome.stderr.strip()[-300:]}")
    return tree(next(folder.iterdir(), folder))


def main(source, *pairs):
    source = Path(source).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        theirs, again = (asyncio.run(own_tool(source, pairs, Path(scratch, name))) for name in ("first", "second"))
        row = {"name": NAME} | dict(pair.split("=", 1) for pair in pairs)
        [job] = run_batch([row], Path(scratch, "ours"), template=source, verify=False).jobs()
        ours = tree(Path(scratch, "ours", NAME))
    differing = {path for path in theirs.keys() | ours.keys() if theirs.get(path) != ours.get(path)}
    protected = {path for path in differing if is_protected(path)}
    random = {path for path in differing - protected if theirs.get(path) != again.get(path)}
    figures = {
        "same": len(theirs.keys() - differing),
        "protected": sorted(path for path in protected if not path.startswith(".git/")),
        "random": sorted(random),
        "different": sorted(differing - protected - random),
        "notes": job["template"]["notes"],
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main(*sys.argv[1:])
