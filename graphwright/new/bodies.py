"""One planned file from a capable model: a new one whole, and one that exists by anchored edits."""

from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath

from graphwright.checks.tree import Files, Tree, ending
from graphwright.editing.edits import Edit, apply_edits, read_reply
from graphwright.editing.excerpts import excerpt
from graphwright.editing.replies import UnusableReply, check_unabridged, checked_text, is_prose
from graphwright.editing.units import Unit, plain
from graphwright.editing.unseen import check_keeps_unseen
from graphwright.errors import UnsafePathError
from graphwright.judge.guard import altered_tests
from graphwright.new.spec import Spec
from graphwright.new.writer import read_files
from graphwright.state import PlannedFile
from graphwright.toolchains.registry import is_test_file

SHOWN_CHARACTERS = 16_000
_ADDED_TO_CHARACTERS = 4500  # of tests and documents, which a change mostly adds to
_SAMPLE_CHARACTERS = 2500


class LosesUsersWork(UnusableReply):
    """A reply would drop tests or text that the user wrote."""


def subject_of(file: PlannedFile) -> str:
    return "\n".join([file["path"], file["purpose"], *file["signatures"]])


def shown_part(file: PlannedFile, current: str, spec: Spec) -> str:
    path = file["path"]
    name = PurePosixPath(path).name
    is_named = name in spec.requirement or (name.startswith("README") and "readme" in spec.requirement.lower())
    is_added_to = (is_test_file(path) or is_prose(path)) and not is_named
    room = _ADDED_TO_CHARACTERS if is_added_to else SHOWN_CHARACTERS
    return excerpt(plain(current), f"{subject_of(file)}\n{spec.requirement[:2000]}", room)


def neighbour(file: PlannedFile, spec: Spec) -> dict[str, str]:
    """A sample of the user's style for a new file: the one beside it whose name is most like its own."""
    new = PurePosixPath(file["path"])
    alike = map(PurePosixPath, ending(spec.existing, new.suffix))
    beside = [path for path in alike if (path.parent, path.suffix) == (new.parent, new.suffix)]
    beside.sort(key=lambda path: (path.name[:4] != new.name[:4], path.name.startswith("_")))
    path = next((str(path) for path in beside if spec.existing[str(path)].strip()), None)
    return {path: excerpt(plain(spec.existing[path]), subject_of(file), _SAMPLE_CHARACTERS)} if path else {}


def is_unchanged(reply: str) -> bool:
    return reply.strip("`*. \n") == "UNCHANGED"


def read_changes(reply: str, paths: list[str], files: Tree, seen: Files) -> dict[str, str]:
    """The files that a reply edits or rewrites. One that names no file is about the only one of `paths`."""
    parts = [Unit(path, "", 1, text.count("\n"), text) for path, text in seen.items()]
    try:
        changed = read_reply(reply, [Unit(path, "", 1, 1, "") for path in paths], files.get, parts)
    except UnsafePathError as error:
        raise UnusableReply(str(error)) from error
    return {path: checked_text(path, text) for path, text in changed.items()}


def as_edited(edits: Sequence[Edit], current: str, spec: Spec) -> str:
    """One file with the planner's edits made."""
    path = edits[0].path
    new = checked_text(path, apply_edits(edits, {path: current}.get)[path])
    _check_kept(path, current, new, spec, is_edited=True)
    return new


def read_planned(file: PlannedFile, current: str, spec: Spec, reply: str) -> str | None:
    """None where a file that exists needs no change."""
    path = file["path"]
    if current and is_unchanged(reply):
        return None
    is_edited = bool(current) and "<<<<< SEARCH" in reply
    seen = shown_part(file, current, spec)
    files = (
        read_changes(reply, [path], Tree.of({path: current}), {path: seen})
        if is_edited
        else read_files(reply, path, {}, must_close=True)
    )
    if path not in files:
        raise UnusableReply(f"the reply does not hold {path}")
    new = files[path]
    if not new and (current.strip() or file["signatures"]):
        raise UnusableReply(f"the reply for {path} is empty")
    _check_kept(path, current, new, spec, is_edited=is_edited)
    if not is_edited:
        check_keeps_unseen(path, plain(current), new, seen)
    return new


def _check_kept(path: str, current: str, new: str, spec: Spec, *, is_edited: bool) -> None:
    """The user's tests and documents may lose text only where the requirement names their file."""
    check_unabridged(path, current, new)
    if not current or path in spec.requirement:
        return
    old = plain(current)
    if (
        is_test_file(path, old)
        and _kept_share(old, new) < 1
        and altered_tests(Tree.of({path: old}), Tree.of({path: new}))
    ):
        raise LosesUsersWork(f"the tests in {path} are the user's: add to them, and alter none")
    if is_prose(path) and not is_edited and _kept_share(old, new) < 0.5:
        raise LosesUsersWork(f"{path} would lose most of the user's text: change it by edits")


def _kept_share(old: str, new: str) -> float:
    before, after = (Counter(line.rstrip() for line in text.splitlines() if line.strip()) for text in (old, new))
    return (before & after).total() / before.total() if before else 1
