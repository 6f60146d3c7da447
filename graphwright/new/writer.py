"""What the graph asks of a model, whichever way suits that model."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import ClassVar, Literal

from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage

from graphwright.checks.results import PLANNED
from graphwright.checks.tree import Files
from graphwright.editing.edits import Edit
from graphwright.editing.framing import is_free_text
from graphwright.editing.replies import UnusableReply, check_whole, has_open_fence, is_prose, read_artifacts, read_body
from graphwright.editing.templates import render
from graphwright.events import Event, FileEvent
from graphwright.judge.verdict import score, status_of
from graphwright.models import ContextError, DeclinedError, Profile, Session
from graphwright.new.mends import import_mends
from graphwright.new.plans import Plan
from graphwright.new.spec import Spec
from graphwright.state import Check, PlannedFile
from graphwright.toolchains.python.manifest import REQUIREMENTS
from graphwright.toolchains.python.roles import is_source, is_test_module
from graphwright.toolchains.python.source import syntax_error
from graphwright.toolchains.registry import is_test_file, is_test_settings


@dataclass(frozen=True)
class Failure:
    """The best attempt so far, and what is wrong with it."""

    plan: Sequence[PlannedFile]
    files: Files
    checks: Sequence[Check]
    attempt: int  # the number of this repair, from 1
    setback: str = ""

    @property
    def unwritten(self) -> list[str]:
        """The planned files that the attempt lacks."""
        return self.named_by(PLANNED)

    def named_by(self, name: str) -> list[str]:
        """The files that the check of this name finds at fault."""
        return [each["path"] for check in self.checks if check["name"] == name for each in check["findings"]]

    def suspects(self) -> list[str]:
        """The files that a repair may change, those that findings name first."""
        named = [finding["path"] for check in self.checks for finding in check["findings"]]
        code = [path for path in self.files if is_source(path, self.files[path])]
        others = [path for path in self.files if not path.endswith(".md") and not is_test_settings(path)]
        broken_tests = [path for path in self.files if self.is_rewritable_test(path)]
        candidates = [
            path
            for path in [*named, *(code or others)]
            if self.files.get(path) and not is_test_file(path, self.files[path])
        ]
        return list(dict.fromkeys([*broken_tests, *candidates]))

    def is_rewritable_test(self, path: str) -> bool:
        """A test file that is not even Python, or was never written, judged nothing. Writing it weakens nothing."""
        is_missing = path not in self.files and is_test_module(path) and any(file["path"] == path for file in self.plan)
        is_void = is_missing or bool(syntax_error(self.files.get(path, "")))
        return path.endswith(".py") and is_test_file(path) and is_void


class Writer(ABC):
    repairs: ClassVar[int]  # how many attempts may follow the first
    is_doubted: ClassVar[bool] = False  # whether its code needs the further checks for weak models

    def __init__(self, session: Session, profile: Profile, spec: Spec, report: Callable[[Event], None]) -> None:
        self.session = session
        self.profile = profile
        self.spec = spec
        self.report = report
        self.written: dict[str, str] = {}  # filled as bodies arrive, so that a failure loses none of them
        self.unwritten: dict[str, str] = {}  # the files for which no reply was usable, and why
        self.planned_edits: Sequence[Edit] = ()  # those that the planner made, which may be another model
        self.notes: list[str] = []  # for the report

    @abstractmethod
    async def plan(self) -> Plan: ...

    @abstractmethod
    async def write(self, plan: Sequence[PlannedFile], current: Files) -> None:
        """Fill `written`. `current` holds those planned files that already exist."""

    @abstractmethod
    async def repair(self, failure: Failure) -> dict[str, str] | None:
        """The changed files, or None where the model holds that the code is right."""

    @abstractmethod
    async def wrong_tests(self, files: Files, failing: Sequence[str], some_pass: bool) -> dict[str, str]:
        """Those of its own failing tests that should be left out, each with the reason."""

    async def mends(self, files: Files) -> dict[str, str]:
        """What rules would change in an attempt that has failed. The checks then rank it against the attempt."""
        return await import_mends(files, self.spec)

    def is_vote(self, files: Files, checks: Sequence[Check]) -> bool:
        """Whether the next attempt at these files is an independent opinion on the tests that they fail."""
        return False

    def own_checks(self, files: Files) -> list[Check]:
        """Checks that only this kind of model needs."""
        return []

    async def aclose(self) -> None:  # noqa: B027
        """End any call that `plan` began and `write` did not finish."""

    def prefers(self, checks: Sequence[Check], best: Sequence[Check]) -> bool:
        """Whether an attempt replaces the best. Among failures a tie does: mending one fault uncovers the next."""
        return score(checks) > score(best) or (score(checks) == score(best) and status_of(best) == "failing")

    def reason_to_stop(self, attempts: int, checks: Sequence[Check]) -> str:
        return f"all {self.repairs} repairs are spent" if attempts >= self.repairs else ""

    def announce(self, path: str, stage: Literal["planned", "generating", "generated", "repairing"]) -> None:
        self.report(FileEvent(type="file", path=path, stage=stage))

    @contextmanager
    def writing(self, path: str) -> Iterator[None]:
        """One bad file does not end the run. A repair asks for it again."""
        self.announce(path, "generating")
        try:
            yield
        except (UnusableReply, DeclinedError, ContextError) as error:
            self.unwritten[path] = str(error)
        else:
            self.announce(path, "generated")

    def to_ask(self, plan: Sequence[PlannedFile]) -> list[str]:
        """The planned files that need the model."""
        paths = [file["path"] for file in plan if file["path"] not in self.spec.user_tests]
        given = set(empty_markers(plan))
        if any(map(is_source, paths)) and "packages" not in self.spec.declared:  # then the imports tell them
            given.add(REQUIREMENTS)
        return [path for path in paths if path not in given]


def empty_markers(plan: Sequence[PlannedFile]) -> dict[str, str]:
    """The files that a plan calls empty."""
    purposes = {file["path"]: file["purpose"].lower().strip(". ") for file in plan if not file["signatures"]}
    return {
        path: ""
        for path, purpose in purposes.items()
        if purpose == "empty" or (path.endswith("__init__.py") and "empty" in purpose)
    }


def messages(system: str, user: str) -> list[BaseMessage]:
    return [SystemMessage(system), HumanMessage(user)]


def prompt(name: str, /, **values: object) -> str:
    return render("graphwright.new", name, **values)


def read_files(text: str, path: str, old: Files, *, must_close: bool = False) -> dict[str, str]:
    """The file that was asked for, or all the files of a reply that is a JSON array of them."""
    artifacts = None if _may_quote_an_array(text, path) else read_artifacts(text)
    if artifacts:
        files = {file["path"]: file["content"] for file in artifacts}
    else:
        files = {path: read_body(text, path, must_close=must_close)}
    for name, content in files.items():
        check_whole(name, old.get(name, ""), content)
    return files


def _may_quote_an_array(text: str, path: str) -> bool:
    """A text or a JSON file may itself hold an array of files. Then that array does not name it."""
    if re.search(rf'"path"\s*:\s*"(\./)?{re.escape(path)}"', text):
        return False
    is_text = is_prose(path) or is_free_text(PurePosixPath(path))
    has_a_sample = "\n```" in text and not has_open_fence(text) and not text.lstrip().startswith("```json")
    return path.endswith(".json") or (is_text and (has_a_sample or bool(re.search("(?m)^(#|===)", text))))
