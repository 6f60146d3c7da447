"""The referee's call. It sees the requirement and the tests, and neither the code nor what it gave."""

from collections.abc import Sequence
from functools import partial

from langchain_core.messages import HumanMessage
from pydantic import BaseModel, ValidationError

from graphwright.checks.tree import Files
from graphwright.concurrency import in_thread
from graphwright.editing.asking import ask_for
from graphwright.editing.excerpts import excerpt
from graphwright.editing.replies import UnusableReply, explain, read_json
from graphwright.models import Request, Session
from graphwright.new.briefing import TEST_CHARACTERS, briefing, fitted
from graphwright.new.doubtful_tests import file_of, source_of, support_files
from graphwright.new.plans import TEXT, closed_object
from graphwright.new.spec import Spec
from graphwright.toolchains.registry import is_test_file

_RULING = closed_object(test=TEXT, reason=TEXT, is_wrong={"type": "boolean"})
_SCHEMA = closed_object(tests={"type": "array", "items": _RULING})
_MOST_TESTS = 20
_MOST_SUPPORT = 5


class _Ruling(BaseModel):
    test: str
    reason: str
    is_wrong: bool


class _Rulings(BaseModel):
    tests: list[_Ruling]


async def ask_for_ruling(
    session: Session, spec: Spec, files: Files, failing: Sequence[str], room: int
) -> dict[str, str]:
    """The tests that are wrong, each with the reason."""
    tests = [test for test in failing if _can_be_shown(files, test)][:_MOST_TESTS]
    if not tests:
        return {}
    paths = dict.fromkeys([*(file_of(test) for test in tests), *support_files(files)[:_MOST_SUPPORT]])
    subject = "\n".join(source_of(files, test) or test for test in tests)
    shown = {path: excerpt(_without_code(files, path, tests), subject, TEST_CHARACTERS) for path in paths}

    async def ask(room: int) -> dict[str, str]:
        question = await in_thread(partial(briefing, "referee", spec, room, subject, files=shown, tests=tests))
        return await ask_for(session, Request([HumanMessage(question)], schema=_SCHEMA), partial(_read, tests), tries=1)

    return await fitted(ask, room, len(spec.requirement))


def _can_be_shown(files: Files, test: str) -> bool:
    path, _, name = test.partition("::")
    return bool(source_of(files, test) or (name and path in files and is_test_file(path, files[path])))


def _without_code(files: Files, path: str, tests: Sequence[str]) -> str:
    """Of a source file that holds tests, as Rust's do, only those."""
    own = [source_of(files, test) or "" for test in tests if test.startswith(f"{path}::")]
    return "\n\n".join(own) if own and not is_test_file(path, files[path]) else files[path]


def _read(tests: Sequence[str], text: str) -> dict[str, str]:
    try:
        rulings = _Rulings.model_validate(read_json(text)).tests
    except ValidationError as error:
        raise UnusableReply(f"the ruling is not valid: {explain(error)}") from error
    return {
        each.test: f"a referee found it wrong: {each.reason}"
        for each in rulings
        if each.is_wrong and each.test in tests
    }
