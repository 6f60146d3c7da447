"""The host's callbacks see every model call, the repair's too."""

from pathlib import Path
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler

from examples.demo import REQUIREMENT, project, run
from graphwright import build_graph
from graphwright.testing import ScriptedModel


class CallLog(BaseCallbackHandler):
    def __init__(self) -> None:
        self.nodes: list[str] = []

    def on_chat_model_start(self, *_: Any, metadata: dict[str, Any], **__: Any) -> None:
        self.nodes.append(metadata["langgraph_node"])


def main(folder: Path) -> None:
    code, test = project()
    model = ScriptedModel(replies=[[{"path": "greet.py", "content": "def greet(:\n"}, test], [code]])
    log = CallLog()
    result = build_graph(model, folder).invoke({"requirement": REQUIREMENT}, {"callbacks": [log]})
    print(f"{result['usage']['calls']} calls: {log.nodes}")


if __name__ == "__main__":
    run(main)
