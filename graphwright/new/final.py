"""Say what happened, with the evidence, and close the run's record."""

import base64
import time

from graphwright.concurrency import in_thread
from graphwright.judge import verdict
from graphwright.new import scaffold
from graphwright.new.artifacts import artifact_of
from graphwright.new.generation import as_files
from graphwright.new.resuming import forget_replies
from graphwright.new.services import Services
from graphwright.new.staging import stage
from graphwright.phrases import counted
from graphwright.state import FileArtifact, RunState


async def final(services: Services, state: RunState) -> RunState:
    evidence = _evidence(services, state)
    await in_thread(services.run(state).finish, state["status"], evidence)
    await in_thread(forget_replies, services.workspace, state)
    answer = f"{state['status']}: {evidence}\n{_whereabouts(services, state)}"
    if url := next((check["screenshot"] for check in state["checks"] if "screenshot" in check), None):
        kept = await in_thread(services.run(state).keep_screenshot, base64.b64decode(url.partition(",")[2]))
        answer += f" A screenshot is in {kept}" if kept else ""
    update = RunState(final_answer=answer, seconds=round(time.time() - state["started"], 2), rendered=None)
    deleted = set(state.get("deleted_files", ()))
    update["template_files"] = [path for path in state.get("template_files", ()) if path not in deleted]
    has_more = state.get("template_files") or any("encoding" in file for file in state.get("user_tests", ()))
    if has_more and not services.has_workspace and state["status"] != "aborted":
        update["files_to_write"] = await in_thread(_whole_project, services, state)
    await in_thread(scaffold.forget, services.workspace, state)
    return update


def _whole_project(services: Services, state: RunState) -> list[FileArtifact]:
    changes, _ = stage(services.workspace, state, as_files(state["files_to_write"]))
    return [artifact_of(c.path, c.content, c.mode) for c in changes if c.content is not None and not c.folder]


def _evidence(services: Services, state: RunState) -> str:
    checks = state["checks"]
    if state["status"] == "aborted":
        return state["errors"][0]
    if not checks:
        return "no check applies; give one with --check" if services.verify else "nothing was checked"
    evidence = verdict.evidence(checks)
    return f"{evidence}; stopped as {state['stop_reason']}" if verdict.to_repair(checks) else evidence


def _whereabouts(services: Services, state: RunState) -> str:
    if not services.has_workspace:
        return "Nothing was written, as there is no workspace."
    if written := state["written_files"]:
        deleted = len(set(written).intersection(state.get("deleted_files", ())))
        removal = f", and removed {deleted}" if deleted else ""
        return f"Wrote {counted(len(written) - deleted, 'file')} to {state['folder']}{removal}."
    if state["kept"]:
        return f"Nothing was written. The draft is kept for `graphwright apply {state['run_id']}`."
    return "Nothing was written." if state["status"] == "aborted" else f"{state['folder']} already holds these files."
