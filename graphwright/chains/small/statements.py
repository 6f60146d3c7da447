"""What a requirement says about each function, class and route."""

import builtins
import keyword
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from graphwright.checks.examples import CallExample, stated_examples
from graphwright.checks.source import syntax_error, unbound_names
from graphwright.checks.wording import stated_signatures

_SENTENCE = re.compile(r"""(?:"[^"\n]{0,200}"|`[^`\n]{0,200}`|[Ee]\.g\.|i\.e\.|\.\.\.|[.;](?=\S)|[^.;。；])++""")
_BULLET = re.compile(r"\s*(?:[-*•]|\d+[.)]) ")
_ABOUT_ALL = re.compile(r"(?i)\b(?:both|all|any|every|unknown|ambas|ambos|beide|alle)\b|都|均")
_CLASS = re.compile(
    r"(?a)\b(?i:class|klasse|clase|classe|exception|类) ?(?:called |named )?`?([A-Z]\w*)"
    r"|(?<=[^.] |.[`\u4e00-\u9fff])(?!Python)([A-Z]\w+)`? ?(?:class\b|类)"
)
_METHOD = "(?:GET|POST|PUT|PATCH|DELETE)"
_ROUTE = re.compile(rf"(?a)\b({_METHOD}(?:(?:/| or | and ){_METHOD}){{0,4}}) `?(/(?:[\w/{{}}<>:-]|\.(?=\w))*+)")
_IS_BORROWED = re.compile(
    r"(?i)\b(?:us(?:e|es|ing)|without|avoid)\b(?:(?!\b(?:write|with|has|function)\b)[^.;:,\n]|(?<=\)),)*$|O\($"
)
_IS_FUNCTION = re.compile(r"(?i)(?:functions?|函数|write|implement) ?`?$")
PATH_VARIABLE = re.compile(r"(?:[{<](?:\w+:)?|(?<=/):)(\w+)[}>]?")
IS_EXAMPLE = re.compile(r"(?i)example|e\.g\.|例如|比如")
_SPECIAL_METHODS = ("len", "str", "repr", "iter")
_MOST = 12  # a small model could not finish more, so past this many a file gets no outline


@dataclass(frozen=True)
class Signature:
    name: str
    parameters: str | None  # None where only the name is given
    methods: list["Signature"] = field(default_factory=list)

    @property
    def is_class(self) -> bool:
        return self.name[0].isupper()


@dataclass(frozen=True)
class Route:
    method: str
    path: str

    def __str__(self) -> str:
        return f"{self.method} {self.path}"

    @property
    def shape(self) -> tuple[str, str, int]:
        """What stays the same however its variables are spelt."""
        return self.method, self.path.split("/")[1], self.path.count("/")


def sentences(requirement: str) -> list[str]:
    """A list's item is one of its own. Lines of sample output stay with the sentence that leads to them."""
    blocks = [""]
    for above, text in pairwise(["", *requirement.splitlines()]):
        if _BULLET.match(text) or (_BULLET.match(above) and not above.rstrip().endswith((":", "："))):
            blocks.append("")
        blocks[-1] += f"{_BULLET.sub('', text, 1) if _BULLET.match(text) else text}\n" if text.strip() else ""
    return [part.strip() for block in blocks for part in _SENTENCE.findall(block) if part.strip()]


def mention(name: str) -> re.Pattern[str]:
    return re.compile(rf"(?a)(?<![\w/]){re.escape(name)}(?![\w/]|\.py)")


def notes_on(requirement: str, subject: str, subjects: Sequence[str]) -> list[str]:
    """The sentences that name a subject or follow on from those, and the closing ones that concern every subject."""
    own, others = mention(subject), [mention(other) for other in subjects if other != subject]
    notes: list[str] = []
    closing: list[str] = []
    is_on_it = False
    for sentence in sentences(requirement):
        is_named = bool(own.search(sentence))
        if is_named or any(other.search(sentence) for other in others):
            is_on_it, closing = is_named, []
        if is_on_it:
            notes.append(_own_clause(sentence, subject, subjects))
        elif _ABOUT_ALL.search(sentence) and not any(other.search(sentence) for other in others):
            closing.append(sentence)
    return notes + closing


