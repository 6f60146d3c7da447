"""A Python project's test command: which it is, and what it means."""

import re
import shlex
from dataclasses import dataclass
from typing import Literal

from graphwright.checks.conventions import is_aside
from graphwright.checks.tree import Files, ending, matching
from graphwright.files.paths import parents
from graphwright.toolchains.base import Role
from graphwright.toolchains.python import roles, stated_commands
from graphwright.toolchains.python.entry import django_manager
from graphwright.toolchains.python.source import module_name

_ASSIGNMENT = re.compile(r"[A-Z_]+=.*")
_TEST_SETTINGS = re.compile(r"tests?/(\w+/)?(test_)?settings\.py")
_TEST_SCRIPT = re.compile(r"(?:\w+/)?run_?tests?\.py")
# These change how a run is reported, and not which tests run. Each is given with the number of values that it takes.
_REPORTING = {
    **dict.fromkeys(("--cov-report", "--cov-config", "--cov-fail-under", "--junitxml", "--junit-xml", "--tb"), 1),
    **dict.fromkeys(("-n", "--numprocesses", "--dist", "--durations", "--color", "--basetemp", "--html"), 1),
    **dict.fromkeys(("--verbosity", "--parallel", "--maxfail", "--cov"), 1),
    **dict.fromkeys(("--cov-branch", "--cov-append", "--no-cov", "--verbose", "--exitfirst", "--failfast"), 0),
}
_TAKE_A_VALUE = (
    "-m",
    "-k",
    "-o",
    "-c",
    "-p",
    "-W",
    "--ignore",
    "--deselect",
    "--rootdir",
    "--ds",
    "--timeout",
    "--import-mode",
)
_PYTEST_SETTINGS = re.compile(r"(?m)^\[(tool[.:])?pytest\b")


@dataclass(frozen=True)
class TestCommand:
    __test__ = False

    runner: Literal["pytest", "unittest"]
    arguments: tuple[str, ...]  # pytest's; for unittest, all that follows `python`
    variables: tuple[tuple[str, str], ...] = ()

    @property
    def places(self) -> list[str]:
        """The files and folders that pytest is pointed at."""
        pairs = zip(["", *self.arguments], self.arguments, strict=False)
        return [word for before, word in pairs if not word.startswith("-") and before not in _TAKE_A_VALUE]

    def __str__(self) -> str:
        start = ["python", "-m", "pytest"] if self.runner == "pytest" else ["python"]
        settings = [f"{name}={shlex.quote(value)}" for name, value in self.variables]
        return " ".join([*settings, shlex.join([*start, *self.arguments])])


def read_test_command(command: str) -> TestCommand | None:
    """None for a command whose tests cannot be reported one by one."""
    if "test" not in command:  # every line of a README is tried, and splitting one is slow
        return None
    try:
        words = shlex.split(command)
    except ValueError:
        return None
    variables = []
    while words and _ASSIGNMENT.fullmatch(words[0]):
        name, _, value = words.pop(0).partition("=")
        variables.append((name, value))
    if re.search(r"[|;&<>`$]|\{\w", command):
        return None
    match words:
        case ["pytest" | "py.test", *rest] | ["python" | "python3", "-m", "pytest", *rest]:
            return TestCommand("pytest", tuple(rest), tuple(variables))
        case ["django-admin", "test", *rest]:
            return TestCommand("unittest", ("-m", "django", "test", *rest), tuple(variables))
        case ["python" | "python3", "-m", "unittest", *_] | ["python" | "python3", "-m", "django", "test", *_]:
            return TestCommand("unittest", tuple(words[1:]), tuple(variables))
        case ["python" | "python3", script, *rest]:
            if (script.endswith("manage.py") and rest[:1] == ["test"]) or _TEST_SCRIPT.fullmatch(script):
                return TestCommand("unittest", tuple(words[1:]), tuple(variables))
    return None


