"""The steps of a FastAPI or Flask application, and of its tests."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from graphwright.chains.small import library
from graphwright.chains.small.brief import Brief
from graphwright.chains.small.statements import PATH_VARIABLE, Route, routes_in, sentences
from graphwright.chains.small.steps import Case, Step, block_end, comment, given, line, literal, variable
from graphwright.checks.entry import Entry

_IS_ABOUT_BODY = re.compile(r"(?i)body|field|creat|replac|updat|accept|(?<!with the )json|请求体")
_IS_ABOUT_QUERY = re.compile(r"(?i)query|\?\w+=|查询参数")
_IS_ABOUT_ABSENCE = re.compile(r"(?i)missing|without|required|缺少")
_IS_ONE_OF_MANY = re.compile(r"(?i)\bunknown\b|\bother")
_UNKNOWN_ID = "987654"
_MOST_ROUTES, _MOST_REFUSALS = 5, 3


def code(brief: Brief) -> Iterator[Step]:
    if not brief.routes:
        return
    start, lead = "from flask import Flask, jsonify, request\n\napp = Flask(__name__)", ""
    if brief.framework == "FastAPI":
        # Unprompted, it takes a body's fields as query parameters.
        lead = "\n\n\nclass" * any(_has_body(brief, route) for route in brief.routes)
        models = "from pydantic import BaseModel\n" * bool(lead)
        start = f"from fastapi import FastAPI, HTTPException\n{models}\napp = FastAPI()"
    about_state = list(takewhile(lambda each: str(brief.routes[0]) not in each, sentences(brief.requirement)))[1:]
    stop = ("@app", "\ndef ", "\nif ", *(() if lead else ("\nclass ",)))
    yield Step(start, f"\n\n{comment(about_state, 0)}".rstrip(), lead, stop, 200)
    yield from library.definitions(brief)
    fixed_first = sorted(brief.routes, key=lambda route: bool(PATH_VARIABLE.search(route.path)))  # the first match wins
    yield from (view(brief, route, "\n\n\n", brief.notes_on(route)) for route in fixed_first)


def view(brief: Brief, route: Route, above: str, notes: Sequence[str]) -> Step:
    path = route.path
    if _stands_for_many(brief, route):
        path = f"{path.rpartition('/')[0]}/{{name}}"
    name = "_".join([route.method.lower(), *re.findall(r"\w+", PATH_VARIABLE.sub(r"\1", path))])
    if brief.framework == "Flask":
        rule = path if "<" in path else PATH_VARIABLE.sub(r"<\1>", path)
        rule = re.sub(r"<((?:\w+_)?id)>", r"<int:\1>", rule) if "integer" in brief.requirement else rule
        heading = f'"{rule}")\ndef {name}({", ".join(PATH_VARIABLE.findall(path))}):'
    else:
        rule, status = PATH_VARIABLE.sub(r"{\1}", path), _success(brief, route)
        heading = f'"{rule}"{f", status_code={status}" * (status != 200)})\ndef {name}'
    return Step(above, comment(notes, 0), f"@app.{route.method.lower()}({heading}", block_end(4))


def _stands_for_many(brief: Brief, route: Route) -> bool:
    """Whether a path such as /pets/rex, below /pets, is given as an example."""
    is_member = any(other.path == route.path.rpartition("/")[0] for other in brief.routes)
    is_one_of_many = any(map(_IS_ONE_OF_MANY.search, brief.notes_on(route)[:1]))
    return is_member and is_one_of_many and not PATH_VARIABLE.search(route.path)


def _has_body(brief: Brief, route: Route) -> bool:
    return route.method in ("POST", "PUT", "PATCH") and any(map(_IS_ABOUT_BODY.search, brief.notes_on(route)))


def _success(brief: Brief, route: Route) -> int:
    stated = re.search(r"\b20[1-4]\b", "".join(brief.notes_on(route)[:1]))
    return int(stated[0]) if stated else 200


def tests(brief: Brief, entry: Entry, content: str) -> tuple[str, list[Case]]:
    """A client, then a test for each route and for each stated refusal. Left to choose, the model makes routes up."""
    heading = f"from {entry.module} import {entry.app.removesuffix('()')}\n\nclient = "
    if entry.kind == "flask":
        heading, result = f"{heading}{entry.app}.test_client()\n", line("assert response.json ==")
    else:
        heading = f"from fastapi.testclient import TestClient\n\n{heading}TestClient({entry.app})\n"
        result = line("assert response.json() ==")
    uses: list[Case] = []
    refused: dict[str, Case] = {}
    for route in (brief.routes or routes_in(content))[:_MOST_ROUTES]:
        status = _success(brief, route)
        uses.append(Case([*_request(brief, route), _expecting(status), *[result] * (status != 204)]))
        for claim in brief.notes_on(route):
            if steps := _bad_request(brief, route, claim):
                refused.setdefault(claim, Case(steps, claim))
    return heading, [*uses, *list(refused.values())[:_MOST_REFUSALS]]


def _request(brief: Brief, route: Route) -> list[Step]:
    steps = [literal(f'{variable(name)} = "') for name in PATH_VARIABLE.findall(route.path)]
    path = PATH_VARIABLE.sub(lambda each: f"{{{variable(each[1])}}}", route.path)
    arguments = f'f"{path}"' if steps else f'"{path}"'
    if _has_body(brief, route):
        steps.append(line('body = {"'))
        arguments += ", json=body"
    elif any(map(_IS_ABOUT_QUERY.search, brief.notes_on(route))):
        steps.append(literal('query = "?'))
        arguments += " + query"
    return [*steps, _sending(route, arguments)]


def _bad_request(brief: Brief, route: Route, claim: str) -> list[Step]:
    """One that names nothing or sends nothing. Asked for a bad request, the model writes a good one."""
    statuses = re.findall(r"\b4\d\d\b", claim)
    if PATH_VARIABLE.search(route.path):
        is_about_it = route.method == "GET" and statuses == ["404"]
    else:
        is_about_it = len(statuses) == 1 and statuses != ["404"] and bool(_IS_ABOUT_ABSENCE.search(claim))
    arguments = f'"{PATH_VARIABLE.sub(_UNKNOWN_ID, route.path)}"' + ", json={}" * _has_body(brief, route)
    return [_sending(route, arguments), _expecting(int(statuses[0]))] if is_about_it else []


def _sending(route: Route, arguments: str) -> Step:
    return given(f"response = client.{route.method.lower()}({arguments})")


def _expecting(status: int) -> Step:
    return given(f"assert response.status_code == {status}")
