"""What a file is to a project, by its path: source, a test, or the tests' settings."""

import re
from pathlib import PurePosixPath

_TEST_FOLDERS = {"test", "tests", "__tests__", "spec", "testdata"}
_TEST_NAME = re.compile(r"test_.*|tests?\.\w+|.*[_.-](test|spec)\.\w+|.*Tests?\.(java|kt|cs|php|swift)")
_TEST_CONFIG = re.compile(
    r"conftest\.py|\.?pytest\.(ini|toml)|tox\.ini|setup\.cfg|pyproject\.toml|noxfile\.py|(site|user)customize\.py"
    r"|pytest\.py|.*\.pth|(jest|vitest)\.config\.\w+|\.mocharc.*|phpunit\.xml.*|(check|verify|run[_-]?tests?)\.sh"
)


def is_test_file(path: str) -> bool:
    """Whether a file is a test, or data or a helper in a folder of tests."""
    file = PurePosixPath(path)
    return bool(_TEST_NAME.fullmatch(file.name)) or not _TEST_FOLDERS.isdisjoint(
        file.parent.as_posix().lower().split("/")
    )


def is_test_config(path: str) -> bool:
    """Whether a file can change which tests run, or how."""
    return bool(_TEST_CONFIG.fullmatch(PurePosixPath(path).name.lower()))


def is_source(path: str) -> bool:
    """Whether a file is Python code of the project itself."""
    return path.endswith(".py") and not is_test_file(path) and not is_test_config(path)
