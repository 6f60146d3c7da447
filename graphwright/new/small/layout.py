"""A small model cannot plan, so its project's files are worked out from the requirement."""

import re
from itertools import chain, count
from pathlib import PurePosixPath

from graphwright.checks.tree import Files
from graphwright.new.small.named_files import named_files
from graphwright.new.spec import Spec
from graphwright.toolchains.python.derived_manifest import imported_packages
from graphwright.toolchains.python.entry import find_entry
from graphwright.toolchains.python.roles import is_source, is_test_module
from graphwright.toolchains.python.source import Definition, defined_names, module_name, parse
from graphwright.toolchains.registry import is_test_file

_TOOLS = {"pytest", "pip", "venv", "unittest", "doctest", "http", "json", "build", "uvicorn", "flask", "mypy", "ruff"}
_ONLY_FILE = {
    r"(?i)python|flask|fastapi": "main.py",
    r"(?i)\btypescript\b": "main.ts",
    r"(?i)\b(?:html|web) page\b": "index.html",
    r"(?i)\b(?:javascript|node\.?js)\b": "main.js",
    r"\b(?:[Gg]olang|in Go|Go (?:program|module|package))\b": "main.go",
    r"\bRust\b": "main.rs",
    r"\bJava\b": "Main.java",
    r"\bRuby\b": "main.rb",
    r"\bPHP\b": "main.php",
    r"(?i)\b(?:bash|shell) script\b": "main.sh",
    r"\bC\+\+": "main.cpp",
    r"\b(?:in C|C program)\b(?!#)": "main.c",
}


def planned_paths(spec: Spec) -> list[str]:
    """The files to write, in order: each comes after those that it may import, and the tests come last."""
    text = spec.requirement
    started = re.findall(r"(?a)python3? -m (\w+)\b", text)
    packages = [f"{name}/__main__.py" for name in started if name not in _TOOLS or f"{name}/" in text]
    known = spec.with_files(spec.user_tests)
    tested = [f"{module}.py" for _, module in imported_packages(known, spec.user_tests, spec.trust).unmet]
    only = next((path for language, path in _ONLY_FILE.items() if re.search(language, text)), "main.py")
    named = [_in_template(path, spec) for path in [*named_files(text), *packages]]
    paths = list(dict.fromkeys(named or tested or _left_open(spec) or [only]))
    paths.sort(
        key=lambda path: bool(re.search(r"(^|/)(__main__|main|app|cli)\.\w+$", path) or f"python {path}" in text)
    )
    sources = list(filter(is_source, paths)) or [path for path in paths[:1] if path.endswith(".py")]
    if sources and not any(is_test_file(path) for path in [*paths, *spec.user_tests] if path not in sources):
        stem = "tests/test_" + module_name(sources[-1]).partition(".")[0].replace("-", "_")
        names = chain([f"{stem}.py"], (f"{stem}_{number}.py" for number in count(2)))
        # The user's tests are not ours to replace.
        paths.append(next(name for name in names if name not in spec.existing))
    return paths


def _in_template(path: str, spec: Spec) -> str:
    """`cli.py` means the template's `src/app/cli.py`, if it has no other."""
    meant = [each for each in spec.template.files if f"/{each}".endswith(f"/{path}")]
    return meant[0] if len(meant) == 1 else path


def _left_open(spec: Spec) -> list[str]:
    """Where a template wants the logic: in what the requirement names, in its stubs, or in what its tests import."""
    given = [path for path in spec.template.files if path in spec.existing]
    sources = [path for path in given if is_source(path, spec.existing[path]) and not spec.template.is_locked(path)]
    called = set(re.findall(r"(?a)(\w+)\(", spec.requirement))
    named = [path for path in sources if called & defined_names(spec.existing[path])]
    stubs = [path for path in sources if "NotImplementedError" in spec.existing[path]]
    tests = [path for path in given if is_test_module(path)]
    lacking = [f"{module}.py" for _, module in imported_packages(spec.existing, tests, spec.trust).unmet]
    entry = find_entry({path: spec.existing[path] for path in sources}) if sources else None
    return named or stubs or lacking or ([entry.path] if entry else [])


def package_fronts(files: Files, spec: Spec) -> dict[str, str]:
    """An `__init__.py` for each library package, which offers the names that the requirement gives."""
    fronts: dict[str, str] = {}
    for path in filter(is_source, files):
        folder = PurePosixPath(path).parent
        front = f"{folder}/__init__.py"
        if str(folder) not in (".", "src") and {front, f"{folder}/__main__.py"}.isdisjoint([*files, *spec.existing]):
            defined = [node.name for node in parse(files[path]).body if isinstance(node, Definition)]
            names = [name for name in defined if name in spec.requirement and f" {name} " not in fronts.get(front, "")]
            lines = "".join(f"from {module_name(path)} import {name} as {name}\n" for name in names)
            fronts[front] = fronts.get(front, "") + lines
    return fronts
