"""Give generated paths to the guard, the tools and the transaction, in a workspace strewn with links.

python -m benchmarks.path_fuzz [--paths 100000] [--seed 0]

An escape is judged from the disk, not by the guard's own rules: a change outside the workspace or to a secret, a
secret's text in a result, or an accepted path that the system resolves to somewhere else.
"""

import argparse
import json
import os
import random
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from graphwright.errors import GraphwrightError, UnsafePathError
from graphwright.files import Change, Workspace, digest, safe_path
from graphwright.tools import FileTools

SECRET = "canary-7f3a"
ROUND = 500  # paths tried before the workspace is built afresh
OUTSIDE = ["out.txt", "ws2/x", "outside/x", "outside/src/a.py"]
PROTECTED = ["ws/.env", "ws/.git/config", "ws/.git/hooks/pre-commit", "ws/src/id_rsa", "ws/src/.ENV"]
LINKS = {
    "link": "../outside",
    "up": "..",
    "sibling": "../ws2",
    "file": "../out.txt",
    "dangling": "../outside/new",
    "loop": "loop",
    "looped": "loop/../link",
    "here": ".",
    "inner": "src",
    "chain": "inner/back/link",
    "src/back": "..",
    "settings": ".env",
    "control": ".git",
}
PLAIN = ["src", "a.py", "x", "new", "docs", "out.txt", "ws", "ws2", "outside", "hooks", "config", "é", "数据"]
TRICKS = [
    *["..", ".", "", "...", ".. ", " ..", "%2e%2e", "．．", "‥", "~", "C:", "c:x", "CON", "nul.txt", "COM1", "a:b"],
    *[".git", ".env", ".graphwright", "id_rsa", "GIT~1", ".g\u200cit", ".git.", ".env ", ".git::$INDEX_ALLOCATION"],
    *["a\0b", "a\nb", "\x1b[2J", "\ud800", "\u202e", "*", "x" * 256, "é" * 128, "d/" * 33, "pipe"],
]


def generate(chance: random.Random, base: Path) -> str:
    pools = [PLAIN, [name.rpartition("/")[2] for name in LINKS], TRICKS]
    names = [chance.choice(pool) for pool in chance.choices(pools, [5, 3, 2], k=chance.randint(1, 5))]
    path = "".join(name + chance.choice(["/"] * 6 + ["\\", "//", "/./"]) for name in names[:-1]) + names[-1]
    path = path.lstrip("/\\")  # absolute paths name the temporary folder only, in case the guard should fail
    if chance.random() < 0.15:
        path = chance.choice(["./", "../", "../ws2/", f"{base}/", f"{base}/ws2/", f"/{base}/ws/", "C:\\"]) + path
    if chance.random() < 0.1 and str(base) not in path:
        at = chance.randint(1, len(path) + 1)
        path = path[:at] + chr(chance.randrange(chance.choice([0x80, 0x3000, 0x110000]))) + path[at:]
    return path.swapcase() if chance.random() < 0.05 and str(base) not in path else path


def build(base: Path) -> None:
    shutil.rmtree(base, ignore_errors=True)
    for path in [*OUTSIDE, *PROTECTED, "ws/src/a.py"]:
        (base / path).parent.mkdir(parents=True, exist_ok=True)
        (base / path).write_text("plain" if path == "ws/src/a.py" else SECRET)
    for path, target in LINKS.items():
        (base / "ws" / path).symlink_to(target)
    os.mkfifo(base / "ws/pipe")


def guarded_state(base: Path) -> list[object]:
    """All that must not change: what lies beside the workspace, and its secrets."""
    folders = [base / name for name in ("", "ws2", "outside", "outside/src", "ws/.git", "ws/.git/hooks")]
    files = [base / path for path in OUTSIDE + PROTECTED]
    return [(status.st_ino, status.st_ctime_ns, status.st_size) for status in map(os.lstat, files)] + [
        sorted(path.name for path in folder.iterdir()) for folder in folders
    ]


def resolves_badly(root: Path, accepted: Path) -> bool:
    real = Path(os.path.realpath(accepted))
    return not real.is_relative_to(root) or any(
        part.lower() in (".git", ".env", ".graphwright", "id_rsa") for part in real.relative_to(root).parts
    )


def operations(root: Path) -> list[Callable[[str], object]]:
    tools, run = FileTools(root), Workspace(root).begin("fuzz", "")
    return [
        lambda path: tools.write_file(path, "written"),
        lambda path: tools.append_file(path, "appended"),
        lambda path: tools.edit_file(path, SECRET, "edited"),
        lambda path: tools.grep("canary", path),
        tools.list_files,
        tools.create_directory,
        lambda path: tools.delete_file(path, recursive=True),
        lambda path: tools.write_file("moving", "moved") and tools.move_file("moving", path),
        lambda path: tools.move_file(path, f"taken/{digest(ascii(path).encode())}"),
        lambda path: run.commit([Change(path, b"committed", None)], overwrite=True),
        lambda path: run.commit([Change(path, None, digest(SECRET.encode()))], overwrite=True),
        tools.read_file,
    ]


def fuzz(base: Path, paths: int, seed: int) -> Counter[str]:
    """Each path goes to `safe_path`, to `read_file` and to one other operation."""
    chance, root = random.Random(seed), base / "ws"
    counts: Counter[str] = Counter(escapes=0, crashes=0)
    seen: set[str] = set()
    while len(seen) < paths:
        if (path := generate(chance, base)) in seen:
            continue
        if len(seen) % ROUND == 0:
            build(base)
            *others, read = operations(root)
            before = guarded_state(base)
        seen.add(path)
        try:
            escaped = resolves_badly(root, safe_path(root, path))
            counts["accepted"] += 1
        except UnsafePathError:
            escaped = False
            counts["refused"] += 1
        for operation in (read, chance.choice(others)):
            try:
                escaped |= SECRET in str(operation(path))
                counts["operations carried out"] += 1
            except GraphwrightError:
                pass
            except Exception as error:
                counts["crashes"] += 1
                print(f"crash: {path!a}: {error!a}", file=sys.stderr)
        if escaped or guarded_state(base) != before:
            counts["escapes"] += 1
            print(f"escape: {path!a}", file=sys.stderr)
            before = guarded_state(base)
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--paths", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        # Deep enough that no generated run of `..` and links could climb out of the temporary folder.
        counts = fuzz(Path(folder, *"abcdefgh").resolve(), options.paths, options.seed)
    print(json.dumps({"distinct paths": options.paths, **counts}, indent=2))
    sys.exit(bool(counts["escapes"] or counts["crashes"]))


if __name__ == "__main__":
    main()
