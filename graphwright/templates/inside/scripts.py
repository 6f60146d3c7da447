"""Running a template's hooks and tasks so that an answer stays text.

Both tools paste answers into a script's source. So a script gets a harmless stand-in for each character that could end
a string or start a command, and the real characters are put back into the files that it wrote.
"""

import ast
import os
import re
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import IO, Any

from jinja2 import Environment

from .common import RefusalError, invalid
from .programs import Programs
from .stand_ins import STAND_INS, has_stand_ins, unmasked

_SPACE = STAND_INS[" "]
_BARE_ASSIGNMENT = re.compile(r"""(?<![^\s;&|(])\w+=[^\s"']*""")
_SHELL_FUNCTIONS = ("system", "popen", "getoutput", "getstatusoutput", "create_subprocess_shell")
_TAKES_CODE = re.compile(r"-[a-zA-Z]*[ce]|--(eval|command)")  # as in `sh -c` and `node -e`
_PASTES_ARGUMENTS = ("make", "gmake", "just", "task")  # into the commands that it gives a shell
_NAMES_A_SHELL = re.compile(rf"-\w*c|(.*/)?((ba|da|z)?sh|{'|'.join(_PASTES_ARGUMENTS)})")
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
        self._masks = {ord(real): STAND_INS[real] for real in set(given) & STAND_INS.keys() - {" "}}
        self._may_bite = bool(self._masks) or " " in given
        self._programs = Programs()
        self._is_running = False
        sys.addaudithook(self._guard_shells)

    def for_shell(self, environment: Environment, source: str, context: Mapping[str, Any]) -> str:
        """Render a script. Spaces part words as usual, but not after `NAME=`, where the second word would be run."""
        marking = environment.overlay(finalize=lambda value: str(value).replace(" ", _SPACE))
        script = marking.from_string(source).render(self.masked(context))
        kept = {index for found in _BARE_ASSIGNMENT.finditer(script) for index in range(*found.span())}
        return re.sub(_SPACE, lambda at: _SPACE if at.start() in kept else " ", script)

    def note_file(self, path: Path, environment: Environment, source: Path, context: Mapping[str, Any]) -> None:
        """`path` was rendered from `source`. Render it with stand-ins too, in case a script runs it."""
        if not self._may_bite or not path.is_file():
            return
        try:
            real, template = path.read_bytes().decode(), source.read_text(encoding="utf-8")
        except UnicodeDecodeError:
            return
        if real == template:
            return
        try:
            twin = self.for_shell(environment, template, context)
        except Exception:  # the template takes an answer apart at its punctuation
            twin = real
            for text in _strings(self._answers):
                twin = twin.replace(text, self.masked(text))
        self._programs.learn(real, re.sub(r"\r?\n", "\r\n", twin) if b"\r\n" in source.read_bytes() else twin)

    def for_python(self, environment: Environment, source: str, context: Mapping[str, Any]) -> str:
        """Render a Python script. Its strings get the real text, unless it might hand them to a shell."""
        script = environment.from_string(source).render(self.masked(context))
        if not self._masks or not has_stand_ins(script):
            return script
        try:
            tree = ast.parse(script)
        except SyntaxError:  # an answer stands where code belongs; running it reports that
            return script
        if any(map(_may_feed_a_shell, ast.walk(tree))):
            return script
        for node in ast.walk(tree):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                node.value = unmasked(node.value)
        return ast.unparse(tree)

    @contextmanager
    def running(self, label: str, source: str, project: Path, failure: type[Exception]) -> Iterator[None]:
        """Around one script. One that fails for want of the network is noted, and the render goes on."""
        with self._programs.masked_for(source, project), tempfile.TemporaryFile() as output:
            try:
                self._is_running = True
                with _redirected(output):
                    yield
                error = None
            except failure as raised:
                error = raised
            self._is_running = False
            output.seek(max(0, output.seek(0, os.SEEK_END) - _OUTPUT_BYTES))
            said = unmasked(output.read().decode(errors="replace"))
        if _NO_NETWORK.search(said) or (error and not said.strip() and _DOWNLOADS.search(source)):
            self.notes.append(f"The template's {label} needs the network, so it did not finish.")
        elif error:
            raise RefusalError(self._failure(label, source, said or str(error)))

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


def code_among(words: Sequence[str]) -> Sequence[str]:
    """The arguments of a command that a shell or an interpreter will read."""
    if words and Path(words[0]).name in _PASTES_ARGUMENTS:
        return words
    return [word for flag, word in pairwise(words) if _TAKES_CODE.fullmatch(flag)]


def _may_feed_a_shell(node: ast.AST) -> bool:
    """A command that is written out in full, as in `os.system("git init")`, holds no answer."""
    match node:
        case ast.alias(name=name, asname=str()):
            return name in _SHELL_FUNCTIONS
        case ast.List(elts=words) | ast.Tuple(elts=words):
            return any(_NAMES_A_SHELL.fullmatch(_literal(word)) for word in words) and not all(map(_literal, words))
        case ast.Call(func=function, args=arguments, keywords=keywords):
            options = {keyword.arg: keyword.value for keyword in keywords}
            is_shell = ast.unparse(function).rpartition(".")[2] in _SHELL_FUNCTIONS
            asks_for_one = "shell" in options and ast.unparse(options["shell"]) != "False"
            commands = arguments[:1] or [value for name, value in options.items() if name != "shell"]
            is_written_out = all(map(_literal, commands))
            return (is_shell and not is_written_out) or (asks_for_one and not (commands and is_written_out))
    return False


def _literal(node: ast.AST) -> str:
    """The text of a string that holds no stand-in. Empty for anything else."""
    text = node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""
    return "" if has_stand_ins(text) else text


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _strings(item)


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
