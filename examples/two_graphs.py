"""Two graphs with their own models and workspaces, running at once in one process."""

import asyncio
from pathlib import Path

from examples.demo import REQUIREMENT, greeter, run
from graphwright import build_graph


async def main(folder: Path) -> None:
    english = build_graph(greeter("Hello"), folder / "english", verify=False)
    french = build_graph(greeter("Bonjour"), folder / "french", verify=False)
    job = {"requirement": REQUIREMENT}
    for result in await asyncio.gather(english.ainvoke(job), french.ainvoke(job)):
        print(Path(result["folder"]).name, result["usage"]["calls"])


if __name__ == "__main__":
    run(main)
