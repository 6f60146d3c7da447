"""Pause before an existing file is replaced, show the diff, and go on with the answer."""

from pathlib import Path

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from examples.demo import REQUIREMENT, greeter, run
from graphwright import build_graph
from graphwright.events import ApprovalRequest


def main(folder: Path, answer: bool = True) -> None:
    (folder / "greet.py").write_text("# an earlier version\n")
    graph = build_graph(greeter(), folder, verify=False, approve=True, checkpointer=InMemorySaver())
    thread = {"configurable": {"thread_id": "job-1"}}

    question: ApprovalRequest = graph.invoke({"requirement": REQUIREMENT}, thread)["__interrupt__"][0].value
    print(question["diff"])
    print(graph.invoke(Command(resume=answer), thread)["final_answer"])


if __name__ == "__main__":
    run(main)
