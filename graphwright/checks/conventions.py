"""What a path says about a file, in any language."""

import functools
import re

from graphwright.files.paths import name_of

_TEST_FOLDER = re.compile(r"tests?|__tests__|test_?data|unittests|\w+_tests|tests_\w+")
_ASIDES = re.compile(
    r"\..+|docs?|documentation|(.+[_-])?(examples?|samples?|demos?)([_-].+)?|bench(marks?)?|vendor(ed)?|third.party"
    r"|fixtures?|.*\{\{.*"
)
_TEST_NAME = re.compile(r"test_.*|tests?\.\w+|.*[_.-](test|spec)\.\w+|.*Tests?\.(java|kt|cs|php|swift)")
_TEST_SETTINGS = re.compile(r"(jest|vitest)\.config\.\w+|\.mocharc.*|phpunit\.xml.*|(check|verify|run[_-]?tests?)\.sh")
_NOT_CODE = (".json", ".yaml", ".yml", ".toml", ".md", ".txt", ".csv", ".html")


def folders_of(path: str) -> list[str]:
    return path.lower().split("/")[:-1]


def in_test_folder(path: str) -> bool:
    return _has_folder(_TEST_FOLDER, path.rpartition("/")[0])


def is_aside(path: str) -> bool:
    """Whether a file lies beside the product: in documentation, examples, benchmarks, fixtures or a template."""
    return _has_folder(_ASIDES, path.rpartition("/")[0])


@functools.lru_cache(maxsize=4096)
def _has_folder(pattern: re.Pattern[str], folders: str) -> bool:
    return any(map(pattern.fullmatch, folders.lower().split("/")))


def is_named_like_a_test(path: str) -> bool:
    if in_test_folder(path):
        return True
    is_named = _TEST_NAME.fullmatch(name_of(path)) or "spec" in folders_of(path)
    return bool(is_named) and not path.endswith(_NOT_CODE)


def is_named_like_test_settings(path: str) -> bool:
    return bool(_TEST_SETTINGS.fullmatch(name_of(path).lower()))
