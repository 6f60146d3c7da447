"""The few files that are added to a model's own: a missing manifest or README, and the tests of the stated examples."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, count

from graphwright.checks.tree import Files, Tree
from graphwright.files.paths import join
from graphwright.new import readme
from graphwright.new.artifacts import artifacts_of
from graphwright.new.examples.reading import CommandExample
from graphwright.new.examples.test_file import EXAMPLES_HEADING, binding_examples, example_tests, starts_project
from graphwright.new.spec import Spec
from graphwright.new.user_tests import with_placed_tests
from graphwright.state import Check, RunState
from graphwright.toolchains.base import Part
from graphwright.toolchains.python.conventions import EXAMPLES_PATH
from graphwright.toolchains.python.entry import Entry, find_entry
from graphwright.toolchains.python.manifest import REQUIREMENTS
from graphwright.toolchains.python.requirements_txt import completed_requirements, with_users_lines
from graphwright.toolchains.recipe import README, Recipe, with_recipes
from graphwright.toolchains.registry import find_parts, part_of

_IGNORE_FILES = (".gitignore", ".dockerignore")
_EXAMPLES_FILE = re.compile(re.escape(EXAMPLES_PATH.removesuffix(".py")) + r"(_\d+)?\.py$")


@dataclass(frozen=True)
class Completed:
    files: dict[str, str]
    derived: list[str]  # those that are made afresh for each attempt
    recipe: Recipe  # of the part that is started first
    other_recipes: Sequence[Recipe] = ()
    user_tests: Files = field(default_factory=dict)  # where they now lie
    test_data: Mapping[str, bytes] = field(default_factory=dict)

    def as_state(self) -> RunState:
        update = RunState(
            derived=self.derived,
            set_up=_set_up(self.recipe),
            run_command=self.recipe.start,
            other_parts=[[*_set_up(recipe), recipe.start] for recipe in self.other_recipes],
        )
        if self.user_tests:
            update["user_tests"] = artifacts_of(self.user_tests, self.test_data)
        return update

    def with_addresses(self, checks: Sequence[Check]) -> "Completed":
        if README not in self.derived:
            return self
        return replace(self, files=self.files | {README: readme.with_addresses(self.files[README], checks)})


def _set_up(recipe: Recipe) -> list[str]:
    # What only the tests need is of no use to somebody who wants to run it.
    install = [step for step in recipe.install if not step.startswith("pip install pytest")]
    return [*([f"cd {shlex.quote(recipe.folder)}"] if recipe.folder else []), *install, *recipe.prepare]


def complete(authored: Files, spec: Spec) -> Completed:
    """The model's files with the user's tests and all that follows from them. None of the model's is rewritten."""
    given = {*spec.user_tests, *spec.test_data}
    authored = {path: text for path, text in authored.items() if path not in given}
    spec = with_placed_tests(spec, authored)
    authored = {path: text for path, text in authored.items() if path not in spec.test_data}
    files, derived = {**authored, **spec.user_tests}, []
    for path in authored:
        if path.endswith(_IGNORE_FILES) and path in spec.existing:
            files[path] = _with_users_patterns(spec.existing[path], files[path])
    parts, before = _parts(files, spec), dict(files)
    for part in _in_python(parts):
        files |= _examples(part, files, spec)
    if files != before:  # the examples' tests may import more
        parts, before = _parts(files, spec), dict(files)
    for part in _in_python(parts):
        path = join(part.folder, REQUIREMENTS)
        if path in files and path in spec.existing:
            files[path] = with_users_lines(spec.existing[path], files[path])
        elif path not in files and (text := _requirements(part, spec)):
            files[path] = text
            derived.append(path)
    if files != before:
        parts = _parts(files, spec)
    recipes = [replace(part.recipe, start=_start(part, authored, spec)) for part in parts]
    if text := readme.readme_for(files, spec, parts, recipes):
        if README not in files:
            derived.append(README)
        files[README] = text
    first, *others = [recipe for recipe in recipes if recipe.start] or [spec.recipe or Recipe()]
    return Completed(files, derived, first, others, spec.user_tests, spec.test_data)


