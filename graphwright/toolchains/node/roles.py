"""What a file is to a Node project, and what a change may not do to its tests."""

import re
from collections.abc import Iterable

from graphwright.checks.conventions import is_aside, is_named_like_a_test, is_named_like_test_settings
from graphwright.checks.tree import Files, ending
from graphwright.toolchains.base import Role
from graphwright.toolchains.node.manifest import LOCKS, MANIFEST

TYPESCRIPT = (".ts", ".tsx", ".mts", ".cts")
COMPONENTS = (".vue", ".svelte", ".astro")
CODE = (".js", ".jsx", ".mjs", ".cjs", *TYPESCRIPT, *COMPONENTS)

_SETTINGS = re.compile(r"(?:(?:jest|vitest)\.(?:setup|workspace)|setupTests|(?:ava|playwright)\.config)\.\w+")
_DECLARES_TEST = re.compile(r"(?<![\w.])(?:it|test|describe|suite)(?:\.\w+)*\s*[(`]|\b(?:t|tap)\.test\(")
_ASSERTS = re.compile(r"\b(?:assert|expect|should|strictEqual|deepEqual|equal|ok|throws)\b|\bt\.\w+\(|\b(?:get|find)By")
_IMPORTS = re.compile(r"""(?:\bfrom|\bimport|\brequire)\s*\(?\s*['"]([^'"\n]+)['"]""")
_REACHES_OUT = re.compile(r"\b(?:readFile|exec|spawn|fork|fromFile)\w*\(")
_STEERS_TESTS = re.compile(
    r"\.(?:only|skip\w*|todo|runIf|fails|failing|mock|extend)\b|\b(?:before|after)\w*\(|\.exit\("
)
_WORKAROUNDS = {
    "it asks whether a test is running": r"\benv\W{1,2}(?:VITEST\w*|JEST_WORKER_ID|NODE_TEST_CONTEXT)\b",
    "it replaces an assertion": r"\b(?:assert\.\w+|global(?:This)?\.(?:expect|it|test))\s*=[^=]",
}


def role(path: str, content: str | None) -> Role | None:
    name = path.rpartition("/")[2]
    if not (path.endswith(CODE) or name in (MANIFEST, "tsconfig.json", *LOCKS)):
        return None
    if is_named_like_test_settings(path) or _SETTINGS.fullmatch(name):
        return Role.TEST_SETTINGS
    if ".test-d." in name:
        return Role.TEST
    if not is_named_like_a_test(path):
        return Role.SOURCE
    is_doubtful = re.fullmatch(r".+[_-](?:test|spec)\.\w+", path) and not is_named_like_a_test(f"{path}.md")
    return Role.SOURCE if is_doubtful and content and not _holds_tests(content) else Role.TEST


def _holds_tests(content: str) -> bool:
    return bool(_DECLARES_TEST.search(content) or re.search(r"\bassert\b|\bt\.\w+\(", content))


def test_files(files: Files) -> list[str]:
    named = (path for path in ending(files, *CODE) if role(path, None) is Role.TEST and not is_aside(path))
    return [path for path in named if _holds_tests(files[path])]


def imports(content: str) -> list[str]:
    return _IMPORTS.findall(content)


def tests_the_project(content: str, own_names: Iterable[str]) -> bool:
    """Whether a test file asserts something, and loads, reads or runs something of the project's."""
    own = (".", "@/", "~", "#", "$", "src/", *filter(None, own_names))
    uses_it = any(name.startswith(own) for name in imports(content)) or _REACHES_OUT.search(content)
    return bool(uses_it and _ASSERTS.search(_IMPORTS.sub("", content)))


def workaround(old: str, new: str) -> str | None:
    for reason, pattern in _WORKAROUNDS.items():
        if len(re.findall(pattern, new)) > len(re.findall(pattern, old)):
            return reason
    return None


def only_adds_tests(old: str, new: str) -> bool:
    """Every old line stays, in order, and each run of new lines is a whole test. Imports may grow."""
    kept, added = _statements(old), [""]
    for line in _statements(new):
        if kept and line == kept[0] and _is_balanced(added[-1]):
            kept.pop(0)
            added.append("")
        else:
            added[-1] += f"{line}\n"
    blocks = list(filter(None, added))
    are_tests = all(_DECLARES_TEST.match(block) and not _STEERS_TESTS.search(block) for block in blocks)
    return not kept and are_tests and set(imports(old)) <= set(imports(new)) and not workaround(old, new)


def _statements(content: str) -> list[str]:
    lines = (line.strip() for line in content.splitlines())
    return [line for line in lines if line and not line.startswith("//") and not _is_import(line)]


def _is_import(line: str) -> bool:
    return bool(re.fullmatch(r"""(?:import [^;()]*|(?:const|let|var) [^;=]+= require\(['"][^'"]+['"]\));?""", line))


def _is_balanced(code: str) -> bool:
    return code.count("{") == code.count("}")
