"""Ways to ask for one file. Each leads to other mistakes, so a new way does more good than a new random sample."""

import functools
import tomllib
from importlib import resources
from typing import NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

from graphwright.chains.small.brief import APPLICATIONS, sentences
from graphwright.chains.writer import prompt

_ROLE = "You are an expert programmer."


class Style(NamedTuple):
    example: str = ""  # the name of a finished file to show first
    is_numbered: bool = False  # the requirement is a list of rules
    is_terse: bool = False  # as few lines as possible are asked for


BARE = Style()
# With no example, a small model spends half its tokens on docstrings, and enforces what it made up there.
_MINIMAL = Style("minimal")


def styles_for(kind: str, exists: bool) -> list[Style]:
    """The likeliest to work comes first. A file that exists must not be shortened."""
    alike = Style(kind) if kind else _MINIMAL
    terse = [] if exists else [_MINIMAL._replace(is_terse=True)]
    # A web application's example lends it parameters and errors that nobody asked for.
    first = _MINIMAL if kind in APPLICATIONS else alike
    return list(dict.fromkeys([first, alike, _MINIMAL, alike._replace(is_numbered=True), *terse, BARE]))


def question(style: Style, requirement: str, path: str, **context: object) -> str:
    rules = sentences(requirement) if style.is_numbered else []
    values = {"guidance": "", "earlier": {}, "tests": "", "current": ""} | context
    return prompt("small_file", requirement=requirement, rules=rules, path=path, is_terse=style.is_terse, **values)


def conversation(style: Style, asked: str) -> list[BaseMessage]:
    shown: list[BaseMessage] = []
    if example := _examples().get(style.example):
        shown.append(HumanMessage(question(style._replace(is_terse=False), example["requirement"], example["path"])))
        shown.append(AIMessage(f"```python\n{example['code']}```"))
    return [SystemMessage(_ROLE), *shown, HumanMessage(asked)]


@functools.cache
def _examples() -> dict[str, dict[str, str]]:
    return tomllib.loads((resources.files("graphwright.chains") / "prompts/small_examples.toml").read_text("utf-8"))
