"""Show the model's text as it arrives."""

from pathlib import Path

from examples.demo import REQUIREMENT, greeter, run
from graphwright import build_graph


def main(folder: Path) -> None:
    graph = build_graph(greeter(), folder, verify=False)
    for chunk, metadata in graph.stream({"requirement": REQUIREMENT}, stream_mode="messages"):
        if chunk.text:  # files are written in parallel: `chunk.id` tells their replies apart
            print(f"{metadata['langgraph_node']}: {chunk.text}")


if __name__ == "__main__":
    run(main)
