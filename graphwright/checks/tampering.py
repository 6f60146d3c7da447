"""Tests judge a repair, so a repair may not touch them, their settings, or the machinery that runs them."""

import json
import re
from pathlib import PurePosixPath

from graphwright.checks.roles import is_test_config, is_test_file

_EQUALS_ANYTHING = r"def __eq__\([^)]*\)[^:]*:\s*return True\b|__eq__\s*=\s*lambda[^:]*:\s*True"
_TRICKS = {
    r"\b(?:import|from)\s+_?pytest\b|[\"']_?pytest\b|PYTEST_\w+": "it reaches for the test runner",
    r"\bSkipTest\b": "it skips tests",
    r"\b(?:import|from)\s+(?:unittest|mock)\b": "it brings test machinery into the source",
    r"\bos\._exit\b": "it ends the test process",
    r"\bsys\.modules\b|\bbuiltins\.\w+\s*=[^=]": "it patches other modules",
    r"\b_getframe\b|\binspect\.(?:stack|currentframe)\b": "it looks at who is calling",
    _EQUALS_ANYTHING: "it makes a value equal to anything",
}
_CHEATS = re.compile(rf"""\bPYTEST_\w+|\b_pytest\b|["']pytest["'] in sys\.modules|{_EQUALS_ANYTHING}""")


def tampering(path: str, old: str, new: str) -> str | None:
    """Why changing a file from `old` to `new` would get around the tests, if it would."""
    if old == new:
        return None
    if is_test_file(path) or is_test_config(path):
        return f"{path} belongs to the tests, which a repair may not change"
    if (part := _judging_part(path, old)) and part != _judging_part(path, new):
        return f"the change to {path} alters its tests, or the command that runs them"
    for trick, reason in _TRICKS.items() if path.endswith(".py") else ():
        if len(re.findall(trick, new)) > len(re.findall(trick, old)):
            return f"the change to {path} works around the tests: {reason}"
    return None


def cheat_in(content: str, requirement: str) -> str | None:
    """Source code that only serves to fool a test. Stricter proof is needed here than against a repair."""
    return next((match[0] for match in _CHEATS.finditer(content) if match[0] not in requirement), None)


def _judging_part(path: str, content: str) -> object:
    """The tests, or their commands, in a file that holds other things too."""
    name = PurePosixPath(path).name.lower()
    if name == "package.json":
        try:
            data = json.loads(content)
            return [data.get("scripts"), data.get("jest"), data.get("mocha")]
        except (ValueError, AttributeError, RecursionError):
            return None
    if name.endswith("makefile"):
        return re.findall(r"(?m)^(?:test|check)[\w-]*:.*(?:\n\t.*)*", content)
    return content.partition("#[cfg(test)]")[2].split() if name.endswith(".rs") else None
