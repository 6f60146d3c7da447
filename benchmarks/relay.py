"""A relay between a tool and the model's server, which counts tokens in the same way for every tool.

It always asks the server for a stream. A finished call is charged what the server reports. A call that the tool
abandons, or that the time limit cuts, is charged one token for each piece of text that had arrived.
"""

import json
from collections.abc import AsyncGenerator
from dataclasses import dataclass

import httpx
from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from benchmarks.loopback import Json, chat_reply

CAP_NAMES = ("max_tokens", "max_completion_tokens", "n_predict")


@dataclass
class Call:
    request: Json
    reply: str = ""
    finish_reason: str | None = None  # None: cut
    input_tokens: int = 0  # known only for a finished call
    output_tokens: int = 0
    refusal: str = ""  # the server's HTTP error

    def add(self, chunk: Json) -> None:
        for choice in chunk.get("choices") or []:
            delta = choice.get("delta") or {}
            self.reply += delta.get("content") or ""
            self.output_tokens += any(value for key, value in delta.items() if key != "role")
            self.finish_reason = choice.get("finish_reason") or self.finish_reason
        if usage := chunk.get("usage"):
            self.input_tokens, self.output_tokens = usage["prompt_tokens"], usage["completion_tokens"]


def connect(base_url: str, api_key: str) -> httpx.AsyncClient:
    """A client for the server behind the relay. Only it holds the key."""
    return httpx.AsyncClient(
        base_url=base_url.rstrip("/").removesuffix("/v1"),
        headers={"Authorization": f"Bearer {api_key}"},
        timeout=httpx.Timeout(None, connect=10),
        limits=httpx.Limits(max_keepalive_connections=0),  # llama.cpp closes idle connections without notice
        trust_env=False,
    )


class Relay:
    def __init__(self, server: httpx.AsyncClient, reply_tokens: int | None = None) -> None:
        self.server = server
        self.reply_tokens = reply_tokens
        self.calls: list[Call] = []
        self.fault: httpx.TransportError | None = None  # the server failed, which is no tool's fault
        self.app = Starlette(
            routes=[
                Route("/v1/chat/completions", self._chat, methods=["POST"]),
                Route("/{path:path}", self._describe, methods=["GET"]),  # no other POST: it could generate uncounted
            ],
            exception_handlers={httpx.TransportError: self._unreachable},
        )

    async def _describe(self, request: Request) -> Response:
        return _as_received(await self.server.get(httpx.URL(path=request.url.path), params=request.url.query))

    async def _chat(self, request: Request) -> Response:
        call = Call(await request.json())
        body = {**call.request, "stream": True, "stream_options": {"include_usage": True}}
        if self.reply_tokens:
            asked = [cap for name in CAP_NAMES if (cap := body.pop(name, None) or 0) > 0]
            body["max_tokens"] = min([self.reply_tokens, *asked])
        answer = await self.server.send(self.server.build_request("POST", request.url.path, json=body), stream=True)
        self.calls.append(call)
        if answer.is_error:
            await answer.aread()
            call.refusal = f"{answer.status_code} {answer.text}"
            return _as_received(answer)
        response = await chat_reply(request, self._counted(answer, call))
        response.background = BackgroundTask(answer.aclose)  # hanging up is what stops the model
        return response

    async def _counted(self, answer: httpx.Response, call: Call) -> AsyncGenerator[Json, None]:
        pending = b""
        try:
            async for received in answer.aiter_bytes():  # aiter_lines would also split at a U+2028 in the text
                *lines, pending = (pending + received).split(b"\n")
                for line in lines:
                    if line.startswith(b"data:") and (data := line[5:].strip()) != b"[DONE]":
                        chunk = json.loads(data)
                        call.add(chunk)
                        yield chunk
        except httpx.TransportError as error:
            self.fault = error
            yield {"error": {"message": f"the model's server failed: {error!r}"}}

    async def _unreachable(self, _: Request, error: Exception) -> Response:
        assert isinstance(error, httpx.TransportError)
        self.fault = error
        return JSONResponse({"error": {"message": f"the model's server failed: {error!r}"}}, 502)


def _as_received(answer: httpx.Response) -> Response:
    headers = {name: answer.headers[name] for name in ("content-type", "retry-after") if name in answer.headers}
    return Response(answer.content, answer.status_code, headers)