def examples_in(files: Files, spec: Spec) -> list[str]:
    named = (path for path in files if _EXAMPLES_FILE.search(path) and path not in spec.user_tests)
    return [path for path in named if files[path].startswith(EXAMPLES_HEADING)]


def _parts(files: Files, spec: Spec) -> list[Part]:
    """Those that hold code of the model's."""
    texts = {**files, README: with_recipes(files[README], [])} if README in files and spec.recipe else files
    parts = find_parts(spec.with_files(texts), spec.existing, spec.requirement, spec.recipe)
    return [
        part
        for part in parts
        if any(part_of(parts, path) is part and part.toolchain.role(path, None) for path in files)
    ]


def _in_python(parts: Sequence[Part]) -> list[Part]:
    return [part for part in parts if part.toolchain.name == "python"]


def _examples(part: Part, files: Files, spec: Spec) -> dict[str, str]:
    own = part.files if "examples" in spec.declared else Tree.of(files).under(part.folder)
    tests = example_tests(spec.requirement, own, spec.declared.get("examples"))
    # An earlier run's examples are the user's tests by now.
    stem = join(part.folder, EXAMPLES_PATH).removesuffix(".py")
    names = chain([f"{stem}.py"], (f"{stem}_{number}.py" for number in count(2)))
    path = next(name for name in names if name not in spec.user_tests and spec.existing.get(name, tests) == tests)
    earlier = files.get(path, "")
    # An example stays even if its function goes, or a repair could pass by deleting that.
    earlier_count = earlier.count("\ndef test_") if earlier.startswith(EXAMPLES_HEADING) else 0
    return {path: tests} if tests and tests.count("\ndef test_") >= earlier_count else {}


def _requirements(part: Part, spec: Spec) -> str | None:
    plan_chose_pyproject = "packages" in spec.declared and "pyproject.toml" in part.files
    is_mentioned = REQUIREMENTS in spec.requirement and not plan_chose_pyproject
    is_asked_for = is_mentioned or spec.plans(join(part.folder, REQUIREMENTS))
    packages = spec.declared.get("packages", [])
    return completed_requirements(part.files, part.users_files, spec.trust, packages, is_asked_for=is_asked_for)


def _with_users_patterns(users: str, models: str) -> str:
    """A list of ignored files loses no line: one may be all that keeps a secret out of a commit."""
    theirs = set(users.splitlines())
    new = [line for line in models.splitlines() if line.strip() and line not in theirs]
    return "\n".join([*users.splitlines(), *new, ""]) if new else users


def _start(part: Part, authored: Files, spec: Spec) -> str:
    """For a script, a stated example shows more than its bare name does."""
    start = part.recipe.start
    if part.toolchain.name != "python" or spec.declared.get("run"):
        return start
    entry = find_entry(part.files)
    if entry is None or entry.is_server or not start.endswith(entry.command):
        return start
    if entry.kind == "library":
        return start.removesuffix(entry.command) + _models_library(entry, part, authored, spec).command
    for example in binding_examples(spec.requirement, spec.declared.get("examples")):
        if isinstance(example, CommandExample) and not example.stdin and starts_project(example, part.files):
            return start.removesuffix(entry.command) + shlex.join(["python", *example.arguments])
    return start


def _models_library(entry: Entry, part: Part, authored: Files, spec: Spec) -> Entry:
    """A module of the template's says little of what was asked for. Prefer one that the model added, or changed."""
    if join(part.folder, entry.path) not in spec.template.files:
        return entry
    added = {path: text for path, text in authored.items() if path not in spec.template.files}
    found = (find_entry(Tree.of(files).under(part.folder)) for files in (added, authored))
    return next((each for each in found if each and each.kind == "library"), entry)
