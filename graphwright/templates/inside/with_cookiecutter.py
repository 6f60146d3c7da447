"""Rendering with Cookiecutter. It has no options for what we need, so some of its functions are replaced.

Each render has its own process, so nothing is put back.
"""

import json
import re
import tempfile
from collections import OrderedDict
from pathlib import Path
from typing import Any

from cookiecutter import generate, hooks, main, prompt
from cookiecutter.exceptions import FailedHookException, UndefinedVariableInTemplate
from cookiecutter.utils import create_env_with_context

from .common import (
    LOCKED,
    Project,
    RefusalError,
    Source,
    as_truth,
    by_question,
    choice_meant,
    invalid,
    lock_patterns,
    missing,
)
from .scripts import Scripts

_SETTINGS = "cookiecutter.json"
_NESTED = ("template", "templates")
_YES_AND_NO = (("y", "n"), ("Y", "N"), ("yes", "no"), ("Yes", "No"), ("true", "false"), ("True", "False"))
_render_variable = prompt.render_variable
_create_folder = generate.render_and_create_dir
_generate_file = generate.generate_file
_run_script = hooks.run_script


class _Text(str):
    """An answer. Cookiecutter would render it as Jinja."""


def questions(source: Source) -> list[str]:
    """With those of the templates nested in it."""
    own = _settings(Path(source.root, _SETTINGS))
    nested = map(_settings, sorted(Path(source.root).rglob(_SETTINGS))) if own.keys() & _NESTED else ()
    return list({name: None for settings in (own, *nested) for name in settings if not name.startswith("_")})


def render(source: Source, data: dict[str, Any], name: str, folder: Path) -> Project:
    job = _Render(source, by_question(data, questions(source)), folder)
    prompt.render_variable = _render_unless_text
    main.generate_context = job.context_of
    main.generate_files = job.generate_files
    generate.render_and_create_dir = job.create_folder
    generate.generate_file = job.generate_file
    hooks.run_script_with_context = job.run_hook
    hooks.run_script = job.run_first_hook
    try:
        root = Path(main.cookiecutter(source.root, no_input=True, output_dir=str(folder), default_config=True))
    except UndefinedVariableInTemplate as error:  # its own text holds every answer
        raise RefusalError(f"the template cannot be rendered: {error.message}: {error.error}") from error
    if any(not root.is_relative_to(path) for path in folder.iterdir()):
        raise RefusalError("the template wrote outside its project's folder; does an answer hold a path?")
    return Project(str(root), job.locks, [], job.scripts.notes)


def _settings(path: Path) -> dict[str, Any]:
    settings: dict[str, Any] = generate.generate_context(str(path))["cookiecutter"]
    return settings


def _render_unless_text(environment: Any, raw: Any, answers: Any) -> Any:
    return str(raw) if isinstance(raw, _Text) else _render_variable(environment, raw, answers)


