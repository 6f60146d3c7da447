"""A think, act, observe loop over the guarded tools and one draft."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from graphwright.agent.graph import build_agent as build_agent

__all__ = ["build_agent"]


def __getattr__(name: str) -> Any:
    # Loaded on first use: `new --skill` needs only the skills, which import no LangGraph.
    if name != "build_agent":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from graphwright.agent.graph import build_agent

    return build_agent
