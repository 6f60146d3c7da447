"""Failures that only show what the sandbox lacks: a server, the network, a display or a program."""

import re
from collections.abc import Callable

_SERVER_PORTS = "5432|3306|6379|27017|5672|9200|11211|9092|1433|9042|11434|1025|587"
_SIGNS = {
    "the network": (
        r"Temporary failure in name resolution|Name or service not known|Network is unreachable|nodename nor servname"
        r"|getaddrinfo (?:failed|EAI_AGAIN|ENOTFOUND)|Could not resolve host|NameResolutionError|APIConnectionError"
        r"|dial (?:tcp|udp)\b.{0,200}(?:network is unreachable|: lookup )|dial tcp: lookup |failed to lookup address"
    ),
    "a database or another server": (
        r"could not connect to server|connection to server (?:at|on)|could not translate host name"
        r"|Can't connect to (?:local )?(?:MySQL )?server|ServerSelectionTimeoutError|AMQPConnectionError"
        r"|redis\.exceptions\.ConnectionError|kombu\.exceptions\.OperationalError|docker\.errors\.DockerException"
        rf"|(?:(?:[Cc]onnect|ECONNREFUSED).{{0,80}}\b(?:{_SERVER_PORTS})\b|\b(?:{_SERVER_PORTS})\b.{{0,80}}refused)"
        r"|asyncpg/connect_utils\.py|smtplib\.py.{0,200}(?s:.{0,1500})ConnectionRefusedError"
    ),
    "a display or a sound device": (
        r"no display name and no \$DISPLAY|couldn't connect to display|No module named '_?tkinter'"
        r"|[Cc]annot open display|No available (?:video|audio) device|could not connect to display"
        r"|NoSuchDisplayException|KeyError: 'DISPLAY'"
    ),
    "a terminal": r"setupterm: could not find terminal|_curses\.error: (?:no)?cbreak|Inappropriate ioctl for device",
    "a system library": r"\.so[.\d]*: cannot open shared object file",
    "a program that this machine lacks": r"executable file not found in \$PATH",
    "a browser": (
        r"NoSuchDriverException|playwright install|Could not find Chrom|Failed to launch the browser"
        r"|No version of Cypress|Cypress binary is missing|No binary for \w+ browser"
    ),
    "the server that its browser visits": r"net::ERR_CONNECTION_REFUSED|Cypress failed to verify that your server",
    "a port below 1024": r"(?m:^Permission denied$)|attempting to bind on address.*permission denied",
    "a folder outside the project": (
        r"Read-only file system: '/|(?:Permission denied|No such file or directory): '/(?:app|var|etc|opt|srv|data)\b"
    ),
    "a git repository": r"(?i:\bnot\b[ a-z]{0,20} git (?:repo|project|checkout|work))|InvalidGitRepositoryError",
}
_DRIVES_A_BROWSER = re.compile(
    r"""\b(?:from|import|require\()\s*["']?@?(?:playwright|selenium|splinter|puppeteer|webdriverio)"""
    r"""|"github\.com/(?:chromedp|go-rod|playwright-community)/|\buse (?:thirtyfour|fantoccini|headless_chrome)\b"""
)
_ABOUT_SOCKETS = re.compile(r"(?i)not permitted|EPERM|socket|connect|\bport\b|server|timed? ?out")
_MISSING_PATH = re.compile(r"(?:No such file or directory|ENOENT)[^'\"\n]{0,20}['\"]([^'\"\n]{1,300})['\"]")


def browser_need(test_code: str, message: str) -> str | None:
    """A test that drives a browser needs that and a running site, so it has shown no fault unless it got to assert."""
    has_judged = re.search(r"(?i)assert|\bexpect|SyntaxError|NameError|ReferenceError", message)
    return "a browser and a running site" if _DRIVES_A_BROWSER.search(test_code) and not has_judged else None


def absent_need(output: str, is_left_out: Callable[[str], bool], refused_tcp: bool = False) -> str | None:
    """What a failure with this output needed and cannot have, if that is its cause."""
    for need, sign in _SIGNS.items():
        if re.search(sign, output):
            return need
    if refused_tcp and _ABOUT_SOCKETS.search(output):
        return "a port on loopback, which this sandbox refuses here (bubblewrap allows it)"
    for path in _MISSING_PATH.findall(output):
        if not path.startswith("/") and is_left_out(path):
            return f"{path}, which stays out of the draft because git ignores it or it holds secrets"
        if "_execute_child" in output and re.fullmatch(r"[\w+-]+", path):
            return f"the program {path}"
    return None
