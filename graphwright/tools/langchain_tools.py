"""The guarded tools as a model sees them: names, descriptions, schemas, and results as short text."""

from collections.abc import Callable
from typing import Any

from langchain_core.tools import BaseTool, StructuredTool, ToolException
from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from graphwright.errors import GraphwrightError, MachineError, RefusedError
from graphwright.tools.guarded import GuardedTools

SHOWN_PATHS = 500
SHOWN_CHARACTERS = 50_000

_PATH = str, Field(description="Relative to the project, with forward slashes.")
_PLACE = str, Field(".", description="A folder or a file. The whole project by default.")
_TOOLS: dict[str, tuple[str, dict[str, Any]]] = {
    "read_file": (
        "Read a UTF-8 text file. For a large one, give a range of lines.",
        {
            "path": _PATH,
            "start_line": (int | None, Field(None, description="The first line to read, counted from 1.")),
            "end_line": (int | None, Field(None, description="The last line to read.")),
        },
    ),
    "write_file": (
        "Create a text file, or replace all of its content. Missing folders are made.",
        {"path": _PATH, "content": (str, Field(description="The whole file."))},
    ),
    "append_file": (
        "Add text to the end of a file, which is created if missing. No line end is added for you.",
        {"path": _PATH, "content": (str, Field(description="The text to add."))},
    ),
    "edit_file": (
        "Replace one piece of text in a file and leave the rest as it is.",
        {
            "path": _PATH,
            "old": (str, Field(description="The exact text to replace. It must occur exactly once.")),
            "new": (str, Field(description="The text to put in its place.")),
        },
    ),
    "list_files": ("List the files in a folder and in all folders below it.", {"path": _PLACE}),
    "file_exists": ("Say whether a file or a folder exists: true or false.", {"path": _PATH}),
    "create_directory": ("Create a folder, and any missing folders above it.", {"path": _PATH}),
    "move_file": (
        "Move or rename a file or a folder. Never replaces anything.",
        {"path": _PATH, "destination": (str, Field(description="The whole new path, name included."))},
    ),
    "delete_file": (
        "Delete a file or an empty folder.",
        {"path": _PATH, "recursive": (bool, Field(False, description="Also delete a folder with all its content."))},
    ),
    "glob": (
        "Find files by name.",
        {"pattern": (str, Field(description="Such as src/*.py or **/test_*.py. Only ** spans folders."))},
    ),
    "grep": (
        "Search text files. Gives each matching line as path:line:text.",
        {
            "pattern": (str, Field(description="A regular expression, without lookaround. (?i) ignores case.")),
            "path": _PLACE,
        },
    ),
}


def langchain_tools(tools: GuardedTools) -> list[BaseTool]:
    return [
        StructuredTool(
            name=name,
            description=description,
            args_schema=_schema(name, fields),
            func=_function(tools, name),
            handle_tool_error=True,
            handle_validation_error=_bad_arguments(tools, name),
        )
        for name, (description, fields) in _TOOLS.items()
    ]


def _schema(name: str, fields: dict[str, Any]) -> type[BaseModel]:
    # A misspelt argument must be an error: dropped, it would widen a search or a read without a word.
    return create_model(name, __config__=ConfigDict(extra="forbid"), **fields)


def _function(tools: GuardedTools, name: str) -> Callable[..., str]:
    def call(**arguments: Any) -> str:
        try:
            if name == "write_file" and not arguments["content"].strip():
                _refuse_emptying(tools, arguments["path"])
            return _shown(name, getattr(tools, name)(**arguments))
        except MachineError:  # nothing that a model could act on
            raise
        except GraphwrightError as error:
            raise ToolException(f"Refused: {error}") from error

    return call


def _refuse_emptying(tools: GuardedTools, path: str) -> None:
    """Models that run out of tokens send a write with no content."""
    if tools.file_exists(path) and tools.read_file(path).strip():
        reason = f"the content is empty, so {path} was left as it is; send the whole file, or use delete_file"
        tools._log("write_file", path, "refused", reason)
        raise RefusedError(reason)


def _bad_arguments(tools: GuardedTools, name: str) -> Callable[[Any], str]:
    def explain(error: ValidationError) -> str:
        reason = "; ".join(f"{'.'.join(map(str, item['loc']))}: {item['msg']}" for item in error.errors())
        tools._log(name, "", "refused", reason)
        return f"Refused: {reason}. {name} takes {', '.join(_TOOLS[name][1])}."

    return explain


def _shown(name: str, result: str | bool | list[str]) -> str:
    if isinstance(result, bool):
        return str(result).lower()
    if isinstance(result, list):
        unshown = len(result) - SHOWN_PATHS
        result = "\n".join(result[:SHOWN_PATHS])
        if unshown > 0:
            result += f"\n[and {unshown} more; narrow the search]"
    if len(result) > SHOWN_CHARACTERS:
        head = result[:SHOWN_CHARACTERS].rpartition("\n")[0] or result[:SHOWN_CHARACTERS]
        remedy = "read on with start_line" if name == "read_file" else "narrow the search"
        lines = head.count("\n") + 1
        result = f"{head}\n[cut after {lines} lines; {remedy}]"
    # A file's name need not be valid UTF-8, but a request must.
    return result.encode(errors="replace").decode() or ("[empty file]" if name == "read_file" else "[nothing found]")