def _own_clause(sentence: str, subject: str, subjects: Sequence[str]) -> str:
    """Of "f(x) does this, and g(x) does that", the half about one of them."""
    starts = {name: found.start() for name in subjects if (found := re.search(rf"(?a)\b{re.escape(name)}\(", sentence))}
    if subject not in starts or len(starts) == 1 or re.search(r"(?i)\b(?:both|ambas|ambos|beide)\b|都", sentence):
        return sentence
    end = min((start for start in starts.values() if start > starts[subject]), default=len(sentence))
    clause = re.sub(r"[ ,，、]*(?:\band )?$", "", sentence[starts[subject] : end])
    return clause if len(clause.partition(")")[2]) > 12 else sentence


def signatures(requirement: str, paths: Sequence[str]) -> dict[str, list[Signature]]:
    """Each file's stated functions and classes. What follows a class in its file is a method of it."""
    stated: dict[str, str | None] = dict.fromkeys(first or second for first, second in _CLASS.findall(requirement))
    stated |= dict.fromkeys(each.function for each in stated_examples(requirement) if isinstance(each, CallExample))
    stated |= {name: text for name, text in stated_signatures(requirement).items() if _is_signature(name, text)}
    found: dict[str, list[Signature]] = {path: [] for path in paths}
    places = {name: place for name in stated if (place := _place(requirement, name))} if len(stated) <= _MOST else {}
    for name, place in sorted(places.items(), key=lambda each: each[1].start()):
        before = requirement[max(0, place.start() - 80) : place.start()]
        if not paths or _IS_BORROWED.search(before):
            continue
        members = found[_home(requirement, place, paths)]
        # Prose has defaults such as `true` and `INFO`. The model can do better with those.
        signature = Signature(name, None if unbound_names(f"def f({stated[name] or ''}): pass") else stated[name])
        if members and members[-1].is_class and not signature.is_class and not _IS_FUNCTION.search(before):
            members[-1].methods.append(Signature(f"__{name}__", "") if name in _SPECIAL_METHODS else signature)
        elif not hasattr(builtins, name) or (signature.parameters and (_IS_FUNCTION.search(before) or not members)):
            members.append(signature)
    return found


def _is_signature(name: str, parameters: str) -> bool:
    is_taken = keyword.iskeyword(name) or (name[0].isupper() and hasattr(builtins, name))
    return not is_taken and not syntax_error(f"def f({parameters}): pass")


def _place(requirement: str, name: str) -> re.Match[str] | None:
    called = re.search(rf"(?a)(?<![\w.]){name}\(", requirement)
    return mention(name).search(requirement) if name[0].isupper() else called


def _home(requirement: str, place: re.Match[str], paths: Sequence[str]) -> str:
    """The file in "f(x) in a.py", else the last one named before, else the first."""
    before, after = requirement[: place.start()], requirement[place.end() :]
    for path in paths:
        if re.match(rf"[^()\n.]{{0,80}}?\)?`? in `?{re.escape(path)}", after):
            return path
    return max(paths, key=before.rfind)


def routes_in(code: str) -> list[Route]:
    found = re.findall(r"""@\w+\.(get|post|put|patch|delete|route)\(["'](/[^"']*)["'](?:.*?["']([A-Z]+)["'])?""", code)
    return [Route((listed or "GET") if verb == "route" else verb.upper(), path) for verb, path, listed in found]


def routes(requirement: str) -> list[Route]:
    """The stated routes, less those that are only an example of another."""
    stated = _ROUTE.findall(requirement)
    found = list(
        dict.fromkeys(
            Route(method, path.rstrip(":")) for methods, path in stated for method in re.findall(_METHOD, methods)
        )
    )
    if len(found) > _MOST:
        return []
    examples = " ".join(sentence for sentence in sentences(requirement) if IS_EXAMPLE.search(sentence))
    general = [PATH_VARIABLE.sub("[^/]+", str(route)) for route in found if PATH_VARIABLE.search(route.path)]

    def is_example(route: Route) -> bool:
        is_instance = not PATH_VARIABLE.search(route.path) and any(re.fullmatch(each, str(route)) for each in general)
        return is_instance and (str(route) in examples or route.path[-1].isdigit())

    return [route for route in found if not is_example(route)]
