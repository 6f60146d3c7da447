"""What Go and Rust share: their compilers' launchers and errors, their test runs, and starting a binary."""

import hashlib
import json
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from graphwright.checks.node_ids import is_within
from graphwright.checks.pytest_run import TestReport, TestResult, Trouble
from graphwright.checks.pytest_run.report import Frame
from graphwright.checks.results import DEPENDENCIES, SMOKE, result, skipped, with_addresses
from graphwright.checks.starting import Started, start_program
from graphwright.checks.tree import Files
from graphwright.concurrency import in_thread
from graphwright.files import Folder
from graphwright.files.logins import without_logins
from graphwright.phrases import name_some
from graphwright.sandbox import Outcome, clip
from graphwright.sandbox.process import Launch, scratch_folder, supervise
from graphwright.sandbox.programs import toolchains
from graphwright.settings import cache_folder
from graphwright.state import Check, Finding, Gap
from graphwright.toolchains.base import Site, TestRequest
from graphwright.toolchains.cache import Cache
from graphwright.toolchains.command import as_report
from graphwright.toolchains.packages import normal_name, not_vouched_for, well_known
from graphwright.toolchains.settings import is_setting

BUILD_SECONDS = 900
MOST_BINARIES = 8
_KEPT_ENTRIES, _KEPT_BYTES = 32, 8 * 1024**3
_LOG_BYTES = 200 * 1024**2
_PLACE = re.compile(r"([\w./-]+\.(?:go|rs)):(\d+)")
_PANIC = re.compile(r"(?m)^(?:panic: |fatal error: |.*http: panic serving |thread '.*panicked at .*\n).*")
_WANTS_INPUT = re.compile(r"(?i)index out of (?:range|bounds)|`None` value|NotPresent|no such file|usage|argument")
_READS_ARGUMENTS = re.compile(r"\bos\.Args\b|\bflag\.Arg|\bargs(?:_os)?\(\)|\benv::var\b")


class NotInstalled(Exception):
    """Ends an installation with the check that says why."""

    def __init__(self, check: Check) -> None:
        self.check = check

    @classmethod
    def fault(cls, path: str, message: str) -> "NotInstalled":
        return cls(result(DEPENDENCIES, [Finding(path=path, message=message)]))

    @classmethod
    def lack(cls, reason: str, gap: Gap = "machine") -> "NotInstalled":
        return cls(skipped(DEPENDENCIES, reason, gap))

    @classmethod
    def unvouched(cls, paths: Mapping[str, str]) -> "NotInstalled":
        """`paths` holds the file that names each package."""
        findings = [Finding(path=path, message=not_vouched_for(name), package=name) for name, path in paths.items()]
        return cls(result(DEPENDENCIES, findings))

    @classmethod
    def from_elsewhere(cls, name: str, path: str, *, is_users: bool) -> "NotInstalled":
        reason = f"{name} comes from a URL or an outside path, which is never followed"
        if is_users:
            return cls.lack(reason, "doubt")
        return cls(result(DEPENDENCIES, [Finding(path=path, message=f"{reason}: name a release", package=name)]))


@dataclass(frozen=True)
class Diagnostic:
    """One error of a compiler."""

    path: str
    line: int
    message: str

    def finding(self) -> Finding:
        return Finding(path=self.path, message=f"line {self.line}: {self.message}" if self.line else self.message)

    def stopping(self, test: str) -> TestResult:
        """As the reason why a file of tests could not run."""
        headline = self.message.partition("\n")[0]
        frames = (Frame(self.path, self.line, ""),) if self.path else ()
        place = f"{self.path}:{self.line}: " if self.path else ""
        return TestResult(test, "error", "", f"it does not compile: {place}{headline}", self.message, frames)


def cache_of(name: str) -> Cache:
    return Cache(cache_folder() / name, _KEPT_ENTRIES, _KEPT_BYTES)


def key_of(*identity: object) -> str:
    return hashlib.sha256(json.dumps(identity, sort_keys=True, default=str).encode()).hexdigest()[:16]


