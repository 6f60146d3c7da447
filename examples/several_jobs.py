"""`.batch`: several jobs at once, each in its own subfolder. One that raises does not stop the others."""

from pathlib import Path

from examples.demo import REQUIREMENT, greeter, run
from graphwright import build_graph


def main(folder: Path) -> None:
    jobs = [{"requirement": REQUIREMENT, "project": name} for name in ("first", "../outside", "second")]
    for result in build_graph(greeter(), folder, verify=False).batch(jobs, return_exceptions=True):
        print(type(result).__name__ if isinstance(result, Exception) else result["project"])


if __name__ == "__main__":
    run(main)
