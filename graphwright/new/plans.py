"""A plan: the model's reading of the requirement. It is validated, and never overruled."""

import re
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, cast

import json_repair
from pydantic import BaseModel, Field, ValidationError, ValidationInfo, field_validator, model_validator
from pydantic_core import from_json

from graphwright.checks.tree import Files
from graphwright.editing.edits import Edit, split_edits
from graphwright.editing.replies import UnusableReply, check_whole, explain, read_artifacts, read_json, read_paths
from graphwright.errors import LimitError, UnsafePathError
from graphwright.new.placing import Placing
from graphwright.phrases import name_some
from graphwright.state import Declarations, PlannedFile


def closed_object(**properties: dict[str, Any]) -> dict[str, Any]:
    """A JSON schema as strict servers want it: every field required, and no other."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


TEXT = {"type": "string"}
_ROW = {"type": "array", "items": TEXT}
_ROWS = {"type": "array", "items": _ROW}
# Bodies wait for the plan, so a file is a row with no keys, and what every body needs comes before the first row.
PLAN_SCHEMA = closed_object(
    conventions=_ROW, packages=_ROW, files=_ROWS, prepare=_ROW, run=TEXT, test=TEXT, examples=_ROWS
)
_BETWEEN_PACKAGES = re.compile(r",\s*(?=[A-Za-z@])(?![\w ,-]{0,200}\])")  # not within `a[x,y]>=1,<2`


@dataclass(frozen=True)
class Plan:
    files: list[PlannedFile] = field(default_factory=list)
    declared: Declarations = field(default_factory=Declarations)
    finished: dict[str, str] = field(default_factory=dict)  # the files, where the model gave them in place of a plan
    notes: list[str] = field(default_factory=list)  # for the report
    edits: list[Edit] = field(default_factory=list)  # those that the planner of a change made itself


class _Entry(BaseModel):
    path: str
    purpose: str = ""
    signatures: list[str] = []

    @model_validator(mode="before")
    @classmethod
    def _keyed(cls, value: object) -> object:
        """Where no server enforces the schema, a file also comes as a bare path, with keys, or with a nested list."""
        match value:
            case str(path) | [path]:
                return {"path": path}
            case [path, purpose, list(signatures)] | [path, purpose, *signatures]:
                return {"path": path, "purpose": purpose, "signatures": [line for line in signatures if line]}
            case {"signatures": str() | None as lines, **rest}:
                return {**rest, "signatures": _as_list(lines or "")}
        return value


class _Reply(BaseModel, coerce_numbers_to_str=True):
    files: list[_Entry]
    delete: list[str] | None = None
    move: list[Annotated[list[str], Field(min_length=2, max_length=2)]] | None = None
    conventions: list[str] | None = None
    packages: list[str] | None = None
    prepare: list[str] | None = None
    test: str | None = None
    run: str | None = None
    examples: list[list[str]] | None = None
    new_behaviour: str | None = None

    @field_validator("files", "conventions", "packages", "prepare", "examples", "delete", "move", mode="before")
    @classmethod
    def _listed(cls, value: object, about: ValidationInfo) -> object:
        if not isinstance(value, str):
            return value
        is_of_names = about.field_name in ("files", "packages") and not value.lstrip().startswith("[")
        return _as_list(_BETWEEN_PACKAGES.sub("\n", value) if is_of_names else value)


def _as_list(text: str) -> object:
    """A list that was sent as a string: its JSON, or an item on each line."""
    if re.match(r"""\s*\[\s*["'\[\]{]""", text):
        return json_repair.loads(text)
    return [line.strip() for line in text.splitlines() if line.strip()]


def read_plan(text: str) -> Plan:
    if finished := _finished(text):
        return finished
    data = read_json(text)
    if isinstance(data, dict) and isinstance(data.get("files"), str) and (finished := _finished(data["files"])):
        return finished
    return _validated(data)


def read_change(text: str, existing: Files) -> Plan:
    """The plan of a change, which edits may follow."""
    try:
        around, edits = split_edits(text, (), existing.get)
    except UnsafePathError as error:
        raise UnusableReply(str(error)) from error
    plan = read_plan(around)
    listed = {file["path"] for file in plan.files}
    # The edits to a file that no model may write are dropped with it.
    edited = dict.fromkeys(edit.path for edit in edits)
    if unlisted := [path for path in edited if path not in listed and Placing()([path]) == [path]]:
        raise UnusableReply(f"`files` must list each file that you edit, and lacks {name_some(unlisted)}")
    return replace(plan, edits=edits)


def plan_so_far(text: str) -> Plan:
    """A plan that is still arriving, less its last row, which may be unfinished. Empty, if anything is amiss."""
    try:
        data = from_json(text[text.index("{") :], allow_partial=True)
        shared = {key: data[key] for key in ("conventions", "packages") if key in data}
        return _validated({**shared, "files": data["files"][:-1]})
    except (ValueError, KeyError, TypeError, LimitError):
        return Plan()


def _finished(text: str) -> Plan | None:
    placing = Placing(takes_locks=True)
    artifacts = read_artifacts(text, placing)
    if artifacts is None:
        return None
    if not artifacts:
        raise UnusableReply("; ".join(["it holds no file that can be written", *placing.notes]))
    for file in artifacts:
        check_whole(file["path"], "", file["content"])
    return Plan(finished={file["path"]: file["content"] for file in artifacts}, notes=placing.notes)


def _validated(data: object) -> Plan:
    try:
        reply = _Reply.model_validate({"files": data} if isinstance(data, list) else data)
    except ValidationError as error:
        raise UnusableReply(f"the plan is not valid: {explain(error)}") from error
    placing = Placing()
    names = placing([entry.path for entry in reply.files])
    placed = [
        (name, entry)
        for name, entry in zip(names, reply.files, strict=True)
        if name is not None and not name.endswith("/")  # a folder
    ]
    reply.delete = reply.delete and read_paths(reply.delete)
    reply.move = reply.move and [[*read_paths([old]), *read_paths([new])] for old, new in reply.move]
    if not (placed or reply.delete or reply.move):
        raise UnusableReply("; ".join(["the plan lists no file", *placing.notes]))
    files = [
        PlannedFile(path=path, purpose=entry.purpose, signatures=entry.signatures)
        for path, (_, entry) in zip(read_paths(name for name, _ in placed), placed, strict=True)
    ]
    commands = [*(reply.prepare or ()), reply.test or "", reply.run or ""]
    if any("\n" in line.strip() for line in [*commands, *(reply.packages or ())]):
        raise UnusableReply("each package and each command must be one line")
    return Plan(files, cast(Declarations, reply.model_dump(exclude={"files"}, exclude_none=True)), notes=placing.notes)
