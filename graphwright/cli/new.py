"""`graphwright new`: a requirement in, a tested project out."""

import json
import os
import re
import select
import shlex
import sys
import unicodedata
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from graphwright.cli import terminal
from graphwright.cli.given import read_skill, read_text
from graphwright.cli.options import (
    AllowPackageOption,
    CheckOption,
    DebugOption,
    JsonOption,
    MaxCostOption,
    ModelOption,
    NoVerifyOption,
    PlannerOption,
    PlannerPricesOption,
    PricesOption,
    SandboxOption,
    SkillOption,
    SkillsOption,
    TemplateOption,
    WorkspaceOption,
    home,
)
from graphwright.cli.startup import chosen_model, importing
from graphwright.errors import UsageError

if TYPE_CHECKING:
    from io import BufferedReader

    from graphwright.state import Job

_PIPE_SECONDS = 2
_DOCUMENTS = (".md", ".markdown", ".txt", ".text", ".rst", ".adoc", ".org", ".pdf", ".doc", ".docx", ".rtf")
_OPENS_A_SENTENCE = re.compile(r"(?i)an?|add|build|create|generate|make|write")
_LEADS_TO_A_NOUN = re.compile(r"(?i)an?|and|as|called|from|in|into|named|of|on|to|with|(read|write|parse|print)s?")


def new(
    context: typer.Context,
    requirement: Annotated[
        str | None,
        typer.Argument(
            metavar="REQUIREMENT", help="What to build: the text, the path of a file that holds it, or - for stdin."
        ),
    ] = None,
    workspace: WorkspaceOption = None,
    template: TemplateOption = None,
    data: Annotated[
        list[str] | None, typer.Option("--data", metavar="KEY=VALUE", help="An answer for the template. Repeatable.")
    ] = None,
    tests: Annotated[Path | None, typer.Option(metavar="PATH", help="Your own tests: a file or a folder.")] = None,
    check: CheckOption = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace existing files without asking.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Write nothing; keep the draft for `apply`.")] = False,
    no_workspace: Annotated[
        bool, typer.Option("--no-workspace", help="Leave nothing on disk; print the files and the verdict as JSON.")
    ] = False,
    no_verify: NoVerifyOption = False,
    allow_package: AllowPackageOption = None,
    skill: SkillOption = None,
    skills: SkillsOption = None,
    model: ModelOption = None,
    planner: PlannerOption = None,
    prices: PricesOption = None,
    planner_prices: PlannerPricesOption = None,
    max_cost: MaxCostOption = None,
    sandbox: SandboxOption = "auto",
    as_json: JsonOption = False,
    debug: DebugOption = False,
) -> None:
    """Generate a project, check it in a sandbox, and write it. Without -w it gets a fresh folder under ./workspace."""
    answers = _read_answers(data or (), template)
    is_template_alone = template is not None and requirement is None and not _is_piped()
    text = "" if is_template_alone else _read_requirement(requirement, context.obj.example)
    if no_verify and (tests or check):
        raise UsageError("--no-verify runs nothing, so it cannot go with --tests or --check")
    if no_workspace and (workspace or dry_run):
        raise UsageError("--no-workspace keeps nothing, so it cannot go with -w or --dry-run")

    with importing():
        from graphwright.cli.outcome import show_outcome
        from graphwright.cli.progress import ask_to_trust, run_with_progress
        from graphwright.files import Workspace
        from graphwright.new.generation import checked_requirement
        from graphwright.new.graph import build_graph
        from graphwright.new.naming import project_name
        from graphwright.new.user_tests import load_tests
        from graphwright.sandbox import choose_sandbox
        from graphwright.state import EXIT_CODES
        from graphwright.templates import open_template

    root = None if no_workspace else workspace or home(context) / "workspace"
    job: Job = {"requirement": checked_requirement(text, may_be_empty=template is not None)}
    job["tests"] = load_tests(tests, target=workspace)
    guidance = read_skill(skill, skills, workspace)
    asks = terminal.is_interactive() and not overwrite and workspace is not None
    with ExitStack() as held:
        opened = None if template is None else held.enter_context(open_template(template, choose_sandbox(sandbox)))
        name = workspace.resolve().name if workspace else project_name(text, answers)
        if root and not workspace:
            name = job["project"] = held.enter_context(Workspace(root).fresh_project(name))
        # A bad answer or a folder that cannot be written shows before a model is downloaded, not after.
        rendered = opened.render(answers, name) if opened else None
        if root:
            Workspace(root).prepare()
        gateway = held.enter_context(chosen_model(context, model)) if job["requirement"] else None
        graph = build_graph(
            gateway,
            root,
            overwrite,
            not no_verify,
            approve=asks,
            check=check,
            sandbox=sandbox,
            dry_run=dry_run,
            guidance=guidance,
            allow_packages=allow_package or (),
            vouch=ask_to_trust if terminal.is_interactive() else None,
            template=rendered,
            planner=held.enter_context(chosen_model(context, planner)) if planner else None,
            prices=prices,
            planner_prices=planner_prices,
            max_cost=max_cost,
        )
        result = run_with_progress(graph, gateway, job, asks)
    as_json = as_json or no_workspace
    if as_json:
        typer.echo(json.dumps(result))
    else:
        is_kept = root is not None and bool(Workspace(root).record(result["run_id"]).kept)
        show_outcome(result, f" -w {shlex.quote(str(workspace))}" if workspace else "", is_kept=is_kept)
    if result["status"] == "aborted" and (as_json or not sys.stdout.isatty()):  # else it was just read
        terminal.say(f"error: {result['errors'][0]}")
    raise typer.Exit(EXIT_CODES[result["status"]])