def version_of(text: str) -> tuple[int, ...]:
    found = re.search(r"\d+(?:\.\d+)*", text)
    return tuple(map(int, found[0].split("."))) if found else ()


def packages_summary(names: Iterable[str], toolchain: str) -> str:
    listed = sorted(set(names))
    rare = [name for name in listed if well_known(toolchain).isdisjoint([name.lower(), normal_name(name)])]
    return (name_some(listed) or "none needed") + (f"; not well known: {name_some(rare)}" if rare else "")


def write_launcher(path: Path, first: str, program: Path) -> Path:
    """A stand-in for `program` on a run's PATH, so that a user's own command gets the caches too."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'#!/bin/sh\n{first}\nexec {shlex.quote(str(program))} "$@"\n', encoding="utf-8")
    path.chmod(0o755)
    return path


async def run_outside(command: Sequence[str], cwd: Path, variables: Mapping[str, str]) -> Outcome:
    """With the network. Only for a command that runs no package's code, in a folder that no project wrote."""
    async with scratch_folder() as scratch:
        return await supervise(Launch(command), cwd=cwd, scratch=scratch, variables=variables, seconds=BUILD_SECONDS)


def complaint(outcome: Outcome) -> str:
    """A tool's error on one line, with no password in it."""
    lines = (line for line in outcome.stderr.splitlines() if not re.match(r"(?i)\s*(?:go: )?download(ing|ed) ", line))
    return clip(without_logins(" ".join(" ".join(lines).split())), 800).replace("\n", " ")


def compiled_in(site: Site) -> Path:
    """The part's folder at a path that all drafts share, if the sandbox has one, since a build holds its paths."""
    return (site.setup.sandbox.fixed_place or site.draft.root) / site.part.folder


async def run_logged(
    site: Site,
    command: str,
    seconds: float = BUILD_SECONDS,
    *,
    readable: Sequence[Path] = (),
    writable: Sequence[Path] = (),
) -> tuple[Outcome, str]:
    """A command's outcome and its whole output, which an `Outcome` would cut."""
    programs, variables = await in_thread(toolchains)
    folder = compiled_in(site)
    async with scratch_folder() as scratch:
        outcome = await site.setup.sandbox.run(
            ["/bin/sh", "-c", f'exec >"$0" 2>&1; cd "$1" || exit; {command}', str(scratch / "log"), str(folder)],
            cwd=site.cwd,
            writable=[site.draft.root, scratch, *writable],
            environment=site.environment,
            readable=[*programs, *readable],
            variables={**variables, "CI": "1", **site.variables},
            seconds=seconds,
        )
        is_readable = await in_thread(lambda: (scratch / "log").is_file() and _size(scratch / "log") <= _LOG_BYTES)
        log = await in_thread(Folder(scratch).read, "log", _LOG_BYTES) if is_readable else b""
    return outcome, (log.decode(errors="replace") + outcome.stderr).replace(f"{folder}/", "")


def _size(path: Path) -> int:
    return path.stat().st_size


def records_in(log: str) -> Iterator[dict[str, Any] | str]:
    """Each line: as an object if it is one in JSON, else as it is."""
    for line in log.split("\n"):
        try:
            yield json.loads(line) if line.startswith('{"') else line
        except (ValueError, RecursionError):
            yield line


def frames_in(output: str, files: Files, folder: str = "") -> tuple[Frame, ...]:
    """The project's lines that an output names, outermost first. A bare file name is looked for in `folder`."""
    places = ((path.removeprefix("./"), int(line)) for path, line in _PLACE.findall(output))
    known = ((f"{folder}/{path}" if f"{folder}/{path}" in files else path, line) for path, line in places)
    return tuple(Frame(path, line, "") for path, line in reversed(dict.fromkeys(known)) if path in files)


def arguments_after(command: str, program: str) -> list[str] | None:
    """None unless the command is just `program` with plain arguments."""
    if re.search(r"[;&|<>$`#\n]", command) or not f"{command} ".startswith(f"{program} "):
        return None
    try:
        return shlex.split(command.removeprefix(program))
    except ValueError:
        return None


