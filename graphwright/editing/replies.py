"""A model's complete reply, turned into validated data. Chatter is forgiven; a missing part never is."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import PurePosixPath
from typing import Any

import json_repair
from pydantic import TypeAdapter, ValidationError

from graphwright import limits
from graphwright.editing.elisions import find_elision
from graphwright.editing.fences import Fence, fences_in, possible_ends
from graphwright.editing.framing import Block, Role, is_free_text, may_be_a_sample, role_in_text
from graphwright.errors import LimitError, UnsafePathError
from graphwright.files import check_path, find_clashes
from graphwright.state import FileArtifact
from graphwright.toolchains.python.source import Definition, parse, syntax_error

_ARTIFACTS = TypeAdapter(list[FileArtifact])
_ARTIFACTS_START = re.compile(r"""\[\s*\{\s*["']?(?:path|content)["']?\s*:""")
_CONTENT_KEY = re.compile(r"""[{,]\s*["']?content["']?\s*:\s*["']""")
_ARRAY_STUB = re.compile(r'(?m)^\[\s*+(?:\{\s*+(?:"\w*+"?\s*+)?)?\Z')
_JSON_START = re.compile(r"""\[\s*\{|\{\s*["'\w]+\s*:""")
_JSON_TOKEN = re.compile(r"""(?s)"(?:[^"\\]++|\\.)*+"?|(?<!\w)'(?:[^'\\]++|\\.)*+'?|[\[\]{}]""")
_PROSE_SUFFIXES = {".md", ".markdown", ".mdx", ".rst"}
_QUOTED_OR_ESCAPE = re.compile(
    r"""(\\[nt])|\\.|"(?:[^"\\]++|\\.)*+"|(?<!\w)'(?:[^'\\]++|\\.)*+'|`(?:[^`\\]++|\\.)*+`"""
)
_MOST_BLOCKS = 50
_LONGEST_NAME = 1024
_LIST_MARK = re.compile(r"(?:[-•+]|[│├└─ ]*─|\(?\d{1,3}[.)](?!.*\.(?:md|txt)$)) +")
_LABEL = re.compile(r"(?i)\**(?:new )?(?:file(?: ?name)?|path)\**:\** +")
# What follows is a description unless it ends as a file's name does, as in "a.py - copy.py".
_DESCRIBED = re.compile(r"(\S+(?:\.\w+|[`*]))(?: +(?:[-–—#]|//|<-|←) |: )(?!.*\.\w+$)")
_ANNOTATION = re.compile(r"(?:(?<=\S) +\([^()/]*\))?:$|(?<=\S) +\([^()/]*\)$")
_SENTENCE = re.compile(
    r"""[A-Z](?:[a-z]|[ '’]|K\b)|[^\W\x00-\x7f]|[*`>]|\d+\. |- |[a-z][a-z']*(?: [\w',.`/-]+)+[:.!]$"""
)
_OFTEN_EMPTY = re.compile(r"__init__\.py|py\.typed|\.[\w-]+")
_UNCLEAR = "it is unclear which part of it is the file: put all of the file between fences of four backticks"
_NO_NEWLINE = "\n\\ No newline at end of file"  # as in a diff; a fence has no other way to say so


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


def read_artifacts(text: str, place: Callable[[list[str]], list[str | None]] = list) -> list[FileArtifact] | None:
    """The files of a reply that is a JSON array of `{"path", "content"}`; None for any other kind of reply.

    `place` may give a file another name, or None to leave it out.
    """
    start = _ARTIFACTS_START.search(text)
    if not start and _ARRAY_STUB.search(text):
        raise UnusableReply("the JSON is cut off")
    if not start or _is_inside_code(text[: start.start()]):
        return None
    array = text[start.start() : _end_of_value(text, start.start())]
    try:
        # No guessing here, unlike `read_json`: a guess at where a string ends would cut a file short.
        entries = json.loads(_without_trailing_commas(array), strict=False)
        if not any(isinstance(entry, dict) and "content" in entry for entry in entries):
            return None
        artifacts = _ARTIFACTS.validate_python(entries)
    except (ValueError, RecursionError) as error:
        if isinstance(error, ValidationError) or _CONTENT_KEY.search(array):
            raise UnusableReply(f"the array of files is not valid: {explain(error)}") from error
        return None  # a plan, which may be read leniently
    names = place([artifact["path"] for artifact in artifacts])
    contents = [artifact["content"] for name, artifact in zip(names, artifacts, strict=True) if name is not None]
    return [
        FileArtifact(path=path, content=checked_text(path, _unwrapped(content, path)))
        for path, content in zip(read_paths(name for name in names if name is not None), contents, strict=True)
    ]


def _is_inside_code(before: str) -> bool:
    """Whether an array that follows this text is data in a program, and not the reply itself."""
    before = re.sub(r'(\{\s{0,99})?"files"\s*:\s*\Z', "", before)
    fences = fences_in(before.split("\n"))
    if len(fences) % 2:  # in a block, the array must be the first thing
        return any(line.strip() for line in before.split("\n")[fences[-1].line + 1 :])
    if fences and fences[-1].language:  # in a block within a block
        return True
    return before.count('"""') % 2 == 1 or bool(re.search(r"[=(\[,]\s*$|\breturn\s*$|\"\s*:\s*$", before[-200:]))


def _without_trailing_commas(array: str) -> str:
    return re.sub(r'(?s)("(?:[^"\\]++|\\.)*+")|,(?=\s*[\]}])', lambda match: match[1] or "", array)


def _unwrapped(content: str, path: str) -> str:
    """An array's content needs no fence, so a text that only opens with a block keeps it."""
    if not content.startswith("```"):
        return _unescaped(content, path)
    lines = content.replace("\r\n", "\n").split("\n")
    fences = fences_in(lines)
    if fences and is_free_text(PurePosixPath(path)):
        end = next(possible_ends(fences[1:], fences[0].marker), len(lines))
        if "".join(lines[end + 1 :]).strip():
            return content
    return read_body(content, path)


def explain(error: Exception) -> str:
    """A validation error on one line."""
    if isinstance(error, ValidationError):
        return "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:3])
    return str(error)


def read_paths(names: Iterable[str]) -> list[str]:
    """Plain, safe, distinct paths from file names as models write them."""
    names = list(names)
    if len(names) > limits.CHANGED_FILES:
        raise LimitError(f"{len(names):,} files are past the limit of {limits.CHANGED_FILES} changed files a run")
    try:
        paths = [check_path(undecorated(name)) for name in names]
    except UnsafePathError as error:
        raise UnusableReply(str(error)) from error
    if clashes := find_clashes(paths):
        raise UnusableReply(next(iter(clashes.values())))
    return paths


def undecorated(name: str) -> str:
    """A file's name, less what a list puts around it, as in `2. **cli.py** (entry point):`."""
    name = name.strip()
    if len(name) > _LONGEST_NAME:
        return name
    if mark := _LIST_MARK.match(name):
        name = name[mark.end() :]
    if label := _LABEL.match(name):
        name = name[label.end() :]
    if described := _DESCRIBED.match(name):
        name = described[1]
    if (note := _ANNOTATION.search(name)) and (name.endswith(":") or "." in name[: note.start()]):
        name = name[: note.start()]
    while wrapped := re.fullmatch(r"""\[([^\[\]]+)\]|\*+([^*]+)\*+|`+([^`]+)`+|"([^"]+)"|'([^']+)'""", name):
        name = wrapped[wrapped.lastindex or 0].strip()
    return name


def is_prose(path: str) -> bool:
    return PurePosixPath(path).suffix.lower() in _PROSE_SUFFIXES


def read_body(text: str, path: str, *, must_close: bool = False) -> str:
    """The file in a reply that was asked for as plain text.

    `must_close` takes a fence left open for a cut. It is not for replies that stop at the closing fence by request.
    """
    lines = text.replace("\r\n", "\n").split("\n")
    name = PurePosixPath(path)
    if is_prose(path):
        body, is_closed = _prose(lines, name)
    else:
        body, is_closed = _text(lines, name) if is_free_text(name) else _code(lines, name)
    if must_close and not is_closed:
        raise UnusableReply(f"the fenced block for {path} is never closed, so it may be cut off")
    body = _trimmed(body)
    if path.endswith(".py") or not must_close:  # in other languages it is a guess, which only a small model needs
        body = _trimmed(_unescaped(body, path))
    is_said_to_be_empty = must_close and bool(text.strip())  # a block with nothing in it
    if not (body or is_said_to_be_empty or _OFTEN_EMPTY.fullmatch(name.name)):
        raise UnusableReply(f"the reply for {path} is empty")
    if body.endswith(_NO_NEWLINE) and not path.endswith((".diff", ".patch")):
        return checked_text(path, body.removesuffix(_NO_NEWLINE))
    return checked_text(path, f"{body}\n" if body else "")


def _trimmed(body: str) -> str:
    """Without blank lines at its ends. Space that ends the last line stays, as it may be a table's empty cell."""
    code = body.rstrip()
    return (code + body[len(code) :].partition("\n")[0]).lstrip("\n") if code else ""


def has_open_fence(text: str) -> bool:
    return len(fences_in(text.splitlines())) % 2 == 1


def _prose(lines: list[str], path: PurePosixPath) -> tuple[str, bool]:
    """A document holds fences of its own, so only one around the whole of it is taken off."""
    fences = fences_in(lines)
    if not fences or not _is_wrapped(lines, fences):
        return "\n".join(lines), True
    rivals = [fence for fence in fences if fence.marker.startswith(fences[0].marker)]
    is_closed = len(rivals) % 2 == 0 and not rivals[-1].language
    block = _block(lines, fences[0], rivals[-1].line if is_closed else None)
    return _file_in(lines, block, role_in_text(block, path))


def _is_wrapped(lines: list[str], fences: list[Fence]) -> bool:
    start, opening, language = fences[0]
    before = "\n".join(lines[:start]).strip()
    if re.search("(?m)^(#|===)", before):
        return False
    if opening.startswith("````") and language in ("", "text"):
        return True
    if language:
        return language in ("markdown", "md", "mdx", "rst")
    rivals = [number for number, marker, _ in fences if marker.startswith(opening)]
    if not before and len(rivals) == 2 and not "".join(lines[rivals[1] + 1 :]).strip():
        return True
    if "".join(lines[start + 1 : start + 2]).startswith("# "):
        return not before or before.endswith(":")
    return not before and not any(line.startswith("#") for line in lines[fences[1].line if fences[1:] else 0 :])


def _text(lines: list[str], path: PurePosixPath) -> tuple[str, bool]:
    """A text or a template: the block that is labelled with its name, else the first, unless that is a sample."""
    fences = fences_in(lines)
    if not fences or _lacks_opening_fence(lines, fences) or _is_code(lines[: fences[0].line], path):
        return _code(lines, path)
    blocks = list(islice(_blocks(lines, fences), _MOST_BLOCKS))
    block = next((each for each in blocks if each.is_labelled(path)), blocks[0])
    role = role_in_text(block, path)
    following = fences_in(block.after.split("\n"))
    if role is Role.FILE and following and following[0].marker == block.marker and not following[0].language:
        role = Role.UNCLEAR  # the fence that seems to end it may open a sample
    return _file_in(lines, block, role)


def _file_in(lines: list[str], block: Block, role: Role) -> tuple[str, bool]:
    if role is Role.UNCLEAR:
        raise UnusableReply(_UNCLEAR)
    return (block.body, block.is_closed) if role is Role.FILE else ("\n".join(lines), True)


def _lacks_opening_fence(lines: list[str], fences: list[Fence]) -> bool:
    """As where the prompt supplied it."""
    return len(fences) == 1 and not "".join(lines[fences[0].line + 1 :]).strip()


def _code(lines: list[str], path: PurePosixPath) -> tuple[str, bool]:
    """The block that is labelled with the file's name, else the longest in the file's language."""
    whole, suffix = "\n".join(lines), path.suffix.lower()
    fences = fences_in(lines)
    if not fences or (suffix == ".py" and not syntax_error(whole)):
        return whole, True
    if _lacks_opening_fence(lines, fences):
        return "\n".join(lines[: fences[0].line]), False
    if suffix != ".py" and _is_code(lines[: fences[0].line], path):
        return whole, True
    blocks = list(islice(_blocks(lines, fences, is_python=suffix == ".py"), _MOST_BLOCKS))
    best = max(blocks, key=lambda each: (each.is_labelled(path), each.is_in_language_of(path), len(each.body)))
    if suffix != ".py" and (may_be_a_sample(best, path) or any(map(_may_end_later, blocks))):
        raise UnusableReply(_UNCLEAR)
    return best.body, all(block.is_closed for block in blocks)


def _is_code(above: list[str], path: PurePosixPath) -> bool:
    """Whether the lines above the first fence begin the file itself, which then only quotes a block."""
    lines = [line.strip() for line in above if line.strip()]
    if lines and lines[0].startswith("#!"):
        return True
    is_in_a_string = bool(lines) and lines[-1].endswith('"') and lines[-1].count('"') % 2 == 1
    if is_in_a_string or any(line.startswith("\t") for line in above):
        return True
    first = next((line for line in lines if not line.startswith("#")), "")  # a heading and a comment look alike
    is_label = undecorated(first).endswith(path.name) and " " not in undecorated(first)
    return bool(first) and not is_label and not _SENTENCE.match(first)


def _blocks(lines: list[str], fences: list[Fence], *, is_python: bool = False) -> Iterator[Block]:
    """The outermost fenced blocks. An unclosed one runs to the end."""
    while fences:
        opening, *fences = fences
        ends = list(islice(possible_ends(fences, opening.marker), 20))
        end = ends[0] if ends else None
        if is_python:  # a fence inside a string does not end the file
            end = next((n for n in ends if not syntax_error("\n".join(lines[opening.line + 1 : n]))), end)
        yield _block(lines, opening, end)
        fences = [fence for fence in fences if end is not None and fence.line > end]


def _block(lines: list[str], opening: Fence, end: int | None) -> Block:
    start, marker, language = opening
    before = "\n".join(lines[:start]).strip()
    after = "" if end is None else "\n".join(lines[end + 1 :]).strip()
    return Block(before, marker, language, "\n".join(lines[start + 1 : end]), after, is_closed=end is not None)


def _may_end_later(block: Block) -> bool:
    """Whether the fence that seems to close this block may open a sample inside it."""
    lines = block.after.split("\n")
    ends = list(islice(possible_ends(fences_in(lines), block.marker), 2))
    return len(ends) == 2 and not _is_chatter(lines[: ends[0]])


def _is_chatter(lines: list[str]) -> bool:
    """Whether these lines lead from one block to the next, and are not a block inside the file."""
    last = "\n".join(lines).strip().rpartition("\n")[2]
    return not last or last.endswith((":", ".", "**", "：", "。")) or last.startswith("##")


def _unescaped(content: str, path: str) -> str:
    """Mend a file that came as one line full of backslash-n. A line that may be right as it stands is left alone."""
    line = content.rstrip("\n")
    if "\n" in line or not _is_escaped_twice(line, path):
        return content
    try:
        return str(json.loads(f'"{line}"'))
    except ValueError:
        return _QUOTED_OR_ESCAPE.sub(lambda match: {"\\n": "\n", "\\t": "\t"}.get(match[0], match[0]), line)


def _is_escaped_twice(line: str, path: str) -> bool:
    breaks = [match.start() for match in _QUOTED_OR_ESCAPE.finditer(line) if match[1] == "\\n"]
    if path.endswith(".py"):
        return bool(breaks) and not parse(line).body
    if len(breaks) < 2:
        return False
    if breaks[-1] == len(line) - 2:
        return True
    if is_prose(path):
        return line.startswith("# ") and "\\n\\n" in line
    return sum(line[start - 1] in ";{" for start in breaks) > 1 and not re.search(r"[(=,] ?/[^/]*\\n", line[:10_000])


def checked_text(path: str, content: str) -> str:
    if re.search("[\0\ud800-\udfff]", content):
        raise UnusableReply(f"{path} holds a NUL or a lone surrogate, which is not text")
    if len(content.encode()) > limits.TEXT_FILE_BYTES:
        raise LimitError(f"{path} is past the limit of {limits.TEXT_FILE_BYTES:,} bytes for a text file")
    return content


def check_unabridged(path: str, old: str, new: str) -> None:
    """Refuse a file in which a comment stands in for code."""
    if not is_prose(path) and (marker := find_elision(old, new)):
        raise UnusableReply(f"{path} leaves parts out ({marker!r}); the whole file is needed")


def check_whole(path: str, old: str, new: str) -> None:
    """Refuse a file that says it leaves parts out, or a rewrite that lost most of what the old one defined."""
    check_unabridged(path, old, new)
    if path.endswith(".py") and not syntax_error(new):
        before, after = ({n.name for n in parse(text).body if isinstance(n, Definition)} for text in (old, new))
        if len(after) * 2 < len(before):
            raise UnusableReply(f"{path} lost {', '.join(sorted(before - after))}; the whole file is needed")
