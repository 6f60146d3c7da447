"""Node's part in writing a project."""

import posixpath
import re
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

from graphwright.checks.tree import Files
from graphwright.state import Finding
from graphwright.toolchains.authoring import Authoring, Span, cut
from graphwright.toolchains.node import policy, roles
from graphwright.toolchains.node.manifest import MANIFEST, read_manifest
from graphwright.toolchains.node.runners import is_scripted

if TYPE_CHECKING:
    from tree_sitter import Node

_DECLARES = re.compile(rb"(?:t\.)?(?:it|test|describe|suite|context)(?:\.(?:concurrent|sequential|serial))?")


class NodeAuthoring(Authoring):
    def span_of_test(self, path: str, content: str, name: str) -> Span | None:
        found = [span for title, span in _declared(path, content) if title == name]
        return found[0] if len(found) == 1 else None

    def without_test(self, path: str, content: str, name: str) -> str:
        """Vitest fails a group that is left empty."""
        titles = [title for title, _ in _declared(path, content)]
        span, group = self.span_of_test(path, content, name), name.rpartition("::")[0]
        if span and group and sum(title.rpartition("::")[0] == group for title in titles) == 1:
            return self.without_test(path, content, group)
        return cut(content, span) if span else content

    def is_still_needed(self, path: str, content: str) -> bool:
        return path.endswith(roles.CODE) and bool(re.search(r"\b(?:it|test)(?:\.\w+)*\s*[(`]", content))

    def without_packages(self, files: Files, names: Collection[str]) -> dict[str, str]:
        return policy.without_packages(files, names)

    def reports_each_test(self, path: str, content: str) -> bool:
        return posixpath.basename(path) == MANIFEST and is_scripted(read_manifest({MANIFEST: content}))

    def dangling_imports(self, files: Files, removed: Collection[str]) -> list[Finding]:
        gone = _import_names(removed) - _import_names(files)
        return [
            Finding(path=path, message=f"it imports {name}, which is deleted or moved")
            for path in files
            if gone and path.endswith(roles.CODE)
            for name in roles.imports(files[path])
            if name.startswith(".") and _plain(posixpath.join(posixpath.dirname(path), name)) in gone
        ]


def _import_names(paths: Collection[str]) -> set[str]:
    return {_plain(path) for path in paths}


def _plain(path: str) -> str:
    """An import may leave out the suffix and `/index`, and TypeScript's may say `.js` for `.ts`."""
    stem, suffix = posixpath.splitext(path := posixpath.normpath(path))
    return (stem if suffix in roles.CODE else path).removesuffix("/index")


def _declared(path: str, content: str) -> Iterator[tuple[str, Span]]:
    """Each test and group with a plain title, named as the reports name it."""
    pending = [(_parse(path, content), "")] if path.endswith(roles.CODE) else []
    while pending:
        node, prefix = pending.pop()
        if (title := _title(node)) is not None:
            yield prefix + title, (node.start_byte, node.end_byte)
            prefix += f"{title}::"
        pending += [(child, prefix) for child in node.named_children]


def _title(statement: "Node") -> str | None:
    call = statement.named_child(0) if statement.type == "expression_statement" else None
    if call and call.type == "await_expression":
        call = call.named_child(0)
    if call is None or call.type != "call_expression":
        return None
    function, arguments = call.child_by_field_name("function"), call.child_by_field_name("arguments")
    first = arguments.named_child(0) if arguments and arguments.named_child_count else None
    if not (function and first and _DECLARES.fullmatch(function.text or b"") and first.type.endswith("string")):
        return None
    return " ".join(re.sub(r"""\\(["'`\\])""", r"\1", (first.text or b"").decode()[1:-1]).split())


def _parse(path: str, content: str) -> "Node":
    import tree_sitter
    import tree_sitter_typescript as grammars

    is_typescript = path.endswith(roles.TYPESCRIPT) and not path.endswith("x")  # the other also reads JavaScript
    grammar = grammars.language_typescript() if is_typescript else grammars.language_tsx()
    return tree_sitter.Parser(tree_sitter.Language(grammar)).parse(content.encode()).root_node
