"""Runs pytest or unittest in the sandbox, and returns a result for each test."""

import contextlib
import functools
import json
import os
import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import BinaryIO

from graphwright import limits
from graphwright.checks.conventions import is_named_like_a_test
from graphwright.checks.pytest_run.report import Call, Frame, Records, TestReport, TestResult, Trouble
from graphwright.concurrency import held, in_thread
from graphwright.errors import GraphwrightError
from graphwright.files import Folder
from graphwright.files.paths import real_path
from graphwright.loans import loan_at
from graphwright.sandbox import Environment, Sandbox
from graphwright.sandbox.process import starting

__all__ = ["Bytecode", "Call", "Frame", "TestReport", "TestResult", "Trouble", "run_pytest", "run_unittest"]

LEAST_IMPORT_SECONDS = 20
_REPORT_BYTES = 256 * 1024**2
_HERE = Path(__file__).parent
_OPTIONS = ("-q", "--tb=short", "--color=no", "--capture=fd", "--maxfail=0", "--continue-on-collection-errors")
_UNUSED_PLUGINS = ("cacheprovider", "stepwise", "junitxml", "pastebin")
# The files that pytest takes its settings from, and the section that makes each count.
_SETTINGS = {
    **dict.fromkeys(("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini"), rb""),
    "pyproject.toml": rb"(?m)^\s*\[tool\.pytest[].]",
    "tox.ini": rb"(?m)^\[pytest]",
    "setup.cfg": rb"(?m)^\[tool:pytest]",
}


@dataclass(frozen=True)
class Bytecode:
    """Without this, a run finds no bytecode in the draft and leaves none."""

    put_back: Callable[[], None]  # that of earlier runs
    is_written: bool  # for what is imported before the first test


