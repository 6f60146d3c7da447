"""The few files that are added to a model's own: a missing manifest or README, and the tests of the stated examples."""

import re
import shlex
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, count

from graphwright.checks.tree import Files, Tree, matching
from graphwright.files.paths import join
from graphwright.new.examples.reading import CommandExample
from graphwright.new.examples.test_file import EXAMPLES_HEADING, binding_examples, example_tests, starts_project
from graphwright.new.naming import project_name
from graphwright.new.spec import Spec
from graphwright.new.user_tests import placed_tests
from graphwright.phrases import fenced
from graphwright.state import Check, FileArtifact, RunState
from graphwright.toolchains.base import Part
from graphwright.toolchains.python.conventions import EXAMPLES_PATH
from graphwright.toolchains.python.entry import find_entry
from graphwright.toolchains.python.manifest import REQUIREMENTS
from graphwright.toolchains.python.requirements_txt import completed_requirements, with_users_lines
from graphwright.toolchains.recipe import README, Recipe, stored_recipes, with_recipes
from graphwright.toolchains.registry import find_parts, part_of

_QUOTED_CHARACTERS = 2000
_TITLE_CHARACTERS = 70
_SAY_NOTHING = ("main", "app", "cli", "server", "src", "run", "__main__")
_OPENING = re.compile(r"(?i)(?:(?:please|build|create|write|make|generate|me) +)*([^\W_](?:[\w '/+-]|\.(?=\w))*)")
_REQUIREMENT_HEADING = "\n## Requirement\n\n"
_SERVES = "serves at <"
_ANY_README = re.compile(r"(?i)readme(\.\w+)?")
_LISTS = (".gitignore", ".dockerignore")
_EXAMPLES_FILE = re.compile(re.escape(EXAMPLES_PATH.removesuffix(".py")) + r"(_\d+)?\.py$")


@dataclass(frozen=True)
class Completed:
    files: dict[str, str]
    derived: list[str]  # those that are made afresh for each attempt
    recipe: Recipe  # of the part that is started first
    other_recipes: Sequence[Recipe] = ()
    user_tests: Files = field(default_factory=dict)  # where they now lie

    def as_state(self) -> RunState:
        tests = [FileArtifact(path=path, content=text) for path, text in self.user_tests.items()]
        return (RunState(user_tests=tests) if tests else RunState()) | RunState(
            derived=self.derived,
            set_up=_set_up(self.recipe),
            run_command=self.recipe.start,
            other_parts=[[*_set_up(recipe), recipe.start] for recipe in self.other_recipes],
        )

    def with_addresses(self, checks: Sequence[Check]) -> "Completed":
        """A README of ours says where each server was seen to answer."""
        addresses = {command: url for check in checks for command, url in check.get("addresses", {}).items()}
        addresses = {command: url for command, url in addresses.items() if not re.search(r"[`\n]", command)}
        title, _, rest = self.files.get(README, "").partition("\n\n")
        if not (addresses and README in self.derived and _REQUIREMENT_HEADING in rest):
            return self
        rest = re.sub(rf"\A(?:- `.*` {_SERVES}.*\n)+\n", "", rest)  # an earlier run's
        lines = [f"- `{command}` {_SERVES}{url}>" for command, url in sorted(addresses.items())]
        return replace(self, files=self.files | {README: "\n".join([title, "", *lines, "", rest])})


def _set_up(recipe: Recipe) -> list[str]:
    # What only the tests need is of no use to somebody who wants to run it.
    install = [step for step in recipe.install if not step.startswith("pip install pytest")]
    return [*([f"cd {shlex.quote(recipe.folder)}"] if recipe.folder else []), *install, *recipe.prepare]


def complete(authored: Files, spec: Spec) -> Completed:
    """The model's files with the user's tests and all that follows from them. None of the model's is rewritten."""
    authored = {path: text for path, text in authored.items() if path not in spec.user_tests}
    spec = replace(spec, user_tests=placed_tests(spec.user_tests, spec.with_files({}), authored))
    files, derived = {**authored, **spec.user_tests}, []
    for path in (path for path in authored if path.endswith(_LISTS) and path in spec.existing):
        files[path] = _with_users_patterns(spec.existing[path], files[path])
    for part in _parts(files, spec):
        if part.toolchain.name == "python":
            files |= _examples(part, files, spec)
    for part in _parts(files, spec):
        path = join(part.folder, REQUIREMENTS)
        if part.toolchain.name != "python":
            continue
        if path in files and path in spec.existing:
            files[path] = with_users_lines(spec.existing[path], files[path])
        elif path not in files and (text := _requirements(part, spec)):
            files[path] = text
            derived.append(path)
    parts = _parts(files, spec)
    recipes = [replace(part.recipe, start=_start(part, spec)) for part in parts]
    if readme := _readme(files, spec, parts, recipes):
        derived += [] if README in files else [README]
        files[README] = readme
    first, *others = [recipe for recipe in recipes if recipe.start] or [spec.recipe or Recipe()]
    return Completed(files, derived, first, others, spec.user_tests)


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


