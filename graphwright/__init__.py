"""A requirement goes in; a project that has been run and tested comes out, written safely."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from graphwright.agent.graph import build_agent as build_agent
    from graphwright.batch import arun_batch as arun_batch
    from graphwright.batch import run_batch as run_batch
    from graphwright.errors import GraphwrightError as GraphwrightError
    from graphwright.fix.graph import build_fix_graph as build_fix_graph
    from graphwright.models.budget import Prices as Prices
    from graphwright.new.graph import build_graph as build_graph
    from graphwright.state import FileArtifact as FileArtifact
    from graphwright.state import ToolState as ToolState

__version__ = "0.1.0"

# Loaded on first use: LangGraph takes a second to import, and `--help`, `log` and `undo` do not need it.
_EXPORTS = {
    "FileArtifact": "state",
    "GraphwrightError": "errors",
    "Prices": "models.budget",
    "ToolState": "state",
    "arun_batch": "batch",
    "build_agent": "agent.graph",
    "build_fix_graph": "fix.graph",
    "build_graph": "new.graph",
    "run_batch": "batch",
}
__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_EXPORTS[name]}"), name)
