"""Lets a capable model ask for a file, a symbol or a search before it answers. It needs no tool calling.

looking = Looking(session, files)
changed = await ask_for(looking, request, read)  # or: reply = await looking.ask(request)
"""

import re
from collections.abc import Callable
from dataclasses import replace
from itertools import accumulate, islice, takewhile

from langchain_core.messages import HumanMessage

from graphwright.checks.tree import Files
from graphwright.concurrency import in_thread
from graphwright.editing.locate import NOT_CODE
from graphwright.editing.replies import UnusableReply
from graphwright.editing.symbols import definitions, find_symbol
from graphwright.editing.templates import render
from graphwright.editing.units import Unit, plain
from graphwright.models import Reply, Request, Session
from graphwright.phrases import fenced, name_some, shortened
from graphwright.state import Usage
from graphwright.toolchains.python.source import split_lines

ROUNDS = 4
CHARACTERS = 48_000
_LOOKS_A_ROUND = 8
_CHARACTERS_A_LOOK = 14_000
_SHOWN_DEFINITIONS = 4
_SHOWN_MATCHES = 40
_LISTED_NAMES = 80

_LOOK = re.compile(r"^[ \t*`\d.)-]*LOOK[:*]* +((?i:file|symbol|search))[:*]* +(\S.*)$", re.MULTILINE)
_BLOCK = re.compile(r"^(`{3,})[^`\n]*\n(.*?)^\1 *$", re.MULTILINE | re.DOTALL)
_ANSWER = re.compile(r"""^<{5,9} SEARCH|^\s*\[\s*\{\s*["']""", re.MULTILINE)
_REMARK = re.compile(r" (?:\([^()]*\)|# .*)$")
_LINE_RANGE = re.compile(r"(.+?)(?::(\d{1,9})(?:-(\d{1,9}))?)?")

Look = tuple[str, str]  # its kind, and what is asked for


