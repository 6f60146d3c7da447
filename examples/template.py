"""The house layout from a Copier template, and only the logic from a model. It needs the extra `templates`."""

from pathlib import Path

from examples.demo import run
from graphwright import build_graph
from graphwright.testing import ScriptedModel

TEMPLATE = {
    "copier.yml": "_locked: [LICENSE]\nowner:\n  type: str\n",
    "LICENSE.jinja": "Copyright {{ owner }}\n",
    "greet.py": "def greet(name):\n    raise NotImplementedError\n",
    "test_greet.py": 'from greet import greet\n\n\ndef test_names_the_person():\n    assert "Ada" in greet("Ada")\n',
}
LOGIC = [{"path": "greet.py", "content": 'def greet(name):\n    return f"Hello, {name}!"\n'}]


def main(folder: Path) -> None:
    (folder / "house").mkdir()
    for name, text in TEMPLATE.items():
        (folder / "house" / name).write_text(text)

    graph = build_graph(ScriptedModel(replies=[LOGIC]), folder / "greeter", template=folder / "house")
    result = graph.invoke({"requirement": "Greet a person by name", "data": {"owner": "Acme"}})
    print(result["final_answer"])
    print((folder / "greeter" / "LICENSE").read_text())


if __name__ == "__main__":
    run(main)
