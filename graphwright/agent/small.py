"""Help for a small model, which picks tools badly and invents paths: code looks first, and the schema narrows."""

import re
from collections.abc import Collection, Sequence

from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, HumanMessage, ToolCall

from graphwright.agent.actions import FINISH, Schema, calling, spelt
from graphwright.agent.permissions import BUILT_IN, CHANGING
from graphwright.checks.data_files import data_findings
from graphwright.editing.replies import UnusableReply
from graphwright.files.paths import parents

WITHOUT_OPTIONS = frozenset(BUILT_IN) - {"load_skill"}

_LOOKING = "looking_first"
_FILES_READ = 3
_LISTED_PATHS = 60
_SHORT_CHARACTERS = 1000
_FILE_NAME = re.compile(r"[\w/-]{2,}\.[a-z]{1,5}")
_SPARE_BESIDE = {
    "file_exists": "list_files",
    "glob": "list_files",
    "lint": "run_tests",
    "show_changes": "read_file",
    "create_directory": "run_command",
}

# What the user's message and the actions look like. Constant, so that the server reads it only once.
_EXAMPLES: list[tuple[str, str, dict[str, str], str, str]] = [
    (
        "Files: pets.csv\n\npets.csv:\nRex,dog\nTom,cat\n\ncats.md does not exist yet.\n\n"
        "Task: List the cats of pets.csv in cats.md",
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
    (
        "Files: cats.md, pets.csv\n\ncats.md:\nTom\n\nTask: We have a new cat, Luna. Note her in cats.md",
        "append_file",
        {"path": "cats.md", "content": "Luna\n"},
        "Changed cats.md",
        "I added Luna.",
    ),
    (
        "Files: cats.md, pets.csv\n\ncats.md:\nTom\nLuna\n\nTask: Call cats.md names.md, and keep it in docs",
        "move_file",
        {"path": "cats.md", "destination": "docs/names.md"},
        "Moved cats.md to docs/names.md",
        "I renamed and moved it.",
    ),
]


def without_spares(names: Collection[str]) -> list[str]:
    return [name for name in names if _SPARE_BESIDE.get(name) not in names]


def first_look(task: str, paths: Sequence[str], tools: Collection[str]) -> AIMessage | None:
    """The calls that any model would start with: list the files, and look at those that the task names."""
    words = [word.rstrip(".").removeprefix("./") for word in re.findall(r"[\w./-]+", task, re.ASCII)]
    named = [word for word in dict.fromkeys(words) if word in paths or _FILE_NAME.fullmatch(word)][:_FILES_READ]
    wanted: list[tuple[str, dict[str, str]]] = [("list_files", {})] if 0 < len(paths) <= _LISTED_PATHS else []
    wanted += [("read_file" if path in paths else "file_exists", {"path": path}) for path in named]
    message = calling(call for call in wanted if call[0] in tools)
    message.name = _LOOKING
    return message if message.tool_calls else None


def narrowed(actions: dict[str, Schema], paths: Sequence[str], messages: Sequence[AnyMessage]) -> dict[str, Schema]:
    """Only the actions that can work now, on the paths that exist, and no second look at what has just been seen."""
    if len(paths) > _LISTED_PATHS:
        return actions
    seen = _calls_since_a_change(messages)
    everything = [*paths, *sorted({folder for path in paths for folder in parents(path)})]
    choices = {
        "read_file": [path for path in paths if ("read_file", {"path": path}) not in seen],
        "edit_file": list(paths),
        "move_file": everything,
        "delete_file": everything,
    }
    possible = {name: arguments for name, arguments in actions.items() if (name, {}) not in seen}
    if not choices["read_file"] and all(len(message.text) < _SHORT_CHARACTERS for message in messages):
        possible.pop("grep", None)  # all that it could find is in sight, and the model's patterns miss
    for name in choices.keys() & possible.keys():
        if choices[name]:
            properties = actions[name]["properties"] | {"path": {"enum": choices[name]}}
            possible[name] = actions[name] | {"properties": properties}
        else:
            del possible[name]
    return possible


def _calls_since_a_change(messages: Sequence[AnyMessage]) -> list[tuple[str, Schema]]:
    calls: list[tuple[str, Schema]] = []
    for message in reversed(messages):
        if isinstance(message, HumanMessage) or message.name in CHANGING:
            break
        if isinstance(message, AIMessage):
            calls += [(call["name"], call["args"]) for call in message.tool_calls]
    return calls


def check_data(message: AIMessage) -> None:
    """Inside a JSON string, the model loses track of a data file's own quotes and brackets."""
    writes = [call["args"] for call in message.tool_calls if call["name"] == "write_file"]
    files = {str(each.get("path")): str(each.get("content", "")) for each in writes}
    if findings := data_findings(files, files):
        raise UnusableReply(f"{findings[0]['path']}: {findings[0]['message']}")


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
            found = [_found(call, result) for call, result in zip(calls, messages[at + 2 :], strict=False)]
            kept.append(HumanMessage("\n\n".join([*found, f"Task: {message.text}"])))
            skipped = range(at + 1, at + 2 + len(calls)) if calls else range(0)
        elif at not in skipped:
            kept.append(message)
    return kept


def _found(call: ToolCall, result: AnyMessage) -> str:
    if call["name"] == "list_files":
        return f"Files: {', '.join(result.text.splitlines())}"
    if result.text == "false" and call["name"] == "file_exists":
        return f"{call['args']['path']} does not exist yet."
    return f"{call['args']['path']}:\n{result.text.rstrip()}"
