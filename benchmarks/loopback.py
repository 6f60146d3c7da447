"""What the benchmark's servers share: serving on loopback, and the shapes of OpenAI's chat replies."""

import asyncio
import contextlib
import json
import socket
from collections.abc import AsyncGenerator, AsyncIterator
from typing import Any

import uvicorn
from openai.lib.streaming.chat import ChatCompletionStreamState
from openai.types.chat import ChatCompletionChunk
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.types import ASGIApp

Json = dict[str, Any]


class _Server(uvicorn.Server):
    def capture_signals(self) -> Any:
        return contextlib.nullcontext()  # Ctrl-C is for the benchmark, which then stops the server


def listen(port: int = 0) -> socket.socket:
    return socket.create_server(("127.0.0.1", port))


def base_url(listener: socket.socket) -> str:
    return f"http://127.0.0.1:{listener.getsockname()[1]}/v1"


@contextlib.asynccontextmanager
async def serving(app: ASGIApp, listener: socket.socket) -> AsyncIterator[str]:
    """Serve on a listening socket, and give the base URL."""
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # else a reply can wait 40 ms for an ACK
    server = _Server(uvicorn.Config(app, log_level="warning", lifespan="off", ws="none", timeout_graceful_shutdown=2))
    task = asyncio.create_task(server.serve([listener]))
    try:
        yield base_url(listener)
    finally:
        server.should_exit = True
        await task


async def chat_reply(request: Request, chunks: AsyncGenerator[Json, None]) -> Response:
    """Send chat chunks in the form that the client asked for. If it hangs up, no more are drawn."""
    body = await request.json()
    if body.get("stream"):
        with_usage = bool((body.get("stream_options") or {}).get("include_usage"))
        return StreamingResponse(_events(chunks, with_usage), media_type="text/event-stream")
    whole, hung_up = asyncio.create_task(_join(chunks)), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([whole, hung_up], return_when=asyncio.FIRST_COMPLETED)
        return whole.result() if whole.done() else Response(status_code=499)
    finally:
        whole.cancel()
        hung_up.cancel()


async def _events(chunks: AsyncGenerator[Json, None], with_usage: bool) -> AsyncIterator[str]:
    async with contextlib.aclosing(chunks):
        async for chunk in chunks:
            if with_usage or chunk.get("choices") != []:
                yield f"data: {json.dumps(chunk)}\n\n"
    yield "data: [DONE]\n\n"


async def _join(chunks: AsyncGenerator[Json, None]) -> Response:
    state = ChatCompletionStreamState()
    async for chunk in chunks:
        if "error" in chunk:
            return JSONResponse(chunk, 500)
        state.handle_chunk(ChatCompletionChunk.construct(**chunk))
    return JSONResponse(state.current_completion_snapshot.to_dict(mode="json", warnings=False))
