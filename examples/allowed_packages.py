"""A package that is not well known is installed only if you vouch for it. A model may have made its name up."""

from examples.demo import REQUIREMENT, project
from graphwright import build_graph
from graphwright.testing import ScriptedModel

PACKAGE = "morecontext"  # a small, real package that few projects use


def main() -> None:
    files = [*project(), {"path": "requirements.txt", "content": f"{PACKAGE}\n"}]
    for allowed in ([], [PACKAGE]):
        graph = build_graph(ScriptedModel(respond=lambda _: files), workspace=None, allow_packages=allowed)
        result = graph.invoke({"requirement": REQUIREMENT})
        print(f"allowed {allowed}: {result['status']}", *result["errors"], sep="\n  ")


if __name__ == "__main__":
    main()
