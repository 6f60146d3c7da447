"""Examples stated in a requirement: calls, command lines and GET requests, each with its result.

An example outranks the model's tests, so a misread one would fail correct code. Whatever might depend on earlier steps,
on a file or on a placeholder is therefore passed over.
"""

import ast
import functools
import re
import shlex
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from graphwright.new.examples.prose import LONGEST, STRING, bracketed, is_doubtful, literal


@dataclass(frozen=True)
class CallExample:
    function: str
    call: str
    result: str  # a Python literal, or the name of the exception
    raises: bool = False
    tolerance: float = 0  # for a figure such as 3.14, which may show only the first digits
    home: str = ""  # the function's file, where a plan names it
    may_be_printed: bool = False  # a doctest shows what is returned and what is printed alike


@dataclass(frozen=True)
class CommandExample:
    arguments: tuple[str, ...]  # what follows `python`
    stdin: str
    output: str
    may_go_on: bool = False  # it is unclear where the output ends and the prose resumes
    is_sample: bool = False  # a transcript shows one run, and does not say that every run prints the same


@dataclass(frozen=True)
class ScriptExample:
    """A command that begins with one of the project's console scripts, if it has one of that name."""

    command: tuple[str, ...]
    stdin: str
    output: str


@dataclass(frozen=True)
class RequestExample:
    url: str
    result: str  # a Python literal


Example = CallExample | CommandExample | ScriptExample | RequestExample

_MODAL = r"[`\s,，]*(?:#\s*)?(?:(?:should|must|will|would|shall|debe|doit|soll|应该|应当|应|会|将|则|的)\s*)?"
_GIVES = re.compile(
    _MODAL
    + r"(?:==>?|=>|->|→|(?:returns?|gives?|yields?|is|be|equals?|evaluates? to|responds? with|answers? with|becomes?"
    r"|devuelve|devolver|renvoie|retourne|gibt|liefert|ergibt|retorna|restituisce|возвращает)\b(?: the JSON)?"
    r"|返回|得到|结果[是为]|等于|は)[:：]?[`\s]*"
)
_RAISES = re.compile(_MODAL + r"(?:raises?|throws?|抛出|lanza|wirft|lève)\s*(?:an? )?`?([A-Z][A-Za-z]*Error)")
_PRINTS = re.compile(_MODAL + r"(?:prints?|outputs?|输出|打印|imprime|affiche|выводит)[:：]?[ \t]*")
_OPERAND = re.compile(r"(?i)(?:[\w)\]] ?[-+*/%<>] ?|(?<!result )(?<!value )(?<!output )\bof |\bin |\w\()`?$")
_OUTSIDE_DATA = re.compile(
    r"""(?i)["'](?:\.{0,2}/|~|https?:)"""
    r"""|\.(?:txt|csv|tsv|json|ya?ml|toml|ini|log|md|db|sqlite|xml|html|pdf|png|jpg|xlsx|py)["']"""
)
_COMMAND = rf"(?:(echo|printf) ({STRING}|[\w ]+) \| )?python3? ((?:[\w/]+\.py|-m [\w.]+)[^`\n]*)"
_PLACEHOLDER = re.compile(
    r"\b(?:[NXY]|ID|NAME|COUNT|VALUE|AMOUNT|RESULT|NUMBER|TEXT|DATE)\b(?!:)|<[\w ]+>|\{\w+\}|\.\.\.|…"
)
_STATEFUL = r"--?(?:add|list|show|done|delete|remove|get|status|stats|history|help|h|port|serve|db)"
_TIMING = re.compile(r"\b\d+\.\d+ ?(?:[mµn]?s|secs?)\b|(?i:\b(?:took|elapsed|(?:done|finished|completed) in)\b)")
_MOST = 300  # places looked at for each kind of example


@functools.lru_cache(maxsize=64)
def stated_examples(requirement: str) -> tuple[Example, ...]:
    text = requirement.replace("\r\n", "\n").replace("“", '"').replace("”", '"')
    return tuple(dict.fromkeys([*_calls(text), *_commands(text), *_requests(text)]))


def _calls(text: str) -> list[CallExample]:
    found: dict[str, CallExample] = {}
    contradicted = set()
    step = -1  # where a call with no stated result was last seen: what follows it may depend on it
    for match in islice(re.finditer(r"(?a)(?<![\w.])([A-Za-z_]\w*)\(", text), _MOST):
        arguments = bracketed(text, match.end() - 1)
        # With no arguments, a result is about a state, a clock or chance.
        if not arguments or not arguments[1:-1].strip() or not has_literal_arguments(match[1] + arguments):
            continue
        example = _call(text, match.start(), match[1], match[1] + arguments)
        if example is None:
            step = match.start()
        elif (step >= 0 and text.find("\n\n", step, match.start()) < 0) or _OUTSIDE_DATA.search(arguments):
            continue
        elif found.setdefault(example.call, example) != example:
            contradicted.add(example.function)
    return [example for example in found.values() if example.function not in contradicted]


