import asyncio
import itertools

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from graphwright.agent import build_agent
from graphwright.agent.context import DROPPED, INTERRUPTED, fitted
from graphwright.errors import LimitError, UsageError
from graphwright.files import Workspace
from graphwright.models import open_gateway
from graphwright.testing import ScriptedModel
from tests.agent.script import call, calls, files, observations, run
from tests.mock_server import LLAMA_CPP, Answer, Failure, MockServer, prompt_of


def on_server(server, ws, task="Do it", **options):
    with server, open_gateway(settings=server.settings) as gateway:
        return build_agent(gateway, ws, **options).invoke({"task": task})


def action(name, **arguments):
    return {"name": name, "arguments": arguments}


def test_a_turn_is_one_undoable_transaction(ws):
    result = run(ws, call("write_file", path="a.txt", content="a"), call("write_file", path="b/c", content="c"), "Ok")
    assert (result["status"], result["stop_reason"], result["steps"]) == ("unverified", "done", 3)
    assert result["final_answer"] == "Ok\n\nWritten: a.txt, b/c"
    assert files(ws) == {"a.txt": "a", "b/c": "c"}
    Workspace(ws).undo()
    assert files(ws) == {}


def test_the_report_tells_deletions_from_writes_and_from_writes_that_failed(ws):
    (ws / "a").write_text("a")
    moved = run(ws, call("move_file", path="a", destination="b"), "Moved", overwrite=True)
    assert moved["report"] == "Written: b\nDeleted: a"
    assert run(ws, call("edit_file", path="b", old="x", new="y"), "Edited!")["report"] == "No file was changed."


@pytest.mark.parametrize("gap", ["# ... others as before", "[... 9,000 characters cut ...]"])
def test_a_rewrite_that_leaves_parts_out_is_refused(ws, gap):
    (ws / "a.py").write_text("x = 1\ny = 2\n")
    result = run(ws, call("write_file", path="./a.py", content=f"x = 3\n{gap}\n"), "Done", overwrite=True)
    assert observations(result)[0].startswith("Refused") and files(ws) == {"a.py": "x = 1\ny = 2\n"}


def test_two_edits_to_one_file_in_one_reply_land_in_order(ws):
    (ws / "a.txt").write_text("one\n")
    edits = [("edit_file", {"path": "a.txt", "old": old, "new": new}) for old, new in [("one", "two"), ("two", "six")]]
    run(ws, calls(*edits), "Done", overwrite=True)
    assert files(ws) == {"a.txt": "six\n"}


@pytest.mark.parametrize("arguments", [{}, {"content": ""}, {"content": None}])
def test_a_write_with_no_content_every_turn_leaves_the_file_and_ends(ws, arguments):
    (ws / "a.txt").write_text("precious")
    result = run(ws, respond=lambda _: call("write_file", path="a.txt", **arguments), overwrite=True)
    assert (result["status"], result["stop_reason"], result["steps"]) == ("failing", "repetition", 3)
    assert files(ws) == {"a.txt": "precious"}


@pytest.mark.parametrize(
    ("cycle", "steps"),
    [
        ([call("list_files")], 3),
        ([call("list_files"), call("glob", pattern="*")], 5),
        ([call("append_file", path="a.txt", content="x")], 4),
    ],
)
def test_the_same_call_forever_stops_early_with_the_reason(ws, cycle, steps):
    replies = itertools.cycle(cycle)
    result = run(ws, respond=lambda _: next(replies))
    assert result["steps"] == steps
    assert "gave the same result 3 times" in result["final_answer"]


def test_the_same_check_after_different_edits_is_no_repetition(ws):
    rounds = [reply for n in "123" for reply in (call("write_file", path="a", content=n), call("list_files"))]
    assert run(ws, *rounds, "Done")["stop_reason"] == "done"


