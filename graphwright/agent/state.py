"""What goes into the agent, what comes out, and what it tells its `custom` stream on the way."""

from typing import Annotated, Any, Literal

from langchain_core.messages import AnyMessage
from langgraph.graph.message import add_messages
from typing_extensions import TypedDict

from graphwright.state import Check, Status, Usage

Stop = Literal["", "done", "steps", "tokens", "time", "repetition", "error"]


class AgentInput(TypedDict, total=False):
    """A conversation that ends with the user's message. `task` is a short way to add that message."""

    messages: Annotated[list[AnyMessage], add_messages]
    task: str


class AgentOutput(TypedDict, total=False):
    """The conversation, and the result of its last turn."""

    messages: Annotated[list[AnyMessage], add_messages]
    final_answer: str  # the model's answer, then the report
    report: str  # what really happened; the model has no part in it
    status: Status
    stop_reason: Stop
    written_files: list[str]
    kept_files: list[str]  # not written: `graphwright apply` can write them
    errors: list[str]
    steps: int
    usage: Usage
    seconds: float
    run_id: str


class AgentState(AgentInput, AgentOutput, total=False):
    fingerprint: str  # of the draft's changes; "" when it has none
    unseen: list[str]  # named by the task, and left out of the draft
    calls: list[list[str]]  # of each tool call so far: a digest of it with its result, and the fingerprint after it
    checks: list[Check]
    deleted: list[str]
    left_out: list[str]  # made by a command, and no part of the changes
    approved: bool


class TextEvent(TypedDict):
    """More of what the model is saying."""

    type: Literal["text"]
    text: str


class ToolCallEvent(TypedDict):
    type: Literal["tool_call"]
    name: str
    arguments: dict[str, Any]


class ToolResultEvent(TypedDict):
    type: Literal["tool_result"]
    name: str
    ok: bool
    text: str
