"""Go's part in writing a project."""

import re

from graphwright.toolchains.authoring import Authoring, Span, cut
from graphwright.toolchains.go import source


class GoAuthoring(Authoring):
    def span_of_test(self, path: str, content: str, name: str) -> Span | None:
        return source.span_of(content, name) if path.endswith("_test.go") else None

    def without_test(self, path: str, content: str, name: str) -> str:
        """An import that only this test used would not compile."""
        rest = super().without_test(path, content, name)
        for package, span in reversed(source.import_spans(rest) if rest != content else []):
            use = re.compile(rf"(?<![\w./\"]){re.escape(package)}\.\w")
            if use.search(content) and not use.search(rest):
                rest = cut(rest, span)
        return rest

    def is_still_needed(self, path: str, content: str) -> bool:
        return path.endswith(".go")  # the package's other test files may use its helpers
