"""What a requirement asks of one file."""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from graphwright.chains.small import statements
from graphwright.chains.small.statements import Route, Signature
from graphwright.chains.small.usage import Refusal, Usage, refusals, start_of, stated_usage

Function = ast.FunctionDef | ast.AsyncFunctionDef

COMMAND_SUFFIX = "_command"  # ends the name of a subcommand's function
_IS_PROGRAM = re.compile(
    r"(?i)python3? (?:-m|[\w/-]+\.py)|argparse|command.line|\bcli\b|\bscript|std(in|out|err)|standard in|print"
    r"|命令行|脚本|打印"
)
_READS_STDIN = re.compile(r"stdin|standard input|标准输入|\| ?python")


@dataclass(frozen=True)
class Brief:
    requirement: str
    path: str
    sources: Sequence[str]  # all of the project's, the entry point last

    @property
    def is_entry(self) -> bool:
        return list(self.sources[-1:]) == [self.path]

    @property
    def is_program(self) -> bool:
        return self.is_entry and bool(_IS_PROGRAM.search(self.requirement))

    @property
    def reads_stdin(self) -> bool:
        return bool(_READS_STDIN.search(self.requirement)) and not self.usage.input_file

    @cached_property
    def framework(self) -> str:
        named = re.search(r"(?i)(?<!not )(?<!no )(?<!than )(?:(fastapi)|flask)", self.requirement)
        return ("FastAPI" if named[1] else "Flask") if named and self.is_entry else ""

    @cached_property
    def all_signatures(self) -> dict[str, list[Signature]]:
        return statements.signatures(self.requirement, self.sources)

    @property
    def signatures(self) -> list[Signature]:
        return self.all_signatures.get(self.path, [])

    @cached_property
    def routes(self) -> list[Route]:
        return statements.routes(self.requirement) if self.framework else []

    @cached_property
    def usage(self) -> Usage:
        return stated_usage(self.requirement, self.path)

    @cached_property
    def missing_file_refusal(self) -> Refusal | None:
        stated = (each for each in refusals(self.requirement) if each.is_for_missing_file)
        file = self.usage.input_file
        return next(stated, None) if file and "?" not in file.settings else None

    def notes_on(self, subject: str | Route) -> list[str]:
        """What is said of a function, a class, a subcommand or a route."""
        return statements.notes_on(self.requirement, str(subject).strip("_"), self._subjects)

    def notes_on_main(self) -> list[str]:
        is_alone = len(self.sources) == 1
        notes = statements.sentences(self.requirement) if is_alone else self.notes_on(start_of(self.path))
        settled = self.missing_file_refusal.sentence if self.missing_file_refusal else None
        return [note for note in notes if note != settled]

    def notes_for(self, function: Function) -> list[str]:
        """What is said of a function that has been written."""
        if function.name == "main":
            return self.notes_on_main()
        classes = [each.name for each in self.signatures if each.is_class]
        name = classes[0] if function.name == "__init__" and len(classes) == 1 else function.name
        return self.notes_on(self.route_of(function) or name.removesuffix(COMMAND_SUFFIX))

    def route_of(self, function: Function) -> Route | None:
        own = statements.routes_in("".join(f"@{ast.unparse(each)}\n" for each in function.decorator_list))
        alike = [each for each in self.routes if len(own) == 1 and each.shape == own[0].shape]
        return alike[0] if len(alike) == 1 else None

    @cached_property
    def _subjects(self) -> list[str]:
        stated = [each for found in self.all_signatures.values() for each in found]
        names = [each.name.strip("_") for owner in stated for each in (owner, *owner.methods)]
        starts = [start_of(path) for path in self.sources if len(self.sources) > 1]
        return [*names, *map(str, self.routes), *self.usage.commands, *starts]
