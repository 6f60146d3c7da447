"""`invoke` where an event loop already runs, as in a notebook. Like any sync call, it holds that loop meanwhile."""

from pathlib import Path

from examples.demo import REQUIREMENT, greeter, run
from graphwright import build_graph


async def main(folder: Path) -> None:
    graph = build_graph(greeter(), folder, verify=False)
    print(graph.invoke({"requirement": REQUIREMENT, "project": "sync"})["final_answer"])
    print((await graph.ainvoke({"requirement": REQUIREMENT, "project": "async"}))["final_answer"])


if __name__ == "__main__":
    run(main)
