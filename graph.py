"""`build_graph`, bound to this checkout's `workspace/` and `.env`."""

from pathlib import Path
from typing import Any

from langchain_core.language_models import BaseChatModel
from langgraph.graph.state import CompiledStateGraph

import graphwright
from chains import checkout_model
from graphwright.state import Job, RunState, ToolState
from tools import WORKSPACE


def build_graph(
    model: BaseChatModel | str | None = None, workspace: str | Path = WORKSPACE, *args: Any, **options: Any
) -> CompiledStateGraph[RunState, None, Job, ToolState]:
    """As `graphwright.build_graph`, but with no key set it uses the embedded model."""
    return graphwright.build_graph(checkout_model(model), workspace, *args, **options)
