"""A change's new tests must fail without the change. Tests that pass either way prove nothing about it."""

from collections.abc import Awaitable, Callable, Collection
from functools import partial

from graphwright.checks import results
from graphwright.checks.tree import Files
from graphwright.concurrency import in_thread
from graphwright.files import Change
from graphwright.files.paths import is_within, join
from graphwright.new.spec import Spec
from graphwright.state import Check, Finding
from graphwright.toolchains.base import Role, Site, TestRequest
from graphwright.toolchains.registry import is_test_file, role_of


def new_behaviour_check(files: Files, spec: Spec) -> Callable[[Site], Awaitable[Check]] | None:
    """None unless a plan changes the user's code to do something new, and the user gave no proof of their own."""
    changed = {path: text for path, text in files.items() if spec.existing.get(path) != text}
    alters_code = any(path in spec.existing and role_of(path, text) is Role.SOURCE for path, text in changed.items())
    has_tests = any(is_test_file(file["path"]) for file in spec.plan)
    is_promised = bool(spec.declared.get("new_behaviour", has_tests and alters_code))
    is_due = spec.is_change and is_promised and not (spec.user_tests or spec.command)
    return partial(_without_the_change, changed, spec.template.files.keys()) if is_due else None


async def _without_the_change(changed: Files, given: Collection[str], site: Site) -> Check:
    part = site.part
    own = {part.own_path(path): text for path, text in changed.items() if is_within(path, part.folder)}
    code = [path for path, text in own.items() if role_of(path, text) is Role.SOURCE]
    tests = [path for path in part.toolchain.test_files(part.files) if path in own]
    is_tested_elsewhere = any(is_test_file(path) and not is_within(path, part.folder) for path in changed)
    if not code or set(tests) & set(code) or (is_tested_elsewhere and not tests):
        return results.skipped(results.NEW_BEHAVIOUR, "its tests cannot be run apart from the change")
    # A template's tests may be there to say what the model must write.
    tests += [
        path for path in part.toolchain.test_files(part.files) if join(part.folder, path) in given and path not in tests
    ]
    if not tests:
        return _unproven("no test is added for it: add one that fails without the change")
    before = part.users_files
    undone = [Change(join(part.folder, path), before.content(path) if path in before else None, None) for path in code]
    await in_thread(site.draft.apply, undone)
    report = await part.toolchain.test(site, TestRequest(tests))
    if report.failures or report.problem:
        return results.result(results.NEW_BEHAVIOUR, [], "its tests fail without the change")
    return _unproven("its tests also pass without the change: add one that runs what is new")


def _unproven(reason: str) -> Check:
    return results.result(results.NEW_BEHAVIOUR, [Finding(path="", message=reason)], reason.partition(":")[0])
