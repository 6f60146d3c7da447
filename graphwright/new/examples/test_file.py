"""Stated examples, written out as a test file. No model is asked."""

import ast
import builtins
import re
from collections.abc import Iterator, Sequence

from graphwright.checks.tree import Files
from graphwright.new.examples.planned import planned_examples
from graphwright.new.examples.reading import (
    CallExample,
    CommandExample,
    Example,
    RequestExample,
    ScriptExample,
    stated_examples,
)
from graphwright.toolchains.python.entry import Entry, find_entry
from graphwright.toolchains.python.roles import is_source
from graphwright.toolchains.python.source import defined_names, module_name

EXAMPLES_HEADING = '"""The examples that the requirement states."""'
# Code whose results depend on chance or the clock.
_VARIES = re.compile(
    r"\b(?:random|secrets|uuid)\.\w+\(|\bfrom (?:random|secrets|uuid) import|\.(?:urandom|now|utcnow|today|gensalt)\("
    r"|\b(?:time\.time|perf_counter|monotonic|process_time|timeit)\("
)
_RUN = """def run(*arguments, stdin=""):
    done = subprocess.run([sys.executable, *arguments], input=stdin, capture_output=True, text=True, timeout=30)
    assert done.returncode == 0, done.stderr
    return [line.rstrip() for line in done.stdout.strip("\\n").splitlines()]"""
_RUN_SCRIPT = """def run_script(name, *arguments, stdin=""):
    program = shutil.which(name, path=os.path.dirname(sys.executable)) or name
    done = subprocess.run([program, *arguments], input=stdin, capture_output=True, text=True, timeout=30)
    assert done.returncode == 0, done.stderr
    return [line.rstrip() for line in done.stdout.strip("\\n").splitlines()]"""
_HELPERS = (_RUN, _RUN_SCRIPT)
_MANIFESTS = ("pyproject.toml", "setup.cfg", "setup.py")

Rows = Sequence[Sequence[str]]


def binding_examples(requirement: str, planned: Rows | None) -> Sequence[Example]:
    """Those that the plan names. Where it says nothing of examples, those in a form with only one meaning."""
    return stated_examples(requirement) if planned is None else planned_examples(planned, requirement)


def example_tests(requirement: str, files: Files, planned: Rows | None = None) -> str | None:
    """The test file for the examples that concern this project, if there are any."""
    needs: dict[str, None] = {}
    tests: list[str] = []
    for example, (*preamble, body) in _tests(binding_examples(requirement, planned), requirement, files):
        needs |= dict.fromkeys(preamble)
        fixture = "capsys" if isinstance(example, CallExample) and "capsys.readouterr" in body else ""
        tests.append(f"def test_example_{len(tests) + 1}({fixture}):\n    {body}")
    if not tests:
        return None
    imports = sorted(needs.keys() - _HELPERS, key=lambda line: (line.startswith("from"), line))
    helpers = [helper for helper in _HELPERS if helper in needs]
    return "\n\n\n".join([f"{EXAMPLES_HEADING}\n\n" + "\n".join(imports), *helpers, *tests]) + "\n"


