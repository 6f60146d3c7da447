"""Rust's part in writing a project."""

from graphwright.toolchains.authoring import Authoring, Span
from graphwright.toolchains.rust import source


class RustAuthoring(Authoring):
    def span_of_test(self, path: str, content: str, name: str) -> Span | None:
        return source.span_of(content, name) if path.endswith(".rs") else None

    def is_still_needed(self, path: str, content: str) -> bool:
        return path.endswith(".rs")  # a `mod` line may name the file
