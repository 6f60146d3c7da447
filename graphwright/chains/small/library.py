"""The steps of stated functions and classes, and of their tests."""

import re
from collections.abc import Iterator, Sequence

from graphwright.chains.small.brief import Brief
from graphwright.chains.small.statements import IS_EXAMPLE, Signature
from graphwright.chains.small.steps import SAMPLE_FILE, Case, Step, body, given, line
from graphwright.checks.roles import is_source
from graphwright.checks.source import Definition, Files, module_name, parse

IMPORTS = Step(stop=("def ", "class ", "#", '"""'), tokens=60)
_PREPARING = Step(stop=("\n    with", "\n    assert", "\n\n", "\n    #"), tokens=60)
_MOST_NAMES = 5
_SPARE_CLAIMS = 2  # to test beyond one for each name
_TAKES_ARGUMENTS = re.compile(r"(?i)\btakes\b|construct|(?:created|made|initiali[sz]ed) (?:with|from)|构造")


def code(brief: Brief) -> Iterator[Step]:
    if brief.signatures:
        yield IMPORTS
        yield from definitions(brief)


def definitions(brief: Brief) -> Iterator[Step]:
    for each in brief.signatures:
        if not each.is_class:
            yield from _function(brief, each, is_method=False)
        elif re.search(rf"(?i:exception|rais\w+|抛出) ?`?{each.name}\b", brief.requirement):
            yield Step(f"\n\n\nclass {each.name}(Exception):\n    pass")
        elif not each.methods:
            yield body(f"\n\n\nclass {each.name}:", brief.notes_on(each.name))
        else:
            # The constructor has to choose the state for every method.
            notes = dict.fromkeys(note for member in (each, *each.methods) for note in brief.notes_on(member.name))
            heading = f"\n\n\nclass {each.name}:\n    "
            if each.parameters is None and any(map(_TAKES_ARGUMENTS.search, brief.notes_on(each.name))):
                yield Step(heading, lead="def __init__(self", stop=("\n",), tokens=60)
                yield body("", list(notes), 8)
            else:
                yield body(f"{heading}def __init__({_with_self(each)}):", list(notes), 8)
            for method in each.methods:
                yield from _function(brief, method, is_method=True)


def _function(brief: Brief, signature: Signature, is_method: bool) -> Iterator[Step]:
    above, indent = ("\n\n    ", 8) if is_method else ("\n\n\n", 4)
    heading = f"{above}def {signature.name}({_with_self(signature) if is_method else signature.parameters}):"
    if signature.parameters is None:
        yield Step(above, lead=f"def {signature.name}", stop=("\n",), tokens=60)
    yield body("" if signature.parameters is None else heading, brief.notes_on(signature.name), indent)


def _with_self(signature: Signature) -> str:
    return ", ".join(filter(None, ["self", re.sub(r"^self\b,? ?", "", signature.parameters or "")]))


def tests(brief: Brief, files: Files, is_library: bool) -> tuple[str, list[Case]]:
    """The imports and the tests: plain uses first, then those that later sentences call for."""
    homes = {
        node.name: module_name(path)
        for path, content in files.items()
        for node in (parse(content).body if is_source(path) else ())
        if isinstance(node, Definition) and not getattr(node, "bases", None)
    }
    stated = [each for found in brief.all_signatures.values() for each in found]
    if is_library and not stated:
        stated = [Signature(name, None) for name in homes]
    stated = [each for each in stated if homes.get(each.name)][:_MOST_NAMES]
    uses = [case for each in stated for case in _uses(each)]
    claims = [case for each in stated for case in _claims(brief, each)][: len(stated) + _SPARE_CLAIMS]
    return "".join(f"from {homes[each.name]} import {each.name}\n" for each in stated), [*uses, *claims]


def _uses(signature: Signature) -> Sequence[Case]:
    name, subject = signature.name, signature.name.lower()
    if not signature.is_class:
        if re.search("path|file", signature.parameters or ""):
            return [Case([SAMPLE_FILE, line(f"assert {name}(file")])]
        return [Case([line(f"assert {name}")])] * 2
    # A method may need a few calls first, to have something to work on.
    calls = Step("\n", lead=f"    {subject}.", stop=("\n    assert", "\n\n", "\n    #"), tokens=80)
    setup = [_call(f"{subject} = ", signature), calls]
    methods = [each.name for each in signature.methods if "__" not in each.name][:_MOST_NAMES]
    return [
        Case([*setup, line(f"{subject}.{method}", unless=f"{subject}.{method}("), line("assert")], f"{method}()")
        for method in methods
    ] or [Case([*setup, line("assert")])]


def _claims(brief: Brief, signature: Signature) -> Iterator[Case]:
    subject = signature.name.lower()
    for member in (signature, *signature.methods):
        setup, prefix = (
            ([], "") if member is signature else ([_call(f"{subject} = ", signature), _PREPARING], f"{subject}.")
        )
        for number, claim in enumerate(brief.notes_on(member.name)):
            is_in_passing = member.is_class and (number or any(f"{each.name}(" in claim for each in member.methods))
            if (error := re.search(r"(?a)\b[A-Z]\w+Error\b", claim)) and not is_in_passing:
                yield Case([*setup, _call(f"with pytest.raises({error[0]}):\n        {prefix}", member)], claim)
            elif number and not signature.is_class and not IS_EXAMPLE.search(claim) and "error" not in claim.lower():
                yield Case([line(f"assert {member.name}")], claim)


def _call(prefix: str, signature: Signature) -> Step:
    return given(f"{prefix}{signature.name}()") if signature.parameters == "" else line(prefix + signature.name)
