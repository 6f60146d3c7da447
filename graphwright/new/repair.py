"""Ask for another attempt at the files at fault. It is only a candidate until `verify` has ranked it."""

from graphwright.checks.tree import Files
from graphwright.concurrency import in_thread
from graphwright.editing.replies import UnusableReply, read_paths
from graphwright.errors import LimitError, ModelError
from graphwright.files import digest
from graphwright.judge import verdict
from graphwright.models import SharedBudgetError
from graphwright.new.doubtful_tests import failing_tests, file_of
from graphwright.new.fair_repairs import SortedChanges, is_upheld, sort_changes
from graphwright.new.generation import as_artifacts, as_files, authored
from graphwright.new.referee import ruling_on
from graphwright.new.services import Services
from graphwright.new.writer import Failure, Writer
from graphwright.nodes import notice
from graphwright.state import RunState


async def repair(services: Services, state: RunState) -> RunState:
    files = as_files(state["files_to_write"])
    failure = Failure(state["plan"], files, verdict.to_repair(state["checks"]), state["attempts"] + 1, state["setback"])
    update = RunState(attempts=failure.attempt)
    failed = ", ".join(check["name"] for check in failure.checks)
    notice(f"Repair {failure.attempt}, for: {failed}")
    async with services.keeping_work(state):
        writer = await services.writer(state)
        try:
            changed = await writer.repair(failure)
            if changed is None:
                update["stop_reason"] = "the model holds that the code is right"
            elif state["agreeing"] and changed.items() <= files.items():
                # Drawn again word for word. It counts once a sample that differs has shown that the server varies them.
                update["agreeing"] = state["agreeing"] + 1
            else:
                update.update(await _candidate(services, state, writer, failure, changed))
        except (UnusableReply, LimitError) as error:
            update["setback"] = str(error)
            await in_thread(services.run(state).log, "repair", outcome="refused", detail=str(error))
        except SharedBudgetError:
            raise
        except ModelError as error:
            update["stop_reason"] = str(error)
    return update | services.spending(state, writer.session.usage)


async def _candidate(services: Services, state: RunState, writer: Writer, failure: Failure, changed: Files) -> RunState:
    read_paths({**failure.files, **changed})  # refuses a new path that clashes with another
    changes = await in_thread(sort_changes, failure, changed, writer.spec)
    notes = await _settle(writer, failure, changes)
    if not changes.fair:
        raise UnusableReply("; ".join(changes.refusals) or "it changed nothing")
    for refusal in changes.refusals:
        await in_thread(services.run(state).log, "repair", outcome="refused", detail=refusal)
    existing = writer.spec.existing
    first_seen = {path: digest(existing.content(path)) for path in changes.fair if path in existing}
    return RunState(
        candidate=as_artifacts(authored(state) | changes.fair),
        candidate_notes=notes,
        baseline=first_seen | state["baseline"],
    )


async def _settle(writer: Writer, failure: Failure, changes: SortedChanges) -> list[str]:
    """Let the referee decide on changes to the model's own tests."""
    tests = [test for test in failing_tests(failure.checks) if file_of(test) in changes.disputed]
    wrong: dict[str, str] = {}
    if tests and (failure.setback or not changes.fair):  # a change to the code is first tried by itself
        wrong = await ruling_on(writer, failure.files, tests, some_pass=False)
    for path, content in changes.disputed.items():
        if is_upheld(failure, path, content, wrong):
            changes.fair[path] = content
        else:
            changes.refusals.append(f"no referee found wrong the tests that it changes in {path}, so they stand")
    return [f"{test} is corrected: {why}" for test, why in wrong.items() if file_of(test) in changes.fair]
