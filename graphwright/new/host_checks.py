"""The checks that a host program gives as callables. They run in its own process, on the project's text."""

import inspect
from collections.abc import AsyncIterable, Awaitable, Callable, Iterable, Mapping, Sequence
from functools import partial
from os import PathLike

from graphwright.checks import results
from graphwright.checks.tree import Files
from graphwright.concurrency import in_thread
from graphwright.errors import UsageError
from graphwright.phrases import name_some, shortened
from graphwright.state import Check, FileArtifact, Finding

Found = str | Mapping[str, object]
Answer = Found | Iterable[Found] | bool | None
HostCheck = Callable[[Files], Answer | Awaitable[Answer] | AsyncIterable[Found]]

_MESSAGE_CHARACTERS = 4000


class HostCheckError(UsageError):
    """A host's check raised, or gave something that is no finding."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.files_to_write: list[FileArtifact] = []  # the attempt that it was given


def listed_checks(
    checks: HostCheck | Iterable[HostCheck] | None, command: str | None, *, verify: bool
) -> list[HostCheck]:
    listed = list(checks) if isinstance(checks, Iterable) and not isinstance(checks, str) else [checks]
    if checks is not None and not all(map(callable, listed)):
        raise UsageError("checks must be functions of the project's files; a shell command goes in `check`")
    if (command or any(map(callable, listed))) and not verify:
        raise UsageError(f"{'a check command' if command else 'checks'} cannot run with verification off")
    return [check for check in listed if callable(check)]


async def run_host_checks(checks: Sequence[HostCheck], files: Files, others: Sequence[Check]) -> Check:
    """They count against a project and never prove it, as they need not run its code."""
    # A check that parses the files would raise, and end a run that a repair can still save.
    if any(check["findings"] for check in others if check["name"] in (results.SYNTAX, results.DATA)):
        return results.skipped(results.HOST, "they wait until every file parses", "doubt")
    findings, failed = [], []
    for check in checks:
        if found := await _findings_of(check, files):
            findings += found
            failed.append(_name(check))
    summary = f"{len(findings)} found by {name_some(failed)}" if failed else name_some(map(_name, checks))
    return results.result(results.HOST, findings, summary)


async def _findings_of(check: HostCheck, files: Files) -> list[Finding]:
    try:
        answer: object = await in_thread(check, files)
        if inspect.isawaitable(answer):
            answer = await answer
        if isinstance(answer, AsyncIterable):
            answer = [each async for each in answer]
        elif isinstance(answer, Iterable) and not isinstance(answer, str | bytes | Mapping):
            answer = await in_thread(list, answer)  # a generator does its work only now
    except (Exception, SystemExit) as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split()).removesuffix(":")
        raise HostCheckError(f"the check {_name(check)} raised {shortened(cause, 500)}") from error
    if answer is False:
        answer = inspect.getdoc(check) if inspect.isroutine(check) else None
        answer = answer or f"the check {_name(check)} is not met"
    if answer is None or answer is True or answer == "":
        return []
    return [_finding(check, each) for each in (answer if isinstance(answer, list) else [answer])]


def _finding(check: HostCheck, found: object) -> Finding:
    match {"message": found} if isinstance(found, str) else found:
        case {"message": str(message), **rest} if isinstance(path := rest.get("path") or "", str | PathLike):
            return Finding(path=str(path), message=shortened(message.strip(), _MESSAGE_CHARACTERS))
    expected = 'a finding is a string or {"path": text, "message": text}'
    raise HostCheckError(f"the check {_name(check)} gave {shortened(repr(found), 80)}, but {expected}")


def _name(check: object) -> str:
    return _name(check.func) if isinstance(check, partial) else getattr(check, "__name__", type(check).__name__)
