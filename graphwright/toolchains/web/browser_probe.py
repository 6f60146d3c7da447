"""Runs inside the sandbox, on the standard library alone: loads pages in Chromium, and prints what happened as JSON."""

import fcntl
import functools
import http.server
import json
import os
import runpy
import select
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import IO, Any

_FLAGS = (
    *("--headless", "--disable-gpu", "--enable-unsafe-swiftshader", "--disable-quic", "--no-first-run", "--mute-audio"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync", "--remote-debugging-pipe"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1",
)
_VIEW = {"width": 1024, "height": 720, "deviceScaleFactor": 1, "mobile": False}
_ANSWER_SECONDS, _QUIET_SECONDS, _SETTLE_SECONDS = 30, 0.3, 4
_MOST_EVENTS = 5
_SCREENSHOT_CHARACTERS = 40_000


@functools.cache
def starting_probe() -> dict[str, Any]:
    """By its path, since graphwright cannot be imported here."""
    return runpy.run_path(str(Path(__file__).parents[2] / "checks" / "starting_probe.py"))


class Browser:
    """Speaks the DevTools protocol over descriptors 3 and 4."""

    def __init__(self, program: str, log: IO[bytes]) -> None:
        (commands, self._writer), (self._reader, answers) = os.pipe(), os.pipe()
        ends = [fcntl.fcntl(end, fcntl.F_DUPFD, 10) for end in (commands, answers)]
        as_root = ["--no-sandbox"] if os.geteuid() == 0 else []  # it does not start otherwise
        command = [program, *_FLAGS, *as_root, f"--user-data-dir={tempfile.mkdtemp()}", "about:blank"]
        moves = [
            (os.POSIX_SPAWN_DUP2, *pair) for pair in ((log.fileno(), 1), (log.fileno(), 2), (ends[0], 3), (ends[1], 4))
        ]
        os.posix_spawn(program, command, os.environ, file_actions=moves)
        for end in (commands, answers, *ends):
            os.close(end)
        self._buffer, self._sent = b"", 0
        self.session: dict[str, str] = {}
        self.events: list[dict[str, Any]] = []

    def send(self, method: str, **params: Any) -> None:
        self._sent += 1
        message = {"id": self._sent, "method": method, "params": params, **self.session}
        os.write(self._writer, json.dumps(message).encode() + b"\0")

    def call(self, method: str, **params: Any) -> dict[str, Any]:
        self.send(method, **params)
        wanted, deadline = self._sent, time.monotonic() + _ANSWER_SECONDS
        while time.monotonic() < deadline:
            if (message := self.receive(1)).get("id") == wanted:
                return dict(message.get("result", {}))
        raise TimeoutError

    def receive(self, seconds: float) -> dict[str, Any]:
        """Empty if nothing came."""
        while b"\0" not in self._buffer:
            if not select.select([self._reader], [], [], seconds)[0]:
                return {}
            if not (chunk := os.read(self._reader, 1 << 20)):
                raise BrokenPipeError
            self._buffer += chunk
        text, _, self._buffer = self._buffer.partition(b"\0")
        message: dict[str, Any] = json.loads(text)
        if message.get("method") == "Page.javascriptDialogOpening":
            # A page may ask again until it gets an answer. This one serves as a name and as a number.
            self.send(
                "Page.handleJavaScriptDialog", accept=True, promptText=message["params"].get("defaultPrompt") or "1"
            )
        if "method" in message:
            self.events.append(message)
        return message

    def seen(self, method: str) -> list[dict[str, Any]]:
        return [event["params"] for event in self.events if event["method"] == method]

    def open_tab(self) -> None:
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self.session = {"sessionId": self.call("Target.attachToTarget", targetId=target, flatten=True)["sessionId"]}
        for domain in ("Page", "Runtime", "Network"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setDeviceMetricsOverride", **_VIEW)

    def picture(self, quality: int = 70, scale: float = 0.625) -> str:
        clip = {"x": 0, "y": 0, "width": _VIEW["width"], "height": _VIEW["height"], "scale": scale}
        return str(self.call("Page.captureScreenshot", format="jpeg", quality=quality, clip=clip).get("data", ""))

    def is_blank(self, picture: str) -> bool:
        """Whether the page looks the same with its content hidden."""
        hide = "globalThis.hiding = document.body.animate({opacity: [0, 0]}, 1e6)"
        self.call("Runtime.evaluate", expression=hide)
        without = self.picture()
        self.call("Runtime.evaluate", expression="hiding.cancel()")
        return without == picture


def visit(browser: Browser, url: str) -> dict[str, Any]:
    browser.events.clear()
    picture, is_blank, has_hung = "", False, False
    try:
        browser.call("Page.navigate", url=url)
        deadline = time.monotonic() + _ANSWER_SECONDS
        while not browser.seen("Page.loadEventFired") and time.monotonic() < deadline:
            browser.receive(1)
        deadline = time.monotonic() + _SETTLE_SECONDS
        while not picture or (is_blank and not browser.seen("Runtime.exceptionThrown")):
            while browser.receive(_QUIET_SECONDS) and time.monotonic() < deadline:
                pass
            picture = browser.picture()
            is_blank = browser.is_blank(picture)
            if time.monotonic() > deadline:
                break
        if len(picture) > _SCREENSHOT_CHARACTERS:
            picture = browser.picture(quality=40, scale=0.4)
    except TimeoutError:
        has_hung = True
    picture = picture if len(picture) <= _SCREENSHOT_CHARACTERS else ""
    return {"picture": picture, "is_blank": is_blank, "has_hung": has_hung, **troubles(browser)}


def troubles(browser: Browser) -> dict[str, Any]:
    errors = []
    for thrown in browser.seen("Runtime.exceptionThrown"):
        details = thrown["exceptionDetails"]
        value = details.get("exception", {})
        text = str(value.get("description") or value.get("value") or details["text"])
        errors.append({"text": text[:600], "url": details.get("url", "")[:200], "line": details["lineNumber"] + 1})
    urls = {each["requestId"]: each["request"]["url"] for each in browser.seen("Network.requestWillBeSent")}
    failed = {
        each["requestId"]: (each["type"], 0)
        for each in browser.seen("Network.loadingFailed")
        if not each.get("canceled")
    }
    for each in browser.seen("Network.responseReceived"):
        response = each["response"]
        # A bundler answers any path with the home page.
        is_stand_in = each["type"] in ("Fetch", "XHR") and response["mimeType"] == "text/html"
        if response["status"] >= 400 or is_stand_in:
            failed[each["requestId"]] = (each["type"], response["status"])
    requests = [{"url": urls.get(key, "")[:200], "kind": kind, "status": code} for key, (kind, code) in failed.items()]
    requests.sort(key=lambda request: request["kind"] not in ("Script", "Document"))
    return {"errors": errors[:_MOST_EVENTS], "failed": requests[: 2 * _MOST_EVENTS]}


class Files(http.server.SimpleHTTPRequestHandler):
    """A page may reach above its own folder, as it can when it is opened as a file."""

    def translate_path(self, path: str) -> str:
        wanted = Path(super().translate_path(path))
        above = Path(self.directory).parent / wanted.relative_to(self.directory)
        return str(above if above.is_file() and not wanted.exists() else wanted)

    def log_message(self, format: str, *args: Any) -> None:
        pass


def serve(job: dict[str, Any], log: IO[bytes]) -> str:
    """The site's origin; empty if its command opened no port."""
    if not job["command"]:
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Files, directory=job["folder"]))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        return f"http://127.0.0.1:{server.server_port}"
    # Some development servers end when their input does.
    program = subprocess.Popen(job["command"], shell=True, stdin=subprocess.PIPE, stdout=log, stderr=log)
    job["program"] = program
    deadline = time.monotonic() + job["seconds"]
    while program.poll() is None and time.monotonic() < deadline:
        for host, port in starting_probe()["listening_addresses"]():
            if starting_probe()["get"]((host, port), "/")[0]:
                return f"http://{host}:{port}"
        time.sleep(0.02)
    return ""


def main() -> None:
    job = json.load(sys.stdin)
    report: dict[str, Any] = {"origin": "", "visits": {}, "browser_error": ""}
    with tempfile.TemporaryFile("ab+") as log, tempfile.TemporaryFile("ab+") as browser_log:
        try:
            browser = Browser(job["browser"], browser_log)
            report["origin"] = serve(job, log)
            browser.open_tab()
            for page in job["pages"] if report["origin"] else ():
                seen = visit(browser, f"{report['origin']}/{page}")
                report["visits"][page] = seen | {"picture": ""} if report["visits"] else seen
                if seen["has_hung"] or seen["errors"]:
                    break
        except (OSError, KeyError) as error:
            report["browser_error"] = starting_probe()["tail"](browser_log)[-300:] or repr(error)
        report["output"] = starting_probe()["tail"](log)
    print(json.dumps(report), flush=True)  # noqa: T201
    os._exit(0)  # the sandbox ends the browser and the server


if __name__ == "__main__":
    main()
