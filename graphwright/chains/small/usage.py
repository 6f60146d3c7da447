"""A script's command line, as its requirement states it."""

import json
import re
from dataclasses import dataclass, field
from keyword import iskeyword

from graphwright.chains.small.statements import sentences

_PLACEHOLDER = r"(?:[A-Z][A-Z_\d]*\b|<[\w-]+>|[\u4e00-\u9fff]+(?=[ `\]]))"
_FLAG = r"(?<![\w-])--?[a-z][a-z\d-]*"
_ARGUMENT = re.compile(rf" +(\[)?(?:({_FLAG})(?:[ =]({_PLACEHOLDER}))?|({_PLACEHOLDER}))( ?\.\.\.)?\]?")
_COMMAND = re.compile(r"(?m)^[ \t]*+[-*] +(?:`(?=[a-z-]+[` ])|(?=[a-z-]+ [A-Z\[<]))([a-z][a-z-]*)")
_FLAG_IN_PROSE = re.compile(r"(?a)\b(?:git|pip|pytest|npm|docker|curl)\b[ \w-]{0,40}|(?<![\w-])(--[a-z][a-z\d-]+)")
_IS_FILE = re.compile(r"(?i)file|path|文件")
_IS_MISSING = re.compile(r"(?i)miss|n.t (?:exist|there|found)|no such|不存在|找不到")
_MOST = 20


@dataclass(frozen=True)
class Argument:
    name: str  # as argparse takes it
    settings: str = ""  # those that the notation decides

    @property
    def is_option(self) -> bool:
        return self.name.startswith("-")

    @property
    def is_input_file(self) -> bool:
        return not self.is_option and bool(_IS_FILE.search(self.name)) and not re.search("out|dest|target", self.name)

    @property
    def is_store(self) -> bool:
        """Whether it says where the script keeps its data."""
        return self.is_option and bool(re.search("file|path|db|data|store", self.name))


@dataclass(frozen=True)
class Usage:
    arguments: list[Argument]
    commands: dict[str, list[Argument]] = field(default_factory=dict)
    is_spelt_out: bool = False  # by a usage line, so that no positional argument is left to guess
    is_clear: bool = True

    @property
    def input_file(self) -> Argument | None:
        return next((each for each in self.arguments if each.is_input_file), None)


@dataclass(frozen=True)
class Refusal:
    """A message for stderr."""

    sentence: str
    message: str
    exit_code: int

    @property
    def literal(self) -> str:
        return json.dumps(self.message, ensure_ascii=False)

    @property
    def code(self) -> str:
        return f"print({self.literal}, file=sys.stderr)\nsys.exit({self.exit_code})\n"

    @property
    def is_for_missing_file(self) -> bool:
        return bool(_IS_FILE.search(self.sentence) and _IS_MISSING.search(self.sentence.replace(self.message, "")))


def start_of(path: str) -> str:
    """What follows `python` to run a script."""
    return f"-m {path.removesuffix('/__main__.py')}" if path.endswith("/__main__.py") else path


def stated_usage(requirement: str, path: str) -> Usage:
    starts = re.finditer(rf"python3? {re.escape(start_of(path))}|`{re.escape(path)}", requirement)
    lines = ((_arguments(requirement, start.end()), start.end()) for start in starts)
    spelt, end = next((line for line in lines if any(not each.is_option for each in line[0])), ([], 0))
    commands = {}
    has_commands = bool(spelt and re.fullmatch("(?:sub)?command|cmd|action|命令", spelt[-1].name))
    if has_commands:
        commands = {each[1]: _arguments(requirement, each.end()) for each in _COMMAND.finditer(requirement, end)}
        spelt = spelt[:-1]
    taken = {each.name for line in (spelt, *commands.values()) for each in line}
    flags = dict.fromkeys(filter(None, _FLAG_IN_PROSE.findall(requirement)))
    required = re.findall(r"(?:required|mandatory)(?: option)? `?(--[\w-]+)", requirement)
    arguments = [
        *spelt,
        *(Argument(flag, ", required=True" * (flag in required)) for flag in flags if flag not in {*taken, "--help"}),
    ]
    names = [each.name for line in (arguments, *commands.values()) for each in line]
    lacks_commands = not commands and (has_commands or re.search("(?i)sub-?command|子命令", requirement))
    if lacks_commands or len([*names, *commands]) > _MOST or any(name == "-h" or iskeyword(name) for name in names):
        return Usage([], is_clear=False)
    return Usage(arguments, commands, bool(spelt or commands))


def _arguments(text: str, position: int) -> list[Argument]:
    found: dict[str, Argument] = {}
    while match := _ARGUMENT.match(text, position):
        is_optional, flag, value, placeholder, repeats = match.groups()
        name = flag or placeholder.strip("<>").lower().replace("-", "_")
        if flag:
            found[name] = Argument(name, "" if value else ', action="store_true"')
        else:
            count = (
                "+" if name in found or (repeats and not is_optional) else "*" if repeats else "?" * bool(is_optional)
            )
            found[name] = Argument(name, f', nargs="{count}"' if count else "")
        position = match.end()
    return list(found.values())


def refusals(requirement: str) -> list[Refusal]:
    found = []
    for sentence in sentences(requirement):
        messages = re.findall(r'"([^"\n]+)"', sentence)
        code = re.search(r"(?:exits?|code|status|退出码)\D{0,20}([1-9])\b", sentence)
        is_fixed = len(messages) == 1 and not re.search(r"\b[A-Z]{2,}\b|\bN\b|[<{]", messages[0])  # no placeholder
        if is_fixed and code and re.search("stderr|standard error|标准错误", sentence):
            found.append(Refusal(sentence, messages[0], int(code[1])))
    return found
