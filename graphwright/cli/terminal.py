"""Text on its way to a terminal. What users and models wrote stays text: no control sequence gets through."""

import re
import sys
from pathlib import Path

import typer

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def short_path(path: Path) -> str:
    """A path below the current folder is shown relative to it."""
    here = Path.cwd()
    return str(path.relative_to(here) if path.is_relative_to(here) else path)


def show(text: str) -> None:
    """Print a result."""
    typer.echo(printable(text))


def say(text: str) -> None:
    """Print progress or an error."""
    typer.echo(printable(text), err=True)


def show_diff(diff: str, *, err: bool = False) -> None:
    """Print a unified diff for a person to read, in colour at a terminal."""
    for line in printable(diff).splitlines():
        typer.secho(line, fg=_DIFF_COLOURS.get(line[:1]), bold=line.startswith(("+++", "---")), err=err)


def show_patch(patch: str) -> None:
    """Print a patch as a result: for a person at a terminal, else byte for byte, for `git apply`."""
    if sys.stdout.isatty():
        show_diff(patch)
    else:
        typer.echo(patch.encode(), nl=False)


def is_interactive() -> bool:
    """Whether a person is there to answer."""
    return sys.stdin.isatty() and sys.stderr.isatty()


def approve(diff: str) -> bool:
    """Show changes to existing files and ask whether to make them."""
    show_diff(diff, err=True)
    return confirm("Make these changes?")


def confirm(question: str) -> bool:
    try:
        return typer.confirm(question, default=False, err=True)
    except typer.Abort:  # Ctrl-C or Ctrl-D at the question is a no, which keeps the draft
        say("")
        return False
