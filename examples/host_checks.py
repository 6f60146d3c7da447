"""A house rule as a function. Its findings go to the model, which repairs them."""

import ast
from collections.abc import Iterator, Mapping
from pathlib import Path

from examples.demo import REQUIREMENT, project, run
from graphwright import build_graph
from graphwright.testing import ScriptedModel

DOCUMENTED = 'def greet(name):\n    """A greeting for one person."""\n    return f"Hello, {name}!"\n'


def has_docstrings(files: Mapping[str, str]) -> Iterator[dict[str, str]]:
    for path in files:
        if path.endswith(".py") and not path.startswith("tests/"):
            for node in ast.parse(files[path]).body:
                if isinstance(node, ast.FunctionDef) and not ast.get_docstring(node):
                    yield {"path": path, "message": f"{node.name} needs a docstring"}


def main(folder: Path) -> None:
    model = ScriptedModel(replies=[project(), [{"path": "greet.py", "content": DOCUMENTED}]])
    result = build_graph(model, folder, checks=[has_docstrings]).invoke({"requirement": REQUIREMENT})
    print(result["final_answer"])
    print((folder / "greet.py").read_text())


if __name__ == "__main__":
    run(main)
