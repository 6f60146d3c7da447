"""The graph as one node of a host that has its own state, context and checkpointer."""

from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime
from langgraph.types import Command

from examples.demo import greeter, run
from graphwright import build_graph


@dataclass
class Context:
    team: str


class Ticket(TypedDict, total=False):
    title: str
    reply: str
    requirement: str  # keys named as graphwright's are shared with it
    project: str
    written_files: list[str]


def prepare(ticket: Ticket, runtime: Runtime[Context]) -> Ticket:
    return {"requirement": f"A function that {ticket['title']}", "project": runtime.context.team}


def answer(ticket: Ticket, runtime: Runtime[Context]) -> Ticket:
    return {"reply": f"{runtime.context.team} got {', '.join(ticket['written_files'])}"}


def main(folder: Path) -> None:
    (folder / "web").mkdir()
    (folder / "web/greet.py").write_text("# an earlier version\n")
    generate = build_graph(greeter(), folder, verify=False, approve=True)  # it uses the host's checkpointer
    builder = StateGraph(Ticket, context_schema=Context).add_sequence([prepare, ("generate", generate), answer])
    host = builder.add_edge(START, "prepare").compile(InMemorySaver())

    thread, context = {"configurable": {"thread_id": "ticket-1"}}, Context(team="web")
    paused = host.invoke({"title": "greets by name"}, thread, context=context)
    print("replace", paused["__interrupt__"][0].value["paths"])
    print(host.invoke(Command(resume=True), thread, context=context)["reply"])


if __name__ == "__main__":
    run(main)
