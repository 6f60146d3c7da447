"""Files and a verdict for a host that stores projects its own way. Nothing is left on disk."""

from examples.demo import REQUIREMENT, greeter
from graphwright import build_graph


def main() -> None:
    result = build_graph(greeter(), workspace=None).invoke({"requirement": REQUIREMENT})
    print(result["status"])
    for file in result["files_to_write"]:
        print(f"{file['path']}: {len(file['content'])} characters")


if __name__ == "__main__":
    main()
