"""Code as a series of steps: text that follows from the requirement, and gaps that the model fills."""

import keyword
import string
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

FENCE = "```"


class Step(NamedTuple):
    given: str = ""
    hint: str = ""  # shown between `given` and `lead`, and left out of the file
    lead: str = ""  # the first words of the model's part
    stop: tuple[str, ...] = ()  # where the model's part ends. With none, the model is not asked
    tokens: int = 300  # a small model loops, so every reply has a tight cap
    closing: str = ""  # what follows the model's part
    unless: str = ""  # text whose presence in the file so far makes this step needless


class Case(NamedTuple):
    """One test. The model only ends its lines, so it can neither ramble nor be cut off."""

    steps: Sequence[Step]
    claim: str = ""  # the words of the requirement that it is about


def given(code: str) -> Step:
    """One line of a function, with no part for the model."""
    return Step(f"\n    {code}")


def line(lead: str, note: str = "", unless: str = "") -> Step:
    """One line of a function, which the model ends."""
    return Step("\n", comment([note], 4), f"    {lead}", ("\n",), 80, unless=unless)


def literal(lead: str, closing: str = '"') -> Step:
    """A line that ends in a string, so that the model can choose a value and nothing else."""
    return Step("\n", lead=f"    {lead}", stop=(closing, "\n"), tokens=80, closing=closing)


def body(heading: str, notes: Sequence[str], indent: int = 4) -> Step:
    """The rest of a block. A small model heeds the lines just above far more than its prompt, so `notes` go there."""
    hint = textwrap.indent('"""\n' + "".join(f"{note}.\n" for note in notes) + '"""\n', " " * indent) if notes else ""
    # One space short: a token carries the space before it, and a bare line end invites the model to stop.
    return Step(f"{heading}\n", hint, " " * (indent - 1), block_end(indent))


def comment(notes: Sequence[str], indent: int) -> str:
    return "".join(f"{' ' * indent}# {text}\n" for note in notes for text in note.splitlines())


def block_end(indent: int) -> tuple[str, ...]:
    """Every way to begin a line that is set less deep."""
    firsts = f"{string.ascii_letters}_#@"
    return tuple(f"\n{' ' * margin}{first}" for margin in range(0, indent, 4) for first in firsts)


def variable(name: str) -> str:
    """A test's name for a value, which tells the model what to choose."""
    plain = name.strip("-").replace("-", "_")
    is_free = plain.isidentifier() and not keyword.iskeyword(plain) and plain not in ("run", "file", "client")
    return plain if is_free else f"given_{plain}"


SAMPLE_FILE = literal('file = tmp_path / "input"\n    file.write_text("', '")')
