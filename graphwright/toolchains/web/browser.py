"""Loads a project's pages in headless Chromium, in the sandbox. None may throw an uncaught error or stay blank."""

import json
import posixpath
import re
import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from graphwright.checks import starting
from graphwright.checks.results import SMOKE, result, skipped, with_addresses
from graphwright.concurrency import in_thread
from graphwright.phrases import counted, name_some
from graphwright.sandbox import Loopback, clip
from graphwright.sandbox.interpreters import python_paths
from graphwright.state import Check, Finding
from graphwright.toolchains.base import Site
from graphwright.toolchains.web.links import pages_in

SERVE_FILES = "python3 -m http.server --bind 127.0.0.1 8000"

_PROBE = Path(__file__).with_name("browser_probe.py")
_BROWSERS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
_BROWSER_SETTINGS = (Path("/etc/chromium.d"), Path("/etc/chromium"))
_MOST_PAGES = 5
_NOT_LOADED = "the page was not loaded"


def find_browser() -> str | None:
    return next(filter(None, map(shutil.which, _BROWSERS)), None)


async def load_files(site: Site, folder: str) -> Check:
    """The pages in a folder of the part, as a plain file server gives them."""
    pages = await in_thread(pages_in, site.part.files, folder)
    names = [quote(posixpath.relpath(page, folder or ".")) for page in pages[:_MOST_PAGES]]
    return await _load(site, folder, "", names or [""])


async def load_served(site: Site, command: str) -> Check:
    """The home page of the server that a command starts."""
    return await _load(site, "", command, [""])


async def _load(site: Site, folder: str, command: str, pages: list[str]) -> Check:
    sandbox, browser = site.setup.sandbox, await in_thread(find_browser)
    if browser is None:
        return skipped(SMOKE, f"{_NOT_LOADED}, as this machine has no browser: install Chromium or Chrome", "proof")
    if sandbox.loopback is Loopback.REFUSED or (command and sandbox.loopback is Loopback.SHARED):
        return skipped(SMOKE, f"{_NOT_LOADED}: that needs the bubblewrap sandbox", "proof")
    job = {"browser": browser, "command": command, "folder": str(site.cwd / folder), "pages": pages}
    outcome = await sandbox.run(
        [sys.executable, "-I", "-S", str(_PROBE)],
        cwd=site.cwd,
        writable=[site.draft.root],
        environment=site.environment,
        readable=await in_thread(_readable, Path(browser)),
        variables=site.variables,
        stdin=json.dumps(job | {"seconds": starting.SERVER_SECONDS}),
    )
    try:
        report = json.loads(outcome.stdout.replace(f"{site.cwd}/", ""))
    except ValueError:
        return skipped(SMOKE, f"{_NOT_LOADED}: {outcome.stopped or clip(outcome.stderr.strip(), 300)}", "proof")
    if report["browser_error"]:
        return skipped(SMOKE, f"{_NOT_LOADED}, as the browser failed: {report['browser_error'].strip()}", "proof")
    if not report["origin"]:
        return result(SMOKE, [Finding(path="", message=f"`{command}` served no page\n\n{report['output']}")])
    check = _Reading(site, folder, report["origin"], report["output"], is_served=bool(command)).check(report["visits"])
    start = site.part.recipe.start
    if command:
        seen = starting.Started(port=urlsplit(report["origin"]).port or 0, pages={"/": 200})
        return with_addresses(check, seen.addresses(command))
    home = "" if pages[0] == "index.html" else pages[0]
    return with_addresses(check, {start: f"http://127.0.0.1:8000/{home}"} if start.startswith(SERVE_FILES) else {})


def _readable(browser: Path) -> list[Path]:
    installed = browser.resolve().parent
    own = [installed] if (installed / "resources.pak").exists() else []
    probes = [_PROBE.parent, Path(starting.__file__).parent]
    return [browser, *own, *_BROWSER_SETTINGS, *probes, *python_paths(Path(sys.executable))]


@dataclass
class _Reading:
    """Sorts what the browser saw into the page's faults, and what the sandbox kept from it."""

    site: Site
    folder: str
    origin: str
    server_output: str
    is_served: bool
    findings: list[Finding] = field(default_factory=list)
    unseen: list[str] = field(default_factory=list)

    def check(self, visits: dict[str, dict[str, Any]]) -> Check:
        for page, visit in visits.items():
            self._read(self._path(f"{self.origin}/{page or 'index.html'}"), visit)
        if self.unseen and not self.findings:
            check = skipped(SMOKE, "; ".join(dict.fromkeys(self.unseen)), "proof")
        else:
            summary = "" if self.findings else f"{counted(len(visits), 'page')} loaded in a browser"
            check = result(SMOKE, self.findings, summary)
        if picture := next(iter(visits.values()))["picture"]:
            check["screenshot"] = f"data:image/jpeg;base64,{picture}"
        return check

    def _read(self, page: str, visit: dict[str, Any]) -> None:
        remote = [each for each in visit["failed"] if not each["url"].startswith(f"{self.origin}/")]
        local = [each for each in visit["failed"] if each not in remote]
        self.findings += [self._missing(page, each) for each in local if each["kind"] in ("Script", "Stylesheet")]
        faults = [self._thrown(page, error) for error in visit["errors"]]
        if visit["has_hung"]:
            faults.append(Finding(path=page, message="the page stopped answering"))
        elif visit["is_blank"] and not faults:
            faults.append(Finding(path=page, message="the page is blank"))
        scripts = [urlsplit(each["url"]).netloc for each in remote if each["kind"] == "Script"]
        calls = [each["url"] for each in visit["failed"] if self._is_call_to_a_server(each)]
        if scripts:
            self.unseen.append(f"a script from {name_some(sorted(set(scripts)), 3)} cannot load in the sandbox")
        elif calls and faults:
            self.unseen.append(f"the page cannot run without {calls[0].removeprefix(self.origin)}")
        if scripts or calls:  # code that does not parse is at fault whatever else is missing
            faults = [fault for fault in faults if re.match(r"uncaught SyntaxError(?!.*JSON)", fault["message"])]
        self.findings += faults

    def _is_call_to_a_server(self, request: dict[str, Any]) -> bool:
        is_own_file = request["url"].startswith(self.origin) and posixpath.splitext(self._path(request["url"]))[1]
        return request["kind"] in ("Fetch", "XHR") and not is_own_file

    def _path(self, url: str) -> str:
        return posixpath.join(self.folder, unquote(urlsplit(url).path).lstrip("/"))

    def _missing(self, page: str, request: dict[str, Any]) -> Finding:
        path = self._path(request["url"])
        message = f"{path} does not load (status {request['status']})\n\n{clip(self.server_output, 1500)}".strip()
        return Finding(path=path if path in self.site.part.files else page, message=message)

    def _thrown(self, page: str, error: dict[str, Any]) -> Finding:
        places = [*re.findall(r"(http://\S+?):(\d+):\d+", error["text"]), (error["url"], error["line"])]
        own = ((self._path(url), line) for url, line in places if self._path(url) in self.site.part.files)
        path, line = next(own, (page, None))
        first, _, stack = error["text"].replace(f"{self.origin}/", "").partition("\n")
        where = f" (line {line})" if line and not self.is_served else ""  # a bundler moves lines
        return Finding(path=path, message=f"uncaught {first}{where}\n\n{stack}".strip())
