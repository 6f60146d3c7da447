import asyncio
import operator
from typing import Annotated, TypedDict

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command
from pydantic import BaseModel

from examples import subgraph
from examples.demo import greeter
from graphwright import build_graph
from tests.embedding.support import JOB, PATHS, THREAD, greeting_in


class Host(TypedDict, total=False):
    requirement: str
    errors: Annotated[list[str], operator.add]
    written_files: Annotated[list[str], operator.add]
    plan: str  # a name that graphwright also uses, inside


def host_of(child, state=Host, checkpointer=None):
    return StateGraph(state).add_node("generate", child).add_edge(START, "generate").compile(checkpointer)


def test_a_host_with_a_context_and_a_checkpointer_gets_the_approval_question(ws, capsys):
    subgraph.main(ws)
    assert capsys.readouterr().out == "replace ['greet.py']\nweb got greet.py, tests/test_greet.py\n"
    assert greeting_in(ws / "web") == "Hello, Ada!"


def test_the_hosts_own_keys_and_lists_are_left_alone(ws):
    result = host_of(build_graph(greeter(), ws, verify=False)).invoke(JOB | {"errors": ["earlier"], "plan": "mine"})
    assert result == JOB | {"errors": ["earlier"], "written_files": PATHS, "plan": "mine"}


def test_the_hosts_state_may_be_a_pydantic_model(ws):
    class Model(BaseModel):
        requirement: str
        project: str = "inner"
        status: str = ""

    assert host_of(build_graph(greeter(), ws, verify=False), Model).invoke(JOB)["status"] == "unverified"
    assert greeting_in(ws / "inner") == "Hello, Ada!"


def test_events_reach_the_hosts_stream(ws):
    items = host_of(build_graph(greeter(), ws, verify=False)).stream(JOB, stream_mode="custom", subgraphs=True)
    assert [event["path"] for _, event in items if event.get("stage") == "written"] == PATHS


def test_an_async_host_can_refuse(ws):
    (ws / "greet.py").write_text("mine")
    model = greeter()
    host = host_of(build_graph(model, ws, verify=False, approve=True), checkpointer=InMemorySaver())
    assert asyncio.run(host.ainvoke(JOB, THREAD))["__interrupt__"][0].value["paths"] == ["greet.py"]
    result = asyncio.run(host.ainvoke(Command(resume=False), THREAD))
    assert (result["written_files"], (ws / "greet.py").read_text(), len(model.requests)) == ([], "mine", 1)
    assert "greet.py" in result["errors"][0]
