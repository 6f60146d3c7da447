import asyncio
import contextlib

import httpx
import openai
import pytest

from benchmarks.loopback import base_url, listen, serving
from benchmarks.paced_server import INSTANT, MODEL, Pace, PacedServer
from benchmarks.relay import Relay, connect

ASK = {"model": "any", "messages": [{"role": "user", "content": "12345678"}]}


@contextlib.asynccontextmanager
async def relayed(text, pace=INSTANT, reply_tokens=None):
    server = PacedServer(lambda _: text, pace)
    async with serving(server.app, listen()) as behind, connect(behind, "key") as connection:
        relay = Relay(connection, reply_tokens)
        async with serving(relay.app, listen()) as url, openai.AsyncOpenAI(base_url=url, api_key="x") as client:
            yield server, relay, client


def test_streamed_and_whole_replies_arrive_intact_and_cost_the_same():
    text = "a = '\u2028é'\nb = 2\n"

    async def run():
        async with relayed(text, Pace(0, 10_000)) as (_, relay, client):
            assert [model.id async for model in client.models.list()] == [MODEL]
            whole = await client.chat.completions.create(**ASK)
            stream = await client.chat.completions.create(**ASK, stream=True)
            pieces = [chunk.choices[0].delta.content or "" async for chunk in stream]
        assert whole.choices[0].message.content == "".join(pieces) == text
        assert whole.usage.completion_tokens == 4
        assert [(call.input_tokens, call.output_tokens, call.reply) for call in relay.calls] == [(2, 4, text)] * 2

    asyncio.run(run())


def test_the_lower_of_the_two_caps_holds():
    async def run():
        async with relayed("word" * 50, reply_tokens=10) as (_, _, client):
            for asked, given in [({}, 10), ({"max_completion_tokens": 4000}, 10), ({"max_tokens": 3}, 3)]:
                choice = (await client.chat.completions.create(**ASK, **asked)).choices[0]
                assert (choice.message.content, choice.finish_reason) == ("word" * given, "length")

    asyncio.run(run())


@pytest.mark.parametrize("stream", [False, True])
def test_an_abandoned_call_is_charged_and_stops_the_model(stream):
    async def run():
        async with relayed("word" * 100_000, Pace(0, 200)) as (server, relay, client), httpx.AsyncClient() as tool:
            call = asyncio.create_task(tool.post(f"{client.base_url}chat/completions", json={**ASK, "stream": stream}))
            while not relay.calls or relay.calls[0].output_tokens < 5:
                await asyncio.sleep(0.01)
            call.cancel()
            before = None
            async with asyncio.timeout(30):
                while before != server.output_tokens:
                    before = server.output_tokens
                    await asyncio.sleep(0.1)
        [call] = relay.calls
        assert call.finish_reason is None
        assert 5 <= call.output_tokens == len(call.reply) // 4 <= server.output_tokens

    asyncio.run(run())


def test_a_server_that_is_down_is_noted_as_its_fault():
    async def run():
        with listen() as closed:
            nowhere = base_url(closed)
        async with connect(nowhere, "key") as connection, httpx.AsyncClient() as tool:
            relay = Relay(connection)
            async with serving(relay.app, listen()) as url:
                assert (await tool.post(f"{url}/chat/completions", json=ASK)).status_code == 502
        assert isinstance(relay.fault, httpx.ConnectError)

    asyncio.run(run())
