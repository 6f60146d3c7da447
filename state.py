"""The graph's state and its artifacts."""

from graphwright.state import FileArtifact, ToolState

__all__ = ["FileArtifact", "ToolState"]
