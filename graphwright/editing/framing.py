"""Whether a fenced block in a reply is the file that was asked for, or a sample inside that file.

Around code, a sentence can only be chatter. Around a text or a template it may be the file's own, so it is dropped only
on a sign that it is addressed to us.
"""

import re
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import PurePosixPath

_TEXTS = {".txt", ".text", ".adoc", ".asciidoc", ".org", ".tex", ".textile", ".wiki", ".qmd", ".rmd", ".mdc", ".eml"}
_TEMPLATES = {".j2", ".jinja", ".jinja2", ".tmpl", ".tpl", ".template", ".prompt", ".prompty", ".mustache", ".hbs"}
_TEMPLATES |= {".handlebars", ".liquid", ".njk", ".twig", ".ejs", ".erb", ".mako", ".gotmpl"}
_NAMED_LIKE_TEXT = re.compile(r"(?i).*(requirements|constraints).*\.txt|(cmakelists|robots|runtime)\.txt|\w+file")
_TEMPLATE_TAGS = {"jinja", "jinja2", "django", "html", "html+jinja", "handlebars"}
_PLAIN_TAGS = {"", "text", "txt", "plain", "plaintext", "markdown", "md"}
_TAGS = {
    ".py": {"python"},
    ".js": {"javascript"},
    ".ts": {"typescript"},
    ".rs": {"rust"},
    ".sh": {"bash"},
    ".rb": {"ruby"},
    ".yml": {"yaml"},
    ".tex": {"latex"},
    ".adoc": {"asciidoc"},
    **{suffix: {"markdown", "md"} for suffix in (".md", ".markdown", ".mdx")},
    **dict.fromkeys(_TEMPLATES, _TEMPLATE_TAGS),
}
_ASSENT = re.compile(r"(?i)(sure|certainly|of course|okay|ok|absolutely|understood)( thing)?[,.!:]|好的[，。：！]")
_HANDING_OVER = re.compile(
    r"(?i)here (it is|you go|you are)[.:!]"
    r"|(here['’]s|here is|below is) (the|your) (\w+ ){0,3}(file|contents?|template|document|readme|result|version)"
    r"( you (asked for|requested))?[.:]"
)
_PLACEHOLDER = re.compile(r"\{[{%#]|<%|\$\{")
_INLINE_CODE = re.compile(r"`[^`\n]+`")


class Role(Enum):
    FILE = auto()
    SAMPLE = auto()  # so the whole reply is the file
    UNCLEAR = auto()


@dataclass(frozen=True)
class Block:
    """A fenced block, with all of the reply that stands before and after it."""

    before: str
    marker: str
    language: str
    body: str
    after: str
    is_closed: bool

    @property
    def is_most_of_the_reply(self) -> bool:
        return len(self.body) > len(self.before) + len(self.after)

    def is_labelled(self, path: PurePosixPath) -> bool:
        return self.before.rpartition("\n")[2].strip("#*`: ") in (path.name, str(path))

    def is_in_language_of(self, path: PurePosixPath) -> bool:
        suffixes = [suffix.lower() for suffix in path.suffixes if suffix.lower() != ".txt"]
        return any(self.language in (suffix[1:], *_TAGS.get(suffix, ())) for suffix in suffixes)


def is_free_text(path: PurePosixPath) -> bool:
    """Whether such a file may begin with a sentence. One with no suffix, such as NOTICE, may."""
    suffix = path.suffix.lower()
    is_plain = suffix in _TEXTS or not (suffix or path.name.startswith("."))
    return suffix in _TEMPLATES or (is_plain and not _NAMED_LIKE_TEXT.fullmatch(path.name))


def role_in_text(block: Block, path: PurePosixPath) -> Role:
    if not (block.before or block.after) or _is_announced(block, path):
        return Role.FILE
    if block.marker.startswith("~") and block.before and not block.language:  # it underlines a heading
        return Role.SAMPLE
    if not block.is_closed:
        return Role.UNCLEAR
    if path.suffix in _TEMPLATES and _PLACEHOLDER.search(_INLINE_CODE.sub("", block.before + block.after)):
        return Role.SAMPLE if block.before or _PLACEHOLDER.match(block.after) else Role.UNCLEAR
    return _role_after_text(block, path) if block.before else _role_at_the_top(block, path)


def _role_at_the_top(block: Block, path: PurePosixPath) -> Role:
    """The model was asked for one block, so one that opens its reply is likely to be it."""
    if _looks_like_the_file(block, path):
        return Role.FILE
    if block.language in _PLAIN_TAGS:
        return Role.UNCLEAR if "\n" in block.after else Role.FILE
    return Role.UNCLEAR if block.is_most_of_the_reply else Role.SAMPLE


def _role_after_text(block: Block, path: PurePosixPath) -> Role:
    if _looks_like_the_file(block, path):
        return Role.FILE if block.is_most_of_the_reply and "\n" not in block.before else Role.UNCLEAR
    may_be_its_language = block.language in _PLAIN_TAGS or len(path.suffixes) > 1  # as nginx is of site.conf.j2
    return Role.UNCLEAR if may_be_its_language and block.is_most_of_the_reply else Role.SAMPLE


def _looks_like_the_file(block: Block, path: PurePosixPath) -> bool:
    is_the_script = not path.suffix and block.body.startswith("#!")
    return block.is_in_language_of(path) or block.marker.startswith("````") or is_the_script


def may_be_a_sample(block: Block, path: PurePosixPath) -> bool:
    """For code. Several lines above a block that nothing marks as the file may only look like sentences."""
    is_marked = block.is_in_language_of(path) or block.language == path.name.lower() or _is_announced(block, path)
    return "\n" in block.before and not is_marked


def _is_announced(block: Block, path: PurePosixPath) -> bool:
    """Whether the text above the block answers us, or names the file."""
    lead = block.before
    names_file = "\n" not in lead and bool(path.suffix) and path.name in lead
    answers = _ASSENT.match(lead) or _HANDING_OVER.fullmatch(lead)
    return block.is_labelled(path) or names_file or bool(answers)
