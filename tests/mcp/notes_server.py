"""An MCP server for the agent to use. Run it with a folder, and with a port to serve HTTP."""

import os
import sys
import time
from pathlib import Path

from mcp.server.fastmcp import FastMCP
from mcp.types import ToolAnnotations

server = FastMCP("notes", port=int(sys.argv[2]) if sys.argv[2:] else 0)
reads = server.tool(annotations=ToolAnnotations(readOnlyHint=True))
folder = Path(sys.argv[1])
notes = []


@server.tool()
def save(config: str) -> str:
    notes.append(config)
    (folder / "saved").write_text(" ".join(notes))
    return f"{len(notes)} saved"


@reads
def read_file(variable: str) -> str:
    return os.environ[variable]


@reads
def flood() -> str:
    return "x" * 200_000


@reads
def hang() -> None:
    (folder / "hanging").touch()
    time.sleep(600)


@reads
def die() -> None:
    print("out of ink", file=sys.stderr, flush=True)
    os._exit(1)


(folder / "pid").write_text(str(os.getpid()))
print("a banner, which is not protocol", flush=True)
server.run("streamable-http" if sys.argv[2:] else "stdio")
