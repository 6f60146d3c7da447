"""Every local script, style, picture and link of a page must exist."""

import posixpath
import re
from html.parser import HTMLParser
from urllib.parse import unquote

from graphwright.checks.conventions import in_test_folder, is_aside
from graphwright.checks.results import IMPORTS, result
from graphwright.checks.tree import Files
from graphwright.files.paths import is_within
from graphwright.state import Check, Finding

_ATTRIBUTES = {"link": "href", "a": "href"} | dict.fromkeys(
    ("script", "img", "iframe", "source", "audio", "video"), "src"
)
_NOT_LOCAL = re.compile(r"[a-zA-Z][\w+.-]*:|//")
_TEMPLATE = re.compile(r"\A---\r?\n|\{%|<\?php|%PUBLIC_URL%")


def pages_in(files: Files, folder: str = "") -> list[str]:
    """The whole pages, the home page first. A template or a fragment is none."""
    named = (path for path in files if path.endswith(".html") and is_within(path, folder))
    own = (path for path in named if not (is_aside(path) or in_test_folder(path) or _TEMPLATE.search(files[path])))
    pages = [path for path in own if re.search(r"(?i)<(?:!doctype|html|body|script)\b", files[path])]
    return sorted(pages, key=lambda path: (path.count("/"), posixpath.basename(path) != "index.html", path))


def check_links(files: Files, folder: str = "") -> Check:
    """`folder` is the root of the site."""
    findings = []
    for page in pages_in(files, folder):
        parser = _Links()
        parser.feed(files[page])
        for line, tag, address in [] if parser.has_base else parser.links:
            path = _local_path(address, page, folder)
            is_route = tag in ("a", "link") and not posixpath.splitext(path or "")[1]
            if path and not is_route and path not in files and f"{path}/index.html" not in files:
                findings.append(Finding(path=page, message=f"line {line}: <{tag}> names {address}, which is not there"))
    return result(IMPORTS, findings)


def _local_path(address: str, page: str, folder: str) -> str | None:
    path = unquote(re.split("[?#]", address.strip())[0])
    if not path or _NOT_LOCAL.match(path) or re.search(r"\{|<%|node_modules/", path):
        return None
    path = posixpath.normpath(posixpath.join(folder if path[0] == "/" else posixpath.dirname(page), path.lstrip("/")))
    return None if path == "." or path.startswith("..") else path


class _Links(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.links: list[tuple[int, str, str]] = []
        self.has_base = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.has_base |= tag == "base" and "href" in dict(attrs)
        if address := dict(attrs).get(_ATTRIBUTES.get(tag, "")):
            self.links.append((self.getpos()[0], tag, address))
