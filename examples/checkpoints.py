"""What a thread holds: each job starts clean, whatever the caller or an earlier job left, and no key is stored."""

from pathlib import Path

from langgraph.checkpoint.sqlite import SqliteSaver

from examples.demo import REQUIREMENT, project, run
from graphwright import build_graph
from graphwright.testing import ScriptedModel


class KeyedModel(ScriptedModel):
    api_key: str


def main(folder: Path) -> None:
    model = KeyedModel(api_key="not-a-real-key", respond=lambda _: project())
    thread = {"configurable": {"thread_id": "one-for-both"}}
    empty_outputs = {"files_to_write": [], "written_files": [], "errors": [], "final_answer": ""}
    with SqliteSaver.from_conn_string(str(folder / "checkpoints.db")) as saver:
        graph = build_graph(model, folder / "out", verify=False, checkpointer=saver)
        for job in ({"project": "first"}, {"project": "second", **empty_outputs}):
            result = graph.invoke({"requirement": REQUIREMENT, **job}, thread)
            print(result["project"], result["written_files"], result["usage"]["calls"])
        print("key stored:", model.api_key in repr(list(saver.list(None))))


if __name__ == "__main__":
    run(main)
