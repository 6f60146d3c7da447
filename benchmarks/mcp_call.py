"""An MCP client for `interfaces`: start the server, call `new`, and print the last call's status and time.

mcp_call.py REQUIREMENT FOLDER MODEL CALLS
"""

import asyncio
import json
import os
import sys
import time

from mcp import ClientSession, StdioServerParameters, stdio_client


async def main(requirement: str, folder: str, model: str, calls: str) -> None:
    arguments = ["-P", "-m", "graphwright", "mcp", "-w", folder, "--model", model]
    server = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        await session.initialize()
        for number in reversed(range(int(calls))):
            job = {"requirement": requirement, "folder": f"earlier-{number}" if number else "job"}
            started = time.perf_counter()
            result = await session.call_tool("new", job)
        print(json.dumps({"status": result.structuredContent["status"], "call_seconds": time.perf_counter() - started}))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
