"""A model's reply, turned into new texts for files. Either every edit in a reply fits or none is used."""

import ast
import re
import textwrap
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from graphwright.editing.blocks import Reader, blocks_beside_edits, named_blocks, named_path
from graphwright.editing.outlines import outline
from graphwright.editing.replies import UnusableReply, check_whole, read_artifacts, read_body
from graphwright.editing.units import Unit, parse, plain, split_units
from graphwright.editing.unseen import check_keeps_unseen
from graphwright.files import check_path
from graphwright.toolchains.python.source import split_lines

_SEARCH = re.compile(r"^<{5,9} SEARCH *\n", re.MULTILINE)
_EDIT = re.compile(r"(.*?)^={7} *\n(.*?)^>{5,9} REPLACE *$", re.MULTILINE | re.DOTALL)
_ARRAY = re.compile(r"\s*\[\s*\{")  # of whole files, which may quote an edit
_LONG_STRING = re.compile(r"(\"{3}|'{3}).*?\1", re.DOTALL)
_DIVIDER = "=======\n"
_END_OF_FILE = "END OF FILE"
_NOT_MID_WORD = r"(?!(?<=\w)\w)"


@dataclass(frozen=True)
class Edit:
    """Replace the one place where `old` stands. An empty `old` creates the file, and `END OF FILE` appends."""

    path: str
    old: str
    new: str


def read_reply(reply: str, shown: Sequence[Unit], read: Reader, seen: Sequence[Unit] | None = None) -> dict[str, str]:
    """Accept a JSON array of files, anchored edits, or fenced code that holds whole files or whole functions.

    Code with no path above it is for one of `shown`. `seen` is all that the model has read, if that differs.
    """
    seen = shown if seen is None else seen
    reply = plain(reply)
    paths = list(dict.fromkeys(unit.path for unit in shown))
    around, edits = _split(reply, paths, read)
    files = apply_edits(edits, read)
    if edits:
        blocks = blocks_beside_edits(around, paths, list(files), read)
    elif (artifacts := read_artifacts(reply)) is None:
        blocks = list(named_blocks(reply, read)) or [_unnamed_block(reply, shown, paths)]
    else:
        for artifact in artifacts:
            path = check_path(artifact["path"])
            files[path] = _whole(path, read(path), artifact["content"])
            _check_seen(path, read(path), files[path], seen)
        return files
    for path, code in blocks:
        old = files.get(path) or read(path)
        files[path] = (old and replace_functions(path, old, code, shown)) or _not_a_snippet(path, old, code)
        _check_seen(path, old, files[path], seen)
    return files


def _check_seen(path: str, old: str | None, new: str, seen: Sequence[Unit]) -> None:
    check_keeps_unseen(path, plain(old or ""), new, "\n".join(unit.text for unit in seen if unit.path == path))


def split_edits(reply: str, paths: Sequence[str], read: Reader) -> tuple[str, list[Edit]]:
    """What a reply says around its edits, and those. An edit with no name is to the file before it, or the only one."""
    around, edits = _split(reply, paths, read)
    return "".join(around), edits


def _split(reply: str, paths: Sequence[str], read: Reader) -> tuple[list[str], list[Edit]]:
    before, *blocks = _SEARCH.split(plain(reply))
    if not blocks or _ARRAY.match(before):
        return [reply], []
    path = paths[0] if len(paths) == 1 else None
    edits, around = [], [before]
    for block in blocks:
        if not (match := _EDIT.match(block)):
            raise UnusableReply("an edit lacks its ======= or >>>>>>> REPLACE line")
        can_be_unnamed = path is not None and not read(path)
        path = named_path(around[-1], read, is_certain=not (match[1].strip() or can_be_unnamed)) or path
        if path is None:
            raise UnusableReply("an edit does not name its file on the line above it")
        edits.append(Edit(path, match[1], match[2]))
        around.append(block[match.end() :])
    return around, edits


def apply_edits(edits: Sequence[Edit], read: Reader) -> dict[str, str]:
    files: dict[str, str] = {}
    for edit in edits:
        text = files.get(edit.path, read(edit.path))
        if not edit.old.strip():
            if text:
                raise UnusableReply(f"an edit to {edit.path} has nothing to search for")
            files[edit.path] = edit.new
        elif text is None:
            raise UnusableReply(f"there is no file {edit.path}")
        elif edit.old.strip() == _END_OF_FILE and _END_OF_FILE not in text:
            files[edit.path] = plain(text).removesuffix("\n") + "\n" + edit.new if text else edit.new
        else:
            files[edit.path] = _anchored(plain(text), _past_underlines(plain(text), edit))
    return files


def replace_unit(text: str, unit: Unit, code: str) -> str:
    """Put code, at any indentation, in the place of a unit."""
    lines = split_lines(plain(text))
    code = code.strip("\n") + "\n"
    code = _reindent(code, _indent_of(code), _indent_of(unit.text), _within_old_strings(code, plain(unit.text)))
    return "".join([*lines[: unit.start - 1], code, *lines[unit.end :]])


