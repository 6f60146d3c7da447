"""Examples stated in a requirement: calls, command lines and GET requests, each with its result.

An example outranks the model's tests, so a misread one would fail correct code. Whatever might depend on earlier steps,
on a file or on a placeholder is therefore passed over.
"""

import ast
import functools
import json
import re
import shlex
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class CallExample:
    function: str
    call: str
    result: str  # a Python literal, or the name of the exception
    raises: bool = False


@dataclass(frozen=True)
class CommandExample:
    arguments: tuple[str, ...]  # what follows `python`
    stdin: str
    output: str


@dataclass(frozen=True)
class RequestExample:
    url: str
    result: str  # a Python literal


Example = CallExample | CommandExample | RequestExample

_MODAL = r"[`\s,，]*(?:#\s*)?(?:(?:should|must|will|would|shall|debe|doit|soll|应该|应当|应|会|将|则|的)\s*)?"
_GIVES = re.compile(
    _MODAL
    + r"(?:==?>?|->|→|(?:returns?|gives?|yields?|is|be|equals?|evaluates? to|responds? with|answers? with|becomes?"
    r"|devuelve|devolver|renvoie|retourne|gibt|liefert|ergibt|retorna|restituisce|возвращает)\b(?: the JSON)?"
    r"|返回|得到|结果[是为]|等于|は)[:：]?[`\s]*"
)
_RAISES = re.compile(_MODAL + r"(?:raises?|throws?|抛出|lanza|wirft|lève)\s*(?:an? )?`?([A-Z][A-Za-z]*Error)")
_PRINTS = re.compile(_MODAL + r"(?:prints?|outputs?|输出|打印|imprime|affiche|выводит)[:：]?[ \t]*")
_CONDITION = re.compile(r"(?i)\b(?:after|if|when|once|then|given|with|currently|not|never|second)\b|之后|如果|然后")
_QUALIFIED = re.compile(r"`?\s*(?:(?:or|if|when|after|once|followed|plus|on|to std)\b|[+*/]|或|and [\"`])")
_CLAUSE_END = re.compile(
    r"(?m)`?[ \t]*(?:$|[.,;)](?!\d)|[。，；、を#]|(?:and|while|but|because|whereas|y|und|et|e|и|zurück)\b)"
)
_STRING = r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'"""
_SCALAR = re.compile(r"(?a)-?\d+(?:\.\d+)?|(?:True|False|None|true|false|null)\b")
_COMMAND = rf"(?:(echo|printf) ({_STRING}|[\w ]+) \| )?python3? ((?:[\w/]+\.py|-m [\w.]+)[^`\n]*)"
_PLACEHOLDER = re.compile(r"\b[A-Z][A-Z_]*\b|<\w+>|\.\.\.")
_LONGEST = 2000


@functools.lru_cache(maxsize=64)
def stated_examples(requirement: str) -> tuple[Example, ...]:
    text = requirement.replace("\r\n", "\n").replace("“", '"').replace("”", '"')
    return tuple(dict.fromkeys([*_calls(text), *_commands(text), *_requests(text)]))


def _is_conditional(text: str, position: int) -> bool:
    sentence = re.split(
        r"[.;!?]\s|[。；\n]|(?i:example|e\.g\.|\bso\b)|例如|比如", text[max(0, position - 200) : position]
    )[-1]
    return bool(_CONDITION.search(re.sub(_STRING, "", sentence)))


def _bracketed(text: str, start: int) -> str | None:
    depth = 0
    for token in re.finditer(rf"{_STRING}|[][(){{}}]", text[start : start + _LONGEST]):
        depth += (token[0] in ("(", "[", "{")) - (token[0] in (")", "]", "}"))
        if not depth:
            return text[start : start + token.end()]
    return None


def _literal(text: str, start: int) -> str | None:
    """The Python or JSON value that starts here and is all that the clause says."""
    if text[start : start + 1] in ("(", "[", "{", '"', "'"):
        source = _bracketed(text, start)
    else:
        scalar = _SCALAR.match(text, start)
        source = scalar[0] if scalar and _CLAUSE_END.match(text, scalar.end()) else None
    if not source or _QUALIFIED.match(text, start + len(source)) or re.search(r"(?<![\"'\w])\.\.\.", source):
        return None
    for read in (ast.literal_eval, json.loads):
        try:
            return repr(read(source))
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return None


