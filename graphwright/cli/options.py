"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

WorkspaceOption = Annotated[
    Path | None, typer.Option("--workspace", "-w", metavar="DIR", help="The folder to work in.")
]
ModelOption = Annotated[
    str | None,
    typer.Option("--model", metavar="NAME", help='A model\'s name, "embedded", or the path of a .gguf file.'),
]
SandboxOption = Annotated[
    Literal["auto", "bubblewrap", "nono", "none"],
    typer.Option("--sandbox", help='How generated code is isolated. "none" runs it with your own rights.'),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]
DebugOption = Annotated[bool, typer.Option("--debug", help="Show tracebacks.")]


def home(context: typer.Context) -> Path:
    """The folder that holds `.env` and the default `workspace/`."""
    return Path(context.obj)
