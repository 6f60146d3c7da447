"""The commands, wired together, and the one place where errors become exit codes."""

import signal
import sys
from pathlib import Path

import typer

from graphwright.cli.terminal import say
from graphwright.errors import GraphwrightError

INTERRUPTED = 130

# Plain help: Rich's would double the time that `--help` takes.
program = typer.Typer(
    name="graphwright",
    help="A requirement goes in; a project that has been run and tested comes out. `new` is the default command.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
COMMANDS = {}
for _name, _command in COMMANDS.items():
    program.command(_name)(_command)


@program.callback()
def _group() -> None:
    pass


def run(arguments: list[str], home: Path) -> None:
    """Run one command line and exit."""
    if not arguments or arguments[0] not in {*COMMANDS, "-h", "--help"}:
        arguments = ["new", *arguments]
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up after `kill` as after Ctrl-C
    try:
        program(arguments, prog_name="graphwright", obj=home)
    except (GraphwrightError, OSError) as error:
        if "--debug" in arguments:
            raise
        say(f"error: {error}")
        sys.exit(error.exit_code if isinstance(error, GraphwrightError) else 2)
