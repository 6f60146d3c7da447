"""A strong model makes the plan, and a cheap one writes the files."""

from pathlib import Path

from examples.demo import REQUIREMENT, greeter, run
from graphwright import build_graph
from graphwright.testing import ScriptedModel

PLAN = {"files": [["greet.py", "the greeting", "greet(name: str) -> str"], ["tests/test_greet.py", "its test"]]}


def main(folder: Path) -> None:
    strong, cheap = ScriptedModel(replies=[PLAN]), greeter()
    result = build_graph(cheap, folder, planner=strong).invoke({"requirement": REQUIREMENT})
    print(result["final_answer"])
    print(f"planner: {len(strong.requests)} call, writer: {len(cheap.requests)} calls")


if __name__ == "__main__":
    run(main)
