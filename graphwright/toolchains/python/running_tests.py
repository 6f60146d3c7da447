"""Runs a Python project's tests under its own runner and settings."""

import ast
import json
import os
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib import resources
from itertools import chain
from pathlib import Path

from graphwright.checks.pytest_run import Bytecode, Call, TestReport, run_pytest, run_unittest
from graphwright.checks.tree import Files
from graphwright.concurrency import in_thread
from graphwright.errors import GraphwrightError
from graphwright.files import Folder
from graphwright.sandbox import Environment
from graphwright.toolchains.base import Role, Site, TestRequest
from graphwright.toolchains.command import as_report
from graphwright.toolchains.python import bytecode, roles
from graphwright.toolchains.python.source import Definition, module_name, parse
from graphwright.toolchains.python.test_commands import TestCommand, read_test_command

_PROBE = ".graphwright-probe"
# A user's tests may rely on these, and none of them can make a test pass.
_HARMLESS_SETTINGS = re.compile(r"""(?m)^(asyncio_mode|DJANGO_SETTINGS_MODULE)\s*=\s*["']?([\w.]+)""")


async def run_tests(site: Site, request: TestRequest) -> TestReport:
    recipe, setup = site.part.recipe, site.setup
    command = read_test_command(recipe.test)
    if command is None and recipe.test and not request.targets:
        return as_report(recipe.test, await site.run(recipe.test), site.draft.root)
    command = command or TestCommand("pytest", ())
    if request.targets and command.runner == "unittest" and not _are_unittests(site.part.files, request):
        command = TestCommand("pytest", (), command.variables)
    variables = {**site.variables, **dict(command.variables)}
    paths = [*variables.pop("PYTHONPATH", "").split(os.pathsep), *_users_import_paths(site.environment)]
    if request.trace_calls:
        probe = resources.files(__package__).joinpath("subprocess_probe.py").read_bytes()
        await in_thread(Folder(site.cwd).write, f"{_PROBE}/sitecustomize.py", probe)
    environment = replace(site.environment, variables=(*site.environment.variables, *variables.items()))
    arguments = _arguments(command, request, site.part.files)
    run: Callable[..., Awaitable[TestReport]] = partial(run_unittest, arguments=arguments)
    if command.runner == "pytest":
        arguments += [f"--ignore={folder}" for folder in site.part.inner]
        run = partial(
            run_pytest, targets=request.targets, project_config=True, arguments=arguments, repeats=request.repeats
        )
    kept = request.compiled
    report = await run(
        setup.sandbox,
        environment,
        site.cwd,
        import_paths=[Path(path) for path in [*paths, _PROBE if request.trace_calls else ""] if path],
        seconds=setup.seconds,
        seconds_per_test=request.seconds_per_test,
        trace_calls=request.trace_calls,
        writable=[site.draft.root],
        bytecode=None if kept is None else Bytecode(partial(bytecode.put_back, site.draft, kept), request.is_unchanged),
    )
    if kept is not None and request.is_unchanged:
        await in_thread(bytecode.collect, site.draft, kept)
    return await in_thread(_with_subprocess_calls, report, Folder(site.cwd)) if request.trace_calls else report


def _users_import_paths(environment: Environment) -> list[str]:
    return dict(environment.variables).get("PYTHONPATH", "").split(os.pathsep)


def _are_unittests(files: Files, request: TestRequest) -> bool:
    texts = (files.get(target.partition("::")[0], "") for target in request.targets)
    return not any(re.search(r"(?m)^(?:import pytest|from pytest|(?:async )?def test)", text) for text in texts)


def _arguments(command: TestCommand, request: TestRequest, files: Files) -> list[str]:
    if command.runner == "unittest":
        if not request.targets:
            return list(command.arguments)
        labels = [".".join([module_name(path), *names]) for path, *names in (t.split("::") for t in request.targets)]
        is_django = "test" in command.arguments[:3]
        start = command.arguments[: command.arguments.index("test") + 1] if is_django else command.arguments[:1]
        options = [word for word in command.arguments if word.startswith("--settings=")]
        return [*(("-m", "unittest") if start == ("-m",) else start), *options, *labels]
    arguments = [*command.arguments, *(f"--ignore={path}" for path in request.without)]
    if request.is_guarded:
        settings = "\n".join(files[path] for path in roles.settings_files(files) if "/" not in path)
        own_plugins = re.findall(r"""pytest11["']?\]\s*["']?([\w-]+)""", settings)
        arguments = [f"-pno:{name}" for name in own_plugins]
        arguments += [f"-o{name}={value}" for name, value in _HARMLESS_SETTINGS.findall(settings)]
    return [word for word in arguments if not (request.targets and word in command.places)]


def _with_subprocess_calls(report: TestReport, folder: Folder) -> TestReport:
    results = dict(report.results)
    with suppress(OSError, GraphwrightError, ValueError, TypeError):  # the code under test can write here too
        for test, calls in map(json.loads, folder.read(f"{_PROBE}/calls", 2**27).splitlines()):
            if test in results:
                ran = (Call(str(path), str(name), int(line)) for path, name, line in calls)
                results[test] = replace(results[test], covered=(*results[test].covered, *ran))
    folder.remove(_PROBE)
    return replace(report, results=results)


def proves(files: Files, test: str) -> bool:
    """Whether a test does anything, in a file that asserts and that uses the project."""
    path, _, name = test.partition("::")
    names = name.partition("[")[0].split("::") if name else []
    if roles.role(path) is not Role.TEST or path not in files:  # a doctest, or a test that a plugin made
        return path in files
    function = find_test(parse(files[path]), names)
    if function and not any(isinstance(node, ast.Call | ast.Name) for line in function.body for node in ast.walk(line)):
        return False
    helpers = (each for each in roles.by_name(files, Role.TEST) if not roles.is_collected(each))
    code = "\n".join(files[each] for each in [path, *roles.settings_files(files), *helpers])
    return bool(re.search(r"assert|\braises\(|\.fail\(|\bexpect", code)) and _uses_project(code, files)


def _uses_project(code: str, files: Files) -> bool:
    """Whether it names one of the product's files or folders, if there are any."""
    words, has_product = set(re.findall(r"[\w-]+", code)), False
    for path in chain(roles.sources(files), files):  # the likeliest first
        role = roles.role(path, files[path] if path.endswith("test.py") else None)
        if "." in path[1:] and path != "README.md" and role in (None, Role.SOURCE):
            has_product = True
            if not words.isdisjoint(module_name(path).split(".")):
                return True
    return not has_product or "django" in code


def find_test(tree: ast.Module, names: list[str]) -> Definition | None:
    body, node = tree.body, None
    for name in names:
        node = next((each for each in reversed(body) if isinstance(each, Definition) and each.name == name), None)
        body = node.body if node else []
    return node
