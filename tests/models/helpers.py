import asyncio
from dataclasses import replace

import pytest
from langchain_core.messages import HumanMessage, ToolMessage

from graphwright.models import Patience, Request, open_gateway

QUICK = Patience(first_pause=0.001)
SCHEMA = {"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"], "additionalProperties": False}
READ_FILE = {
    "name": "read_file",
    "description": "Read a file.",
    "parameters": {"type": "object", "properties": {"path": {"type": "string"}}},
}

both_ways = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


def request(text="Write a.py", **options):
    return Request([HumanMessage(text)], **options)


def gateway_to(server, model=None, patience=QUICK, small=None, **options):
    return open_gateway(model, settings=replace(server.settings, small_model=small), patience=patience, **options)


def ask(gateway, text="Write a.py", on_text=None, **options):
    return asyncio.run(gateway.session().ask(request(text, **options), on_text))


def ask_many(gateway, count, **options):
    """Each call's reply or error."""

    async def run():
        calls = [gateway.session().ask(request(f"call {number}", **options)) for number in range(count)]
        return await asyncio.gather(*calls, return_exceptions=True)

    return asyncio.run(run())


def profile_of(gateway):
    return asyncio.run(gateway.profile())


def ignore(_text):
    """An `on_text` that shows nothing."""


def tool_loop(gateway, earlier=()):
    """The reply that follows one call of `read_file`."""

    async def run():
        session, messages = gateway.session(), [*earlier, HumanMessage("Read a.py")]
        first = await session.ask(Request(messages, tools=[READ_FILE]))
        (call,) = first.message.tool_calls
        assert (call["name"], call["args"]) == ("read_file", {"path": "a.py"})
        messages += [first.message, ToolMessage("x = 1", tool_call_id=call["id"])]
        return await session.ask(Request(messages, tools=[READ_FILE]))

    return asyncio.run(run())
