"""From a requirement to a first attempt at the project."""

from collections.abc import Callable
from contextlib import aclosing
from dataclasses import replace

from graphwright import limits
from graphwright.checks.tree import Files
from graphwright.editing.replies import UnusableReply
from graphwright.errors import LimitError, UsageError
from graphwright.events import Event
from graphwright.models import Gateway, Profile, Session
from graphwright.new.derived import complete
from graphwright.new.planning_writer import PlanningWriter
from graphwright.new.plans import Plan
from graphwright.new.small.writer import SamplingWriter
from graphwright.new.spec import Spec
from graphwright.new.writer import Writer
from graphwright.state import FileArtifact, RunState


def writer_for(session: Session, profile: Profile, spec: Spec, report: Callable[[Event], None]) -> Writer:
    return (SamplingWriter if profile.small else PlanningWriter)(session, profile, spec, report)


def checked_requirement(requirement: object, *, may_be_empty: bool = False) -> str:
    if may_be_empty and (requirement is None or (isinstance(requirement, str) and not requirement.strip())):
        return ""
    if not isinstance(requirement, str) or not requirement.strip():
        raise UsageError("the requirement is empty: say what to build")
    if len(requirement) > limits.REQUIREMENT_CHARACTERS:
        raise LimitError(f"the requirement is past the limit of {limits.REQUIREMENT_CHARACTERS:,} characters")
    if any(character == "\0" or "\ud800" <= character <= "\udfff" for character in set(requirement)):
        raise UsageError("the requirement is not UTF-8 text")
    return requirement.strip()


def as_artifacts(files: Files) -> list[FileArtifact]:
    return [FileArtifact(path=path, content=content) for path, content in files.items()]


def as_files(artifacts: list[FileArtifact]) -> dict[str, str]:
    """Those that are text."""
    return {artifact["path"]: artifact["content"] for artifact in artifacts if "encoding" not in artifact}


def authored(state: RunState) -> dict[str, str]:
    """The best attempt, less what is derived from it."""
    return {path: text for path, text in as_files(state["files_to_write"]).items() if path not in state["derived"]}


def as_planned(spec: Spec, plan: Plan) -> Spec:
    return replace(spec, plan=plan.files, declared=plan.declared)


async def generate(
    gateway: Gateway, requirement: str, report: Callable[[Event], None] = lambda _: None
) -> list[FileArtifact]:
    """A project's files, neither checked nor written."""
    spec = Spec(checked_requirement(requirement))
    async with aclosing(writer_for(gateway.session(), await gateway.profile(), spec, report)) as writer:
        plan = await writer.plan()
        writer.spec = as_planned(spec, plan)
        await writer.write(plan.files, {})
    if writer.unwritten:  # nothing repairs it here, and a list of files cannot say that it lacks one
        raise UnusableReply("; ".join(writer.unwritten.values()))
    return as_artifacts(complete(plan.finished or writer.written, writer.spec).files)
