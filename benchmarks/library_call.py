"""A host program for `interfaces`: build the graph, call it, and print the last call's status and time.

library_call.py invoke|ainvoke REQUIREMENT FOLDER MODEL CALLS
"""

import asyncio
import json
import sys
import time

from graphwright import build_graph
from graphwright.state import Job


def main(method: str, requirement: str, folder: str, model: str, calls: str) -> None:
    graph = build_graph(model, folder)
    with asyncio.Runner() as runner:
        for number in reversed(range(int(calls))):
            job: Job = {"requirement": requirement, "project": f"earlier-{number}" if number else "job"}
            started = time.perf_counter()
            result = graph.invoke(job) if method == "invoke" else runner.run(graph.ainvoke(job))
    print(json.dumps({"status": result["status"], "call_seconds": time.perf_counter() - started}))


if __name__ == "__main__":
    main(*sys.argv[1:])
