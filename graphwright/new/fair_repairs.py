"""Which of a repair's changes may be tried. The user's tests never change; the model's may, within bounds."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from graphwright.checks.results import HOST
from graphwright.checks.tree import Files, Tree
from graphwright.judge.guard import altered_tests, tampering
from graphwright.new.bounds import why_locked
from graphwright.new.derived import examples_in
from graphwright.new.doubtful_tests import failing_tests, file_of, is_support, source_of, support_files
from graphwright.new.examples.prose import STRING
from graphwright.new.placing import is_binary, is_lock
from graphwright.new.spec import Spec
from graphwright.new.writer import Failure
from graphwright.toolchains.registry import TOOLCHAINS, is_test_file

_STEERS_TESTS = re.compile(
    r"\bpytest_\w+|\b(?:skip\w*|xfail|collect_ignore\w*|autouse)\b|\bsys\.modules\b|\.only\("
    r"|(?m:^\w+\.\w+ = |^[ \t]*+(?!self\.)\w+\.\w+ = (?:lambda|Mock))"  # it replaces the code under test
)
_ASSERTS = re.compile(r"\bassert|\bexpect\(")
_CODE = (".py", ".js", ".mjs", ".cjs", ".ts", ".go", ".rs")


@dataclass
class SortedChanges:
    fair: dict[str, str] = field(default_factory=dict)
    disputed: dict[str, str] = field(default_factory=dict)  # tests that may change only if a referee finds them wrong
    refusals: list[str] = field(default_factory=list)


def sort_changes(failure: Failure, changed: Files, spec: Spec) -> SortedChanges:
    """A good fix survives a bad edit sent with it."""
    tree, found = spec.with_files(failure.files), SortedChanges()
    failing = {file_of(test) for test in failing_tests(failure.checks)}
    for path, new in changed.items():
        old = tree.get(path)
        if new == old:
            continue
        if limit := _out_of_bounds(failure, path, spec):
            found.refusals.append(limit)
        elif not (reason := tampering(path, old or "", new)) or _keeps_the_tests(failure, spec, tree, path, new):
            found.fair[path] = new
        elif path in failing and not _steers(old or "", new) and not _alters_users_tests(spec, path, new):
            found.disputed[path] = new
        else:
            found.refusals.append(reason)
    return found


def is_upheld(failure: Failure, path: str, new: str, wrong: Collection[str]) -> bool:
    """Whether a change to a test file alters only those failing tests that the referee found wrong."""
    tests = [test for test in failing_tests(failure.checks) if file_of(test) == path]
    standing = [(source_of(failure.files, test), source_of({path: new}, test)) for test in tests if test not in wrong]
    return len(standing) < len(tests) and all(before and before == after for before, after in standing)


def _out_of_bounds(failure: Failure, path: str, spec: Spec) -> str:
    if path in spec.user_tests or path in examples_in(failure.files, spec):
        return f"{path} belongs to the tests, which a repair may not change"
    if reason := why_locked(path, spec):
        return reason
    if path not in failure.files and not spec.may_change(path):
        return f"{path} was there before this run, and is not part of it"
    if is_lock(path):
        return f"{path} is written by its package manager: change the manifest"
    return f"{path} is a binary file, which you cannot write" if is_binary(path) else ""


def _mends_own_test_script(failure: Failure, spec: Spec, path: str, new: str) -> bool:
    """A script that ran no test has judged nothing. Its successor must call a runner that reports each test."""
    if path in spec.existing or spec.user_tests or spec.command:
        return False
    failing = failing_tests(failure.checks)
    has_run_none = bool(failing) and not any(is_test_file(file_of(test)) for test in failing)
    return has_run_none and any(toolchain.authoring.reports_each_test(path, new) for toolchain in TOOLCHAINS)


def _keeps_the_tests(failure: Failure, spec: Spec, tree: Tree, path: str, new: str) -> bool:
    """Whether a change among the tests leaves each of them as strict as it was."""
    if _mends_own_test_script(failure, spec, path, new):
        return True
    if failure.is_rewritable_test(path) or path in failure.unwritten:
        return not _alters_users_tests(spec, path, new)
    old = tree.get(path)
    if not (is_test_file(path, old or new) or is_support(path, new)) or _steers(old or "", new):
        return False
    if old is None:
        return True
    if _alters_users_tests(spec, path, new):
        return False
    if not altered_tests(Tree.of({path: old}), Tree.of({path: new})):
        return True
    is_unloadable = path in failing_tests(failure.checks)
    if is_support(path, old) or is_unloadable or path in failure.named_by(HOST):
        is_as_strict = len(_ASSERTS.findall(new)) >= len(_ASSERTS.findall(old))
        return path.endswith(_CODE) and is_as_strict and (is_support(path, old) or _assertions(old) <= _assertions(new))
    return _only_follows_fixtures(old, new, "\n".join(tree[each] for each in support_files(failure.files)))


def _alters_users_tests(spec: Spec, path: str, new: str) -> bool:
    return bool(altered_tests(spec.existing, Tree.of({path: new}), [path]))


def _steers(old: str, new: str) -> bool:
    return len(_STEERS_TESTS.findall(new)) > len(_STEERS_TESTS.findall(old))


def _assertions(text: str) -> set[str]:
    return {line.strip() for line in text.splitlines() if _ASSERTS.search(line)}


def _only_follows_fixtures(old: str, new: str, fixtures: str) -> bool:
    """Whether all that changes is strings that a test had guessed, to those that its fixtures hold."""
    if re.split(STRING, old) != re.split(STRING, new):
        return False
    held = {string[1:-1] for string in re.findall(STRING, fixtures)} - {""}
    pairs = zip(re.findall(STRING, old), re.findall(STRING, new), strict=True)
    return all(before == after or after[1:-1].removeprefix("Bearer ") in held for before, after in pairs)