def _calls(text: str) -> Iterator[CallExample]:
    for match in re.finditer(r"(?a)(?<![\w.])([A-Za-z_]\w*)\(", text):
        arguments = _bracketed(text, match.end() - 1)
        if not arguments or not _has_literal_arguments(match[1] + arguments) or _is_conditional(text, match.start()):
            continue
        call, end = match[1] + arguments, match.end() - 1 + len(arguments)
        in_doctest = text.endswith(">>> ", 0, match.start())
        link = (re.compile(r"\n[ \t]*") if in_doctest else _GIVES).match(text, end)
        if link and (result := _literal(text, link.end())):
            yield CallExample(match[1], call, result)
        elif arguments != "()" and (raises := _RAISES.match(text, end)):  # "pop() raises" is about a state
            yield CallExample(match[1], call, raises[1], raises=True)


def _has_literal_arguments(call: str) -> bool:
    try:
        node = ast.parse(call, mode="eval").body
        return isinstance(node, ast.Call) and all(
            ast.literal_eval(value) is not ... for value in [*node.args, *(keyword.value for keyword in node.keywords)]
        )
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return False


def _commands(text: str) -> Iterator[CommandExample]:
    found = []
    for match in re.finditer(rf"`{_COMMAND}`", text):
        if (link := _PRINTS.match(text, match.end())) and not _is_conditional(text, match.start()):
            found.append((match, _stated_output(text, link.end())))
    for match in re.finditer(rf"(?m)^(?: *\$ | {{2,}}){_COMMAND}$", text):
        found.append((match, _block(text, match.end())))
    for match, output in found:
        try:
            arguments, piped = shlex.split(match[3]), " ".join(shlex.split(match[2] or ""))
        except ValueError:
            continue
        stdin = {"echo": f"{piped}\n", "printf": piped.replace("\\n", "\n"), None: ""}[match[1]]
        rest = arguments[2:] if arguments[0] == "-m" else arguments[1:]
        if output and _stands_alone(rest) and (rest or stdin or not _PLACEHOLDER.search(output)):
            yield CommandExample(tuple(arguments), stdin, output)


def _stands_alone(arguments: list[str]) -> bool:
    """No placeholder, file or shell syntax, and no subcommand, whose result may depend on the ones before it."""
    needs_more = re.compile(r"[A-Z][A-Z_]*|[\[<>|#].*|.*/.*|.*\.[a-z]\w{0,4}|\.\.\.")
    is_subcommand = bool(arguments) and bool(re.fullmatch(r"[a-z][a-z-]*", arguments[0]))
    return not is_subcommand and not any(needs_more.fullmatch(argument) for argument in arguments)


def _stated_output(text: str, start: int) -> str:
    if quoted := re.compile(r'"([^"\n]+)"|`([^`\n]+)`').match(text, start):
        return "" if _QUALIFIED.match(text, quoted.end()) else quoted[1] or quoted[2]
    opening = re.compile(r"\n*(?:\n *```\w*)?(?=\n)").match(text, start)
    return _block(text, opening.end()) if opening else ""


def _block(text: str, line_end: int) -> str:
    """The lines below, up to a blank line, a fence, another command or a sentence."""
    lines = []
    for line in text[line_end + 1 : line_end + _LONGEST].split("\n"):
        if re.match(r"\s*($|```|\$ |python3? )|(\S+ ){5,}\S+\.$", line):
            break
        lines.append(line.rstrip())
    return textwrap.dedent("\n".join(lines))


def _requests(text: str) -> Iterator[RequestExample]:
    if re.search(r"(?a)\b(?:POST|PUT|PATCH|DELETE)\b", text):
        return
    for match in re.finditer(r"(?a)(?<=[\s`])(/[\w/?=&.%+-]*)(?![\w{<])", text):
        link = _GIVES.match(text, match.end())
        result = _literal(text, link.end()) if link and not _is_conditional(text, match.start()) else None
        if result and result[0] in "[{" and not re.search(r"<[^>]+>|\.\.\.|/[A-Z]+\b", match[1] + result):
            yield RequestExample(match[1], result)
