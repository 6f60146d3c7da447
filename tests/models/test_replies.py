import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.messages import AIMessage

from graphwright.models.replies import read_reply
from tests.models.helpers import READ_FILE, request

CALL = '{"name": "read_file", "arguments": {"path": "a.py"}}'


def read(text, **metadata):
    return read_reply(AIMessage(text, response_metadata=metadata), request(tools=[READ_FILE]))


@pytest.mark.parametrize("text", ["<think>hm</think>\n\nx = 1", "\n<think>\n```\n</think>x = 1", "hm\n</think>\nx = 1"])
def test_leading_reasoning_is_removed(text):
    assert read(text).text == "x = 1"


@pytest.mark.parametrize("text", ['TAG = "</think>"', 'x = """\n<think>\n</think>\n"""', "```\n</think>\n```"])
def test_a_file_may_hold_the_tag(text):
    assert read(text).text == text


def test_reasoning_that_never_ends_is_no_answer():
    assert not read("<think>x = 1").complete


@pytest.mark.parametrize(
    "metadata", [{"stop_reason": "max_tokens"}, {"finish_reason": "MAX_TOKENS"}, {"done_reason": "length"}]
)
def test_other_providers_words_for_a_cut_reply(metadata):
    reply = read(CALL, **metadata)
    assert (reply.complete, reply.message.tool_calls) == (False, [])


@pytest.mark.parametrize(
    ("text", "prose"),
    [
        (CALL, ""),
        (f"I will look.\n```json\n{CALL}\n```", "I will look."),
        (f"<tool_call>\n{CALL}\n</tool_call>", ""),
        (f"[TOOL_CALLS][{CALL}]", ""),
        (CALL.replace("arguments", "parameters"), ""),
        ('{"tool_calls": [{"function": {"name": "read_file", "arguments": "{\\"path\\": \\"a.py\\"}"}}]}', ""),
    ],
)
def test_a_call_written_as_text_becomes_a_tool_call(text, prose):
    reply = read(text)
    (call,) = reply.message.tool_calls
    assert (call["name"], call["args"], reply.text) == ("read_file", {"path": "a.py"}, prose)
    assert call["id"]


@pytest.mark.parametrize("text", [CALL[:-1], CALL.replace("read_file", "other"), f"Use {CALL}.", '{"name": []}'])
def test_other_json_stays_text(text):
    assert (read(text).text, read(text).message.tool_calls) == (text, [])


@given(st.lists(st.sampled_from([CALL, CALL[:30], "\n", "[", "]", "{", "```json", "<think>", "</think>", "1", ","])))
def test_no_mixture_of_fragments_yields_a_partial_call(pieces):
    assert all(call["args"] == {"path": "a.py"} for call in read("".join(pieces)).message.tool_calls)
