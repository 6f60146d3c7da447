"""Serves the requests on standard input, each in a process and a folder of its own, and writes `replies.json`."""

import errno
import importlib
import json
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

from jinja2 import TemplateSyntaxError

from .common import RefusalError, Source


def main() -> None:
    job = json.load(sys.stdin)
    tool = importlib.import_module(f".with_{job['kind']}", __package__)
    source = Source(**job["source"])
    replies = []
    for number, request in enumerate(job["requests"]):
        folder = Path(str(number)).absolute()
        folder.mkdir()
        replies.append(_in_child(tool, source, request, folder, job["seconds"]))
    Path("replies.json").write_text(json.dumps(replies))


def _in_child(tool: ModuleType, source: Source, request: dict[str, Any], folder: Path, seconds: int) -> Any:
    """A fork costs no imports, and what a template's extension changes ends with it."""
    reply = folder.with_suffix(".json")
    if not (child := os.fork()):
        try:
            os.setpgrp()
            signal.alarm(seconds)
            reply.write_text(json.dumps(_serve(tool, source, request, folder)))
        finally:
            os._exit(0)
    _, status = os.waitpid(child, 0)
    with suppress(OSError):
        os.killpg(child, signal.SIGKILL)
    if os.waitstatus_to_exitcode(status) == -signal.SIGALRM:
        return {"error": f"the template was stopped at the time limit of {seconds} s"}
    return json.loads(reply.read_text()) if reply.exists() else {"error": "the template's code ended the render"}


def _serve(tool: ModuleType, source: Source, request: dict[str, Any], folder: Path) -> Any:
    try:
        if not request:
            return {"questions": tool.questions(source)}
        return vars(tool.render(source, request["data"], request["name"], folder))
    except RefusalError as error:
        return {"error": str(error)}
    except (Exception, SystemExit) as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            return {"fault": "the temporary folder (TMPDIR) is full"}
        return {"error": f"the template cannot be rendered: {_described(error, source)}"}


def _described(error: BaseException, source: Source) -> str:
    place = f"{error.filename}, line {error.lineno}: " if isinstance(error, TemplateSyntaxError) else ""
    text = " ".join(f"{place}{str(error) or type(error).__name__}".split())
    return text.replace(f"{source.root}/", "")[:1000]
