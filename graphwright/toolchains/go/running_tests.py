"""Runs `go test -json`, and reads its events."""

import re
import shlex
from collections import defaultdict
from pathlib import Path
from typing import Any, Literal

from graphwright.checks.pytest_run import TestReport, TestResult, Trouble
from graphwright.checks.tree import Files
from graphwright.concurrency import in_thread
from graphwright.files import Change
from graphwright.files.paths import join
from graphwright.sandbox import clip
from graphwright.toolchains import compiled
from graphwright.toolchains.base import Site, TestRequest
from graphwright.toolchains.go import source
from graphwright.toolchains.go.building import compiler_errors, own_cache, run_compiler

RUNNER = "go test"
_OUTCOMES: dict[str, Literal["passed", "failed", "skipped"]] = {"pass": "passed", "fail": "failed", "skip": "skipped"}
_FRAMING = re.compile(r"\s*(?:=== [A-Z]+ |--- (?:PASS|SKIP): )")
_REASON = re.compile(r"(?m)^(?:panic: .*|\s+\S+\.go:\d+: ?\s*\S.*(?:\n\s+Error: .*)?)")


async def run_tests(site: Site, request: TestRequest) -> TestReport:
    files = site.part.files
    places = await in_thread(_places, files)
    wanted = [key for key, path in places.items() if compiled.is_selected(f"{path}::{key[1]}", request)]
    arguments = compiled.arguments_after(site.part.recipe.test, RUNNER)
    if request.targets:
        names = "|".join(sorted({name for _, name in wanted}))
        arguments = [f"-run=^({names})$", *sorted({f"./{folder}" for folder, _ in wanted} or {"./..."})]
    if request.is_guarded:
        await in_thread(_remove_models_tests, site, request)
    seconds = site.setup.seconds
    limit = min(seconds / 2, (request.seconds_per_test or 0) * max(len(wanted), 1))  # 0 leaves it to the sandbox
    # The build has run `go vet`.
    command = shlex.join(["go", "test", "-json", "-vet=off", f"-timeout={limit:g}s", *(arguments or ["./..."])])
    await _compile_tests(site, [word for word in arguments or () if word.startswith(".")] or ["./..."])
    outcome, log = await compiled.run_logged(site, command, seconds)
    report = await in_thread(lambda: _Events(files, places, log).report(was_stopped=bool(outcome.stopped)))
    if request.targets and not report.failures:
        report.deselected.extend(sorted({f"{places[key]}::{key[1]}" for key in wanted} - report.results.keys()))
    report = compiled.finished(report, RUNNER, outcome, request)
    return report.merged(await compiled.declared_test_failure(site, request, RUNNER))


async def _compile_tests(site: Site, packages: list[str]) -> None:
    """Into the project's cache, which their run may only read. A stale note that this was done only costs time."""
    if not (cache := own_cache(site)):
        return
    files = site.part.files
    code = await in_thread(lambda: {path: files[path] for path in files if path.endswith((".go", "go.mod"))})
    key = compiled.key_of(code, packages)
    note = Path(cache, key[:2], key)  # among Go's own entries, so that it is trimmed with them
    if not await in_thread(note.exists):
        listing = shlex.join(["go", "list", "-e", "-test", "-export", *packages])
        await run_compiler(site, f'{listing}; mkdir -p "$GOCACHE/{key[:2]}"; touch {shlex.quote(str(note))}')


def _places(files: Files) -> dict[tuple[str, str], str]:
    """The file of each test, by its folder and name."""
    paths = source.test_files(files)
    return {(source.folder_of(path), name): path for path in paths for name in source.tests_in(files[path])}


def _remove_models_tests(site: Site, request: TestRequest) -> None:
    """They share a binary with the user's, so their `TestMain`, or a name that both use, would have a say."""
    part, targets = site.part, {target.partition("::")[0] for target in request.targets}
    others = (path for path in part.files if path.endswith("_test.go") and path not in {*targets, *part.users_files})
    models = (path for path in others if source.tests_in(part.files[path]) or source.steers_tests(part.files[path]))
    site.draft.apply([Change(join(part.folder, path), None, None) for path in models])


class _Events:
    """A subtest counts towards its test."""

    def __init__(self, files: Files, places: dict[tuple[str, str], str], log: str) -> None:
        self._files, self._places = files, places
        module = re.search(r'(?m)^\s*module\s+"?([^\s"]+)', files.get("go.mod", ""))
        self._module = module[1] if module else "app"
        self._said: dict[tuple[str, str], list[str]] = defaultdict(list)  # by folder and test; "" for the package
        self._ends: dict[tuple[str, str], str] = {}
        self._building: list[str] = []
        for record in compiled.records_in(log):
            self._take({"Action": "build-output", "Output": f"{record}\n"} if isinstance(record, str) else record)

    def _take(self, event: dict[str, Any]) -> None:
        action, output, test = event.get("Action"), str(event.get("Output", "")), str(event.get("Test", ""))
        key = (str(event.get("Package", "")).removeprefix(self._module).strip("/"), test.partition("/")[0])
        if action == "build-output":
            self._building.append(output)
        elif action == "output" and not _FRAMING.match(output):
            self._said[key].append(output)
        elif action in ("run", *_OUTCOMES) and "/" not in test and self._ends.get(key) != "fail":
            self._ends[key] = str(action)

    def report(self, *, was_stopped: bool) -> TestReport:
        """A test that a limit of the whole run cut short is not known to be wrong."""
        ends = {key: end for key, end in self._ends.items() if not (was_stopped and end == "run")}
        results = [self._result(key, end) for key, end in ends.items() if key in self._places]
        explained = {source.folder_of(each.path) for each in results if each.outcome == "failed"}
        broken = [key[0] for key, end in self._ends.items() if not key[1] and end == "fail" and key[0] not in explained]
        output = "".join([*self._building, *(line for lines in self._said.values() for line in lines)])
        has_hung = any(each.has_hung for each in results)
        return TestReport(
            {each.node_id: each for each in results},
            [self._package_error(folder) for folder in broken],
            output=output,
            trouble=Trouble.TIMED_OUT if has_hung else None,
        )

    def _result(self, key: tuple[str, str], end: str) -> TestResult:
        """A test that began and never ended took its process down, or hung."""
        test, outcome = f"{self._places[key]}::{key[1]}", _OUTCOMES.get(end, "failed")
        if outcome == "passed":
            return TestResult(test, outcome)
        said = "".join(self._said[key] + (self._said[key[0], ""] if end == "run" else []))
        reason = _REASON.search(said)
        message = " ".join((reason[0] if reason else said).split()) if reason or end != "run" else "it never ended"
        frames = compiled.frames_in(said, self._files, key[0])
        has_hung = "panic: test timed out" in said
        return TestResult(test, outcome, "", clip(message, 1000), clip(said.strip(), 6000), frames, has_hung=has_hung)

    def _package_error(self, folder: str) -> TestResult:
        """Its id is a file of the package's tests, or else the package's folder."""
        said = "".join(self._said[folder, ""])
        test = next((path for key, path in self._places.items() if key[0] == folder), folder or ".")
        if re.search(r"\[(?:build|setup) failed\]", said):
            errors = compiler_errors("".join(self._building), self._files)
            error = next((each for each in errors if source.folder_of(each.path) == folder), errors[0])
            return error.stopping(error.path if error.path.endswith("_test.go") else test)
        frames = compiled.frames_in(said, self._files, folder)
        return TestResult(test, "error", "", said.strip().partition("\n")[0], clip(said.strip(), 6000), frames)
