"""The command line: the only part of graphwright that prints or exits."""

import sys
from collections.abc import Sequence
from pathlib import Path


def main(arguments: Sequence[str] | None = None, home: Path | None = None, example: str | None = None) -> None:
    """Run the program.

    `home` holds `.env` and the default `workspace/`; it is the working directory unless given.
    `example` is the requirement of a run that gives neither a command nor one of its own.
    """
    from graphwright.cli.program import run

    run(list(sys.argv[1:] if arguments is None else arguments), home or Path(), example)