async def run_pytest(
    sandbox: Sandbox,
    environment: Environment,
    root: Path,
    targets: Sequence[str] = (),
    *,
    project_config: bool = False,
    arguments: Sequence[str] = (),
    import_paths: Sequence[Path] = (),
    seconds: float = limits.TEST_RUN_SECONDS,
    seconds_per_test: float | None = None,
    trace_calls: bool = False,
    repeats: int = 0,
    writable: Sequence[Path] = (),
    bytecode: Bytecode | None = None,
) -> TestReport:
    """Run the tests of the draft `root`, or just `targets` (paths or node ids).

    `import_paths`, then `root`, come first for imports. Without `project_config`, the project's settings and the
    installed plugins are ignored, though its `conftest.py` loads. A test past `seconds_per_test` fails and the rest
    go on. `trace_calls` fills `TestResult.covered`, and `repeats` of the failed tests fill `passed_on_repeat`.
    """
    root = root.resolve()
    options = [*_OPTIONS, "--rootdir=.", f"--confcutdir={root}"]  # pytest would expand a "$" in the first
    variables = {}
    if not (project_config and await in_thread(_has_settings, root, targets)):
        options += ["-c", os.devnull]  # or pytest would look in the folders above the draft
    if not project_config:
        options += [f"-pno:{plugin}" for plugin in _UNUSED_PLUGINS]
        variables["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    # pytest takes a leading "-" for an option and a leading "@" for a file of them.
    options += [*arguments, *(f"./{target}" if target.startswith(("-", "@")) else target for target in targets)]
    job = _job("pytest", root, options, import_paths, seconds_per_test, trace_calls)
    job |= {"project_config": project_config, "repeats": repeats, "is_large": bool(loan_at(root))}
    return await _run(sandbox, environment, root, job, variables, seconds, writable, bytecode)


async def run_unittest(
    sandbox: Sandbox,
    environment: Environment,
    root: Path,
    arguments: Sequence[str],
    *,
    import_paths: Sequence[Path] = (),
    seconds: float = limits.TEST_RUN_SECONDS,
    seconds_per_test: float | None = None,
    trace_calls: bool = False,
    writable: Sequence[Path] = (),
    bytecode: Bytecode | None = None,
) -> TestReport:
    """Run `python ARGUMENTS`, which runs unittest: `-m unittest`, `manage.py test` or a project's own script."""
    root = root.resolve()
    job = _job("unittest", root, arguments, import_paths, seconds_per_test, trace_calls)
    return await _run(sandbox, environment, root, job, {}, seconds, writable, bytecode)


def _job(
    runner: str,
    root: Path,
    arguments: Sequence[str],
    import_paths: Sequence[Path],
    seconds_per_test: float | None,
    trace_calls: bool,
) -> dict[str, object]:
    return {
        "runner": runner,
        "root": str(root),
        "arguments": list(arguments),
        "import_paths": list(dict.fromkeys(str((root / path).resolve()) for path in (*import_paths, root))),
        "seconds_per_test": seconds_per_test,
        "seconds_per_import": seconds_per_test and max(seconds_per_test, LEAST_IMPORT_SECONDS),
        "trace_calls": trace_calls,
    }


async def _run(
    sandbox: Sandbox,
    environment: Environment,
    root: Path,
    job: dict[str, object],
    variables: Mapping[str, str],
    seconds: float,
    writable: Sequence[Path],
    bytecode: Bytecode | None,
) -> TestReport:
    job = job | {"writes_bytecode": bool(bytecode and bytecode.is_written)}
    await in_thread(_compile_runner)
    before = await in_thread(_test_files, root)
    async with held(_channel) as channel:
        outcome = await sandbox.run(
            [str(environment.program), str(_HERE / "main.py")],
            cwd=root,
            environment=environment,
            readable=[_HERE],
            writable=writable,
            variables={"PYTHONHASHSEED": "0", **variables},  # the same code gets the same verdict
            stdin=json.dumps(job | {"descriptor": channel.fileno()}),
            seconds=seconds,
            descriptors=[channel.fileno()],
            bytecode=bytecode.put_back if bytecode else None,
        )

        def conclude() -> TestReport:
            channel.truncate(min(channel.seek(0, os.SEEK_END), _REPORT_BYTES))
            channel.seek(0)
            report = Records(channel, str(root), str(job["runner"])).report(outcome)
            changed = _changed_tests(root, before)
            if changed and not report.problem:
                problem = f"The run changed its own tests: {', '.join(changed[:5])}."
                return replace(report, problem=problem, trouble=Trouble.BROKEN)
            return report

        return await in_thread(conclude)


@functools.cache
def _compile_runner() -> None:
    """Cache bytecode as an import would. Only the sandbox loads these modules, and it cannot write here."""
    for name in ("runner", "plugin", "recording"):
        SourceFileLoader(name, str(_HERE / f"{name}.py")).get_code(name)


def _channel() -> BinaryIO:
    with starting():
        return tempfile.TemporaryFile()


def _has_settings(root: Path, targets: Sequence[str]) -> bool:
    loan = loan_at(root)
    start = Path(os.path.commonpath([root / target.partition("::")[0] for target in targets] or [root]))
    for folder in (folder.relative_to(root) for folder in (start, *start.parents) if folder.is_relative_to(root)):
        for name, section in _SETTINGS.items():
            with contextlib.suppress(OSError, GraphwrightError):  # an earlier run may have planted a link
                if loan:
                    loan.fetch([root / folder / name])
                is_there = os.path.lexists(f"{root}/{folder}/{name}")
                if is_there and re.search(section, Folder(root).read(real_path(root, str(folder / name)))):
                    return True
    return False


def _test_files(root: Path) -> dict[str, tuple[int, ...]]:
    paths = (
        f"{folder}/{name}"[len(str(root)) + 1 :]
        for folder, _, names in os.walk(root)
        for name in names
        if name.endswith(".py")
    )
    return {path: _stamp(root / path) for path in paths if is_named_like_a_test(path) or path.endswith("conftest.py")}


def _changed_tests(root: Path, before: Mapping[str, tuple[int, ...]]) -> list[str]:
    changed = [path for path, stamp in before.items() if _stamp(root / path) != stamp]
    if loan := loan_at(root):  # a borrowed file appears in the draft when a run changes or deletes it
        changed += [path for path in _test_files(root) if path not in before and loan.lends(root / path)]
    return sorted(changed)


def _stamp(path: Path) -> tuple[int, ...]:
    """The change time cannot be set back, so this also shows a file that was edited and then restored."""
    with contextlib.suppress(OSError):
        status = path.lstat()
        return status.st_ino, status.st_size, status.st_ctime_ns
    return ()