def untested_examples(requirement: str, projects: Sequence[Files], planned: Rows) -> list[str]:
    """The input of each of a plan's examples that gives no test in any of these Python projects."""
    examples = planned_examples(planned, requirement)
    tested = {example for files in projects for example, _ in _tests(examples, requirement, files)}
    return [row[len(row) // 2] for row in planned if row and tested.isdisjoint(planned_examples([row], requirement))]


def _tests(examples: Sequence[Example], requirement: str, files: Files) -> Iterator[tuple[Example, list[str]]]:
    code = (path for path in files if examples and path.endswith(".py"))
    sources = {path: files[path] for path in code if is_source(path, files[path])}
    entry = find_entry(sources) if sources else None
    for example in examples:
        if isinstance(example, ScriptExample):
            lines = list(_script_test(example, files))
        else:
            lines = list(_test(example, requirement, sources, entry)) if entry else []
        if lines:
            yield example, lines


def _script_test(example: ScriptExample, files: Files) -> Iterator[str]:
    declaration = re.compile(rf"""(?<![\w.-]){re.escape(example.command[0])}["']?\s*=\s*["']?[\w.]+:\w""")
    if any(declaration.search(files.get(path, "")) for path in _MANIFESTS):
        yield from ("import os", "import shutil", "import subprocess", "import sys", _RUN_SCRIPT)
        lines = [line.rstrip() for line in example.output.splitlines()]
        yield f"assert run_script({_arguments(example.command, example.stdin)}) == {lines!r}"


def _test(example: Example, requirement: str, sources: Files, entry: Entry) -> Iterator[str]:
    """What the test needs above it, then its body. Nothing, where the example is about something else."""
    match example:
        case CallExample():
            if home := _home(example, requirement, sources, entry):
                source = f"from {module_name(home)} import {example.function}"
                *needs, body = _call_test(example, prints="print(" in sources[home])
                # A plan may bind two functions of one name.
                yield from (*needs, f"{source}\n\n    {body}") if example.home else (source, *needs, body)
        case CommandExample(is_sample=True) if any(map(_VARIES.search, sources.values())):
            return
        case CommandExample() if starts_project(example, sources):
            yield from ("import subprocess", "import sys", _RUN)
            lines = example.output.splitlines()
            first_lines = f"[:{len(lines)}]" if example.may_go_on else ""
            yield f"assert run({_arguments(example.arguments, example.stdin)}){first_lines} == {lines!r}"
        case RequestExample() if entry.app:
            yield f"from {entry.module} import {entry.app.removesuffix('()')}"
            if entry.kind == "flask":
                yield f"assert {entry.app}.test_client().get({example.url!r}).get_json() == {example.result}"
            else:
                yield "from fastapi.testclient import TestClient"
                yield (
                    f"with TestClient({entry.app}) as client:\n"
                    f"        assert client.get({example.url!r}).json() == {example.result}"
                )


def _arguments(words: Sequence[str], stdin: str) -> str:
    arguments = [repr(word) for word in words]
    if stdin:
        arguments.append(f"stdin={stdin!r}")
    return ", ".join(arguments)


def starts_project(example: CommandExample, files: Files) -> bool:
    """Whether a command is about the project, unlike `python -m pytest`. A script that is missing is the project's."""
    packages = {module_name(path).partition(".")[0] for path in files if is_source(path, files[path])}
    return example.arguments[0] != "-m" or example.arguments[1].partition(".")[0] in packages


def _call_test(example: CallExample, prints: bool) -> Iterator[str]:
    if example.raises:
        yield "import pytest"
        if hasattr(builtins, example.result):
            yield f"with pytest.raises({example.result}):\n        {example.call}"
        else:
            yield (
                f"with pytest.raises(Exception) as raised:\n        {example.call}\n"
                f"    assert {example.result!r} in [kind.__name__ for kind in raised.type.__mro__]"
            )
    elif example.may_be_printed and prints:
        yield f"assert {example.call} == {example.result} or capsys.readouterr().out.strip() == {example.result!r}"
    elif isinstance(ast.literal_eval(example.result), float):
        yield "import pytest"
        tolerance = f", abs={example.tolerance}" if example.tolerance else ""
        yield f"assert {example.call} == pytest.approx({example.result}{tolerance})"
    else:
        operator = "is" if example.result in ("True", "False", "None") else "=="
        yield f"assert {example.call} {operator} {example.result}"


def _home(example: CallExample, requirement: str, sources: Files, entry: Entry) -> str | None:
    """The file that defines a function, or that should. A method, a formula or a name with two meanings has none."""
    function = example.function
    if example.home:
        named = (path for path in sources if f"/{example.home}".endswith(f"/{path}"))
        return max(named, key=len, default=None)
    if homes := [
        path for path, content in sources.items() if function in content and function in defined_names(content)
    ]:
        body = re.search(rf"(?ms)^(async )?def {function}\(.*?(?=^[^\s)]|\Z)", sources[homes[0]])
        return None if homes[1:] or (body and (body[1] or _VARIES.search(body[0]))) else homes[0]
    is_method = any(re.search(rf"\bdef {function}\(", content) for content in sources.values())
    is_asked_for = re.search(rf"(?a)\b{function}\([a-z_]\w*[,)=:]|function `?{function}\b", requirement)
    is_formula = len(function) == 1 or re.search(rf"(?a)\b{function}\([a-z]\w*\) ?= ", requirement)
    return entry.path if is_asked_for and not (is_method or is_formula or hasattr(builtins, function)) else None