def _examples(part: Part, files: Files, spec: Spec) -> dict[str, str]:
    own = part.files if "examples" in spec.declared else Tree.of(files).under(part.folder)
    tests = example_tests(spec.requirement, own, spec.declared.get("examples"))
    # An earlier run's examples are the user's tests by now.
    stem = join(part.folder, EXAMPLES_PATH).removesuffix(".py")
    names = chain([f"{stem}.py"], (f"{stem}_{number}.py" for number in count(2)))
    path = next(name for name in names if name not in spec.user_tests and spec.existing.get(name, tests) == tests)
    earlier = files.get(path, "")
    # An example stays even if its function goes, or a repair could pass by deleting that.
    if not tests or (
        earlier.startswith(EXAMPLES_HEADING) and tests.count("\ndef test_") < earlier.count("\ndef test_")
    ):
        return {}
    return {path: tests}


def _requirements(part: Part, spec: Spec) -> str | None:
    is_mentioned = REQUIREMENTS in spec.requirement and not (
        "packages" in spec.declared and "pyproject.toml" in part.files
    )
    is_asked_for = is_mentioned or spec.plans(join(part.folder, REQUIREMENTS))
    packages = spec.declared.get("packages", [])
    return completed_requirements(part.files, part.users_files, spec.trust, packages, is_asked_for=is_asked_for)


def _with_users_patterns(users: str, models: str) -> str:
    """A list of ignored files loses no line: one may be all that keeps a secret out of a commit."""
    theirs = set(users.splitlines())
    new = [line for line in models.splitlines() if line.strip() and line not in theirs]
    return "\n".join([*users.splitlines(), *new, ""]) if new else users


def _start(part: Part, spec: Spec) -> str:
    """For a script, a stated example shows more than its bare name does."""
    start = part.recipe.start
    entry = (
        find_entry(part.files) if part.toolchain.name == "python" and not (spec.recipe and spec.recipe.start) else None
    )
    if entry is None or entry.kind != "script" or not start.endswith(entry.command):
        return start
    for example in binding_examples(spec.requirement, spec.declared.get("examples")):
        if isinstance(example, CommandExample) and not example.stdin and starts_project(example, part.files):
            return start.removesuffix(entry.command) + shlex.join(["python", *example.arguments])
    return start


def _readme(files: Files, spec: Spec, parts: Sequence[Part], recipes: Sequence[Recipe]) -> str | None:
    """A README gets its block of commands added or brought up to date. Nothing else in it changes."""
    if not recipes or not spec.plan:
        return None
    if README in files:
        commands = [step for recipe in recipes for step in (*recipe.prepare, recipe.start)]
        lacks_one = spec.recipe and not all(command in with_recipes(files[README], []) for command in commands)
        return with_recipes(files[README], recipes) if lacks_one else None
    if README in spec.existing:
        text, stored = spec.existing[README], stored_recipes(spec.existing[README])
        merged = {**stored, **{(recipe.toolchain, recipe.folder): recipe for recipe in recipes}}
        updated = with_recipes(text, list(merged.values()))
        return updated if stored and spec.may_replace and updated != text else None
    # The requirement of a change describes no project.
    is_change = spec.is_change and (spec.removed or any(path in spec.existing for path in files))
    if is_change or matching(spec.with_files(files), _ANY_README):
        return None
    text = spec.requirement.strip()
    text = text if len(text) <= _QUOTED_CHARACTERS else f"{text[:_QUOTED_CHARACTERS]}…"
    quoted = "\n".join(f"> {line}".rstrip() for line in fenced(text).splitlines())
    has_parts = sum(bool(recipe.start) for recipe in recipes) > 1
    note = "\n\nIt has several parts. Start each in a terminal of its own." if has_parts else ""
    return with_recipes(f"# {_title(parts, spec.requirement)}{note}", recipes) + f"{_REQUIREMENT_HEADING}{quoted}\n"


def _title(parts: Sequence[Part], requirement: str) -> str:
    """The requirement's heading; else the program's name; else the requirement's first words, which hold no markup."""
    if heading := re.match(r"\s*# +(\S.{0,99})", requirement):
        return heading[1].strip()
    entry = find_entry(parts[0].files) if len(parts) == 1 else None
    name = entry.module.partition(".")[0] if entry and entry.kind != "django" else ""
    if name and name not in _SAY_NOTHING:
        return name
    opening = _OPENING.search(requirement[:500].replace("`", ""))
    words = textwrap.shorten(opening[1], _TITLE_CHARACTERS, placeholder="…") if opening else ""
    return words[:1].upper() + words[1:] if words.strip("…") else project_name(requirement)
