"""What a file is to a Python project: source, a test, or the tests' settings."""

import functools
import re

from graphwright.checks.conventions import in_test_folder
from graphwright.checks.tree import Files, ending, selected
from graphwright.files.paths import name_of
from graphwright.toolchains.base import Role

_SETTINGS = re.compile(
    r"conftest\.py|\.?pytest\.(ini|toml)|tox\.ini|setup\.cfg|pyproject\.toml|noxfile\.py|(site|user)customize\.py"
    r"|pytest\.py|.*\.pth|run_?tests\.py"
)
_COLLECTED_BY_PYTEST = re.compile(r"test_.*\.py|.*_test\.py")
_TEST_NAME = re.compile(r"tests?(_.*)?\.py|.*_tests?\.py")
_DEFINES_TESTS = re.compile(r"(?m)^[ \t]*(?:(?:async )?def test|class \w+\(.*Test)")
_ASSERTS = re.compile(r"\bassert|\b(?:import|from) (?:pytest|unittest|django\.test)\b")


def role(path: str, content: str | None = None) -> Role | None:
    named = _role_by_name(path)
    if named is not Role.TEST or content is None or in_test_folder(path):
        return named
    is_test = _DEFINES_TESTS.search(content) and _ASSERTS.search(content)
    is_stub = name_of(path).lower().startswith("test") and "__main__" not in content and len(content) < 400
    return Role.TEST if is_test or is_stub else Role.SOURCE


@functools.lru_cache(maxsize=2**16)
def _role_by_name(path: str) -> Role | None:
    name = name_of(path).lower()
    if _SETTINGS.fullmatch(name):
        return Role.TEST_SETTINGS
    if not name.endswith(".py"):
        return None
    return Role.TEST if in_test_folder(path) or _TEST_NAME.fullmatch(name) else Role.SOURCE


def by_name(files: Files, wanted: Role) -> list[str]:
    """The Python files that have this role, going by their paths alone."""
    return selected(
        files, wanted, lambda paths: [path for path in ending(paths, ".py") if _role_by_name(path) is wanted]
    )


def settings_files(files: Files) -> list[str]:
    return [*by_name(files, Role.TEST_SETTINGS), *filter(role, ending(files, ".ini", ".toml", ".cfg", ".pth"))]


def is_source(path: str, content: str | None = None) -> bool:
    """Whether a file is Python code of the project itself."""
    return role(path, content) is Role.SOURCE


def sources(files: Files) -> list[str]:
    """Only a doubtful name makes it read a file."""
    doubtful = (path for path in by_name(files, Role.TEST) if not in_test_folder(path))
    programs = {path for path in doubtful if is_source(path, files[path])}
    if not programs:
        return by_name(files, Role.SOURCE)
    return [path for path in ending(files, ".py") if path in programs or is_source(path)]


def is_collected(path: str) -> bool:
    """Whether pytest takes a file for tests unasked."""
    return bool(_COLLECTED_BY_PYTEST.fullmatch(name_of(path)))


def is_test_module(path: str, content: str | None = None) -> bool:
    """Whether a file holds tests, unlike a helper among them."""
    if role(path, content) is not Role.TEST:
        return False
    if is_collected(path):
        return True
    is_named = bool(_TEST_NAME.fullmatch(name_of(path)))
    return is_named if content is None else bool(_DEFINES_TESTS.search(content) and (is_named or "def test" in content))


def test_modules(files: Files) -> list[str]:
    return [path for path in by_name(files, Role.TEST) if is_test_module(path, files[path])]
