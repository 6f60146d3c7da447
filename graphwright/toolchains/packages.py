"""Who may vouch for a package. Models invent names, and strangers register them, so no other name is looked up."""

import functools
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from importlib import resources

_NAME = r"@?[A-Za-z][A-Za-z0-9_./-]{0,99}[A-Za-z0-9]"
_LIST = rf"(?:[`*]*{_NAME}[`*]*(?:\s*(?:,\s*and\b|,|、|和|\band\b)\s*)?){{1,12}}"
_NEGATION = re.compile(
    r"(?i)(?:\b(?:not|never|without|avoid|no|instead of)\s+(?:\w+\s+){0,2}|n't\s+(?:\w+\s+)?|[不别调][要得能]?使?)$"
)
# After these words a name may be plain prose, as in "use colours and tables".
_USED = re.compile(
    rf"(?i)(?:\b(?:us(?:e|es|ing)|install|requires|depends on|built on|usando|utilisant)\s|基于|用)"
    rf"\s*(?:the\s+)?({_LIST})"
)
_CALLED_A_PACKAGE = re.compile(
    rf"(?i)(?:(?<![^\W_])(?:dependenc(?:y|ies)|packages?|librar(?:y|ies))[\W_]{{0,2}}[:：][\W_]{{0,2}}|依赖[:：]?"
    rf"|\b(?:us(?:e|es|ing) (?:the )?(?:packages?|librar(?:y|ies))|(?:pip3?|npm) install|(?:uv|cargo|yarn) add)\s)"
    rf"[ \t]*({_LIST})"
    rf"|(?<![A-Za-z0-9_./-])({_NAME})`?(?:\[[\w,-]+\])?(?:\s*(?:==|>=|~=)\s*\d|\s+from PyPI|\s*库)"
    rf"|\b(?:us(?:e|es|ing)|with|on) the `?({_NAME})`? (?:library|package|crate)\b"
)
_HEADING = re.compile(
    r"(?im)^[#*_\s|\d.]{0,12}(?:[\w-]+[ /]){0,2}"
    r"(?:dependenc(?:y|ies)|packages?|librar(?:y|ies)|tech(?:nology)? stack|依赖)"
    r"[*_:： ]*(?:\|.*)?$"
)
_ITEM = re.compile(rf"\s*(?:[-*+|]|\d+[.)])\s*[`*\[]*({_NAME})[`*\]]*\s*(?:$|[|:(\[=<>~,：]|[-–—] |v?\d|library)")
# Its underline, and a lead-in such as "We need:".
_UNDER_A_HEADING = re.compile(r"\s*+(?:[-=]{3,}+\s++)?(?:(?:We|It|The \w+) (?:need|use|require)s?(?: these)?:\s++)?")
# What `pip list` prints. One such line could be "Step 1.2".
_LISTING = re.compile(r"(?m)(?:^[A-Za-z][\w.-]{0,99} {1,99}\d{1,9}\.\d[\w.+]{0,40} {0,99}\r?\n){3,}")
_SPELT_AS_A_PACKAGE = re.compile(r"[-_./@\d`]|[a-z][A-Z]")

_allowed_to_a_model: ContextVar[frozenset[str] | None] = ContextVar("allowed_to_a_model", default=None)


@contextmanager
def asked_by_a_model(allowed: Collection[str]) -> Iterator[None]:
    """For jobs that start in here, neither the text nor the folder is the user's word. Only `allowed` is."""
    token = _allowed_to_a_model.set(frozenset(map(normal_name, allowed)))
    try:
        yield
    finally:
        _allowed_to_a_model.reset(token)


def is_asked_by_a_model() -> bool:
    return _allowed_to_a_model.get() is not None


def normal_name(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


@functools.cache
def well_known(toolchain: str) -> frozenset[str]:
    """The table that a toolchain's folder holds."""
    table = resources.files(f"{__package__}.{toolchain}").joinpath("well_known.txt").read_text(encoding="utf-8")
    return frozenset(line for line in table.splitlines() if not line.startswith("#"))


@dataclass(frozen=True)
class Trust:
    """The packages that the user gave, other than in a manifest."""

    text: str = ""  # their requirement and their skills
    allowed: Collection[str] = ()  # by `--allow-package`

    def given(self, toolchain: str) -> frozenset[str]:
        """The names that the user gave as packages to use."""
        certain, likely = _names_in(self.text)
        if (allowed := _allowed_to_a_model.get()) is not None:
            return ((certain | likely) & well_known(toolchain)) | allowed
        return certain | (likely & well_known(toolchain)) | frozenset(map(normal_name, self.allowed))

    def allows(self, name: str, toolchain: str) -> bool:
        return normal_name(name) in well_known(toolchain) or normal_name(name) in self.given(toolchain)


@functools.lru_cache(maxsize=64)
def _names_in(text: str) -> tuple[frozenset[str], frozenset[str]]:
    """The names that stand as packages, and the plain words that may."""
    certain, likely = _listed(text), set[str]()
    for pattern in (_CALLED_A_PACKAGE, _USED):
        for match in pattern.finditer(text):
            if _NEGATION.search(text[max(0, match.start() - 30) : match.start()]):
                continue
            for word in re.findall(rf"`?{_NAME}", match[match.lastindex or 0]):
                is_certain = pattern is _CALLED_A_PACKAGE or _SPELT_AS_A_PACKAGE.search(word)
                (certain if is_certain else likely).add(word.strip("`"))
    own = {name for pair in re.findall(r"(?a)\b(\w+)(?:\.py\b|/\w+\.py\b)|-m (\w+)", text) for name in pair} | {"and"}
    return frozenset(map(normal_name, certain - own)), frozenset(map(normal_name, likely - own))


def _listed(text: str) -> set[str]:
    """The items of a list or a table under a heading such as "Dependencies", and of a list of versions."""
    names = set()
    for listing in _LISTING.findall(text):
        first_words = {line.split()[0] for line in listing.splitlines()}
        names |= first_words if len(first_words) > 2 else set()
    for heading in _HEADING.finditer(text):
        below = _UNDER_A_HEADING.sub("", text[heading.end() : heading.end() + 5000], count=1)
        if fence := re.match(r"```\w*\r?\n([^`]*)```", below):
            names.update(re.findall(rf"(?m)^({_NAME})\s*$", fence[1]))
        for line in filter(str.strip, below.splitlines()):
            if not re.match(r"\s*(?:[-*+]\s|\||\d+[.)])", line):
                break
            if item := _ITEM.match(line):
                names.add(item[1])
    return names


def not_vouched_for(name: str) -> str:
    return f"{name} is not a known package, so it is not installed: do without it, or pass --allow-package {name}"
