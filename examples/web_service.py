"""One graph behind a FastAPI handler, serving 50 requests at once."""

import asyncio
from pathlib import Path
from typing import Annotated

import httpx
from fastapi import Body, FastAPI, HTTPException
from langchain_core.language_models import BaseChatModel

from examples.demo import REQUIREMENT, greeter, run
from graphwright import ToolState, build_graph
from graphwright.errors import RefusedError, UsageError
from graphwright.models import open_gateway


def create_app(model: BaseChatModel, folder: Path, verify: bool = True) -> FastAPI:
    graph = build_graph(open_gateway(model, max_in_flight=50), folder, verify=verify)
    app = FastAPI()

    @app.post("/projects/{project}")
    async def generate(project: str, requirement: Annotated[str, Body(embed=True)]) -> ToolState:
        try:  # `tests` is not taken from the request: a string there may name a file on this server
            return await graph.ainvoke({"requirement": requirement, "project": project})
        except (UsageError, RefusedError) as error:
            raise HTTPException(422, str(error)) from error

    return app


async def main(folder: Path) -> None:
    transport = httpx.ASGITransport(create_app(greeter(), folder, verify=False))
    async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
        requests = [client.post(f"/projects/p{number}", json={"requirement": REQUIREMENT}) for number in range(50)]
        for response in await asyncio.gather(*requests):
            print(response.json()["project"], response.json()["written_files"])


if __name__ == "__main__":
    run(main)