def replace_functions(path: str, text: str, code: str, shown: Sequence[Unit]) -> str | None:
    """The file with some functions rewritten, or None if `code` is anything but new versions of its functions."""
    code = textwrap.dedent(code)
    if not path.endswith(".py") or parse(code) is None:
        return None
    seen = {unit.name for unit in shown if unit.path == path}
    stripped = []
    for new in split_units(path, code):
        namesakes = [unit for unit in split_units(path, text) if new.name and unit.short_name == new.name]
        if len(namesakes) > 1:
            namesakes = [unit for unit in namesakes if unit.name in seen]
        if len(namesakes) != 1:
            return None
        if _is_decorated(namesakes[0]) and not _is_decorated(new):
            stripped.append(new.name)
        text = replace_unit(text, namesakes[0], new.text)
    if stripped:  # they may be forgotten, or be the very fault
        raise UnusableReply(f"{stripped[0]} lacks its decorators: give it with them, or remove them by an edit")
    return text


def _is_decorated(function: Unit) -> bool:
    return function.text.lstrip().startswith("@")


def _whole(path: str, old: str | None, new: str) -> str:
    if old is not None:
        check_whole(path, plain(old), new)
    return new


def _not_a_snippet(path: str, old: str | None, code: str) -> str:
    """A block may hold only the part that changes. `check_whole` sees that in Python alone."""
    if old and not path.endswith(".py") and 2 * len(outline(path, code)) < len(outline(path, plain(old))):
        raise UnusableReply(f"{path} lost most of what it defined; give an edit, or the whole file")
    return _whole(path, old, code)


def _unnamed_block(reply: str, shown: Sequence[Unit], paths: Sequence[str]) -> tuple[str, str]:
    if not paths:
        raise UnusableReply("the reply names no file")
    code = read_body(reply, paths[0])
    if not _is_code(paths[0], code, is_fenced="```" in reply):
        raise UnusableReply("the reply holds no edit and no code")
    defined = {unit.short_name for unit in split_units("reply.py", textwrap.dedent(code)) if unit.name}
    owners = [unit.path for unit in shown if unit.short_name in defined]
    if not owners and len(paths) > 1:
        raise UnusableReply("the reply holds no edit and names no file")
    return (owners or paths)[0], code


def _is_code(path: str, text: str, is_fenced: bool) -> bool:
    """Without a fence, only Python can be told from prose. A name that the prose quotes parses too."""
    tree = parse(textwrap.dedent(text)) if path.endswith(".py") else None
    if tree is None:
        return is_fenced
    values = (line.value if isinstance(line, ast.Expr) else line for line in tree.body)
    return not all(isinstance(value, ast.Name | ast.Attribute) for value in values)


def _past_underlines(text: str, edit: Edit) -> Edit:
    """A title's underline may look like the divider. It is none if the file holds it at that place."""
    while (at := f"\n{edit.new}".find(f"\n{_DIVIDER}")) >= 0:
        old = edit.old + _DIVIDER + edit.new[:at]
        if old not in text:
            break
        edit = replace(edit, old=old, new=edit.new[at + len(_DIVIDER) :])
    return edit


def _anchored(text: str, edit: Edit) -> str:
    """Match whole lines exactly, then at another indentation, then as whole words within a line."""
    lines, wanted = split_lines(text), split_lines(edit.old)
    for key in (str.rstrip, str.strip):
        have, want = [key(line) for line in lines], [key(line) for line in wanted]
        places = [at for at, line in enumerate(have) if line == want[0] and have[at : at + len(want)] == want]
        if len(places) == 1:
            start, stop = places[0], places[0] + len(want)
            new = _reindent(edit.new, _indent_of(edit.old), _indent_of("".join(lines[start:stop])))
            return "".join([*lines[:start], new, *lines[stop:]])
        if places:
            break
    old = edit.old.strip("\n")
    parts = re.split(f"{_NOT_MID_WORD}{re.escape(old)}{_NOT_MID_WORD}", text, flags=re.ASCII)
    if not places and len(parts) == 2:
        return edit.new.strip("\n").join(parts)
    trouble = "matches more than one place" if places or len(parts) > 2 else "matches nothing"
    raise UnusableReply(f"the text to replace {trouble} in {edit.path}: {old.strip().splitlines()[0][:80]}")


def _indent_of(code: str) -> str:
    first = next((line for line in split_lines(code) if line.strip()), "")
    return first[: len(first) - len(first.lstrip())]


def _within_old_strings(code: str, old: str) -> set[int]:
    """The lines, from 0, inside strings that were copied from `old`. To indent them would change their value."""
    strings = (string for string in _LONG_STRING.finditer(code) if string[0] in old)
    spans = ((code.count("\n", 0, string.start()), code.count("\n", 0, string.end())) for string in strings)
    return {number for first, last in spans for number in range(first + 1, last + 1)}


def _reindent(code: str, old: str, new: str, spared: Collection[int] = ()) -> str:
    return "".join(
        new + line[len(old) :] if line.strip() and line.startswith(old) and number not in spared else line
        for number, line in enumerate(split_lines(code))
    )