def test_command(files: Files, declares_pytest: bool) -> TestCommand | None:
    """The one that the project states, else the usual one for its kind. None if it has no tests."""
    modules = [path for path in roles.test_modules(files) if not is_aside(path)] or roles.test_modules(files)
    stated = next(filter(None, (_usable(line, files) for line in stated_commands.for_testing(files))), None)
    if stated and (modules or "--doctest-modules" in stated.arguments or stated.runner == "unittest"):
        return _with_collection(stated, files, modules) if stated.runner == "pytest" else stated
    if not modules:
        return None
    settings = "\n".join(files.get(name, "") for name in ("pytest.ini", "tox.ini", "setup.cfg", "pyproject.toml"))
    if manager := django_manager(files):
        needs_pytest = any(re.search(r"(?m)^(import pytest|from pytest|def test)", files[path]) for path in modules)
        if not (needs_pytest or (declares_pytest and "DJANGO_SETTINGS_MODULE" in settings)):
            return TestCommand("unittest", (manager, "test", *parents(manager)))
        module = re.search(r"""DJANGO_SETTINGS_MODULE["'],\s*["']([\w.]+)""", files[manager])
        if module and "DJANGO_SETTINGS_MODULE" not in settings and "--ds" not in settings:
            variables = (
                *(("PYTHONPATH", folder) for folder in parents(manager)),
                ("DJANGO_SETTINGS_MODULE", module[1]),
            )
            return _with_collection(TestCommand("pytest", (), variables), files, modules)
    scripts = matching(ending(files, "test.py", "tests.py"), _TEST_SCRIPT)
    own_settings = next(iter(matching(ending(files, "settings.py"), _TEST_SETTINGS)), None)
    if own_settings and "INSTALLED_APPS" in files[own_settings] and not declares_pytest and not scripts:
        return TestCommand("unittest", ("-m", "django", "test", f"--settings={module_name(own_settings)}"))
    script = next((path for path in scripts if "pytest" not in files[path]), None)
    if script and not (declares_pytest or _PYTEST_SETTINGS.search(settings)):
        return TestCommand("unittest", (script,))
    return _with_collection(TestCommand("pytest", ()), files, modules)


def _usable(line: str, files: Files) -> TestCommand | None:
    """A stated command without its options for reports, if it runs the suite and names only files that exist."""
    command = read_test_command(line)
    if command is None or {"-k", "--help", "--version", "--collect-only", "--lf", "--pyargs"} & {*command.arguments}:
        return None
    kept: list[str] = []
    words = list(command.arguments)
    while words:
        word = words.pop(0)
        if word.partition("=")[0] in _REPORTING or re.fullmatch(r"-[vqsx]+|-v\d|-n\w+", word):
            if words and _is_value_of(word, words[0]):
                words.pop(0)
        else:
            kept.append(word)
    if command.runner == "pytest":
        places = TestCommand("pytest", tuple(kept)).places
        is_one_of_many = any(place in files for place in places) and len(places) < len(roles.test_modules(files))
        if is_one_of_many or not all(_exists(place, files) for place in places):
            return None
    elif (kept[0] != "-m" and kept[0] not in files) or any(re.search(r"[A-Z]\w+(\.\w+)?$", word) for word in kept):
        return None
    return TestCommand(command.runner, tuple(kept), command.variables)


def _is_value_of(option: str, word: str) -> bool:
    if option == "-v":  # Django's takes a level, and pytest's none
        return word.isdigit()
    return bool(_REPORTING.get(option)) and not word.startswith("-")


def _exists(place: str, files: Files) -> bool:
    place = place.removeprefix("./").rstrip("/")
    return place in (".", "") or place in files or any(path.startswith(f"{place}/") for path in files)


def _with_collection(command: TestCommand, files: Files, modules: list[str]) -> TestCommand:
    """Make pytest take the files that hold tests, and no program that is only named like one."""
    settings = "\n".join(files.get(name, "") for name in ("pytest.ini", "tox.ini", "setup.cfg", "pyproject.toml"))
    if "python_files" in settings or "testpaths" in settings or command.arguments:
        return command
    named_like_tests = filter(roles.is_collected, roles.by_name(files, Role.TEST))
    programs = [f"--ignore={path}" for path in named_like_tests if roles.is_source(path, files[path])]
    taken = set(modules)
    asides = {path.partition("/")[0] for path in roles.test_modules(files) if path not in taken}
    programs += [f"--ignore={folder}" for folder in sorted(asides) if is_aside(f"{folder}/_") and folder[0] != "."]
    missed = [path for path in modules if not roles.is_collected(path)]
    named = []
    if missed and (
        len(missed) == len(modules) or any(path.rpartition("/")[2] in ("test.py", "tests.py") for path in missed)
    ):
        names = dict.fromkeys(["test_*.py", "*_test.py", *(path.rpartition("/")[2] for path in missed)])
        named = ["-o", f"python_files={' '.join(names)}"]
    return TestCommand("pytest", (*programs, *named), command.variables)
