"""What a run may not do to the files that it starts from: a template's locked ones, and anybody's tests."""

from dataclasses import replace

from graphwright.checks.tree import Files, Tree
from graphwright.editing.replies import UnusableReply
from graphwright.judge.guard import altered_inline_tests, altered_tests
from graphwright.new.derived import Completed, complete
from graphwright.new.plans import Plan
from graphwright.new.spec import Spec
from graphwright.toolchains.recipe import README


def why_locked(path: str, spec: Spec) -> str:
    """Empty if it is not. A file that the template's own .gitignore hides is never shown, so it is never replaced."""
    is_hidden = path in spec.template.files and path not in spec.existing
    return f"{path} is locked by the template" if is_hidden or spec.template.is_locked(path) else ""


def without_locked(plan: Plan, spec: Spec) -> Plan:
    files = [file for file in plan.files if not why_locked(file["path"], spec)]
    notes = [_note(why_locked(file["path"], spec)) for file in plan.files if file not in files]
    return replace(plan, files=files, notes=[*plan.notes, *notes])


def admitted(files: Files, spec: Spec) -> tuple[dict[str, str], list[str]]:
    """Those of a model's files that the template allows, and a note on each of the others."""
    kept, notes = {}, []
    for path, text in files.items():
        reason = why_locked(path, spec) or _why_tests_stay(path, text, spec)
        if not reason:
            kept[path] = text
        elif spec.existing.get(path) != text:
            notes.append(_note(reason))
    return kept, notes


def _why_tests_stay(path: str, text: str, spec: Spec) -> str:
    """Empty unless this text alters a template's tests, in a file that the requirement does not name."""
    is_guarded = path in spec.template.files and path not in spec.requirement
    if is_guarded and altered_tests(spec.existing, Tree.of({path: text}), [path]):
        return f"the template's tests in {path} may only be added to"
    return ""


def _note(reason: str) -> str:
    return f"{reason}, so the model's version is left out"


def completed(authored: Files, spec: Spec) -> Completed:
    """With the derived files, but for those that would change a template's README or a file that it locks."""
    project = complete(authored, spec)
    unasked = [path for path in project.derived if path in spec.template.files]
    dropped = {path for path in unasked if path == README or why_locked(path, spec)}
    files = {path: text for path, text in project.files.items() if path not in dropped}
    return replace(project, files=files, derived=[path for path in project.derived if path not in dropped])


def check_removals(spec: Spec) -> None:
    """Raise unless the plan may delete and move what it says."""
    removed, destinations = spec.removed, [new for _, new in spec.declared.get("move", ())]
    for path in removed:
        if reason := _why_it_stays(path, spec):
            raise UnusableReply(f"it cannot be deleted or moved: {reason}")
        if removed.count(path) > 1:
            raise UnusableReply(f"it cannot be deleted or moved: {path} is named twice")
    for path in destinations:
        if reason := why_locked(path, spec):
            raise UnusableReply(f"no file can be moved there: {reason}")
        if path in spec.existing or path in spec.user_tests or destinations.count(path) > 1:
            raise UnusableReply(f"no file can be moved there: {path} is taken")
    if both := [path for path in spec.declared.get("delete", ()) if spec.plans(path)]:
        raise UnusableReply(f"{both[0]} is both written and deleted")


def _why_it_stays(path: str, spec: Spec) -> str:
    if path not in spec.existing:
        return f"the project has no file {path}; name each file by its whole path"
    change = (spec.existing, Tree.of({}), [path])
    if path in spec.user_tests or altered_tests(*change) or altered_inline_tests(*change):
        return f"{path} belongs to the user's tests, which stay where they are"
    if path.endswith((".gitignore", ".dockerignore")):
        return f"{path} may be all that keeps a secret from being published"
    return why_locked(path, spec)
