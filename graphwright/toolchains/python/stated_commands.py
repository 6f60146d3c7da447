"""The commands that a project states for itself: in its task runners, its CI and its README."""

import configparser
import functools
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from graphwright.checks.tree import Files, matching
from graphwright.toolchains.python.manifest import ini_of, settings_of, table_at

_README = re.compile(r"(?i)readme(\.(md|rst|txt))?")
_CI = re.compile(r"\.github/workflows/.*|\.travis\.yml|\.gitlab-ci\.yml")
_CONTRIBUTING = re.compile(r"(?i)(docs/|\.github/)?contributing\.(md|rst)")
_LAUNCHER = re.compile(r"^((?:\w+=\S+ )*)(?:(?:uv|poetry|pipenv|pdm|hatch|rye) run (?:--[\w-]+ )*|\.?venv/bin/)")
_PYTHON = re.compile(
    r"^((?:\w+=\S+ )*)"
    r"(?:(?:python[\d.]*|py) -m coverage run|coverage run|python[\d.]*|py|\{envpython}|\$[({]PYTHON[)}])"
    r"(?: (?:--(?:source|omit|include)[= ]\S+|--[\w=.-]+|-[pabB]+|-W ?\w+))* "
)
_SETUP = re.compile(
    r"flask (?:--app \S+ )?(?!run|shell|routes|test|db (?:init|migrate))[a-z].*|alembic upgrade \w+"
    r"|python \S*manage\.py (?!runserver|test|shell|createsuperuser|start|dbshell)\w.*"
    r"|python (?:-m )?\S*(?:init|create|seed|setup_|migrat|populate)\S*(?: [\w-]+)*|export \w+=\S+|mkdir .*|cp \S+ \S+"
    r"|sqlite3 \S+ < \S+"
)


def readme_of(files: Files) -> str:
    return next((files[path] for path in matching(files, _README)), "")


@functools.lru_cache(maxsize=32)  # each step of a run reads the same README
def commands_in(text: str) -> Sequence[str]:
    """Each line and each code span of a text, as a plain command. Most are no command at all."""
    found = []
    for line in text.replace("\\\n", " ").splitlines()[:3000]:
        for piece in [line, *re.findall(r"`([^`]+)`", line)]:
            piece = re.sub(r"^[\s@]*(?:- )?(?:run: |web: |(?:\(\w+\) )?[$>%] )?|\s+#.*", "", piece[:500])
            found += [_plain(command.strip()) for command in piece.split("&&")]
    return tuple(dict.fromkeys(filter(None, found)))


def _plain(command: str) -> str:
    command = re.sub(r"\{posargs:? ?([^}]*)}", r"\1", command).replace("{toxinidir}", ".")
    command = _PYTHON.sub(r"\1python ", _LAUNCHER.sub(r"\1", " ".join(command.split())))
    command = re.sub(r"^((?:\w+=\S+ )*)\./(\S+\.py\b)", r"\1python \2", command)
    return re.sub(r"^((?:\w+=\S+ )*)python -m (flask|uvicorn|streamlit|alembic)\b", r"\1\2", command)


def for_testing(files: Files) -> Iterator[str]:
    """Candidates for the test command, the most deliberate first."""
    with suppress(configparser.Error, KeyError):
        section = ini_of(files["tox.ini"])["testenv"]
        variables = re.findall(r"(?m)^(DJANGO_SETTINGS_MODULE) ?= ?([\w.]+)$", section.get("setenv", ""))
        prefix = "".join(f"{name}={value} " for name, value in variables)
        yield from (prefix + command for command in commands_in(section.get("commands", "")))
    for name in ("Makefile", "justfile", "Justfile"):
        for body in re.findall(r"(?m)^(?:tests?|unit-?tests?|pytest) ?:.*((?:\n[ \t].*)+)", files.get(name, "")):
            yield from commands_in(body)
    settings = settings_of(files)
    for table in ("tool.pdm.scripts", "tool.poe.tasks", "tool.taskipy.tasks", "tool.hatch.envs.default.scripts"):
        task = table_at(settings, table).get("test", "")
        yield from commands_in(str(task.get("cmd", "") if isinstance(task, dict) else task))
    for path in matching(files, _CI):
        yield from commands_in(files[path])
    yield from commands_in(readme_of(files))
    for path in matching(files, _CONTRIBUTING):
        yield from commands_in(files[path])


def for_starting(files: Files) -> Sequence[str]:
    return commands_in(readme_of(files) + "\n" + files.get("Procfile", ""))


def for_setting_up(files: Files) -> list[str]:
    """The README's own set-up commands, such as `flask init-db`."""
    return [command for command in commands_in(readme_of(files)) if _SETUP.fullmatch(command)][:12]