class Looking(Session):
    """A session whose model may look into `files`, for so many rounds and characters in all.

    What it has seen is sent with each later request too. A request with a schema is passed on as it is.
    `files` must hold nothing that the model may not see.
    """

    def __init__(self, session: Session, files: Files, characters: int = CHARACTERS, rounds: int = ROUNDS) -> None:
        self._session = session
        self._files = files
        self._room = characters
        self._rounds = rounds
        self._answers: dict[Look, str] = {}
        self.shown: list[Unit] = []  # the code that it asked for and got

    @property
    def usage(self) -> Usage:
        return self._session.usage

    async def ask(self, request: Request, on_text: Callable[[str], None] | None = None) -> Reply:
        """The first reply that asks for nothing. `UnusableReply` if the model asks on after it was told to answer."""
        if request.schema is not None:
            return await self._session.ask(request, on_text)
        while True:
            rounds = self._rounds if self._room > 0 else 0
            reply = await self._session.ask(self._with_answers(request, rounds), on_text)
            looks = read_looks(reply.text) if reply.complete else []
            if not looks:
                return reply
            if rounds <= 0:
                raise UnusableReply("it asks to see more, and no look is left")
            self._rounds -= 1
            for look in looks[:_LOOKS_A_ROUND]:
                if look not in self._answers:
                    self._answers[look] = await in_thread(self._answer, *look)
                    self._room -= len(self._answers[look])

    def _with_answers(self, request: Request, rounds: int) -> Request:
        *earlier, last = request.messages
        offer = render("graphwright.editing", "looking", answers=self._answers, rounds=rounds, most=_LOOKS_A_ROUND)
        return replace(request, messages=[*earlier, HumanMessage(f"{last.text}\n\n{offer}")])

    def _answer(self, kind: str, wanted: str) -> str:
        room = min(self._room, _CHARACTERS_A_LOOK)
        if room <= 0:
            return "There is no room left for it."
        answer = {"file": self._file, "symbol": self._symbol, "search": self._search}[kind]
        return answer(wanted, room)

    def _file(self, wanted: str, room: int) -> str:
        match = _LINE_RANGE.fullmatch(wanted)
        name, first, last = match.groups() if match else (wanted, None, None)
        name = name.removeprefix("./").strip("/")
        paths = [name] if name in self._files else [path for path in self._files if path.endswith(f"/{name}")]
        if len(paths) > 1:
            return f"Which one? {name_some(sorted(paths), _LISTED_NAMES)}"
        if not paths:
            return self._folder(name)
        lines = split_lines(plain(self._files[paths[0]]))
        start, end = max(int(first or 1), 1), min(int(last or len(lines)), len(lines))
        if start > end or "\0" in self._files[paths[0]]:
            return f"{paths[0]} has no text there."
        return self._show(Unit(paths[0], "", start, end, "".join(lines[start - 1 : end])), room)

    def _folder(self, name: str) -> str:
        prefix = "" if name in ("", ".") else f"{name}/"
        below = (path[len(prefix) :] for path in self._files if path.startswith(prefix))
        entries = sorted({"".join(path.partition("/")[:2]) for path in below})
        return f"It holds: {name_some(entries, _LISTED_NAMES)}" if entries else "There is no such file or folder."

    def _symbol(self, wanted: str, room: int) -> str:
        found = find_symbol(self._files, wanted)
        if not found:
            return f"No definition was found. {self._search(wanted.rpartition('.')[2], room)}"
        shown, others = found[:_SHOWN_DEFINITIONS], found[_SHOWN_DEFINITIONS:]
        parts = [self._show(unit, room // len(shown)) for unit in shown]
        if others:
            parts.append(f"Also: {name_some(f'{unit.label}:{unit.start}' for unit in others)}")
        return "\n\n".join(parts)

    def _search(self, wanted: str, room: int) -> str:
        """Code comes first. Case counts, unless nothing would be found then."""
        paths = sorted(self._files, key=lambda path: (bool(NOT_CODE.fullmatch(path)), path))
        fold: Callable[[str], str] = str if any(wanted in self._files[path] for path in paths) else str.lower
        matches = (
            f"{path}:{number}: {shortened(line.strip(), 160)}\n"
            for path in paths
            if fold(wanted) in fold(self._files[path]) and "\0" not in self._files[path]
            for number, line in enumerate(split_lines(plain(self._files[path])), 1)
            if fold(wanted) in fold(line)
        )
        found = list(islice(matches, _SHOWN_MATCHES + 1))
        shown = _fitting(found[:_SHOWN_MATCHES], room)
        if not found:
            return "No line holds that text."
        return fenced("".join(shown).rstrip(), "") + ("\nMore lines match." if len(shown) < len(found) else "")

    def _show(self, unit: Unit, room: int) -> str:
        """A unit, or its start and what the rest defines, so that the model can ask for that by name or by line."""
        lines = _fitting(split_lines(unit.text), room if len(unit.text) <= room else room // 2)
        part = replace(unit, end=unit.start + len(lines) - 1, text="".join(lines))
        self.shown.append(part)
        text = f"{part.path} (lines {part.start}-{part.end})\n{fenced(part.text.rstrip(), '')}"
        if part.end == unit.end:
            return text
        rest = [each for each in definitions(unit.path, self._files[unit.path]) if part.end < each.start <= unit.end]
        outline = _fitting([f"\n{each.start}: {each.name}" for each in rest], room // 2)
        return f"{text}\nLines {part.end + 1}-{unit.end} are left out.{''.join(outline)}"


def read_looks(reply: str) -> list[Look]:
    """What a reply asks to see. One that holds an edit or files asks for nothing, nor does a line inside a file."""
    if _ANSWER.search(reply):
        return []
    outside_code = _BLOCK.sub(lambda block: "" if _LOOK.sub("", block[2]).strip() else block[2], plain(reply))
    looks = ((kind.lower(), wanted) for kind, wanted in _LOOK.findall(outside_code))
    return list(dict.fromkeys((kind, _unquoted(kind, wanted)) for kind, wanted in looks))


def _unquoted(kind: str, wanted: str) -> str:
    if kind != "search":
        wanted = _REMARK.sub("", wanted.strip())
    wanted = wanted.strip().strip("`")
    return wanted[1:-1] if re.fullmatch(r'"[^"]+"', wanted) else wanted


def _fitting(pieces: list[str], room: int) -> list[str]:
    """The first pieces, as many as fit."""
    return pieces[: len(list(takewhile(lambda size: size <= room, accumulate(map(len, pieces)))))]
