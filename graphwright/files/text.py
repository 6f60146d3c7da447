"""Text to bytes and back, keeping the habits of the file that is replaced."""

import codecs
import re

from graphwright.errors import RefusedError


def decode_text(path: str, content: bytes) -> str:
    """A file's text, less its BOM. Anything but UTF-8 is refused by name."""
    if b"\0" in content:
        raise RefusedError(f"{path} is a binary file")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise RefusedError(f"{path} is not UTF-8 text") from None


def is_text(content: bytes) -> bool:
    try:
        decode_text("", content)
    except RefusedError:
        return False
    return True


def line_end(text: str) -> str:
    """The line end that most of a text's lines have."""
    return "\r\n" if 2 * text.count("\r\n") > text.count("\n") else "\n"


def with_line_ends(text: str, like: str) -> str:
    """The text with the line ends of `like`. Where those are mixed, a line that stays keeps its own."""
    if "\n" not in like:
        return text
    usual = line_end(like)
    plain = text.replace("\r\n", "\n")
    if like.count("\r\n") in (0, like.count("\n")):
        return plain.replace("\n", usual)
    ends: dict[str, list[str]] = {}
    for line in reversed(like.split("\n")[:-1]):
        ends.setdefault(line.removesuffix("\r"), []).append("\r\n" if line.endswith("\r") else "\n")
    *lines, last = plain.split("\n")
    return "".join(line + (ends[line].pop() if ends.get(line) else usual) for line in lines) + last


def encode_exactly(path: str, text: str, old: bytes | None = None) -> bytes:
    """The bytes of a text, with the BOM of the file that it replaces."""
    if found := re.search(r"[\x00\ud800-\udfff]", text):
        raise RefusedError(f"the content for {path} is not text: it holds {found[0]!a}")
    if old and old.startswith(codecs.BOM_UTF8):
        return text.removeprefix("\ufeff").encode("utf-8-sig")
    return text.encode()


def encode_text(path: str, text: str, old: bytes | None = None) -> bytes:
    """The bytes of a text, with the line ends and BOM of the file that it replaces."""
    return encode_exactly(path, with_line_ends(text, decode_text(path, old or b"")), old)
