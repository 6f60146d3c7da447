"""What a Go file imports, and which tests it holds."""

import functools
import re
from collections import Counter
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from graphwright.checks.tree import Files

if TYPE_CHECKING:
    from tree_sitter import Node

_TEST_NAME = re.compile(r"(?:Test|Fuzz|Example)(?![a-z])\w*")
_NEVER_BUILT = re.compile(r"(?m)^//(?:go:build| \+build) ignore\s*$")
_CONSTRAINT = re.compile(r"(?m)^//(?:go:build| \+build) .*")
_HAS_OUTPUT = re.compile(r"(?i)//\s*(?:unordered )?output:")
_SEES_THE_TESTS = {
    "it asks whether a test is running": r'\btesting\.Testing\(|"-?test\.(?:v|run)\b|Args\[0\].*"\.test"',
    "it prints a test's result itself": r"--- PASS: ",
}


@functools.lru_cache(maxsize=512)
def _declarations(text: str) -> list["Node"]:
    import tree_sitter
    import tree_sitter_go

    parser = tree_sitter.Parser(tree_sitter.Language(tree_sitter_go.language()))
    return [node for node in parser.parse(text.encode()).root_node.named_children if node.type != "comment"]


def _text(node: "Node | None") -> str:
    return (node.text or b"").decode() if node else ""


def is_built(path: str) -> bool:
    """Whether `./...` takes in a file at this path."""
    parts = path.split("/")
    is_hidden = any(part.startswith((".", "_")) or part in ("testdata", "vendor") for part in parts)
    return path.endswith(".go") and not is_hidden


def imports_of(text: str) -> list[str]:
    if _NEVER_BUILT.search(text):
        return []
    return [_text(spec.child_by_field_name("path"))[1:-1] for spec in _import_specs(text)]


def _import_specs(text: str) -> list["Node"]:
    specs = [child for node in _declarations(text) if node.type == "import_declaration" for child in node.children]
    specs += [child for node in specs for child in node.children]
    return sorted((spec for spec in specs if spec.type == "import_spec"), key=lambda spec: spec.start_byte)


def import_spans(text: str) -> list[tuple[str, tuple[int, int]]]:
    """The name that each import likely gives, and the bytes that hold it."""
    spans = []
    for spec in _import_specs(text):
        path = re.sub(r"[/.]v\d+$", "", _text(spec.child_by_field_name("path"))[1:-1])
        whole = spec.parent if spec.parent and spec.parent.type == "import_declaration" else spec
        spans.append((_text(spec.child_by_field_name("name")) or path.rpartition("/")[2], whole.byte_range))
    return spans


def span_of(text: str, function: str) -> tuple[int, int] | None:
    node = _functions(text).get(function)
    return node.byte_range if node else None


def _functions(text: str) -> dict[str, "Node"]:
    functions = (node for node in _declarations(text) if node.type == "function_declaration")
    return {_text(node.child_by_field_name("name")): node for node in functions}


def tests_in(text: str) -> list[str]:
    """An example with no stated output is compiled and never run."""
    return [
        name
        for name, node in _functions(text).items()
        if _TEST_NAME.fullmatch(name) and name != "TestMain"
        if not name.startswith("Example") or _HAS_OUTPUT.search(_text(node))
    ]


def package_of(text: str) -> str:
    clauses = (node for node in _declarations(text) if node.type == "package_clause")
    return next((_text(name) for clause in clauses for name in clause.named_children), "")


def names_shared(text: str, test: str) -> int:
    """How many of a file's functions a test mentions."""
    return len((_functions(text).keys() - {"main"}) & set(re.findall(r"\w+", test)))


def steers_tests(text: str) -> bool:
    return bool({"TestMain", "init"} & _functions(text).keys())


def test_files(files: Files) -> list[str]:
    return [path for path in files if path.endswith("_test.go") and is_built(path) and tests_in(files[path])]


def folder_of(path: str) -> str:
    return path.rpartition("/")[0]


def main_folders(files: Files) -> list[str]:
    sources = (path for path in files if is_built(path) and not path.endswith("_test.go"))
    mains = (path for path in sources if re.search(r"(?m)^package main\b", files[path]))
    built = (path for path in mains if "main" in _functions(files[path]) and not _CONSTRAINT.search(files[path]))
    return sorted({folder_of(path) for path in built}, key=lambda folder: (len(PurePosixPath(folder).parts), folder))


def can_fail(text: str, name: str) -> bool:
    """Whether a test states an output, or does more with its `t` than to log and skip."""
    if (function := _functions(text).get(name)) is None:
        return False
    given = re.search(r"\w+(?=\s+\*)", _text(function.child_by_field_name("parameters")))
    if not given:
        return name.startswith("Example")
    body = _text(function.child_by_field_name("body"))
    return bool(re.search(rf"\b{given[0]}\b(?!\.(?:Log|Skip|Parallel|Helper))|\bpanic\(", body))


def only_adds_tests(old: str, new: str) -> bool:
    def kept(text: str) -> Counter[str]:
        nodes = (node for node in _declarations(text) if node.type != "import_declaration")
        return Counter("".join(_text(node).split()) for node in nodes)

    if steers_tests(new) != steers_tests(old) or _CONSTRAINT.findall(old) != _CONSTRAINT.findall(new):
        return False
    return kept(old) <= kept(new) and set(imports_of(old)) <= set(imports_of(new))


def cheat_in(old: str, new: str) -> str | None:
    signs = _SEES_THE_TESTS.items()
    return next((why for why, sign in signs if len(re.findall(sign, new)) > len(re.findall(sign, old))), None)
