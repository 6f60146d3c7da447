"""A capable model's repair: it sees the failures and the code, may look at more, and answers with edits."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from graphwright.checks import results
from graphwright.checks.tree import Files, Tree
from graphwright.concurrency import in_thread
from graphwright.editing import looking
from graphwright.editing.asking import ask_for
from graphwright.editing.excerpts import excerpt
from graphwright.editing.replies import UnusableReply, has_open_fence, is_prose
from graphwright.editing.repo_map import listing
from graphwright.models import Request, Session
from graphwright.new.bodies import SHOWN_CHARACTERS, is_unchanged, read_changes
from graphwright.new.briefing import briefing, fitted
from graphwright.new.placing import is_lock
from graphwright.new.spec import Spec
from graphwright.new.writer import Failure, messages, prompt
from graphwright.phrases import name_some
from graphwright.state import Finding
from graphwright.toolchains.registry import is_test_file

_CODE_CHARACTERS = 60_000
_LISTING_CHARACTERS = 3000
# A model's test may be wrong and an example misread. Any other check is not open to argument.
_ARGUABLE = (results.EXAMPLES, results.MODEL_TESTS, results.NEW_BEHAVIOUR)


async def ask_for_repair(session: Session, spec: Spec, failure: Failure, room: int) -> dict[str, str]:
    """Empty where the model holds that the code is right."""
    tree = spec.with_files(failure.files)
    must_pass = any(check["name"] not in _ARGUABLE for check in failure.checks)
    said = " ".join(
        f"{each['path']} {each.get('test', '')} {each['message']}"
        for check in failure.checks
        for each in check["findings"]
    )

    def request(room: int, shown: Files) -> Request:
        others = listing([path for path in tree if path not in shown], _LISTING_CHARACTERS, shown)
        question = prompt("repair", files=shown, others=others, failure=failure, must_pass=must_pass, alike=_alike)
        return Request(messages(briefing("repair_rules", spec, room // 2, said), question), sample=failure.attempt)

    async def ask(room: int) -> dict[str, str]:
        looks = looking.Looking(session, tree, min(looking.CHARACTERS, room // 4))
        shown = await in_thread(_relevant, failure, tree, said, min(_CODE_CHARACTERS, room // 2))
        # The model knows what a file of its own is for, and nothing of the user's is lost with it.
        known = {path: text for path, text in failure.files.items() if path not in spec.existing} | shown
        return await ask_for(looks, await in_thread(request, room, shown), partial(_read, failure, tree, known, looks))

    changed = await fitted(ask, room, 2 * max(len(spec.requirement), _CODE_CHARACTERS))
    if must_pass and not changed:
        raise UnusableReply("it changed nothing, and these checks must pass")
    return changed


def _alike(findings: Sequence[Finding]) -> dict[str, str]:
    """The first line of each message, with some of the places that give it."""
    places = defaultdict(list)
    for each in findings:
        places[each["message"].partition("\n")[0][:200]].append(each.get("test") or each["path"])
    return {message: name_some(named, 3) for message, named in places.items()}


def _read(failure: Failure, tree: Tree, known: Files, looks: looking.Looking, reply: str) -> dict[str, str]:
    if is_unchanged(reply):
        return {}
    if has_open_fence(reply) and not reply.rstrip().endswith(("```", "REPLACE")):
        raise UnusableReply("a fenced block is never closed, so it may be cut off")
    seen = dict(known)
    for unit in looks.shown:
        seen[unit.path] = f"{seen.get(unit.path, '')}\n{unit.text}"
    return read_changes(reply, failure.unwritten or failure.suspects(), tree, seen)


def _relevant(failure: Failure, tree: Tree, said: str, room: int) -> dict[str, str]:
    """As much of the code as is worth sending: the files at fault, the failing tests, then the rest of the attempt."""
    named = [each["path"] for check in failure.checks for each in check["findings"]]
    failing = [each.get("test", "").partition("::")[0] for check in failure.checks for each in check["findings"]]
    # A command's output is all that tells which of its tests failed, and some runners leave out the folder.
    tests = [path for path in failure.files if is_test_file(path) and path.rpartition("/")[2] in said]
    fixtures = [path for path in failure.files if path.endswith("conftest.py")]
    # The fault may lie in a template or a schema, which no traceback names.
    others = [path for path in failure.files if not (is_test_file(path) or is_prose(path) or is_lock(path))]
    tested = said + "".join(tree.get(path, "") for path in dict.fromkeys(failing[:5]))
    data = [path for path in failure.files if not is_lock(path) and path.rpartition("/")[2] in tested]
    shown = {}
    for path in dict.fromkeys([*named[:5], *failing[:5], *tests, *fixtures, *failure.suspects(), *data, *others]):
        if tree.get(path) and room > 1000:
            shown[path] = excerpt(tree[path], said, min(room, SHOWN_CHARACTERS))
            room -= len(shown[path])
    return shown
