"""The embedded model as the gateway sees it: a child process to start and stop, and a server to call."""

import asyncio
import json
import os
import re
import secrets
import subprocess
import sys
import weakref
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, cast

from langchain_core.messages import AIMessage

from graphwright.concurrency import in_thread
from graphwright.errors import ModelAccessError, UsageError
from graphwright.extras import require_extra
from graphwright.models.backend import Backend, Listener
from graphwright.models.calls import Profile, Request
from graphwright.models.faults import Fault
from graphwright.settings import Settings

# -P keeps the working folder, which may be anyone's repository, off the child's import path.
_CHILD = [
    "-P",
    "-c",
    "import sys; sys.path.append(sys.argv[1]); from graphwright.models.embedded.server import main; main()",
]
_PACKAGE_PARENT = Path(__file__).parents[3]
_HUB_SOURCE = re.compile(r"embedded:(\w[\w.-]*/\w[\w.-]*(?:(?:/\w[\w.-]*)+\.gguf)?)")


def is_embedded(name: str) -> bool:
    return name == "embedded" or name.startswith("embedded:") or name.lower().endswith(".gguf")


class EmbeddedBackend:
    """The child downloads, repacks and serves, so that ending it cancels any of those at once."""

    server = "the embedded model"
    slots: int | None = 1
    slow = True

    def __init__(
        self, name: str, notify: Callable[[str], None] | None, progress_bar: bool, settings: Settings | None = None
    ) -> None:
        require_extra("embedded", "the embedded model")
        self._settings = settings or Settings()
        self._choice: dict[str, str] = {}
        if name.startswith("embedded:"):
            if not (source := _HUB_SOURCE.fullmatch(name)):
                raise UsageError(f"{name!r} is not embedded:OWNER/REPOSITORY or embedded:OWNER/REPOSITORY/FILE.gguf")
            self._choice["repository"] = source[1]
        elif name != "embedded":
            path = Path(name).expanduser().absolute()
            if not path.is_file():
                raise UsageError(f"there is no model file at {path}")
            self._choice["path"] = str(path)
        self._notify = notify or (lambda _: None)
        self._progress_bar = progress_bar
        self._process: subprocess.Popen[bytes] | None = None
        self._stop: Callable[[], object] = lambda: None
        self._served: Backend | None = None
        self.access = ("", "")  # the base URL and the key, once started
        self.profile = Profile(name)

    async def start(self) -> None:
        self.close()
        key = secrets.token_urlsafe(32)
        process = self._process = subprocess.Popen(
            [sys.executable, *_CHILD, str(_PACKAGE_PARENT)],
            env={"HF_HUB_DISABLE_TELEMETRY": "1", **os.environ},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=None if self._progress_bar else subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C at a terminal is for us to handle
        )
        self._stop = weakref.finalize(self, _end, process)
        try:
            orders = cast(IO[bytes], process.stdin)  # stays open: the child ends when it closes, however we die
            orders.write(json.dumps({"key": key, **self._choice}).encode() + b"\n")
            orders.flush()
            connect = await in_thread(_load_client)  # while the child loads the model
            ready = await self._wait_until_ready(process)
            self.access = (ready["url"], key)
            self._served = connect(ready["name"], ready["url"], replace(self._settings, api_key=key))
            await self._served.start()
        except BaseException:
            self.close()
            raise
        self.profile = self._served.profile
        self._notify(f"Using the embedded model {ready['name']}")

    async def _wait_until_ready(self, process: subprocess.Popen[bytes]) -> dict[str, str]:
        read_line = cast(IO[bytes], process.stdout).readline
        while line := await asyncio.to_thread(read_line):
            report: dict[str, str] = json.loads(line)
            if "error" in report:
                raise ModelAccessError(f"the embedded model cannot start: {report['error']}")
            if "url" in report:
                return report
            self._notify(report["notice"])
        raise ModelAccessError(f"the embedded model ended while starting (exit code {await in_thread(process.wait)})")

    async def call(self, request: Request, listener: Listener | None) -> AIMessage:
        process, served = self._process, self._served
        if process is None or served is None:
            raise ModelAccessError("the embedded model was stopped")
        try:
            return await served.call(request, listener)
        except Fault:
            if (code := process.poll()) is not None:
                raise ModelAccessError(f"the embedded model ended (exit code {code}); is memory short?") from None
            raise
        finally:
            self.profile = served.profile

    def check(self, request: Request, message: AIMessage) -> None:
        pass  # llama.cpp refuses a prompt that is too long

    def close(self) -> None:
        self._stop()
        if self._served:
            self._served.close()
        self._process = self._served = None


def _load_client() -> Callable[[str, str, Settings], Backend]:
    from graphwright.models.compatible import CompatibleBackend

    def connect(name: str, url: str, settings: Settings) -> Backend:
        backend = CompatibleBackend.connect(name, url, settings)
        backend.discovery_seconds = 60  # this one does answer, however busy the machine
        return backend

    return connect


def _end(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.wait()
    for pipe in (process.stdin, process.stdout):
        with suppress(OSError):
            cast(IO[bytes], pipe).close()
