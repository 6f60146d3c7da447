"""A process is killed halfway through generating. The next one resumes from SQLite and pays only for the rest."""

import asyncio
import multiprocessing
import os
import signal
from pathlib import Path

from langchain_core.messages import BaseMessage
from langgraph.checkpoint.sqlite import SqliteSaver

from examples.demo import REQUIREMENT, project, run
from graphwright import build_graph
from graphwright.testing import ScriptedModel

THREAD = {"configurable": {"thread_id": "job-1"}}
CODE, TEST = project()


def start_and_crash(folder: Path) -> None:
    async def only_the_code(messages: list[BaseMessage]) -> str:
        if TEST["path"] in messages[-1].text:
            await asyncio.Event().wait()
        return CODE["content"]

    plan = {"files": [{"path": CODE["path"]}, {"path": TEST["path"]}]}
    with SqliteSaver.from_conn_string(str(folder / "checkpoints.db")) as saver:
        model = ScriptedModel(replies=[plan], respond=only_the_code)
        graph = build_graph(model, folder / "out", verify=False, checkpointer=saver)
        for event in graph.stream({"requirement": REQUIREMENT}, THREAD, stream_mode="custom", durability="sync"):
            if event.get("stage") == "generated":
                os.kill(os.getpid(), signal.SIGKILL)


def main(folder: Path) -> None:
    first = multiprocessing.get_context("spawn").Process(target=start_and_crash, args=[folder])
    first.start()
    first.join()
    print("the first process ended with", first.exitcode)

    model = ScriptedModel(replies=[TEST["content"]])
    with SqliteSaver.from_conn_string(str(folder / "checkpoints.db")) as saver:
        result = build_graph(model, folder / "out", verify=False, checkpointer=saver).invoke(None, THREAD)
    print(f"the second made {len(model.requests)} of the {result['usage']['calls']} calls")


if __name__ == "__main__":
    run(main)
