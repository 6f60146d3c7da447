"""A hook or task may run the project's own files. While it does, those hold stand-ins too.

Other files keep the real text, which a formatter or a package manager has to parse.
"""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from difflib import SequenceMatcher
from fnmatch import fnmatch
from pathlib import Path

from .stand_ins import has_stand_ins, unmasked

_SHELL_SUFFIXES = (".sh", ".bash", ".zsh")
_DATA_SUFFIXES = (".toml", ".json", ".yaml", ".yml", ".md", ".rst", ".txt")
# The files that a command runs without naming them.
_RUN_BY = {
    r"g?make": ("*makefile*", "*.mk"),
    r"just": ("*justfile", "*.just"),
    r"npm|pnpm|yarn|bun": ("package.json",),
    r"task": ("taskfile*",),
    r"tox": ("tox.ini", "tox.toml"),
    r"nox": ("noxfile.py",),
    r"inv|invoke": ("tasks.py",),
    r"pip3?|uv": ("setup.py",),
    r"poe|(hatch|pdm|pixi|rye)\W+run": ("pyproject.toml", "hatch.toml", "pixi.toml"),
    r"pre-commit": (".pre-commit-config.yaml",),
}


class Programs:
    """Knows each text that holds an answer, and its twin with stand-ins."""

    def __init__(self) -> None:
        self._twins: dict[str, str] = {}  # of whole files, and of single passages for a file that a script edits

    def learn(self, real: str, twin: str) -> None:
        """Lines that differ for another reason, such as a random key, stay as they are."""
        if not has_stand_ins(twin):
            return
        whole = ""
        for passage, masked in _aligned(real, twin):
            if passage != masked and has_stand_ins(masked) and passage:
                self._twins[passage] = masked
            whole += masked if has_stand_ins(masked) or not (passage and masked) else passage
        self._twins[real] = whole

    @contextmanager
    def masked_for(self, script: str, project: Path) -> Iterator[None]:
        """Afterwards, the real text is put back wherever the script left stand-ins."""
        texts = _texts(project)
        not_ours = {path for path, text in texts.items() if has_stand_ins(text)}
        for path in _run_by(script, texts, project) if self._twins else ():
            _rewrite(path, texts[path], _swapped(texts[path], self._twins))
        yield
        reals = {twin: real for real, twin in self._twins.items()}
        for path, text in _texts(project).items():
            if has_stand_ins(text):
                real = _swapped(text, reals) if path in not_ours else unmasked(_swapped(text, reals))
                _rewrite(path, text, real)
                self.learn(real, text)  # a later script may run it
        for path in _tree(project):
            if (name := unmasked(path.name)) != path.name:
                path.rename(path.with_name(name))


def _aligned(real: str, twin: str) -> Iterator[tuple[str, str]]:
    """The two texts in pairs of passages, each a single line where that is possible."""
    ours, theirs = real.splitlines(keepends=True), twin.splitlines(keepends=True)
    if len(ours) == len(theirs):
        yield from zip(ours, theirs, strict=True)
        return
    for _, start, end, twin_start, twin_end in SequenceMatcher(None, ours, theirs).get_opcodes():
        yield "".join(ours[start:end]), "".join(theirs[twin_start:twin_end])


def _swapped(text: str, replacements: Mapping[str, str]) -> str:
    if text in replacements:
        return replacements[text]
    found = sorted((passage for passage in replacements if passage and passage in text), key=len, reverse=True)
    if not found:
        return text
    return re.sub(f"(?m)^(?:{'|'.join(map(re.escape, found))})", lambda at: replacements[at[0]], text)


def _run_by(script: str, texts: Mapping[Path, str], project: Path) -> set[Path]:
    """Every file that is plainly a script, and those that this one leads to, directly or through others."""
    reached: set[Path] = set()
    callers = [script]
    while callers:
        caller = callers.pop()
        words = set(re.findall(r"[\w.-]+", caller))
        patterns = [name for tool, names in _RUN_BY.items() if re.search(rf"\b({tool})\b", caller) for name in names]
        for path in texts.keys() - reached:
            module = ".".join(path.relative_to(project).with_suffix("").parts) if path.suffix == ".py" else path.name
            is_named = path.suffix not in _DATA_SUFFIXES and not words.isdisjoint((path.name, module))
            is_script = path.suffix in _SHELL_SUFFIXES or texts[path].startswith("#!")
            if is_named or is_script or any(fnmatch(path.name.lower(), pattern) for pattern in patterns):
                reached.add(path)
                callers.append(texts[path])
    return reached


def _tree(root: Path) -> list[Path]:
    """The project's files and folders, each before the folder that holds it."""
    paths = []
    for folder, folders, files in os.walk(root):
        folders[:] = set(folders) - {".git", ".venv", "node_modules"}
        paths += [Path(folder, name) for name in (*folders, *files)]
    return paths[::-1]


def _texts(root: Path) -> dict[Path, str]:
    texts = {}
    for path in _tree(root):
        with suppress(OSError, UnicodeDecodeError):
            if path.is_file() and not path.is_symlink():
                texts[path] = path.read_bytes().decode()
    return texts


def _rewrite(path: Path, old: str, new: str) -> None:
    if new != old:
        mode = path.stat().st_mode
        path.chmod(0o600)
        path.write_bytes(new.encode())
        path.chmod(mode)
