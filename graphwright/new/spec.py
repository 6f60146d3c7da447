"""What a project is asked to be, and the folder that it goes into."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from graphwright.checks.tree import Files, Tree
from graphwright.state import Declarations, PlannedFile
from graphwright.templates import Rendered
from graphwright.toolchains.packages import Trust
from graphwright.toolchains.recipe import Recipe

_NOT_CODE = re.compile(r"(?i)(^|/)(\.|licen[cs]e|readme)|\.(md|rst|txt)$")


@dataclass(frozen=True)
class Spec:
    requirement: str
    guidance: str = ""  # a skill's instructions
    user_tests: Files = field(default_factory=dict)
    test_data: Mapping[str, bytes] = field(default_factory=dict)  # what came with them and is not text
    command: str | None = None  # the user's `--check`
    existing: Tree = field(default_factory=lambda: Tree.of({}))  # the user's files in the target, and the template's
    may_replace: bool = False
    allow_packages: Collection[str] = ()
    plan: Sequence[PlannedFile] = ()  # empty where the model gave its files in one reply
    declared: Declarations = field(default_factory=Declarations)
    template: Rendered = field(default_factory=Rendered)
    from_template: Collection[str] = ()  # those of its files that the user's folder did not hold

    @property
    def trust(self) -> Trust:
        return Trust(f"{self.requirement}\n{self.guidance}", self.allow_packages)

    @property
    def recipe(self) -> Recipe | None:
        """The commands that the plan declares."""
        declared = self.declared
        recipe = Recipe(
            prepare=tuple(declared.get("prepare", ())), test=declared.get("test", ""), start=declared.get("run", "")
        )
        return None if recipe == Recipe() else recipe

    @property
    def is_change(self) -> bool:
        """Whether the folder holds a project, and the run may alter it."""
        return bool(self.template.files) or (self.may_replace and not all(map(_NOT_CODE.search, self.existing)))

    @property
    def is_scaffold(self) -> bool:
        """Whether there is a template, and no project of the user's beside it."""
        given = self.template.files
        return bool(given) and all(path in given or _NOT_CODE.search(path) for path in self.existing)

    @property
    def moves(self) -> dict[str, str]:
        """The old path of each file that the plan moves, by its new one."""
        return {new: old for old, new in self.declared.get("move", ())}

    @property
    def removed(self) -> list[str]:
        return removed_by(self.declared)

    @property
    def users_own(self) -> list[str]:
        """The files that the run may not change."""
        return [path for path in self.existing if not self.may_change(path)]

    def may_change(self, path: str) -> bool:
        """Whether this needs no consent that the run cannot get."""
        return self.may_replace or path not in self.existing or path in self.from_template

    def plans(self, path: str) -> bool:
        return any(file["path"] == path for file in self.plan)

    def with_files(self, files: Files) -> Tree:
        """The folder as it would be after the plan's moves and deletions, with these files."""
        moved = {new: self.existing.content(old) for new, old in self.moves.items()}
        written = {path: text.encode() for path, text in files.items()}
        return self.existing.with_changes({**dict.fromkeys(self.removed), **moved, **written})


def removed_by(declared: Declarations) -> list[str]:
    """The paths that a plan deletes or moves away."""
    return [*declared.get("delete", ()), *(old for old, _ in declared.get("move", ()))]