@pytest.mark.parametrize(("budget", "reason"), [({"max_steps": 2}, "steps"), ({"max_tokens": 50}, "tokens")])
def test_a_spent_budget_ends_the_turn_with_a_summary(ws, budget, reason):
    names = itertools.count()
    result = run(ws, respond=lambda _: call("write_file", path=f"{next(names)}.txt", content="x"), **budget)
    assert (result["status"], result["stop_reason"]) == ("failing", reason)
    assert f"{reason} is spent" in result["report"]
    assert "Written, though unfinished: 0.txt" in result["report"]


def test_the_time_budget_ends_a_slow_tool_and_closes_the_conversation(ws):
    async def wait() -> str:
        """Never ends."""
        await asyncio.Event().wait()

    result = run(ws, calls(("wait", {}), ("list_files", {})), tools=[wait], max_seconds=0.3)
    assert result["stop_reason"] == "time"
    assert result["messages"][-1].text == result["final_answer"]
    assert set(observations(result)) <= {"Not run."}


def test_tool_errors_come_back_as_observations(ws):
    def divide(by: int) -> float:
        """Divide one by a number."""
        return 1 / by

    (ws / ".env").write_text("KEY=secret")
    asked = [("read_file", {"path": ".env"}), ("read_file", {"path": "../x"}), ("divide", {"by": 0}), ("divide", {})]
    seen = observations(run(ws, calls(*asked, ("divide", {"by": 4})), "Done", tools=[divide]))
    assert [text.partition(":")[0] for text in seen] == ["Refused", "Refused", "Failed", "Refused", "0.25"]
    assert "ZeroDivisionError" in seen[2] and "by: Field required" in seen[3]


@pytest.mark.parametrize(
    "bad",
    [
        Answer(tool_calls=[("write_file", {"path": "a", "content": "half"})], finish_reason="length"),
        Answer(tool_calls=[("write_file", '{"path": "a", "content": "half')]),
        Answer(""),
    ],
)
def test_an_unusable_reply_is_asked_again_and_never_written(ws, bad):
    server = MockServer(bad)
    result = on_server(server, ws)
    assert (result["status"], len(server.requests), files(ws)) == ("aborted", 3, {})
    assert "Your reply was not used" in prompt_of(server.requests[-1])


def test_a_call_that_arrives_as_text_goes_through_the_guards(ws):
    texts = [action("write_file", path=path, content="x") for path in ("../out.txt", "in.txt")]
    result = on_server(MockServer([*texts, "Done"]), ws)
    assert observations(result)[0].startswith("Refused")
    assert files(ws) == {"in.txt": "x"} and not (ws.parent / "out.txt").exists()


def test_reasoning_is_sent_back_with_the_tool_calls(ws):
    signature = {"extra_content": {"google": {"thought_signature": "abc"}}}
    first = Answer(tool_calls=[("list_files", {})], extra={"reasoning_content": "Look first."}, call_extra=signature)
    server = MockServer([first, "Done"])
    on_server(server, ws)
    sent = server.requests[1]["messages"][-2]
    assert sent["reasoning_content"] == "Look first."
    assert sent["tool_calls"][0]["extra_content"] == signature["extra_content"]


def test_a_server_that_refuses_tools_gets_json_actions(ws):
    refusal = Failure(400, "this model does not support tools")
    server = MockServer([refusal, action("write_file", path="a", content="x"), "Sure!", action("finish", answer="Ok")])
    assert on_server(server, ws)["final_answer"] == "Ok\n\nWritten: a"
    assert "tools" not in server.requests[-1]


def test_a_small_model_gets_a_schema_and_a_prompt_that_only_grows(ws):
    (ws / "a.txt").write_text("old")
    replies = [action("delete_file", path="a.txt"), action("read_file", path="a.txt"), action("finish", answer="old")]
    server = MockServer(replies, pages=LLAMA_CPP)
    result = on_server(server, ws, read_only=True)
    assert result["final_answer"] == "old\n\nNo file was changed."
    assert any(text.startswith("Refused: delete_file is not a tool") for text in observations(result))
    for earlier, later in itertools.pairwise(request["messages"] for request in server.requests):
        assert later[: len(earlier)] == earlier
    assert set(offered(server.requests[0])) == {"read_file", "grep", "lint", "finish"}


