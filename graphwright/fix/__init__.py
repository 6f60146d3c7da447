"""From failing tests or a bug's description to a verified patch."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from graphwright.fix.graph import build_fix_graph

__all__ = ["build_fix_graph"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from graphwright.fix.graph import build_fix_graph  # loads LangGraph, which `graphwright memory` does not need

    return build_fix_graph
