"""Follow a run by its typed events."""

from pathlib import Path

from examples.demo import REQUIREMENT, greeter, run
from graphwright import build_graph
from graphwright.events import Event


def describe(event: Event) -> str:
    if event["type"] == "file":
        return f"{event['path']}: {event['stage']}"
    if event["type"] == "check":
        return f"{event['name']}: {event['outcome']}"
    return event["message"]


def main(folder: Path) -> None:
    graph = build_graph(greeter(), folder)
    for mode, item in graph.stream({"requirement": REQUIREMENT}, stream_mode=["custom", "updates"]):
        if mode == "custom":
            print(describe(item))
        elif "final" in item:
            print(item["final"]["final_answer"])


if __name__ == "__main__":
    run(main)
