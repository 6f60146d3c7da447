"""Runs inside the sandbox: imports each module, then starts the project as its README says. Standard library only."""

import contextlib
import importlib
import inspect
import json
import os
import re
import runpy
import signal
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

IMPORT_SECONDS, START_SECONDS = 30, 3
# A program given no input may fairly fail for want of it. These errors are faults whatever the input.
BUGS = {"NameError", "AttributeError", "TypeError", "ImportError", "TemplateNotFound", "ResponseValidationError"}
findings: list[dict[str, str]] = []


class StillRunning(KeyboardInterrupt):
    pass


def _interrupt(*_: object) -> None:
    raise StillRunning


@contextlib.contextmanager
def step(path: str, doing: str, seconds: int, must_work: bool) -> Iterator[None]:
    signal.setitimer(signal.ITIMER_REAL, seconds, 0.5)  # again and again, past a bare `except`
    try:
        yield
    except BaseException as error:
        signal.setitimer(signal.ITIMER_REAL, 0)
        if must_work or BUGS & {kind.__name__ for kind in type(error).__mro__}:
            _record(path, doing, error)
    signal.setitimer(signal.ITIMER_REAL, 0)


def _record(path: str, doing: str, error: BaseException) -> None:
    root = f"{Path.cwd()}/"
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.startswith(root)]
    what = "never ends" if isinstance(error, StillRunning) else f"raises {type(error).__name__}: {error}"[:400]
    where = "".join(f"\n  {frame.filename}:{frame.lineno}: {frame.line}" for frame in frames[-4:])
    finding = {"path": frames[-1].filename if frames else path, "message": f"{doing} {what}{where}"}
    finding = {key: text.replace(root, "") for key, text in finding.items()}
    if not any(what in other["message"] and other["path"] == finding["path"] for other in findings):
        findings.append(finding)


def start_script(path: str, module: str, arguments: list[str]) -> None:
    sys.argv = [path, *arguments]
    with step(path, f"`python {' '.join(sys.argv)}`", START_SECONDS, False), contextlib.suppress(SystemExit):
        if "/" in path:
            runpy.run_module(module, run_name="__main__", alter_sys=True)
        else:
            runpy.run_path(str(Path(path).absolute()), run_name="__main__")


def _flask_urls(application: Any) -> Iterator[str]:
    """Flask checks no query for its views, so each is also sent its parameters one at a time."""
    for rule in application.url_map.iter_rules():
        if not rule.arguments:
            yield rule.rule
            with contextlib.suppress(OSError, TypeError):
                source = inspect.getsource(application.view_functions[rule.endpoint])
                for name in dict.fromkeys(re.findall(r"""args(?:\.get\(|\[)["'](\w+)""", source)):
                    yield f"{rule.rule}?{name}=1"


def start_application(entry: dict[str, Any]) -> None:
    with step(entry["path"], "starting the application", IMPORT_SECONDS, False), contextlib.ExitStack() as stack:
        application = getattr(importlib.import_module(entry["module"]), entry["app"].removesuffix("()"))
        application = application() if entry["app"].endswith("()") else application
        if entry["kind"] == "flask":
            application.testing = True
            client = application.test_client()
            urls = list(_flask_urls(application))
        else:
            client = stack.enter_context(importlib.import_module("starlette.testclient").TestClient(application))
            schema = application.openapi() if hasattr(application, "openapi") else {}
            urls = [url for url in schema.get("paths", ()) if "{" not in url]
        for url in urls[:20]:
            with step(entry["path"], f"GET {url}", START_SECONDS, False):
                client.get(url)


def main() -> None:
    job = json.load(sys.stdin)
    report = os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    signal.signal(signal.SIGALRM, _interrupt)
    sys.path[:0] = [str(Path("src").absolute()), str(Path.cwd())]
    for path, module in job["modules"].items():
        with step(path, f"importing {module}", IMPORT_SECONDS, True):
            importlib.import_module(module)
    if job["entry"]["app"] and not findings:
        start_application(job["entry"])
    for path, module, arguments in job["scripts"] if not findings else ():
        start_script(path, module, arguments)
    print(json.dumps(findings), file=report, flush=True)
    os._exit(0)  # the project's threads would hold up a normal exit


if __name__ == "__main__":
    main()
