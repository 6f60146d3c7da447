"""A project's README: the one that we write where there is none, and the block of commands in any other."""

import re
import textwrap
from collections.abc import Sequence

from graphwright.checks.tree import Files, matching
from graphwright.new.naming import project_name
from graphwright.new.spec import Spec
from graphwright.phrases import fenced
from graphwright.state import Check
from graphwright.toolchains.base import Part
from graphwright.toolchains.python.entry import find_entry
from graphwright.toolchains.recipe import README, Recipe, stored_recipes, with_recipes

_QUOTED_CHARACTERS = 2000
_TITLE_CHARACTERS = 70
_GENERIC_NAMES = ("main", "app", "cli", "server", "src", "run", "__main__")
_OPENING = re.compile(r"(?i)(?:(?:please|build|create|write|make|generate|me) +)*([^\W_](?:[\w '/+-]|\.(?=\w))*)")
_REQUIREMENT_HEADING = "\n## Requirement\n\n"
_SERVES = "serves at <"
_ANY_README = re.compile(r"(?i)readme(\.\w+)?")


def readme_for(files: Files, spec: Spec, parts: Sequence[Part], recipes: Sequence[Recipe]) -> str | None:
    """None where there is nothing to write. Of a README that exists, only the block of commands changes."""
    if not recipes or not spec.plan:
        return None
    if README in files:
        return _with_missing_commands(files[README], recipes) if spec.recipe else None
    if README in spec.existing:
        return _with_newer_commands(spec.existing[README], recipes) if spec.may_replace else None
    # The requirement of a change describes no project.
    is_change = spec.is_change and (spec.removed or any(path in spec.existing for path in files))
    if is_change or matching(spec.with_files(files), _ANY_README):
        return None
    return _new_readme(spec.requirement, parts, recipes)


def with_addresses(readme: str, checks: Sequence[Check]) -> str:
    """A README that we wrote says where each server was seen to answer."""
    addresses = {command: url for check in checks for command, url in check.get("addresses", {}).items()}
    addresses = {command: url for command, url in addresses.items() if not re.search(r"[`\n]", command)}
    title, _, rest = readme.partition("\n\n")
    if not addresses or _REQUIREMENT_HEADING not in rest:
        return readme
    rest = re.sub(rf"\A(?:- `.*` {_SERVES}.*\n)+\n", "", rest)  # an earlier run's
    lines = [f"- `{command}` {_SERVES}{url}>" for command, url in sorted(addresses.items())]
    return "\n".join([title, "", *lines, "", rest])


def _with_missing_commands(models: str, recipes: Sequence[Recipe]) -> str | None:
    prose = with_recipes(models, [])
    commands = [step for recipe in recipes for step in (*recipe.prepare, recipe.start)]
    return None if all(command in prose for command in commands) else with_recipes(models, recipes)


def _with_newer_commands(users: str, recipes: Sequence[Recipe]) -> str | None:
    """The user's README gets no block that it did not have."""
    stored = stored_recipes(users)
    merged = stored | {(recipe.toolchain, recipe.folder): recipe for recipe in recipes}
    updated = with_recipes(users, list(merged.values()))
    return updated if stored and updated != users else None


def _new_readme(requirement: str, parts: Sequence[Part], recipes: Sequence[Recipe]) -> str:
    text = requirement.strip()
    if len(text) > _QUOTED_CHARACTERS:
        text = f"{text[:_QUOTED_CHARACTERS]}…"
    quoted = "\n".join(f"> {line}".rstrip() for line in fenced(text).splitlines())
    opening = f"# {_title(parts, requirement)}"
    if sum(bool(recipe.start) for recipe in recipes) > 1:
        opening += "\n\nIt has several parts. Start each in a terminal of its own."
    return f"{with_recipes(opening, recipes)}{_REQUIREMENT_HEADING}{quoted}\n"


def _title(parts: Sequence[Part], requirement: str) -> str:
    """The requirement's heading; else the program's name; else the requirement's first words, which hold no markup."""
    if heading := re.match(r"\s*# +(\S.{0,99})", requirement):
        return heading[1].strip()
    entry = find_entry(parts[0].files) if len(parts) == 1 else None
    name = entry.module.partition(".")[0] if entry and entry.kind != "django" else ""
    if name and name not in _GENERIC_NAMES:
        return name
    opening = _OPENING.search(requirement[:500].replace("`", ""))
    words = textwrap.shorten(opening[1], _TITLE_CHARACTERS, placeholder="…") if opening else ""
    return words[:1].upper() + words[1:] if words.strip("…") else project_name(requirement)
