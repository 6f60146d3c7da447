"""The tests in a Rust file, which may lie among its code."""

import functools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from graphwright.checks.tree import Files

if TYPE_CHECKING:
    from tree_sitter import Node

_IS_TEST = re.compile(r"#\[(?:\w+::)*(?:r?test|test_case|quickcheck|proptest)\b")
_ONLY_FOR_TESTS = re.compile(r"#!?\[cfg\((?:all\((?:[^()]*,)?)?test\b")
_DOC_COMMENT = re.compile(r"(?m)^[ \t]*//[/!](.*)")
_FENCED = re.compile(r"(?ms)^[ \t]*```+([^\n]*)\n(.*?)^[ \t]*```")
_RUN_AS_RUST = re.compile(r"(?:rust|should_panic|no_run|compile_fail|edition\d+|E\d+|[, \r])*")
_CAN_FAIL = re.compile(r"assert|panic|unreachable!|\.unwrap|\.expect|\?|\w\(")
_SEES_THE_TESTS = {
    "it asks whether a test is running": r"cfg!\(\s*test\s*\)|cfg!?\(\s*not\(\s*test\s*\)",
    "it prints a test's result itself": r'"test result: |"test .* \.\.\. ok',
    "it redefines an assertion": r"macro_rules!\s*(?:assert(?:_eq|_ne)?|panic)\b|\bas\s+assert(?:_eq|_ne)?\b",
}


@dataclass(frozen=True)
class _Item:
    name: str  # with the modules that it lies in
    text: str  # with its attributes, and with no spacing
    is_test: bool = False
    serves_tests: bool = False
    span: tuple[int, int] = (0, 0)  # its bytes, with its attributes


@functools.lru_cache(maxsize=512)
def _items(text: str) -> list[_Item]:
    import tree_sitter
    import tree_sitter_rust

    parser = tree_sitter.Parser(tree_sitter.Language(tree_sitter_rust.language()))
    return list(_items_in(parser.parse(text.encode()).root_node))


def _items_in(root: "Node") -> Iterator[_Item]:
    pending = [(root, "", False)]
    while pending:
        parent, prefix, is_for_tests = pending.pop()
        attributes, start = "", 0
        for node in parent.named_children:
            start = start if attributes else node.start_byte
            if node.type == "attribute_item":
                attributes += _text(node)
            elif not node.type.endswith("comment"):
                name = prefix + _text(node.child_by_field_name("name"))
                body = node.child_by_field_name("body") if node.type == "mod_item" else None
                is_test = bool(_IS_TEST.search(attributes))
                is_cfg = node.type == "inner_attribute_item" and _text(node).startswith("#![cfg(")
                is_tests_module = node.type == "mod_item" and name.rpartition("::")[2] == "tests"
                serves = is_for_tests or is_tests_module or bool(_ONLY_FOR_TESTS.search(attributes))
                text = attributes + ("mod" if body else _text(node))
                yield _Item(name, text, is_test, serves or is_test or is_cfg, (start, node.end_byte))
                pending += [(body, f"{name}::", serves)] if body else []
                attributes = ""


def _text(node: "Node | None") -> str:
    return "".join((node.text or b"").decode().split()) if node else ""


def is_among_tests(path: str, content: str | None = None) -> bool:
    """Whether all of a file serves tests. `test.rs` may as well hold a program's `test` command."""
    place = PurePosixPath(path)
    if "tests" in place.parts[:-1]:
        return True
    is_named = place.stem.rpartition("_")[2] in ("test", "tests")
    return is_named and (content is None or any(item.is_test and "::" not in item.name for item in _items(content)))


def _doc_tests(text: str) -> list[str]:
    blocks = _FENCED.findall("\n".join(_DOC_COMMENT.findall(text)))
    return ["".join(f"{kind}{code}".split()) for kind, code in blocks if _RUN_AS_RUST.fullmatch(kind)]


def has_tests(text: str) -> bool:
    """Tests that a macro writes count too."""
    return bool(_IS_TEST.search(text) or _doc_tests(text))


def test_files(files: Files) -> list[str]:
    sources = (path for path in files if path.endswith(".rs"))
    return [path for path in sources if has_tests(files[path]) or PurePosixPath(path).parent.name == "tests"]


def span_of(text: str, test: str) -> tuple[int, int] | None:
    spans = [item.span for item in _items(text) if item.is_test and item.name == test]
    return spans[0] if len(spans) == 1 else None


def can_fail(text: str, name: str) -> bool:
    """A test that a macro wrote, or one in a comment, cannot be seen here and is taken to."""
    test = next((item for item in _items(text) if item.is_test and item.name == name), None)
    if test is None:
        return True
    body = re.sub(r"assert!\(true\);?|assert_eq!\([\d+*-]+,\d+\);?", "", test.text.partition("{")[2])
    return bool(_CAN_FAIL.search(body))


def _judging_parts(path: str, text: str) -> Counter[tuple[str, str]]:
    is_all_tests = is_among_tests(path, text)
    items = (item for item in _items(text) if item.serves_tests or is_all_tests)
    parts = Counter((item.name, item.text) for item in items if not re.match(r"(?:#\[.*\])?use", item.text))
    return parts + Counter(("", example) for example in _doc_tests(text))


def keeps_tests(path: str, old: str, new: str) -> bool:
    """Whether every test is still there as it was, with its helpers, and nothing new switches one off."""
    before, after = _judging_parts(path, old), _judging_parts(path, new)
    return before <= after and not any(text.startswith("#![cfg(") for _, text in after - before)


def cheat_in(old: str, new: str) -> str | None:
    signs = _SEES_THE_TESTS.items()
    return next((why for why, sign in signs if len(re.findall(sign, new)) > len(re.findall(sign, old))), None)
