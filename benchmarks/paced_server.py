"""A simulated model server, which replays the tasks' references at a stated pace.

    python -m benchmarks.paced_server [--port N] [--instant]

Each call waits 0.5 s for its first token and then gets 60 tokens a second, however many calls run at once.
One rule prices every reply, plan or body, streamed or not: a token is four characters.
"""

import argparse
import asyncio
import contextlib
import json
import math
import time
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from benchmarks import task_sets
from benchmarks.loopback import Json, chat_reply, listen, serving
from benchmarks.replay import Replay, UnknownRequest, prompt_text

MODEL = "simulated"
CHARACTERS_PER_TOKEN = 4


@dataclass(frozen=True)
class Pace:
    first_token_seconds: float = 0.5
    tokens_per_second: float = 60

    def seconds(self, tokens: int) -> float:
        """When the last of so many tokens arrives."""
        return self.first_token_seconds + (tokens - 1) / self.tokens_per_second


PACED = Pace()
INSTANT = Pace(0, math.inf)


def count_tokens(text: str) -> int:
    return math.ceil(len(text) / CHARACTERS_PER_TOKEN)


class PacedServer:
    """`respond` turns a request into text, or into tool calls."""

    def __init__(self, respond: Callable[[Json], str | list[Json]], pace: Pace = PACED) -> None:
        self.respond = respond
        self.pace = pace
        self.calls = 0
        self.output_tokens = 0
        self.refusals: list[str] = []
        self.busy_seconds = 0.0  # from the first call to the last token
        self._first_call: float | None = None
        self.app = Starlette(
            routes=[Route("/v1/chat/completions", self._chat, methods=["POST"]), Route("/v1/models", self._models)]
        )

    async def _models(self, _: Request) -> Response:
        return JSONResponse({"object": "list", "data": [{"id": MODEL, "object": "model"}]})

    async def _chat(self, request: Request) -> Response:
        body = await request.json()
        try:
            reply = self.respond(body)
        except UnknownRequest as error:
            self.refusals.append(str(error))
            return JSONResponse({"error": {"message": str(error)}}, 400)
        self.calls += 1
        return await chat_reply(request, self._chunks(body, reply))

    async def _chunks(self, body: Json, reply: str | list[Json]) -> AsyncGenerator[Json, None]:
        started = time.monotonic()
        self._first_call = first_call = self._first_call or started
        text = reply if isinstance(reply, str) else json.dumps(reply)
        whole = count_tokens(text)
        tokens = min(whole, body.get("max_tokens") or body.get("max_completion_tokens") or whole)
        head = {"id": "chat", "object": "chat.completion.chunk", "created": 0, "model": MODEL}

        def chunk(delta: Json, finish_reason: str | None = None) -> Json:
            return {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}

        yield chunk({"role": "assistant", "content": ""})
        step = max(tokens, 1) if self.pace == INSTANT else 1
        for sent in range(0, tokens, step):
            await asyncio.sleep(started + self.pace.seconds(sent + step) - time.monotonic())
            self.output_tokens += step
            self.busy_seconds = time.monotonic() - first_call
            if isinstance(reply, str):
                yield chunk({"content": text[sent * CHARACTERS_PER_TOKEN : (sent + step) * CHARACTERS_PER_TOKEN]})
        if tokens < whole:
            yield chunk({}, "length")
        else:
            yield chunk({}, "stop") if isinstance(reply, str) else chunk({"tool_calls": reply}, "tool_calls")
        prompt = count_tokens(prompt_text(body))
        usage = {"prompt_tokens": prompt, "completion_tokens": tokens, "total_tokens": prompt + tokens}
        yield {**head, "choices": [], "usage": usage}


async def serve(port: int, pace: Pace) -> None:
    async with serving(PacedServer(Replay(task_sets.load()), pace).app, listen(port)) as url:
        print(f"OPENAI_BASE_URL={url}", flush=True)
        await asyncio.Event().wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--port", type=int, default=8103)
    parser.add_argument("--instant", action="store_true")
    options = parser.parse_args()
    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(serve(options.port, INSTANT if options.instant else PACED))


if __name__ == "__main__":
    main()