def offered(request):
    choices = [choice["properties"] for choice in request["response_format"]["json_schema"]["schema"]["anyOf"]]
    return {choice["name"]["const"]: choice["arguments"]["properties"] for choice in choices}


@pytest.mark.parametrize(
    ("allow", "shown"),
    [(None, "Files: a.txt, b.txt\n\na.txt:\none\n\nnew.md does not exist yet.\n\n"), (["write_file"], "")],
)
def test_a_small_model_is_shown_the_named_files_only_through_allowed_tools(ws, allow, shown):
    (ws / "a.txt").write_text("one")
    (ws / "b.txt").write_text("two")
    server = MockServer([action("finish", answer="Ok")], pages=LLAMA_CPP)
    assert on_server(server, ws, "Put a.txt in new.md.", allow=allow)["steps"] == 1
    assert server.requests[0]["messages"][-1]["content"] == f"{shown}Task: Put a.txt in new.md."
    if not allow:
        assert offered(server.requests[0])["read_file"] == {"path": {"enum": ["b.txt"]}}
        assert offered(server.requests[0])["edit_file"]["path"] == {"enum": ["a.txt", "b.txt"]}


@pytest.mark.parametrize(("text", "can_search"), [("one", False), ("one\n" * 300, True)])
def test_a_small_model_cannot_search_what_is_all_in_sight(ws, text, can_search):
    (ws / "a.txt").write_text(text)
    server = MockServer([action("finish", answer="Ok")], pages=LLAMA_CPP)
    on_server(server, ws, "Sort a.txt")
    assert ("grep" in offered(server.requests[0])) == can_search


def test_a_small_models_broken_data_file_is_asked_for_again(ws):
    writes = [action("write_file", path="a.json", content=text) for text in ('{"n": 1"}}', '{"n": 1}')]
    server = MockServer([*writes, action("finish", answer="Ok")], pages=LLAMA_CPP)
    assert on_server(server, ws)["steps"] == 2
    assert "a.json: it is not valid JSON" in prompt_of(server.requests[1])
    assert files(ws) == {"a.json": '{"n": 1}'}


def exchange(number, size):
    return [call("read_file", path=str(number)), ToolMessage("x" * size, tool_call_id="same")]


def test_old_tool_output_is_dropped_in_batches():
    messages, rewrites, before = [HumanMessage("Task")], 0, []
    for number in range(60):
        messages += exchange(number, 3000)
        sent = fitted(messages, 40_000)
        assert sum(len(message.text) for message in sent) <= 40_000
        rewrites += sent[: len(before)] != before
        before = sent
    assert (sent[0].text, sent[2].text, sent[-1].text) == ("Task", DROPPED, "x" * 3000)
    assert rewrites <= 8


def test_early_turns_go_when_dropping_output_is_not_enough():
    turns = [message for n in range(50) for message in (HumanMessage(f"{n}" * 200), AIMessage("a" * 200))]
    sent = fitted([*turns, HumanMessage("Last")], 4000)
    assert sum(len(message.text) for message in sent) <= 4000
    assert isinstance(sent[0], HumanMessage) and sent[-1].text == "Last" and len(sent) > 4


def test_a_turn_that_was_broken_off_is_closed_for_the_model():
    sent = fitted([HumanMessage("One"), call("list_files"), HumanMessage("Two")], 4000)
    assert [message.text for message in sent] == ["One", "", "Not run.", INTERRUPTED, "Two"]


@pytest.mark.parametrize(
    ("given", "error"), [({}, UsageError), ({"task": " "}, UsageError), ({"task": "x" * 1_000_001}, LimitError)]
)
def test_a_bad_task_is_refused_before_anything_happens(ws, given, error):
    with pytest.raises(error):
        build_agent(ScriptedModel(), ws).invoke(given)
    assert list(ws.iterdir()) == []