def _read_answers(pairs: Sequence[str], template: str | None) -> dict[str, str]:
    if pairs and template is None:
        raise UsageError("--data gives a template's answers, so it needs --template")
    answers: dict[str, str] = {}
    for pair in pairs:
        question, equals, answer = pair.partition("=")
        if not (equals and question.strip()):
            raise UsageError(f"--data takes KEY=VALUE, not {pair!r}")
        if answers.setdefault(question.strip(), answer) != answer:
            raise UsageError(f"--data gives two answers for {question}")
    return answers


def _read_requirement(argument: str | None, example: str | None) -> str:
    if argument is None and example and not _is_piped():
        terminal.say(f"No requirement was given, so this runs the example: {example}")
        return example
    if argument is None and sys.stdin.isatty():
        raise UsageError('say what to build, as in: graphwright new "A FastAPI hello world"; --help lists the commands')
    if argument is None or argument == "-":
        return read_text(sys.stdin.buffer, "standard input")
    if os.path.exists(argument) and not os.path.isdir(argument):  # noqa: PTH110, PTH112
        with Path(argument).open("rb") as file:
            return read_text(file, argument)
    if _reads_as_a_path(argument):
        raise UsageError(f"there is no file {argument}; if no such file is meant, end the requirement with a full stop")
    return argument


def _reads_as_a_path(text: str) -> bool:
    """True for "my spec.md", and false for "count the words in notes.txt"."""
    words = text.split()
    if "\n" in text or not words or words[-1].endswith("."):
        return False
    if len(words) == 1 and text.isascii() and (text.startswith(("/", "./", "../", "~/")) or text.endswith("/")):
        return True
    if not words[-1].lower().endswith(_DOCUMENTS):
        return False
    if "/" in words[0] or len(words) == 1:
        name = words[-1].rpartition("/")[2]  # a sentence in Chinese has no spaces, and only its length tells
        return sum(unicodedata.east_asian_width(letter) == "W" for letter in name) <= 8
    is_sentence = _OPENS_A_SENTENCE.fullmatch(words[0]) or _LEADS_TO_A_NOUN.fullmatch(words[-2])
    return len(words) <= 6 and not is_sentence


def _is_piped() -> bool:
    """Whether text is coming on stdin. A pipe that a parent process merely left open has none."""
    if sys.stdin.isatty() or not select.select([sys.stdin], [], [], _PIPE_SECONDS)[0]:
        return False
    return bool(cast("BufferedReader", sys.stdin.buffer).peek(1))