def is_selected(test: str, request: TestRequest) -> bool:
    def is_in(targets: Sequence[str]) -> bool:
        return any(is_within(test, each) for each in targets)

    return (not request.targets or is_in(request.targets)) and not is_in(request.without)


def finished(report: TestReport, runner: str, outcome: Outcome, request: TestRequest) -> TestReport:
    """The tests that were asked for. The exit code has the last word, as a test can print anything."""
    trouble, problem = report.trouble, report.problem
    if outcome.stopped:
        trouble = Trouble.TIMED_OUT if outcome.timed_out else Trouble.BROKEN
        problem = f"{runner} was {outcome.stopped}."
    elif outcome.exit_code and not (report.failures or problem):
        last_words = " ".join(report.output.strip().splitlines()[-3:])
        trouble, problem = Trouble.BROKEN, f"{runner} exited with code {outcome.exit_code}: {clip(last_words, 400)}"
    return replace(
        report,
        results={test: each for test, each in report.results.items() if is_selected(test, request)},
        trouble=trouble,
        problem=problem,
        output=clip(report.output, 20_000),
        exit_code=outcome.exit_code,
        refused_tcp=outcome.refused_tcp,
    )


async def declared_test_failure(site: Site, request: TestRequest, runner: str) -> TestReport:
    """A recipe's own test command, such as `make test`, must pass too, though only the runner tells of single tests."""
    command = site.part.recipe.test
    if request.targets or request.without or not command or arguments_after(command, runner) is not None:
        return TestReport()
    report = as_report(command, await site.run(command), site.draft.root)
    return report if report.failures else TestReport()


async def start_binaries(site: Site, commands: Mapping[str, str]) -> Check:
    """`commands` holds what to run, by the command that a user would type for it."""
    recipe, findings, unseen, served = site.part.recipe, [], [], []
    addresses: dict[str, str] = {}
    for step in recipe.prepare:
        if not is_setting(step) and (outcome := await site.run(step)).exit_code and recipe.is_declared:
            said = clip((outcome.stdout + outcome.stderr).strip(), 1500)
            return result(SMOKE, [Finding(path="", message=f"`{step}` fails\n{said}")])
    for shown, command in commands.items():
        started = await start_program(
            site.setup.sandbox, site.environment, command, site.cwd, site.draft.root, variables=site.variables
        )
        output = started.output.replace(f"{compiled_in(site)}/", "")
        output = output.replace(f"{site.part.folder}/", "") if site.part.folder else output
        fault = _fault_of(site, started, output)
        if (fault or started.exit_code) and (need := site.absent_need(output, started.refused_tcp)):
            unseen.append(f"`{shown}` needs {need}")
        elif fault:
            frames = frames_in(output, site.part.files)
            message = f"`{shown}` {fault}\n{clip(output.strip(), 1500)}".strip()
            findings.append(Finding(path=frames[-1].path if frames else "", message=message))
        else:
            served.append(f"`{shown}` {'answers' if any(started.pages.values()) else 'starts'}")
            addresses |= started.addresses(shown)
    if unseen and not findings:
        return skipped(SMOKE, "; ".join(unseen))
    return with_addresses(result(SMOKE, findings, "" if findings else "; ".join(served)), addresses)


def _fault_of(site: Site, started: Started, output: str) -> str:
    """A program may fairly fail for want of input, and some do so by a panic."""
    if started.errors:
        return f"gives 500 for GET {next(iter(started.errors))}"
    panic = _PANIC.search(output)
    if panic and (started.exit_code or started.pages):
        files = site.part.files
        is_guess = not site.part.recipe.is_declared and _WANTS_INPUT.search(panic[0])
        lacks_arguments = is_guess and any(_READS_ARGUMENTS.search(files[f.path]) for f in frames_in(output, files))
        if started.pages or not (started.read_input or lacks_arguments):
            return f"crashes: {' '.join(panic[0].split())}"
    elif started.exit_code and started.pages:
        return f"ends with code {started.exit_code} while serving"
    elif started.exit_code and 125 < started.exit_code < 160:  # not started, or ended by a signal
        return f"ends with code {started.exit_code}"
    return ""
