"""A program that is killed between two repairs: a.py's reply is in, and b.py's is not."""

import asyncio
import os
import signal
import sys
from pathlib import Path

from langgraph.checkpoint.sqlite import SqliteSaver

from graphwright import build_graph
from graphwright.testing import ScriptedModel
from tests.embedding.support import JOB, THREAD

BROKEN = [{"path": "a.py", "content": "def a(:\n"}, {"path": "b.py", "content": "def b(:\n"}]
TRIAGE = {"files": [{"path": "a.py"}, {"path": "b.py"}]}
MENDED = "def a():\n    return 'paid for once'\n"


def main(folder):
    async def respond(messages):
        if "Rewrite a.py" in messages[-1].text:
            return MENDED
        while not any("paid for once" in path.read_text() for path in (folder / "out").rglob("*.json")):
            await asyncio.sleep(0.01)
        os.kill(os.getpid(), signal.SIGKILL)

    with SqliteSaver.from_conn_string(str(folder / "checkpoints.db")) as saver:
        model = ScriptedModel(replies=[BROKEN, TRIAGE], respond=respond)
        build_graph(model, folder / "out", checkpointer=saver).invoke(JOB, THREAD, durability="sync")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
