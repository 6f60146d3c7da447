"""Help for a small model, which picks tools badly and invents paths: code looks first, and the schema narrows."""

import re
from collections.abc import Collection, Sequence

from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, HumanMessage

from graphwright.agent.actions import FINISH, Schema, calling, spelt

_LOOKING = "looking_first"
_FILES_READ = 3
_LISTED_PATHS = 60
_NEED_A_FILE = ("read_file", "edit_file", "move_file", "delete_file")
_SPARE_BESIDE = {"file_exists": "list_files", "glob": "list_files", "lint": "run_tests"}

# What the user's message and the actions look like. Constant, so that the server reads it only once.
_EXAMPLES: list[tuple[str, str, dict[str, str], str, str]] = [
    (
        "Files: pets.csv\n\npets.csv:\nRex,dog\nTom,cat\n\nTask: List the cats of pets.csv in cats.md",
        "write_file",
        {"path": "cats.md", "content": "Tom\n"},
        "Created cats.md",
        "I wrote cats.md.",
    ),
    (
        "Files: cats.md, pets.csv\n\npets.csv:\nRex,dog\nTom,cat\n\nTask: Rex is called Max now. Update pets.csv",
        "edit_file",
        {"path": "pets.csv", "old": "Rex", "new": "Max"},
        "Changed pets.csv",
        "I changed Rex to Max.",
    ),
]


def without_spares(names: Collection[str]) -> list[str]:
    return [name for name in names if _SPARE_BESIDE.get(name) not in names]


def first_look(task: str, paths: Sequence[str], tools: Collection[str]) -> AIMessage | None:
    """The calls that any model would start with: list the files, and read those that the task names."""
    words = {word.rstrip(".").removeprefix("./") for word in re.findall(r"[\w./-]+", task, re.ASCII)}
    named = [path for path in paths if path in words][:_FILES_READ]
    wanted = [("list_files", {})] * (0 < len(paths) <= _LISTED_PATHS) + [("read_file", {"path": p}) for p in named]
    message = calling(call for call in wanted if call[0] in tools)
    message.name = _LOOKING
    return message if message.tool_calls else None


def narrowed(actions: dict[str, Schema], paths: Sequence[str], messages: Sequence[AnyMessage]) -> dict[str, Schema]:
    """Only the actions that can work now, on the paths that exist."""
    if len(paths) > _LISTED_PATHS:
        return actions
    folders = sorted({path.rpartition("/")[0] for path in paths} - {""})
    possible = {}
    for name, arguments in actions.items():
        if name not in _NEED_A_FILE:
            possible[name] = arguments
        elif choices := [*paths, *(folders if name in ("move_file", "delete_file") else ())]:
            possible[name] = arguments | {"properties": arguments["properties"] | {"path": {"enum": choices}}}
    return possible


def examples(tools: Collection[str]) -> list[BaseMessage]:
    shown: list[BaseMessage] = []
    for task, name, arguments, result, answer in _EXAMPLES:
        if name in tools:
            shown += [HumanMessage(task), spelt(name, arguments), HumanMessage(f"Result:\n{result}")]
            shown.append(spelt(FINISH, {"answer": answer}))
    question = "Files: pets.csv\n\npets.csv:\nMax,dog\nTom,cat\n\nTask: What is Max in pets.csv?"
    return [*shown, HumanMessage(question), spelt(FINISH, {"answer": "Max is a dog."})]


def folded(messages: Sequence[AnyMessage]) -> list[AnyMessage]:
    """The conversation with what each first look found put before the task, which stays the last thing read."""
    kept: list[AnyMessage] = []
    skipped = range(0)
    for at, message in enumerate(messages):
        if isinstance(message, HumanMessage):
            look = messages[at + 1] if at + 1 < len(messages) else None
            calls = look.tool_calls if isinstance(look, AIMessage) and look.name == _LOOKING else []
            found = [_found(call["args"], result) for call, result in zip(calls, messages[at + 2 :], strict=False)]
            kept.append(HumanMessage("\n\n".join([*found, f"Task: {message.text}"])))
            skipped = range(at + 1, at + 2 + len(calls)) if calls else range(0)
        elif at not in skipped:
            kept.append(message)
    return kept


def _found(arguments: dict[str, str], result: AnyMessage) -> str:
    if arguments:
        return f"{arguments['path']}:\n{result.text.rstrip()}"
    return f"Files: {', '.join(result.text.splitlines())}"
