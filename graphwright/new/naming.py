"""A folder name for a project that was given none."""

import itertools
import re
import unicodedata
from collections.abc import Mapping
from contextlib import suppress

from graphwright.errors import UnsafePathError
from graphwright.files import check_path

_FILLER = re.compile(
    "an?|and|app|build|called|create|file|for|generate|i|in|is|make|me|my|named|need|of|please|py|that|the|to|txt|want"
    "|which|with|write"
    "|в|для|и|котор(ая|ое|ый)|мне|на|напиши(те)?|пожалуйста|с|сделай(те)?|создай(те)?"
    "|أنشئ|اكتب|في|لي|من"
)
# Chinese has no spaces, so "please help me write a" is cut from the front of a word.
_CHINESE_OPENING = re.compile("^(请|請|帮我|幫我|给我|使用|用|编写|写|寫|创建|生成|实现|做|一个|一個)+")
_ASKS_FOR_A_NAME = re.compile(r"(?i)((project|app|service|package|repo|lib|plugin)[_-])?(name|slug)")
_WORDS, _LETTERS = 4, 12


def project_name(requirement: str, answers: Mapping[str, str] | None = None) -> str:
    """The first telling words of the name that a template is given, or else of the requirement, in their own script.

    Latin letters lose their accents.
    """
    names = (answer for question, answer in (answers or {}).items() if _ASKS_FOR_A_NAME.fullmatch(question))
    name = next(filter(None, names), "")
    if re.fullmatch(r"(?a)\w[\w-]{0,63}", name):
        with suppress(UnsafePathError):
            return check_path(name)
    text = unicodedata.normalize("NFKD", (name or requirement)[:500])
    text = unicodedata.normalize("NFC", re.sub(r"(?<=[A-Za-z])[\u0300-\u036f]+", "", text).lower())
    words = (_CHINESE_OPENING.sub("", "".join(run)) for kind, run in itertools.groupby(text, _kind) if kind)
    telling = dict.fromkeys(word[:_LETTERS] for word in words if word and not _FILLER.fullmatch(word))
    try:
        return check_path("-".join(list(telling)[:_WORDS]))
    except UnsafePathError:
        return "project"


def _kind(character: str) -> str:
    """A word is a run of one kind. Marks count as letters: Hindi and Thai write vowels with them."""
    name = unicodedata.name(character, "")
    if unicodedata.category(character)[0] not in "LMN" or name.startswith(("VARIATION", "COMBINING ENCLOSING")):
        return ""
    return "latin" if character.isascii() or name.startswith("LATIN") else "other"
