"""The graph that langgraph.json names. Loading this file reads no setting and needs no key."""

import asyncio
from functools import cache

from langgraph.graph.state import CompiledStateGraph

from graphwright import build_graph

_one_graph = cache(build_graph)  # the server asks on every run, and all runs should share one limit on model calls


async def make_graph() -> CompiledStateGraph:
    return await asyncio.to_thread(_one_graph)  # building reads `.env` and tries the sandbox, which would block
