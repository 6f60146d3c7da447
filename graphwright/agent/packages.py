"""The Python environment for a command. It is built outside the sandbox, from names that are known to be real."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress

from packaging.requirements import InvalidRequirement, Requirement

from graphwright.checks.dependencies import Dependencies, imported_modules, is_allowed, resolve_dependencies
from graphwright.checks.roles import is_test_file
from graphwright.errors import GraphwrightError, RefusedError
from graphwright.files import Draft
from graphwright.tools import FileTools


def check_packages(packages: Sequence[str], user_text: str) -> None:
    """Refuse, without asking any index, what the model may not install."""
    for package in packages:
        try:
            requirement = Requirement(package)
        except InvalidRequirement:
            raise RefusedError(f"{package!r} is not the name of a package") from None
        if requirement.url or not is_allowed(requirement.name, user_text):
            raise RefusedError(
                f"{package} is not installed: it is not a well-known package, and neither the user nor a skill names "
                "it. Do without it, or ask the user"
            )


def dependencies_of(command: str, draft: Draft, user_text: str) -> Dependencies:
    """What the Python files that a command names import, directly or through the project's other files."""
    files = dict.fromkeys(FileTools(draft.root).glob("**/*.py"), "")
    by_name = defaultdict(list)
    for path in files:
        for name in {*path.removesuffix(".py").split("/"), *["pytest"] * is_test_file(path)}:
            by_name[name].append(path)

    def take(names: Iterable[str]) -> list[str]:
        return [path for name in names for path in by_name.pop(name, ())]

    pending = take(re.findall(r"[\w-]+", command))
    while pending:
        path = pending.pop()
        with suppress(GraphwrightError, OSError):  # too large to be source, or unreadable
            files[path] = draft.read(path).decode(errors="replace")
        pending += take(imported_modules(files[path]))
    return resolve_dependencies(files, user_text)
