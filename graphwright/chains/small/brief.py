"""What the requirement asks of one file. Shown all of it, a small model writes the whole project into every file."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, takewhile
from pathlib import PurePosixPath

from graphwright.checks.roles import is_source
from graphwright.checks.source import Files
from graphwright.checks.wording import stated_signatures

_QUOTED_OR_END = re.compile(r'"[^"\n]{0,200}"|`[^`\n]{0,200}`|((?<![Ee]\.g)(?<!i\.e)[.;](?:\s+|$)|[。；]|\n(?=-|\d\.))')
_IS_PROGRAM = re.compile(
    r"(?i)python3? [\w-]|argparse|command.line|\bcli\b|\bscript|std(in|out|err)|standard in|print|命令行|脚本|打印"
)
# The first that fits. Each is a name in `small_examples.toml`.
APPLICATIONS = {
    "fastapi_body": r"(?is)(?=.*fastapi)(?=.*\b(?:post|put)\b)(?=.*\b(?:body|json)\b)",
    "fastapi": r"(?is).*fastapi",
    "flask": r"(?is).*flask",
}
_PROGRAMS = {
    "filter": r"(?i)stdin|standard input|标准输入|\| python",
    "subcommands": r"(?i:\bsub-?commands?\b)|\bCOMMAND\b|(?m:^- `[a-z]+[ `].*\n- `[a-z]+[ `])",
    "script": r"argparse|\.py [A-Z\[-]|-m \w+ [A-Z\[-]",
}


def _passages(requirement: str) -> list[str]:
    """The sentences as they are written, each with its ending."""
    ends = [match.end() for match in _QUOTED_OR_END.finditer(requirement) if match[1]]
    return [requirement[start:end] for start, end in pairwise([0, *ends, len(requirement)])]


def sentences(requirement: str) -> list[str]:
    tidied = (" ".join(passage.split()).removeprefix("- ").rstrip(".;。；") for passage in _passages(requirement))
    return [sentence for sentence in tidied if sentence and not sentence.isdigit()]


@dataclass(frozen=True)
class Brief:
    requirement: str
    path: str
    plan: Sequence[str]  # the project's files, each after those that it uses

    @cached_property
    def sources(self) -> list[str]:
        return list(filter(is_source, self.plan))

    def earlier(self, files: Files) -> dict[str, str]:
        before = takewhile(lambda path: path != self.path, self.plan) if self.path in self.plan else ()
        return {path: files[path] for path in before if path in files}

    @property
    def is_helper(self) -> bool:
        return self.path in self.sources[:-1]

    @cached_property
    def text(self) -> str:
        """For a helper: the introduction, and the sentences from its name to the next file's."""
        if not self.is_helper:
            return self.requirement
        owners, kept = {self.path}, ""
        for passage in _passages(self.requirement):
            named = {path for path in self.sources if _is_named(path, passage)}
            if self.path in (named or owners) or (not (named or owners) and stated_signatures(passage)):
                kept += passage
            # What follows a list of files is about the program as a whole, unless it states a function.
            owners = set() if len(named) > 1 else named or owners
        return kept.strip() or self.requirement

    @cached_property
    def kind(self) -> str:
        """The sort of Python file that it is, if that can be told."""
        if self.path not in self.sources:
            return ""
        if not self.is_helper:
            if kind := next((kind for kind, sign in APPLICATIONS.items() if re.match(sign, self.text)), ""):
                return kind
            if _IS_PROGRAM.search(self.text):
                return next((kind for kind, sign in _PROGRAMS.items() if re.search(sign, self.text)), "")
        if re.search(r"(?a)\b[A-Z][a-z]\w+\(|\bclass [A-Z]", self.text):
            return "class"
        return "functions" if stated_signatures(self.text) else ""


def _is_named(path: str, sentence: str) -> bool:
    file = PurePosixPath(path)
    is_started = file.name == "__main__.py" and f"-m {file.parent.name}" in sentence
    return is_started or bool(re.search(rf"(?a)(?<![\w-]){re.escape(file.name)}", sentence))
