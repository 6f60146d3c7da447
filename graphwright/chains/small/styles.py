"""Ways to ask for one file. Each leads to other mistakes, so a new way does more good than a new random sample."""

import functools
import tomllib
from collections.abc import Callable
from importlib import resources
from typing import NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

from graphwright.chains.small.brief import sentences
from graphwright.chains.writer import prompt

_ROLE = "You are an expert programmer."


class Style(NamedTuple):
    example: Callable[[str], str]  # from the file's kind, that of the example to show first
    numbered: bool = False  # the requirement is a list of rules
    is_brief: bool = False


def _minimal(_: str) -> str:
    """With no example, a small model spends half its tokens on docstrings, and enforces what it made up there."""
    return "minimal"


def _alike(kind: str) -> str:
    return kind or "minimal"


BARE = Style(lambda _: "")
STYLES = (Style(_alike), Style(_minimal), Style(_alike, numbered=True), Style(_minimal, is_brief=True), BARE)


def question(style: Style, requirement: str, path: str, **context: object) -> str:
    rules = sentences(requirement) if style.numbered else []
    values = {"guidance": "", "earlier": {}, "tests": "", "current": ""} | context
    return prompt("small_file", requirement=requirement, rules=rules, path=path, is_brief=style.is_brief, **values)


def conversation(style: Style, kind: str, asked: str) -> list[BaseMessage]:
    shown: list[BaseMessage] = []
    if example := _examples().get(style.example(kind)):
        shown.append(HumanMessage(question(style._replace(is_brief=False), example["requirement"], example["path"])))
        shown.append(AIMessage(f"```python\n{example['code']}```"))
    return [SystemMessage(_ROLE), *shown, HumanMessage(asked)]


@functools.cache
def _examples() -> dict[str, dict[str, str]]:
    return tomllib.loads((resources.files("graphwright.chains") / "prompts/small_examples.toml").read_text("utf-8"))
