"""What a run cost, and a cap that stops one before it costs more."""

from pathlib import Path

from examples.demo import REQUIREMENT, greeter, run
from graphwright import build_graph

PRICES = (0.25, 2.00)  # of a million tokens, in and out


def main(folder: Path) -> None:
    for project, max_cost in (("roomy", 0.05), ("tight", 0.0001)):
        graph = build_graph(greeter(), folder, verify=False, prices=PRICES, max_cost=max_cost)
        result = graph.invoke({"requirement": REQUIREMENT, "project": project})
        print(f"{result['status']}, cost {result['cost']:.4f}", *result["errors"], sep=": ")


if __name__ == "__main__":
    run(main)