class _Render:
    def __init__(self, source: Source, answers: dict[str, Any], folder: Path) -> None:
        self._source = source
        self._answers = answers
        self._folder = folder
        self.scripts = Scripts(answers, _settings(Path(source.root, _SETTINGS)))
        self.locks: list[str] = []
        self._has_last_hook = any(Path(source.root).rglob("post_gen_project*"))

    def context_of(self, context_file: str, **_: object) -> dict[str, Any]:
        settings = _settings(Path(context_file))
        for name, default in settings.items():
            if name in self._answers:
                settings[name] = _answered(name, self._answers[name], default)
            elif default is None and not name.startswith("_"):
                raise missing(name)
        return OrderedDict(cookiecutter=settings)

    def generate_files(self, context: dict[str, Any], **options: Any) -> str:
        context["cookiecutter"]["_template"] = self._source.address
        environment = create_env_with_context(context)
        patterns = lock_patterns(context["cookiecutter"].get(LOCKED, []))
        self.locks = [environment.from_string(pattern).render(context) for pattern in patterns]
        root: str = generate.generate_files(context=context, **options)
        return root

    def generate_file(self, project: str, source: str, context: Any, environment: Any, *options: Any) -> None:
        path = self._inside(project, environment.from_string(source).render(context))
        _generate_file(project, source, context, environment, *options)
        if self._has_last_hook:
            self.scripts.note_file(path, environment, Path(source), context)

    def create_folder(self, name: str, context: Any, output: Any, environment: Any, *options: Any) -> Any:
        """Cookiecutter renders the name of the project's folder a second time, as a part of each path in it."""
        rendered = environment.from_string(name).render(context)
        if not rendered.strip() and (asked := re.search(r"cookiecutter\.(\w+)", name)):
            raise RefusalError(f'the template\'s question "{asked[1]}" names its folder, so it needs an answer')
        self._inside(output, rendered)
        folder, is_new = _create_folder(name, context, output, environment, *options)
        marks = (environment.variable_start_string, environment.block_start_string, environment.comment_start_string)
        if not Path(name).is_absolute() and (found := [mark for mark in marks if mark in str(folder)]):
            names = ", ".join(f'"{key}"' for key, value in self._answers.items() if found[0] in str(value))
            raise RefusalError(f"the answer to {names} is invalid: the name of a folder cannot hold {found[0]}")
        return folder, is_new

    def _inside(self, folder: str, name: str) -> Path:
        """Cookiecutter writes wherever an answer leads, which could be another row's project."""
        path = Path(folder, name)
        if not path.resolve().is_relative_to(self._folder.resolve()) and name.strip("/"):
            raise RefusalError(f"the template would write {name.removeprefix(f'{self._folder}/')}, outside its project")
        return path

    def run_first_hook(self, script: str, cwd: str) -> None:
        """`pre_prompt`, which is given no answers."""
        with self.scripts.running(f"hook {Path(script).name}", "", self._folder, FailedHookException):
            _run_script(script, cwd)

    def run_hook(self, script: str, cwd: str, context: dict[str, Any]) -> None:
        path = Path(script)
        source = path.read_text(encoding="utf-8")
        render = self.scripts.for_python if path.suffix == ".py" else self.scripts.for_shell
        rendered = Path(tempfile.mkdtemp(), path.name)
        rendered.write_bytes(render(create_env_with_context(context), source, context).encode())
        with self.scripts.running(f"hook {path.name}", source, Path(cwd), FailedHookException):
            _run_script(str(rendered), cwd)


def _answered(name: str, value: Any, default: Any) -> Any:
    """What stands in the place of a question's default."""
    if isinstance(default, bool):
        return _chosen(name, value, [True, False])[0]
    if isinstance(default, list):
        return _chosen(name, value, default)
    # Older templates ask for yes or no as text, and compare it with their own word.
    if (words := next((pair for pair in _YES_AND_NO if default in pair), None)) and as_truth(value) is not None:
        return words[0] if as_truth(value) else words[1]
    if not isinstance(default, dict):
        return _as_text(value)
    if name in _NESTED:
        return {key: default[key] for key in _chosen(name, value, list(default))}
    try:
        given = json.loads(value) if isinstance(value, str) else value
        generate.apply_overwrites_to_context(default, _as_text(given), in_dictionary_variable=True)
    except (ValueError, AttributeError):
        raise invalid(name, "it must be a JSON object") from None
    return default


def _chosen(name: str, value: Any, choices: list[Any]) -> list[Any]:
    """The choices, with the chosen one first. A spreadsheet gives 3.12 as a number, and "y" may come as TRUE."""
    value = choice_meant(value, [(str(choice), choice) for choice in choices])
    same_text = [choice for choice in choices if str(choice) == str(value)]
    is_yes_or_no = len(choices) == 2 and {as_truth(choice) for choice in choices} == {True, False}
    same_truth = [choice for choice in choices if is_yes_or_no and as_truth(choice) == as_truth(value)]
    if not (found := same_text or same_truth):
        raise invalid(name, f"{value!r} is not one of {', '.join(map(str, choices))}")
    return [found[0], *(choice for choice in choices if choice is not found[0])]


def _as_text(value: Any) -> Any:
    if isinstance(value, dict):
        return {_as_text(key): _as_text(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_text(item) for item in value]
    return _Text(value) if isinstance(value, str) else value
