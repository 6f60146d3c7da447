"""`graphwright fix` on real bug-fix commits: the parent, with the commit's tests and no environment. Resumable.

python -m benchmarks.fix_commits OUT FOLDER [...]                 the maintainer's patch is the model's reply
python -m benchmarks.fix_commits OUT FOLDER [...] --model NAME    a model finds its own

A FOLDER is a git checkout, or holds some. Of each, the newest commits are taken whose subject speaks of a fix, and that
change tests and one to three Python source files. One whose tests already pass on the parent is listed and not counted.
"""

import argparse
import json
import os
import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from langchain_core.language_models import BaseChatModel

from benchmarks.results import table
from graphwright.errors import GraphwrightError
from graphwright.fix import build_fix_graph
from graphwright.testing import ScriptedModel
from graphwright.toolchains.python.roles import is_source
from graphwright.toolchains.registry import is_test_file

VERSION = 1
MOST_SOURCES = 3
_ABOUT_A_FIX = re.compile(r"(?i)\b(fix(e[sd])?|bug)\b")
_NO_BUG = re.compile(r"(?i)typo|lint|flake8|mypy|pre-commit|\bdocs?\b|typing|format(ting)?$")


@dataclass(frozen=True)
class Commit:
    checkout: Path
    id: str
    tests: list[str]
    sources: list[str]
    documents: list[str]

    @property
    def name(self) -> str:
        return f"{self.checkout.name}@{self.id[:8]}"


def git(checkout: Path, *arguments: str | Path) -> str:
    return subprocess.run(["git", "-C", checkout, *arguments], check=True, capture_output=True).stdout.decode()


def bug_fixes(checkout: Path, since: str) -> Iterator[Commit]:
    log = git(checkout, "log", "--min-parents=1", "--no-merges", f"--since={since}", "--format=%H %s")
    for line in log.splitlines():
        commit, _, subject = line.partition(" ")
        if not _ABOUT_A_FIX.search(subject) or _NO_BUG.search(subject):
            continue
        changed = git(checkout, "diff", "--name-only", "--no-renames", "--diff-filter=d", "-z", f"{commit}^", commit)
        paths = changed.split("\0")
        tests = [path for path in paths if path and (is_test_file(path) or path.endswith("conftest.py"))]
        sources = [path for path in paths if is_source(path) and path not in ("setup.py", "docs/conf.py")]
        if tests and 1 <= len(sources) <= MOST_SOURCES:
            yield Commit(checkout, commit, tests, sources, [path for path in paths if path.endswith((".md", ".rst"))])


@contextmanager
def job_of(commit: Commit, *, is_replayed: bool) -> Iterator[Path]:
    """Documents may hold doctests, but they also tell a model the answer."""
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, commit.checkout.name)
        git(commit.checkout, "clone", "--quiet", "--shared", "--no-checkout", ".", copy)
        git(copy, "checkout", "--quiet", f"{commit.id}^")
        git(copy, "checkout", commit.id, "--", *commit.tests, *(commit.documents if is_replayed else ()))
        yield copy


def replaying(commit: Commit) -> ScriptedModel:
    """As edits, since `fix` refuses a whole file from a model that was shown only parts of it."""
    patch = "".join(edit for path in commit.sources for edit in edits_to(commit, path))
    return ScriptedModel(respond=lambda _: patch)


def edits_to(commit: Commit, path: str) -> Iterator[str]:
    diff = git(commit.checkout, "diff", "--unified=8", "--no-ext-diff", f"{commit.id}^", commit.id, "--", path)
    for hunk in re.split(r"(?m)^@@ .*\n", diff)[1:]:
        old, new = ("".join(re.findall(rf"(?m)^[ {sign}](.*\n)", hunk)) for sign in "-+")
        yield f"{path}\n<<<<<<< SEARCH\n{old}=======\n{new}>>>>>>> REPLACE\n\n"


def run(commit: Commit, model: BaseChatModel | str | None) -> dict:
    with job_of(commit, is_replayed=model is None) as folder:
        try:
            return dict(build_fix_graph(model or replaying(commit), folder).invoke({}))
        except GraphwrightError as error:
            return {"status": "exit 2", "final_answer": str(error)}


def checkouts(folders: Sequence[Path]) -> list[Path]:
    places = (place.resolve() for folder in folders for place in (folder, *sorted(folder.iterdir())))
    return [place for place in places if (place / ".git").exists()]


def leave_our_environment() -> None:
    """Or `fix` would take it for the project's."""
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        os.environ.pop(name, None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--each", type=int, default=3, help="commits to count for each checkout")
    parser.add_argument("--since", default="2020-01-01", help="older code seldom runs on today's Python")
    parser.add_argument("--model")
    options = parser.parse_args()
    leave_our_environment()
    options.out.mkdir(parents=True, exist_ok=True)
    rows = []
    for checkout in checkouts(options.folders):
        counted = 0
        for commit in bug_fixes(checkout, options.since):
            stored = options.out / f"{commit.name}.json"
            if not stored.exists():
                stored.write_text(json.dumps({"version": VERSION, **run(commit, options.model)}, indent=1))
            result = json.loads(stored.read_text())
            rows.append([commit.name, result["status"], len(result.get("attempts", ())), result.get("seconds", "-")])
            counted += result["status"] != "passing"
            if counted == options.each:
                break
    print(table(["Commit", "Status", "Attempts", "Seconds"], rows))
    statuses = Counter(row[1] for row in rows)
    print(f"\n{statuses['verified']} of {len(rows) - statuses['passing']} verified; {dict(statuses)}")


if __name__ == "__main__":
    main()
