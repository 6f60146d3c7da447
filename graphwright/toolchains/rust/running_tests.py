"""Runs `cargo test`. Cargo reports its build in JSON; stable Rust's test harness reports only in text."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from typing import Literal

from graphwright.checks.pytest_run import TestReport, TestResult
from graphwright.checks.tree import Files
from graphwright.concurrency import in_thread
from graphwright.sandbox import clip
from graphwright.toolchains import compiled
from graphwright.toolchains.base import Site, TestRequest
from graphwright.toolchains.rust import building, source
from graphwright.toolchains.rust.kept_builds import run_cargo

RUNNER = "cargo test"
_OUTCOMES: dict[str, Literal["passed", "failed", "skipped"]] = {"FAILED": "failed", "ignored": "skipped"}
_SUITE = re.compile(r"(?m)^ {3,5}(?:Running .* \((.*)\)|Doc-tests \S+)$")
_RESULT = re.compile(r"(?m)test (\S.*?)(?: - should panic)? \.\.\. (ok|FAILED|ignored)?")
_FAILURE = re.compile(r"(?ms)^---- (.*?) stdout ----\n(.*?)(?=^---- .* stdout ----$|^failures:$|\Z)")
_FAILED = re.compile(r"(?m)^failures:\n((?: {4}.*\n)+)\ntest result: FAILED")
_DOC_TEST = re.compile(r"(.*?) - (.*?) ?\(line (\d+)\).*")
_REASON = re.compile(r"(?s)panicked at [^\n]*\n(.*?)(?:\nnote: |\Z)")


async def run_tests(site: Site, request: TestRequest) -> TestReport:
    files = site.part.files
    arguments = compiled.arguments_after(site.part.recipe.test, RUNNER) or building.scope(files)
    if request.targets:
        arguments = [*building.scope(files), *_selecting(request, files)]
    # Cargo would drop its headings, which tell whose tests follow.
    arguments = [word for word in arguments if word not in ("-q", "--quiet", "--no-fail-fast", "--nocapture")]
    outcome, log = await run_cargo(site, ["test", building.JSON, "--no-fail-fast", *arguments], site.setup.seconds)
    report = await in_thread(_report, log, files, was_stopped=bool(outcome.stopped))
    report = compiled.finished(report, RUNNER, outcome, request)
    return report.merged(await compiled.declared_test_failure(site, request, RUNNER))


def _selecting(request: TestRequest, files: Files) -> list[str]:
    """Options that run at least the targets. The report then leaves out all others."""
    paths, _, names = zip(*(target.partition("::") for target in request.targets), strict=True)
    options = []
    if all(posixpath.dirname(path) == "tests" and path in files and "#[test]" in files[path] for path in paths):
        options = [f"--test={posixpath.basename(path).removesuffix('.rs')}" for path in dict.fromkeys(paths)]
    return [*options, "--", *names] if all(re.fullmatch(r"[\w:]+", name) for name in names) else options


def _report(log: str, files: Files, *, was_stopped: bool) -> TestReport:
    building_log, finished, running = log.partition('{"reason":"build-finished","success":true}')
    output = "\n".join(line for line in compiled.records_in(log) if isinstance(line, str))
    if not finished:
        if building.machine_lack(log) or "error" not in output:
            return TestReport(output=output)
        errors = {_stopped_file(each.path, files): each for each in reversed(building.compiler_errors(log, files))}
        return TestReport(collection_errors=[each.stopping(test) for test, each in errors.items()], output=output)
    roots = {posixpath.basename(path): target["src_path"] for path, target in building.executables(building_log)}
    results: dict[str, TestResult] = {}
    _, *suites = _SUITE.split(running)
    for executable, text in zip(suites[::2], suites[1::2], strict=True):
        root = roots.get(posixpath.basename(executable), "") if executable else None
        for each in (*_results(root, text, files), *_unfinished(root or "", text, files, was_stopped)):
            if each.node_id not in results or each.outcome in ("failed", "error"):  # a module may be in two targets
                results[each.node_id] = each
    return TestReport(results, output=output)


def _stopped_file(path: str, files: Files) -> str:
    """An error in a library stops every test."""
    return path if path in files and source.is_among_tests(path, files[path]) else "."


def _results(root: str | None, text: str, files: Files) -> Iterator[TestResult]:
    """Those of one test program, whose main file is `root`; None stands for a crate's examples in comments."""
    listing, _, details = text.partition("\nfailures:\n")
    ends = dict(_RESULT.findall(listing))
    ends |= {line.strip(): "FAILED" for names in _FAILED.findall(text) for line in names.splitlines()}
    said = dict(_FAILURE.findall(details))
    is_whole = "\ntest result: " in text
    ids = _doc_test_ids(list(ends)) if root is None else {name: _test_id(root, name, files) for name in ends}
    for name, end in ends.items():
        if not (end or is_whole):
            continue
        outcome = _OUTCOMES.get(end, "passed")  # with no ending, a child process printed over its "ok"
        detail = said.get(name, said.get(name.partition(" - compile")[0], "")).strip() if outcome == "failed" else ""
        reason = _REASON.search(detail)
        message = " ".join((reason[1] if reason else detail.partition("\n")[0]).split())
        frames = compiled.frames_in(detail, files)
        yield TestResult(ids[name], outcome, "", clip(message, 1000), clip(detail, 6000), frames)


def _unfinished(root: str, text: str, files: Files, was_stopped: bool) -> list[TestResult]:
    """Why a test program never came to its end. One that a limit of the whole run cut short may be right."""
    if not root or "\ntest result: " in text or not re.search(r"(?m)^running \d+ tests?$", text):
        return []
    detail, frames = clip(text.strip(), 6000), compiled.frames_in(text, files)
    if crash := re.search(r"thread '([^']+)'.* has overflowed its stack", text):
        return [TestResult(_test_id(root, crash[1], files), "error", "", "the stack overflowed", detail)]
    if not was_stopped:
        return [TestResult(root, "error", "", "its process ended before all its tests had run", detail, frames)]
    slow = re.findall(r"(?m)^test (\S+) has been running for over", text)
    hung = (name for name in slow if f"test {name} ... " not in text)
    return [TestResult(_test_id(root, name, files), "failed", "", "it hangs", detail, has_hung=True) for name in hung]


def _test_id(root: str, name: str, files: Files) -> str:
    """The file that a test's modules lead to, and its name within that file."""
    steps, folder = name.split("::"), posixpath.dirname(root)
    for depth in range(len(steps) - 1, 0, -1):
        module = posixpath.join(folder, *steps[:depth])
        for path in (f"{module}.rs", f"{module}/mod.rs"):
            if path in files and path != root and re.search(rf"\bmod\s+{re.escape(steps[0])}\s*;", files.get(root, "")):
                return "::".join([path, *steps[depth:]])
    return f"{root}::{name}"


def _doc_test_ids(names: list[str]) -> dict[str, str]:
    """Numbered in order, since an edit moves their lines."""
    ids, seen = {name: name for name in names}, Counter[str]()
    for found in sorted(filter(None, map(_DOC_TEST.fullmatch, names)), key=lambda each: int(each[3])):
        item = f"{posixpath.normpath(found[1])}::doc {found[2]}".strip()
        seen[item] += 1
        ids[found[0]] = f"{item} {seen[item]}"
    return ids
