"""A requirement goes in; a project that has been run and tested comes out, written safely."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from graphwright.errors import GraphwrightError as GraphwrightError
    from graphwright.graph import build_graph as build_graph
    from graphwright.state import FileArtifact as FileArtifact
    from graphwright.state import ToolState as ToolState

# Loaded on first use: LangGraph takes a second to import, and `--help`, `log` and `undo` do not need it.
_EXPORTS = {
    "FileArtifact": "state",
    "GraphwrightError": "errors",
    "ToolState": "state",
    "build_agent": "agent",
    "build_fix_graph": "fix",
    "build_graph": "graph",
    "run_batch": "batch",
    "arun_batch": "batch",
}
__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_EXPORTS[name]}"), name)
