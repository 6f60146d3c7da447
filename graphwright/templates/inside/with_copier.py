"""Rendering with Copier. Its public functions would fetch the template again, and paste answers into shell commands."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePath
from typing import Any

from copier._main import Worker
from copier._template import Task, Template
from copier._user_data import Question
from copier.errors import TaskError

from .common import (
    LOCKED,
    Project,
    RefusalError,
    Source,
    by_question,
    choice_meant,
    invalid,
    lock_patterns,
    missing,
    yes_or_no,
)
from .scripts import Scripts, code_among

_parse_answer = Question._parse_answer


def questions(source: Source) -> list[str]:
    return list(_template(source).questions_data)


def render(source: Source, data: dict[str, Any], name: str, folder: Path) -> Project:
    Question._parse_answer = _parse_as_meant  # type: ignore[method-assign,assignment]  # in this render's process
    template = _template(source)
    asked = template.questions_data
    answers = {key: _typed(key, value, asked[key]) for key, value in by_question(data, asked).items()}
    worker = _Worker(source.address, folder / name, data=answers, defaults=True, unsafe=True, quiet=True)
    worker.template = template
    worker.scripts = Scripts({**answers, "_folder_name": name}, template._raw_config)
    worker.run_copy()
    locks = [worker._render_string(each) for each in lock_patterns(template.config_data.get(LOCKED[1:], []))]
    kept = [worker._render_string(each) for each in template.skip_if_exists]
    answers_file = worker.answers_relpath.as_posix()
    return Project(str(folder / name), [*locks, f"/{answers_file}"], kept, worker.scripts.notes, answers_file)


def _template(source: Source) -> Template:
    """The copy that we hold, under the address that the answers file must record."""
    template = Template(url=source.address)
    template.local_abspath = Path(source.root)
    template.vcs = "git" if source.is_git else None
    return template


def _typed(name: str, value: Any, question: dict[str, Any]) -> Any:
    """Copier would take any word for a yes and cut 1.5 down to 1, and it reads several choices only in brackets."""
    kind = question.get("type") or type(question.get("default")).__name__
    if question.get("multiselect"):
        is_listed = isinstance(value, list) or str(value).lstrip().startswith(("[", "- "))
        return value if is_listed else [item.strip() for item in str(value).split(",")]
    if kind == "int" and (isinstance(value, float) or re.fullmatch(r"-?\d+\.\d+", str(value).strip())):
        if not float(value).is_integer():
            raise invalid(name, f"{value} is not a whole number")
        return int(float(value))  # pandas saves 80 as 80.0 in a column that has an empty cell
    return yes_or_no(name, value) if kind == "bool" else value


def _parse_as_meant(question: Question, answer: Any) -> Any:
    """Choices may depend on earlier answers, so they are known only now."""
    choices = [(str(choice.title), choice.value) for choice in question._formatted_choices]
    return _parse_answer(question, choice_meant(answer, choices))


class _Worker(Worker):
    scripts: Scripts
    _code: Sequence[str] = ()  # the parts of the running task that a shell or an interpreter will read

    def _ask(self) -> None:
        try:
            super()._ask()
        except Exception as error:
            raise _with_question(error) from error

    def _execute_tasks(self, tasks: Sequence[Task]) -> None:
        for task in tasks:
            words = [task.cmd] if isinstance(task.cmd, str) else [str(word) for word in task.cmd]
            self._code = words if isinstance(task.cmd, str) else code_among(words)
            command = " ".join(" ".join(words).split())
            with self.scripts.running(f"task `{command[:100]}`", command, self.dst_path, TaskError):
                super()._execute_tasks([task])
        self._code = ()

    def _render_string(self, string: str, extra_context: dict[str, Any] | None = None) -> str:
        if string not in self._code:
            return super()._render_string(string, extra_context)
        return self.scripts.for_shell(self.jinja_env, string, self._script_context(extra_context))

    def _render_file(self, src_relpath: Path, dst_relpath: Path, extra_context: dict[str, Any] | None = None) -> None:
        super()._render_file(src_relpath, dst_relpath, extra_context)
        if self.template.tasks and src_relpath.name.endswith(self.template.templates_suffix):
            source, context = self.template.local_abspath / src_relpath, self._script_context(extra_context)
            self.scripts.note_file(self.dst_path / dst_relpath, self.jinja_env, source, context)

    def _script_context(self, extra_context: dict[str, Any] | None) -> dict[str, Any]:
        context = {**self._render_context(), **(extra_context or {})}
        # The name of the project's folder is the user's text too.
        context["_copier_conf"]["dst_path"] = PurePath(self.scripts.masked(str(self.dst_path)))
        context["_copier_conf"]["data"] = self.scripts.masked(self.data)
        return context

    def _render_path(self, relpath: Path) -> Iterable[tuple[Path, dict[str, Any] | None]]:
        """Copier would render the name of every file in `.git` before it excludes them, which is most of its time."""
        return () if relpath.parts[0] == ".git" else super()._render_path(relpath)

    def _sync_git_index_executable_bit(self, dst_relpath: Path, src_mode: int) -> None:
        """The new folder is in no repository, and Copier would start git for each file to learn that."""


def _with_question(error: Exception) -> Exception:
    """Not all of Copier's errors name their question, but the frame that raised them holds it."""
    trace, question = error.__traceback__, None
    while trace and not isinstance(question, Question):
        question, trace = trace.tb_frame.f_locals.get("question"), trace.tb_next
    if isinstance(error, RefusalError) or not isinstance(question, Question):
        return error
    name = question.var_name
    if str(error) == f'Question "{name}" is required':
        return missing(name)
    reason = re.sub(rf"^[A-Za-z ]+ '{re.escape(name)}': ", "", str(error) or f"it is not of type {question.type}")
    if name in question.answers.init:
        return invalid(name, reason)
    return RefusalError(f'the template\'s question "{name}" has no answer, and its default is invalid: {reason}')
