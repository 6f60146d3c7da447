"""The steps of a command-line script, and of its tests."""

import ast
import re
import textwrap
from collections.abc import Iterator, Sequence

from graphwright.chains.small import library
from graphwright.chains.small.brief import COMMAND_SUFFIX, Brief, Function
from graphwright.chains.small.statements import mention, sentences
from graphwright.chains.small.steps import SAMPLE_FILE, Case, Step, body, given, line, literal, variable
from graphwright.chains.small.usage import Argument, refusals
from graphwright.checks.entry import Entry
from graphwright.checks.examples import CommandExample, stated_examples

_PARSING = "\n    args = parser.parse_args()"
_OUTLINED = re.compile(r"parser|(commands?|args) = |command\.|lines = sys\.stdin")
_RUN = '''def run(*arguments, stdin=""):
    """The script's exit code, its output and its errors."""
    command = [sys.executable, {start}, *map(str, arguments)]
    done = subprocess.run(command, input=stdin, capture_output=True, text=True)
    assert "Traceback" not in done.stderr, done.stderr
    return done.returncode, done.stdout, done.stderr
'''
_OUTPUT = literal('assert output == f"')
_MOST_CASES = 3  # of each kind


def code(brief: Brief) -> Iterator[Step]:
    has_parser = brief.usage.arguments or brief.usage.commands or "argparse" in brief.requirement
    if not (brief.usage.is_clear and (has_parser or brief.reads_stdin)):
        return
    yield library.IMPORTS._replace(given="import argparse\nimport os\nimport sys\n")
    yield from library.definitions(brief)
    yield Step("\n\n\ndef main():")
    if has_parser:
        yield from _parser(brief)
    if brief.usage.commands:
        yield given("args.run(args)")
        yield from (body(f"\n\n\ndef {_handler(name)}(args):", brief.notes_on(name)) for name in brief.usage.commands)
    else:
        yield body("\n    lines = sys.stdin.read().splitlines()" * brief.reads_stdin, brief.notes_on_main())
    yield Step('\n\n\nif __name__ == "__main__":\n    main()\n')


def _parser(brief: Brief) -> Iterator[Step]:
    yield given("parser = argparse.ArgumentParser()")
    if not brief.usage.is_spelt_out and re.search(r"(?i)positional|位置|python3? \S+\.py \w", brief.requirement):
        ends = ('\n    parser.add_argument("-', "\n    parser.add_argument('-", "\n\n", "\n    args", "\n    #")
        yield Step("\n", "    # The positional arguments\n", '    parser.add_argument("', ends, 100)
    yield from (_declaration(brief, "parser", argument) for argument in brief.usage.arguments)
    if brief.usage.commands:
        yield given("commands = parser.add_subparsers(required=True)")
    for name, arguments in brief.usage.commands.items():
        yield given(f'command = commands.add_parser("{name}")')
        yield from (_declaration(brief, "command", argument) for argument in arguments)
        yield given(f"command.set_defaults(run={_handler(name)})")
    yield Step(_PARSING)


def _declaration(brief: Brief, parser: str, argument: Argument) -> Step:
    start = f'{parser}.add_argument("{argument.name}"'
    if argument == brief.usage.input_file:
        return given(f"{start}{argument.settings})")
    if not argument.is_option:
        return line(f"{start}{argument.settings}, type")
    is_written = start if parser == "parser" else ""  # the model may have taken it for a positional one
    return line(f"{start}{argument.settings},", next(iter(_about(brief, argument.name)), ""), unless=is_written)


def _about(brief: Brief, option: str) -> list[str]:
    return list(filter(mention(option).search, sentences(brief.requirement)))


def _handler(command: str) -> str:
    return command.replace("-", "_") + COMMAND_SUFFIX


def first_free_statement(function: Function) -> ast.stmt:
    """The first one after a script's outlined start."""
    free = (each for each in function.body if function.name != "main" or not _OUTLINED.match(ast.unparse(each)))
    return next(free, function.body[0])


def guarded(brief: Brief, content: str) -> str:
    """A script with its stated refusal of a missing file. Shown that, the model sends all else to stderr too."""
    refusal, file = brief.missing_file_refusal, brief.usage.input_file
    if not (refusal and file and f'add_argument("{file.name}"' in content) or refusal.message in content:
        return content
    exists = f"all(map(os.path.exists, args.{file.name}))" if file.settings else f"os.path.exists(args.{file.name})"
    guard = f"    if not {exists}:\n{textwrap.indent(refusal.code, ' ' * 8)}"
    return content.replace(f"{_PARSING}\n", f"{_PARSING}\n{guard}", 1)


def tests(brief: Brief, entry: Entry, content: str) -> tuple[str, list[Case]]:
    """A helper that runs the script, and the tests."""
    helper = _RUN.format(start=f'"-m", "{entry.module}"' if "/" in entry.path else f'"{entry.path}"')
    return helper, list(_commands(brief) if brief.usage.commands else _runs(brief, content))


def stated_runs(requirement: str) -> list[CommandExample]:
    return [each for each in stated_examples(requirement) if isinstance(each, CommandExample)]


def _runs(brief: Brief, content: str) -> Iterator[Case]:
    """A plain run, one for each option and one for each refusal."""
    declared = dict(re.findall(r"""\.add_argument\(["']([\w-]+)["'](.*)""", content))
    needed = [name for name, rest in declared.items() if not name.startswith("-") or "required=True" in rest]
    file = brief.usage.input_file

    def run(names: list[str], sample_file: Step = SAMPLE_FILE) -> list[Step]:
        """The model only chooses each value, so no run has the wrong number of them."""
        steps, words = [], []
        for name in names:
            words += [f'"{name}"'] * name.startswith("-")
            if "store_" not in declared[name]:
                is_file = file and name.lower() == file.name
                steps.append(sample_file if is_file else literal(f'{variable(name)} = "'))
                words.append("file" if is_file else variable(name))
        if brief.reads_stdin:
            steps, words = [*steps, literal('lines = "')], [*words, "stdin=lines"]
        return [*steps, _running(words)]

    examples = stated_runs(brief.requirement)
    if not examples:  # else it would expect the example's output, whatever the arguments
        yield Case([*run(needed), _OUTPUT])
    shown = {*needed, *(word for example in examples for word in example.arguments)}
    for name in [name for name in declared if name not in shown][:_MOST_CASES]:
        yield Case([*run([*needed, name]), _OUTPUT], "".join(_about(brief, name)[-1:]))
    for refusal in refusals(brief.requirement)[:_MOST_CASES]:
        steps = run(needed, given('file = tmp_path / "missing"') if refusal.is_for_missing_file else SAMPLE_FILE)
        result = given(f"assert (code, errors.strip()) == ({refusal.exit_code}, {refusal.literal})")
        yield Case([*steps, result], refusal.sentence)


def _commands(brief: Brief) -> Iterator[Case]:
    """Each subcommand after the first, which commonly makes what the others work on."""
    store = [f'"{each.name}", tmp_path / "data"' for each in brief.usage.arguments[:1] if each.is_store]
    first: list[Step] = []
    for name, arguments in list(brief.usage.commands.items())[: _MOST_CASES + 1]:
        values = [variable(each.name) for each in arguments if not each.is_option]
        run = [*(literal(f'{value} = "') for value in values), _running([*store, f'"{name}"', *values])]
        first = first or run
        yield Case([*dict.fromkeys([*first, *run]), _OUTPUT], "".join(brief.notes_on(name)[:1]))


def _running(words: Sequence[str]) -> Step:
    return given(f"code, output, errors = run({', '.join(words)})")
