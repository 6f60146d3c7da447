"""A model's complete reply, turned into validated data. Chatter is forgiven; a missing part never is."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import Any

import json_repair
from pydantic import TypeAdapter, ValidationError

from graphwright import limits
from graphwright.checks.source import Definition, parse, syntax_error
from graphwright.errors import LimitError, UnsafePathError
from graphwright.files import check_path
from graphwright.state import FileArtifact

_ARTIFACTS = TypeAdapter(list[FileArtifact])
_ARTIFACTS_START = re.compile(r"""\[\s*\{\s*["']?(?:path|content)["']?\s*:""")
_JSON_START = re.compile(r"""\[\s*\{|\{\s*["'\w]+\s*:""")
_JSON_TOKEN = re.compile(r"""(?s)"(?:[^"\\]++|\\.)*+"?|(?<!\w)'(?:[^'\\]++|\\.)*+'?|[\[\]{}]""")
_FENCE = re.compile(r" {0,3}(`{3,}|~{3,})[ \t]*([^`\s]*)[^`]*")
_PROSE_SUFFIXES = {".md", ".markdown", ".mdx", ".rst"}
_LANGUAGES = {".py": "python", ".js": "javascript", ".ts": "typescript", ".rs": "rust", ".sh": "bash", ".rb": "ruby"}
_QUOTED_OR_ESCAPE = re.compile(r""""(?:[^"\\]++|\\.)*+"|(?<!\w)'(?:[^'\\]++|\\.)*+'|(\\[nt])""")
_ELISION = re.compile(
    r"(?im)^[ \t]*(?:#|//|/\*|<!--)[ \t(\[]*(?:"
    r"(?:\.\.\.|…).{0,80}?(?:\b(?:rest|others?|remaining|existing|previous|same|unchanged|as before|omitted)\b"
    r"|其余|不变|省略)"
    r"|(?:the )?(?:rest of (?:the |your )?|(?:all )?(?:other|remaining|existing|previous) )"
    r"(?:code|file|functions|methods|class|classes|routes|implementation)\b"
    r".{0,40}?(?:\.\.\.|…|\b(?:unchanged|same|as before|omitted|here)\b)"
    r").*"
)


class UnusableReply(ValueError):
    """A reply cannot be used. The message goes back to the model with the next try."""


def read_json(text: str) -> Any:
    """The JSON value in a reply, past any fence or reasoning. Small slips are mended; an unclosed value is refused."""
    values: list[str] = []
    position = 0
    while start := _JSON_START.search(text, position):
        position = _end_of_value(text, start.start())
        values.append(text[start.start() : position])
    if not values:
        raise UnusableReply("the reply holds no JSON")
    try:
        return json_repair.loads(max(values, key=len))
    except (ValueError, RecursionError) as error:
        raise UnusableReply(f"the JSON cannot be read: {error}") from error


def _end_of_value(text: str, start: int) -> int:
    closers: list[str] = []
    for token in _JSON_TOKEN.finditer(text, start):
        if token[0] in ("[", "{"):
            closers.append("]" if token[0] == "[" else "}")
        elif token[0] in ("]", "}"):
            if closers.pop() != token[0]:
                break
            if not closers:
                return token.end()
    raise UnusableReply("the JSON is cut off, or its brackets do not match")


def read_artifacts(text: str) -> list[FileArtifact] | None:
    """The files of a reply that is a JSON array of `{"path", "content"}`; None for any other kind of reply."""
    start = _ARTIFACTS_START.search(text)
    if not start or not re.search(r"""["']?content["']?\s*:""", text) or _is_inside_code(text[: start.start()]):
        return None
    array = text[start.start() : _end_of_value(text, start.start())]
    try:
        # No guessing here, unlike `read_json`: a guess at where a string ends would cut a file short.
        artifacts = _ARTIFACTS.validate_python(json.loads(_without_trailing_commas(array), strict=False))
    except (ValueError, RecursionError) as error:
        raise UnusableReply(f"the array of files is not valid: {explain(error)}") from error
    paths = read_paths(artifact["path"] for artifact in artifacts)
    return [
        FileArtifact(path=path, content=_checked(path, _unwrapped(artifact["content"], path)))
        for path, artifact in zip(paths, artifacts, strict=True)
    ]


def _is_inside_code(before: str) -> bool:
    """Whether an array that follows this text is data in a program, and not the reply itself."""
    last_line = before.rpartition("\n")[2].strip()
    if re.fullmatch(r'(\{\s*)?"files"\s*:', last_line):
        return False
    return bool(re.search(r"[=(\[,]\s*$|\breturn\s*$|\"\s*:\s*$", before[-200:]))


def _without_trailing_commas(array: str) -> str:
    return re.sub(r'(?s)("(?:[^"\\]++|\\.)*+")|,(?=\s*[\]}])', lambda match: match[1] or "", array)


def _unwrapped(content: str, path: str) -> str:
    return read_body(content, path) if content.startswith("```") else _unescaped(content)


def explain(error: Exception) -> str:
    """A validation error on one line."""
    if isinstance(error, ValidationError):
        return "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:3])
    return str(error)


def read_paths(names: Iterable[str]) -> list[str]:
    """Plain, safe, distinct paths from file names as models write them."""
    try:
        paths = [check_path(_undecorated(name)) for name in names]
    except UnsafePathError as error:
        raise UnusableReply(str(error)) from error
    if len(paths) > limits.CHANGED_FILES:
        raise LimitError(f"{len(paths):,} files are past the limit of {limits.CHANGED_FILES} changed files a run")
    seen: dict[str, str] = {}
    for path in paths:
        if path.casefold() in seen:
            raise UnusableReply(f"{seen[path.casefold()]} and {path} name the same file")
        seen[path.casefold()] = path
    for path in paths:
        for folder in PurePosixPath(path.casefold()).parents:
            if str(folder) in seen:
                raise UnusableReply(f"{seen[str(folder)]} is both a file and the folder of {path}")
    return paths


def _undecorated(name: str) -> str:
    name = name.strip()
    while wrapped := re.fullmatch(r"""\[([^\[\]]+)\]|\*+([^*]+)\*+|`+([^`]+)`+|"([^"]+)"|'([^']+)'""", name):
        name = wrapped[wrapped.lastindex or 0].strip()
    return name


def read_body(text: str, path: str) -> str:
    """The file in a reply that was asked for as plain text."""
    suffix = PurePosixPath(path).suffix.lower()
    lines = text.replace("\r\n", "\n").split("\n")
    body = _prose(lines) if suffix in _PROSE_SUFFIXES else _code(lines, suffix)
    body = _unescaped(body.strip("\n").rstrip())
    if not body and PurePosixPath(path).name not in ("__init__.py", "py.typed", ".gitkeep"):
        raise UnusableReply(f"the reply for {path} is empty")
    return _checked(path, f"{body}\n" if body else "")


def _fences(lines: list[str]) -> list[tuple[int, str, str]]:
    """Each fence's line number, marker and language."""
    return [(n, fence[1], fence[2].lower()) for n, line in enumerate(lines) if (fence := _FENCE.fullmatch(line))]


def _prose(lines: list[str]) -> str:
    """A document holds fences of its own, so only one around the whole of it is taken off."""
    fences = _fences(lines)
    if fences:
        start, marker, language = fences[0]
        before = [line for line in lines[:start] if line.strip()]
        has_begun = any(line.startswith(("#", "===")) for line in before)
        if not has_begun and (language in ("markdown", "md", "mdx", "rst") or not (before or language)):
            closed = len(fences) > 1 and fences[-1][1:] == (marker, "") and (len(fences) % 2 == 0 or len(marker) > 3)
            return "\n".join(lines[start + 1 : fences[-1][0] if closed else None])
    return "\n".join(lines)


def _code(lines: list[str], suffix: str) -> str:
    whole = "\n".join(lines)
    fences = _fences(lines)
    if not fences or (suffix == ".py" and not syntax_error(whole)):
        return whole
    blocks = list(_blocks(lines, fences, suffix))
    fitting = [body for language, body in blocks if language in (suffix[1:], _LANGUAGES.get(suffix))]
    body = max(fitting or [body for _, body in blocks], key=len)
    # A lone closing fence follows code whose opening one the prompt supplied.
    return "\n".join(lines[: fences[0][0]]) if len(fences) == 1 and not body.strip() else body


def _blocks(lines: list[str], fences: list[tuple[int, str, str]], suffix: str) -> Iterator[tuple[str, str]]:
    """The outermost fenced blocks, with their languages. An unclosed one runs to the end."""
    while fences:
        (start, marker, language), *fences = fences
        ends = list(_possible_ends(fences, marker))
        end = ends[0] if ends else len(lines)
        if suffix == ".py":  # a fence inside a string does not end the file
            end = next((n for n in ends[:20] if not syntax_error("\n".join(lines[start + 1 : n]))), end)
        yield language, "\n".join(lines[start + 1 : end])
        fences = [fence for fence in fences if fence[0] > end]


def _possible_ends(fences: list[tuple[int, str, str]], opening: str) -> Iterator[int]:
    depth = 0
    for number, marker, language in fences:
        if not marker.startswith(opening):
            continue
        if language:
            depth += 1
        elif depth:
            depth -= 1
        else:
            yield number


def _unescaped(content: str) -> str:
    """Mend a file that came as one line full of backslash-n. One inside a string literal is left alone."""
    line = content.rstrip("\n")
    if "\n" in line or not any(match[1] == "\\n" for match in _QUOTED_OR_ESCAPE.finditer(line)):
        return content
    try:
        return str(json.loads(f'"{line}"'))
    except ValueError:
        return _QUOTED_OR_ESCAPE.sub(lambda match: {"\\n": "\n", "\\t": "\t"}.get(match[0], match[0]), line)


def _checked(path: str, content: str) -> str:
    if re.search("[\0\ud800-\udfff]", content):
        raise UnusableReply(f"{path} holds a NUL or a lone surrogate, which is not text")
    if len(content.encode()) > limits.TEXT_FILE_BYTES:
        raise LimitError(f"{path} is past the limit of {limits.TEXT_FILE_BYTES:,} bytes for a text file")
    return content


def check_whole(path: str, old: str, new: str) -> None:
    """Refuse a file that says it leaves parts out, or a rewrite that lost most of what the old one defined."""
    if PurePosixPath(path).suffix.lower() in _PROSE_SUFFIXES:
        return
    for marker in _ELISION.finditer(new):
        if marker[0].strip() not in old:
            raise UnusableReply(f"{path} leaves parts out ({marker[0].strip()!r}); the whole file is needed")
    if path.endswith(".py") and not syntax_error(new):
        before, after = ({n.name for n in parse(text).body if isinstance(n, Definition)} for text in (old, new))
        if len(after) * 2 < len(before):
            raise UnusableReply(f"{path} lost {', '.join(sorted(before - after))}; the whole file is needed")
