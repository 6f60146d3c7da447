"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import typer

WorkspaceOption = Annotated[
    Path | None, typer.Option("--workspace", "-w", metavar="DIR", help="The folder to work in.")
]
ModelOption = Annotated[
    str | None,
    typer.Option("--model", metavar="NAME", help='A model\'s name, "embedded", or the path of a .gguf file.'),
]
UnusedModel = Annotated[str | None, typer.Option("--model", hidden=True)]  # every command takes it
SandboxOption = Annotated[
    Literal["auto", "bubblewrap", "nono", "none"],
    typer.Option("--sandbox", help='How generated code is isolated. "none" runs it with your own rights.'),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]
CheckOption = Annotated[
    str | None, typer.Option("--check", metavar="CMD", help="A command that must pass, such as 'npm test'.")
]
NoVerifyOption = Annotated[bool, typer.Option("--no-verify", help="Run no check and make no repair.")]
SkillOption = Annotated[
    str | None, typer.Option("--skill", metavar="NAME", help="A skill whose conventions to follow.")
]
SkillsOption = Annotated[list[Path] | None, typer.Option("--skills", metavar="DIR", help="Another folder of skills.")]
AllowPackageOption = Annotated[
    list[str] | None,
    typer.Option("--allow-package", metavar="NAME", help="A package to trust though it is not well known. Repeatable."),
]
TemplateOption = Annotated[
    str | None,
    typer.Option("--template", metavar="SRC", help="A Copier or Cookiecutter template: a folder or a git URL."),
]
PricesOption = Annotated[
    tuple[float, float] | None,
    typer.Option("--prices", metavar="IN OUT", help="Show costs, given the prices of a million tokens."),
]
MaxCostOption = Annotated[
    float | None, typer.Option("--max-cost", metavar="AMOUNT", help="Call the model no more once this is spent.")
]
PlannerOption = Annotated[str | None, typer.Option("--planner", metavar="NAME", help="Another model, for the plan.")]
PlannerPricesOption = Annotated[
    tuple[float, float] | None,
    typer.Option("--planner-prices", metavar="IN OUT", help="The planner's prices, if they differ."),
]
DebugOption = Annotated[bool, typer.Option("--debug", help="Show tracebacks.")]


class Launch(NamedTuple):
    """What the entry script knows."""

    home: Path
    example: str | None


def home(context: typer.Context) -> Path:
    """The folder that holds `.env` and the default `workspace/`."""
    return Path(context.obj.home)
