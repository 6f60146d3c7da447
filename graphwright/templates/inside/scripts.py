"""Running a template's hooks and tasks so that an answer stays text.

Both tools paste answers into a script's source. So a script gets a harmless stand-in for each character that could end
a string or start a command, and the real characters are put back into the files that it wrote.
"""

import ast
import json
import os
import re
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from typing import IO, Any

from jinja2 import Environment

from .common import RefusalError, invalid

# Unicode keeps U+FDD0 to U+FDEF for a program's internal use.
_STAND_INS = {real: chr(0xFDD0 + index) for index, real in enumerate(" \t\n\r$`\"'\\;&|<>()[]{}*?~#!")}
_REAL = {stand_in: real for real, stand_in in _STAND_INS.items()}
_SPACE = _STAND_INS[" "]
_STAND_IN = re.compile(r"[\ufdd0-\ufde8]|\\u((?i:fdd[0-9a-f]|fde[0-8]))")
_BARE_ASSIGNMENT = re.compile(r"""(?<![^\s;&|(])\w+=[^\s"']*""")
_STARTS_A_SHELL = re.compile(r"""\b(system|popen|getoutput|getstatusoutput)\b|\bshell\s*=|["']-\w*c["']""")
_NO_NETWORK = re.compile(
    r"name resolution|resolve host|name or service not known|nodename nor servname|network is unreachable|dns error"
    r"|failed to lookup address|getaddrinfo|EAI_AGAIN|ENOTFOUND|ENETUNREACH|dial (tcp|udp)"
    r"|no matching distribution found|all attempts to connect|error sending request|urlopen error"
    r"|connection refused|ECONNREFUSED|(failed to|could not|couldn't|unable to) connect|no address associated",
    re.IGNORECASE,
)
_DOWNLOADS = re.compile(r"\b(curl|wget)\b")  # they are often told to fail in silence
_OUTPUT_BYTES = 100_000


class Scripts:
    """The hooks or tasks of one render."""

    def __init__(self, answers: Mapping[str, Any], settings: object) -> None:
        """Text that the template's `settings` hold, such as a default or a choice, is its own and gets no stand-ins."""
        self.notes: list[str] = []
        self._answers = answers
        self._own = set(_strings(settings))
        given = "".join(text for text in _strings(answers) if text not in self._own)
        self._masks = {ord(real): _STAND_INS[real] for real in set(given) & _STAND_INS.keys() - {" "}}
        self._is_running = False
        sys.addaudithook(self._guard_shells)

    def for_shell(self, environment: Environment, source: str, context: Mapping[str, Any]) -> str:
        """Render a script. Spaces part words as usual, but not after `NAME=`, where the second word would be run."""
        marking = environment.overlay(finalize=lambda value: str(value).replace(" ", _SPACE))
        script = marking.from_string(source).render(self.masked(context))
        assignments = [range(*found.span()) for found in _BARE_ASSIGNMENT.finditer(script)]
        return re.sub(_SPACE, lambda at: _SPACE if any(at.start() in each for each in assignments) else " ", script)

    def for_python(self, environment: Environment, source: str, context: Mapping[str, Any]) -> str:
        """Render a Python script. Its strings get the real text, unless it might hand them to a shell."""
        script = environment.from_string(source).render(self.masked(context))
        if not self._masks or not _STAND_IN.search(script) or _STARTS_A_SHELL.search(source):
            return script
        try:
            tree = ast.parse(script)
        except SyntaxError:  # an answer stands where code belongs; running it reports that
            return script
        for node in ast.walk(tree):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                node.value = _unmasked(node.value)
        return ast.unparse(tree)

    @contextmanager
    def running(self, label: str, source: str, project: Path, failure: type[Exception]) -> Iterator[None]:
        """Around one script. One that fails for want of the network is noted, and the render goes on."""
        not_ours = {path for path in _tree(project) if _text_with_stand_ins(path)}
        with tempfile.TemporaryFile() as output:
            try:
                self._is_running = True
                with _redirected(output):
                    yield
                error = None
            except failure as raised:
                error = raised
            self._is_running = False
            output.seek(max(0, output.seek(0, os.SEEK_END) - _OUTPUT_BYTES))
            said = _unmasked(output.read().decode(errors="replace"))
        if _NO_NETWORK.search(said) or (error and not said.strip() and _DOWNLOADS.search(source)):
            self.notes.append(f"The template's {label} needs the network, so it did not finish.")
        elif error:
            raise RefusalError(self._failure(label, source, said or str(error)))
        for path in _tree(project):
            if path not in not_ours and (text := _text_with_stand_ins(path)):
                _rewrite(path, _unmasked(text))
            if (name := _unmasked(path.name)) != path.name:
                path.rename(path.with_name(name))

    def _guard_shells(self, event: str, arguments: tuple[Any, ...]) -> None:
        """A Jinja extension gets the real answers, and may start a shell itself."""
        if self._is_running or event not in ("os.system", "subprocess.Popen"):
            return
        words = ["-c", arguments[0]] if event == "os.system" else arguments[1]
        for command in (os.fsdecode(word) for flag, word in pairwise(words) if flag == "-c"):
            for name, answer in self._answers.items():
                if any(text in command and self.masked(text) != text for text in _strings(answer)):
                    raise invalid(name, "the template would hand it to a shell, so it may hold no punctuation")

    def _failure(self, label: str, source: str, said: str) -> str:
        used = [f'"{name}"' for name in self._answers if re.search(rf"\b{re.escape(name)}\b", source)]
        last_lines = " ".join(" ".join(said.strip().splitlines()[-3:]).split())[-500:]
        cause = f", given {', '.join(used)}" if used else ""
        return f"the template's {label} failed{cause}: {last_lines}"

    def masked(self, value: Any) -> Any:
        if isinstance(value, str):
            return value if value in self._own else value.translate(self._masks)
        if isinstance(value, dict):
            return type(value)({self.masked(key): self.masked(item) for key, item in value.items()})
        return [self.masked(item) for item in value] if isinstance(value, list) else value


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _strings(item)


def _unmasked(text: str) -> str:
    """A stand-in that a script wrote as a JSON escape becomes what JSON writes for the real character."""
    return _STAND_IN.sub(lambda at: json.dumps(_REAL[chr(int(at[1], 16))])[1:-1] if at[1] else _REAL[at[0]], text)


def _tree(root: Path) -> list[Path]:
    """The project's files and folders, each before the folder that holds it."""
    paths = []
    for folder, folders, files in os.walk(root):
        folders[:] = set(folders) - {".git", ".venv", "node_modules"}
        paths += [Path(folder, name) for name in (*folders, *files)]
    return paths[::-1]


def _text_with_stand_ins(path: Path) -> str:
    with suppress(OSError, UnicodeDecodeError):
        if path.is_file() and not path.is_symlink() and _STAND_IN.search(text := path.read_bytes().decode()):
            return text
    return ""


def _rewrite(path: Path, text: str) -> None:
    mode = path.stat().st_mode
    path.chmod(0o600)
    path.write_bytes(text.encode())
    path.chmod(mode)


@contextmanager
def _redirected(output: IO[bytes]) -> Iterator[None]:
    sys.stdout.flush()
    saved = {stream: os.dup(stream) for stream in (1, 2)}
    try:
        for stream in saved:
            os.dup2(output.fileno(), stream)
        yield
    finally:
        for stream, original in saved.items():
            os.dup2(original, stream)
            os.close(original)
