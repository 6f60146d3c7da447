"""JSON, TOML, YAML and notebooks must parse."""

import json
import posixpath
import re
import tomllib
from collections.abc import Callable, Iterable

from graphwright.checks.conventions import folders_of, in_test_folder, is_aside
from graphwright.checks.tree import Files
from graphwright.files.paths import name_of
from graphwright.state import Finding

# Their own programs read these as JSON with comments.
_COMMENTED_JSON = re.compile(r"[jt]sconfig.*|\..+|devcontainer\.json|pyrightconfig\.json|(deno|biome|tslint)\.json")
_TEMPLATE_MARK = re.compile(r"\{%|(?<!\$)\{\{|<%")


def data_findings(files: Files, paths: Iterable[str]) -> list[Finding]:
    """Tests' data and examples are left alone, since they are often broken on purpose."""
    findings = []
    for path in paths:
        suffix = posixpath.splitext(path)[1]
        parse = _PARSERS.get(suffix.lower())
        if not parse or in_test_folder(path) or (is_aside(path) and not path.startswith(".github/workflows/")):
            continue
        if parse is _json and _COMMENTED_JSON.fullmatch(name_of(path)):
            continue
        if files[path].strip() and (error := _error(parse, files[path])) and not _is_template(path, files[path]):
            findings.append(Finding(path=path, message=f"it is not valid {suffix[1:].upper()}: {error}"))
    return findings


def _error(parse: Callable[[str], object], text: str) -> str:
    try:
        parse(text)
    except (ValueError, RecursionError) as error:
        return " ".join(str(error).split())[:300]
    return ""


def _is_template(path: str, text: str) -> bool:
    if text.startswith("version https://git-lfs"):  # it only stands for the file
        return True
    return "templates" in folders_of(path) or (not path.endswith(".ipynb") and bool(_TEMPLATE_MARK.search(text)))


def _json(text: str) -> None:
    try:
        json.loads(text)
    except json.JSONDecodeError as error:
        lines = [line for line in text.split("\n") if line.strip()]
        if len(lines) < 2 or any(_error(json.loads, line) for line in lines):  # JSON Lines often go by this suffix
            raise error from None


def _yaml(text: str) -> None:
    import yaml

    try:  # nodes, not values: a program's own tags, such as `!Ref`, are no fault
        for _ in yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            pass
    except yaml.YAMLError as error:
        raise ValueError(str(error).replace(' in "<unicode string>",', " at")) from error


def _notebook(text: str) -> None:
    match json.loads(text):
        case {"nbformat": int(), "cells": list(cells)}:
            if not all(isinstance(cell, dict) and {"cell_type", "source"} <= cell.keys() for cell in cells):
                raise ValueError("a cell lacks its cell_type or source")
        case {"nbformat": int(), "worksheets": list()}:
            pass
        case _:
            raise ValueError("it lacks nbformat or cells")


_PARSERS: dict[str, Callable[[str], object]] = {
    ".json": _json,
    ".toml": tomllib.loads,
    ".yaml": _yaml,
    ".yml": _yaml,
    ".ipynb": _notebook,
}
