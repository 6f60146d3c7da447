"""What a requirement spells out and the code lacks. Weak models drop such details, and no test is needed to see it.

These are readings of prose, so they only rank attempts and withhold `verified`. They never fail a project.
"""

import re
from collections.abc import Iterator

from graphwright.checks.tree import Files
from graphwright.new.examples.reading import CommandExample, stated_examples
from graphwright.state import Finding
from graphwright.toolchains.python.roles import is_source

_PARAMETER = r"[a-z_]\w*(?:=[^,()\n]+)?"
_SIGNATURE = re.compile(rf"(?a)(?<![\w.])([A-Za-z_]\w+)\(((?:{_PARAMETER}(?:, ?{_PARAMETER})*)?)\)")
_MESSAGE = re.compile(r'(?:prints?|输出|"error":)(?: [\w ]{0,20}?:?)? ?(?:first )?"([^"\n]{3,80})"')
_STATUS = re.compile(r"(?a)(?<![\w./=-])(?:20[14]|40[013459])\b(?!\.\d| (?!status|unless)[a-z]{3,}s\b)")
_VARIABLE_PART = re.compile(r"\b[A-Z][A-Z_]*\b|<[^>]*>|\{[^}]*\}|[\d.]+")
_RAISED_BY_PYTHON = {"KeyError", "IndexError", "TypeError", "ZeroDivisionError", "FileNotFoundError"}


def stated_signatures(requirement: str) -> dict[str, str]:
    """The functions, classes and methods that a requirement writes out, by name, with their parameters."""
    found: dict[str, str] = {}
    for name, parameters in _SIGNATURE.findall(requirement):
        if parameters not in ("s", "es"):  # "file(s)"
            found.setdefault(name, parameters)
    return found


def stated_options(requirement: str) -> list[str]:
    return list(dict.fromkeys(re.findall(r"(?a)(?<![\w-])--[a-z][\w-]+|(?<=\[)-[a-z]\b", requirement)))


def stated_arguments(requirement: str) -> list[str]:
    """The placeholders of a usage such as `python copy.py SOURCE TARGET`."""
    usage = re.search(r"(?a)python3? (?:-m \w+|[\w/]+\.py)((?: [A-Z][A-Z_]*\b)+)", requirement)
    return usage[1].split() if usage else []


def stated_statuses(text: str) -> list[str]:
    """The HTTP statuses that no framework gives unasked. A number before a plural is a quantity."""
    return list(dict.fromkeys(_STATUS.findall(text)))


def sentences(requirement: str) -> list[str]:
    parts = re.split(r"(?<![Ee]\.g)(?<!i\.e)[.;](?:\s+|$)|[。；]|\n(?=-|\d\.)", requirement)
    return [" ".join(part.split()).removeprefix("- ") for part in parts if part.strip()]


def missing_details(requirement: str, files: Files) -> list[Finding]:
    code = "\n".join(content for path, content in files.items() if is_source(path))
    code = re.sub(r'(?s)""".*?"""|(?m:^\s*#[^\n]*)', "", code)  # a promise in a docstring is not kept by it
    missing = {what for what, pattern in _details(requirement) if not re.search(pattern, code)}
    return [
        Finding(path="", message=f"the requirement states {what}, and the code lacks it") for what in sorted(missing)
    ]


def _details(text: str) -> Iterator[tuple[str, str]]:
    """Each detail, and a pattern that any code with it would match."""
    for name in stated_signatures(text):
        yield f"{name}()", rf"\b(?:__)?{name}(?:__)?\b"
    for error in set(re.findall(r"(?a)\b[A-Z]\w+Error\b", text)) - _RAISED_BY_PYTHON:
        yield error, error
    for flag in stated_options(text):
        yield flag, re.escape(flag.lstrip("-")).replace("\\-", "[-_]") if flag.startswith("--") else f"[\"']{flag}[\"']"
    shown = {example.output for example in stated_examples(text) if isinstance(example, CommandExample)}
    for message in set(_MESSAGE.findall(text)) - shown:
        for part in _VARIABLE_PART.split(message):
            if len(part.strip()) >= 3:
                yield f'"{message}"', re.escape(part.strip())
    yield from _responses(text)


def _responses(text: str) -> Iterator[tuple[str, str]]:
    for method, route in re.findall(r"(?a)\b(GET|POST|PUT|PATCH|DELETE) (/[\w-]*)", text):
        yield route, re.escape(route)
        if method != "GET":
            yield method, rf"(?i)\.{method}\(|[\"']{method}[\"']"
    statuses = stated_statuses(text) if re.search(r"(?i)flask|fastapi|http|\b(get|post) /", text) else []
    for status in statuses:
        yield f"status {status}", status
    for code in re.findall(r"(?:exits? with (?:exit )?(?:code|status)|exit code|退出码为?) ?([1-9])", text):
        yield f"exit code {code}", rf"(?:[Ee]xit\(|return ){code}\b"
    for words, pattern in {"stderr": "stderr|err=True", "stdin|standard input": r"stdin|fileinput"}.items():
        if stated := re.search(words, text):
            yield stated[0], pattern
