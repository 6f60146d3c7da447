"""The syntax of scripts in other languages, by each language's own program where the machine has it."""

import re
import shlex
import shutil
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from graphwright.checks.conventions import in_test_folder, is_aside
from graphwright.checks.tree import Files
from graphwright.concurrency import in_thread
from graphwright.sandbox import Sandbox, clip
from graphwright.sandbox.programs import toolchains
from graphwright.state import Finding

# Each reads one file, "$1", and runs none of it. Whether a `.js` file is a module depends on who loads it.
_NODE = 'node --input-type=module --check <"$1" 2>/dev/null || node --input-type={} --check <"$1"'
_CHECKERS = {
    ".js": ("node", _NODE),
    ".mjs": ("node", 'node --check "$1"'),
    ".cjs": ("node", 'node --check "$1"'),
    ".sh": ("bash", 'bash -O extglob -n "$1"'),
    ".bash": ("bash", 'bash -O extglob -n "$1"'),
    ".rb": ("ruby", 'ruby -c "$1"'),
    ".php": ("php", 'php -l "$1"'),
}
SCRIPT_SUFFIXES = tuple(_CHECKERS)
# What a build or a template engine rewrites first, or another shell reads.
_NOT_PLAIN = re.compile(
    r"\{%|\{\{ ?\w+(\.\w+)* ?[|}]|</\w*>|\s/>|@flow\b|^\s*@\w+|\A#!.*(zsh|fish|csh|ksh)", re.MULTILINE
)
_IS_MODULE = re.compile(r"^(import|export)\s", re.MULTILINE)
_MOST_FILES = 40
_SEPARATOR = "\n--- next file ---\n"


def checkable(files: Files, paths: Iterable[str]) -> list[str]:
    found = []
    for path in paths:
        checker = _CHECKERS.get(PurePosixPath(path).suffix)
        if checker and not (is_aside(path) or in_test_folder(path) or ".min." in path) and shutil.which(checker[0]):
            found.append(path)
    return [path for path in found[:_MOST_FILES] if files[path] and not _NOT_PLAIN.search(files[path])]


async def script_findings(sandbox: Sandbox, root: Path, files: Files, paths: list[str]) -> list[Finding]:
    lines = []
    for number, path in enumerate(paths):
        command = _CHECKERS[PurePosixPath(path).suffix][1]
        command = command.replace("{}", "module" if _IS_MODULE.search(files[path]) else "commonjs")
        report = f"printf '%s\\n%.1000s%s' {number} \"$said\" {shlex.quote(_SEPARATOR)}"
        lines.append(f"set -- {shlex.quote(f'./{path}')}; said=$( ({command}) 2>&1) || [ $? -gt 125 ] || {report}")
    readable, variables = await in_thread(toolchains)
    outcome = await sandbox.run(["/bin/sh", "-c", "\n".join(lines)], cwd=root, readable=readable, variables=variables)
    reports = (text.partition("\n") for text in outcome.stdout.split(_SEPARATOR))
    return [Finding(path=paths[int(number)], message=_gist(said)) for number, _, said in reports if number.isdigit()]


def _gist(said: str) -> str:
    lines = [line for line in said.splitlines() if line.strip() and not line.startswith(("    at ", "Node.js"))]
    first = next((line for line in lines if "error" in line.lower()), "")
    return clip("\n".join(dict.fromkeys(filter(None, [first, *lines]))), 600)