def _call(text: str, start: int, function: str, call: str) -> CallExample | None:
    end = start + len(call)
    if _OPERAND.search(text[max(0, start - 20) : start]):
        return None
    if raises := _RAISES.match(text, end):
        return None if is_doubtful(text, start, raises.end()) else CallExample(function, call, raises[1], raises=True)
    is_doctest = text.endswith(">>> ", 0, start)
    link = (re.compile(r"\n[ \t]*") if is_doctest else _GIVES).match(text, end)
    if not link or not (stated := literal(text, link.end())) or is_doubtful(text, start, stated[1]):
        return None
    result = stated[0]
    decimals = re.fullmatch(r"-?\d+\.(\d+)", result)
    if (
        function[0].isupper()  # an object seldom equals a literal
        or (result[0] in "[(" and re.search(r"\byield|generator|iterator|numpy|生成器", text))
        or (decimals and "Decimal" in text)
        or any(dots in result and dots not in call for dots in ("...", "…"))  # it may be shortened
        or any(blank not in call for blank in re.findall(r"<\w+>(?!.*</)|\{[a-z_]+\}", result))
    ):
        return None
    is_rough = decimals and len(decimals[1]) > 1 and not re.search(r"(?i)round|decimal|保留", text)
    tolerance = float(f"1e-{len(decimals[1])}") if decimals and is_rough else 0
    return CallExample(function, call, result, tolerance=tolerance, may_be_printed=is_doctest)


def has_literal_arguments(call: str) -> bool:
    try:
        node = ast.parse(call, mode="eval").body
        return isinstance(node, ast.Call) and all(
            ast.literal_eval(value) is not ... for value in [*node.args, *(keyword.value for keyword in node.keywords)]
        )
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return False


def _commands(text: str) -> Iterator[CommandExample]:
    found = []
    for match in islice(re.finditer(rf"`{_COMMAND}`", text), _MOST):
        if link := _PRINTS.match(text, match.end()):
            found.append((match, *_stated_output(text, link.end())))
    for match in islice(re.finditer(rf"(?m)^(?: *+\$ | {{2,}}+){_COMMAND}$", text), _MOST):
        # With no prompt sign, a line set deeper or shallower is a description. With no input, it may be a dialogue.
        indent = len(match[0]) - len(match[0].lstrip(" "))
        if re.compile(rf"\n {{{indent}}}\S").match(text, match.end()) and (match[1] or _arguments(match[3].split())):
            found.append((match, *_block(text, match.end())))
    for match, output, may_go_on in found:
        try:
            arguments, piped = shlex.split(match[3]), " ".join(shlex.split(match[2] or ""))
        except ValueError:
            continue
        stdin = {"echo": f"{piped}\n", "printf": piped.replace("\\n", "\n"), None: ""}[match[1]]
        rest = _arguments(arguments)
        blanks = [blank for blank in _PLACEHOLDER.findall(output) if blank.lower() not in f"{rest} {piped}".lower()]
        if (
            blanks
            or re.search(r"(?im)^\W*(?:error|usage|traceback|invalid)|https?://|Enter |错误", output)
            or _TIMING.search(output)
        ):
            continue
        if output and _stands_alone(rest) and not is_doubtful(text, match.start(), match.end()):
            is_sample = "\n" in output or not match[0].startswith("`")
            yield CommandExample(tuple(arguments), stdin, output, may_go_on, is_sample)


def _arguments(words: list[str]) -> list[str]:
    return words[2:] if words[0] == "-m" else words[1:]


def _stands_alone(arguments: list[str]) -> bool:
    """No placeholder, file or shell syntax, and no subcommand, whose result may depend on the ones before it."""
    needs_more = re.compile(rf"[A-Z][A-Z_]*|[\[<>|#&;$].*|.*/.*|.*\.[a-z]\w{{0,4}}|\.+|{_STATEFUL}")
    is_subcommand = bool(arguments) and bool(re.fullmatch(r"[a-z][a-z-]*", arguments[0]))
    return not is_subcommand and not any(needs_more.fullmatch(argument) for argument in arguments)


def _stated_output(text: str, start: int) -> tuple[str, bool]:
    if quoted := re.compile(r'"([^"\n]+)"|`([^`\n]+)`').match(text, start):
        is_all = re.compile(r"(?m)[ \t]*(?:$|[.;)。；]|[,，]? ?(?:and |while )?`python)").match(text, quoted.end())
        return (quoted[1] or quoted[2]) if is_all else "", False
    opening = re.compile(r"\n*(?:\n *```\w*)?(?=\n)").match(text, start)
    return _block(text, opening.end()) if opening else ("", False)


def _block(text: str, line_end: int) -> tuple[str, bool]:
    """The lines below, up to a blank line, a fence, a command or a sentence; and whether more output may follow."""
    below = text[line_end + 1 : line_end + LONGEST].split("\n")
    lines = []
    for line in below:
        if re.match(
            r"\s*($|```|\$ |- |(python3?|pip|pytest|curl|cd|uvicorn|flask|echo|printf)\b)|(\S+ ){3,}\S+\.$", line
        ):
            break
        lines.append(line.rstrip())
    following = "\n".join(below[len(lines) :]).strip()
    return textwrap.dedent("\n".join(lines)), bool(following) and not re.match(r"```|\$ |python", following)


def _requests(text: str) -> Iterator[RequestExample]:
    if re.search(r"(?ai)\b(?:POST|PUT|PATCH|DELETE|auth\w*|token|api.key|header|database|sqlite\d?)\b", text):
        return
    blanks = re.compile(
        r"<[^<>]+>|\.\.\.|/[A-Z]+\b|\{\w+\}|: '(?:str|string|int|number|bool|[A-Z_]{3,})'|\d:\d\d|\d{4}-\d"
    )
    for match in islice(re.finditer(r"(?a)(?<=[\s`])(/[\w/?=&.%+-]*+)(?![\w{<])", text), _MOST):
        link = _GIVES.match(text, match.end())
        if link and (stated := literal(text, link.end())) and not is_doubtful(text, match.start(), stated[1]):
            result = stated[0]
            if result[0] in "[{" and not blanks.search(match[1] + result):
                yield RequestExample(match[1], result)
