"""Which functions a failure points to."""

import ast
import re
from collections.abc import Mapping
from typing import NamedTuple

from graphwright.chains.small.brief import COMMAND_SUFFIX, Brief, Function
from graphwright.chains.small.outline import functions_in
from graphwright.chains.small.statements import routes_in
from graphwright.chains.writer import Failure
from graphwright.checks import verdict
from graphwright.checks.source import Files, parse
from graphwright.checks.wording import detail_in
from graphwright.state import Finding

Place = tuple[str, Function]


class Fault(NamedTuple):
    path: str
    function: Function
    finding: Finding

    @property
    def feedback(self) -> list[str]:
        """The failed comparison in words, if it was one."""
        values = re.fullmatch(r"assert (.{1,100}) == (.{1,100})", self.finding["message"].partition("\n")[0])
        return [f"The result must be like {values[2]}, not {values[1]}"] if values else []


def functions_at_fault(failure: Failure, briefs: Mapping[str, Brief]) -> list[Fault]:
    """The innermost function of each traceback. Failing that, those that a test calls or that a detail belongs to."""
    functions = [(path, each) for path in briefs for each in functions_in(failure.files[path])]
    faults: dict[Place, Finding] = {}
    for check in failure.checks:
        for finding in check["findings"]:
            if check["name"] == verdict.WORDING:
                detail = detail_in(finding)
                owners = [(path, each) for path, each in functions if detail in " ".join(briefs[path].notes_for(each))]
                places = [place for place in owners if detail == f"{place[1].name}("] or owners[::-1]
            else:
                places = _blamed(finding, _source_of(finding.get("test", ""), failure.files), functions)
            faults |= {place: finding for place in places if place not in faults}
    return [Fault(*place, finding) for place, finding in faults.items()]


def _blamed(finding: Finding, test: str, functions: list[Place]) -> list[Place]:
    message = finding["message"]
    for name in reversed(re.findall(r", line \d+, in (\w+)", message)):  # a script's own traceback
        if named := [(path, each) for path, each in functions if each.name == name]:
            return named
    if numbers := finding["path"] and re.findall(rf"(?:^line |{re.escape(finding['path'])}:)(\d+)", message):
        own = [(path, each) for path, each in functions if path == finding["path"]]
        return [(path, each) for path, each in own if each.lineno <= int(numbers[-1]) <= (each.end_lineno or 0)]
    # The last call is the one whose result was wrong.
    called = next(filter(None, (_called(functions, line) for line in [*test.splitlines()[::-1], message])), [])
    called = called or [(path, each) for path, each in functions if each.name == "main"]
    code = "\n".join(ast.unparse(statement) for _, each in called for statement in each.body)
    return [*called, *((path, each) for path, each in functions if re.search(rf"\b{each.name}\(", code))]


def _called(functions: list[Place], text: str) -> list[Place]:
    return [(path, each) for path, each in functions if _is_called(each, text)]


def _source_of(test: str, files: Files) -> str:
    path, _, name = test.partition("::")
    return "".join(ast.unparse(node) for node in parse(files.get(path, "")).body if getattr(node, "name", "") == name)


def _is_called(function: Function, message: str) -> bool:
    if routes := routes_in(ast.unparse(function)):
        method, first_part, _ = routes[0].shape
        return bool(re.search(rf"""\.{method.lower()}\(f?["']/{re.escape(first_part)}""", message))
    command = function.name.removesuffix(COMMAND_SUFFIX)
    return bool(re.search(rf"\b{function.name}\(" if command == function.name else f"'{command}'", message))
