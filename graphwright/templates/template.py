"""An open template, and the sandboxed runs that render it."""

import json
import re
import site
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

from graphwright import limits
from graphwright.concurrency import held, in_thread, run_sync
from graphwright.errors import MachineError, SandboxError, UsageError
from graphwright.extras import require_extra
from graphwright.files import Folder
from graphwright.files.disk_errors import as_disk_error
from graphwright.files.scratch import Scratch
from graphwright.sandbox import Environment, Sandbox, why_no_sandbox
from graphwright.sandbox.interpreters import python_paths
from graphwright.sandbox.programs import toolchains
from graphwright.templates.rendered import Rendered, collect
from graphwright.templates.source import Snapshot, other_version, take_snapshot

_HERE = Path(__file__).parent
_START = "import sys; sys.path.append(sys.argv[1]); from inside.main import main; main()"
_VARIABLES = {
    # Hooks often commit. The repository that they make is left out.
    **{f"GIT_{role}_{field}": "graphwright" for role in ("AUTHOR", "COMMITTER") for field in ("NAME", "EMAIL")},
    # There is no network to wait for.
    **dict.fromkeys(("PIP_RETRIES", "UV_HTTP_RETRIES", "npm_config_fetch_retries", "CARGO_NET_RETRY"), "0"),
}


@dataclass(frozen=True)
class Order:
    """One project to render."""

    data: Mapping[str, object]
    name: str = "project"  # of its folder


class Template:
    """A private copy of one version of a template. Any thread may use it. Use `open_template`."""

    def __init__(self, snapshot: Snapshot, scratch: Scratch, sandbox: Sandbox) -> None:
        self.source = snapshot.address
        self.kind = snapshot.kind
        self.version = snapshot.version
        self.digest = snapshot.digest  # changes when the template does
        self.notes = snapshot.notes  # about the version that was taken
        self._snapshot = snapshot
        self._scratch = scratch
        self.sandbox = sandbox
        programs, variables = toolchains()
        variables |= {**_VARIABLES, "PYTHONUSERBASE": site.getuserbase()}  # for `pip install --user`
        python = Path(sys.executable)
        packages = [Path(entry) for entry in sys.path if Path(entry).name in ("site-packages", "dist-packages")]
        readable = (*python_paths(python), *packages, *programs, _HERE, snapshot.root)
        self._environment = Environment(python, readable, tuple(variables.items()))

    def render(self, data: Mapping[str, object], name: str = "project") -> Rendered:
        """As `arender`, for sync code."""
        return run_sync(self.arender(data, name))

    async def arender(self, data: Mapping[str, object], name: str = "project") -> Rendered:
        """The project for these answers, whose names may be in any letter case. A blank one takes the default."""
        [result] = await self.arender_each([Order(data, name)])
        if isinstance(result, UsageError):
            raise result
        result.notes[:0] = self.notes
        return result

    async def arender_each(self, orders: Sequence[Order]) -> list[Rendered | UsageError]:
        """Several projects in one run, which loads the library once."""
        requests = [{"data": dict(order.data), "name": Path(order.name).name or "project"} for order in orders]
        async with held(lambda: closing(Scratch())) as scratch:
            replies = await self._run(requests, scratch.path)
            results = [await in_thread(_result, reply, scratch.path) for reply in replies]
        return [_with_question(result, order) for result, order in zip(results, orders, strict=True)]

    async def questions(self) -> list[str]:
        async with held(lambda: closing(Scratch())) as scratch:
            [reply] = await self._run([{}], scratch.path)
        if "error" in reply:
            raise UsageError(reply["error"])
        return [str(name) for name in reply["questions"]]

    def at(self, ref: str) -> "Template":
        """Another version of a template in git. Nothing is fetched again."""
        return _opened(partial(other_version, self._snapshot, ref), self.sandbox)

    def close(self) -> None:
        self._scratch.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def _run(self, requests: Sequence[Mapping[str, object]], folder: Path) -> list[dict[str, Any]]:
        snapshot = self._snapshot
        job = {
            "kind": snapshot.kind,
            "source": {"root": str(snapshot.root), "address": snapshot.address, "is_git": snapshot.is_git},
            "seconds": limits.TEST_RUN_SECONDS,
            "requests": requests,
        }
        outcome = await self.sandbox.run(
            [sys.executable, "-P", "-c", _START, str(_HERE)],
            cwd=folder,
            environment=self._environment,
            stdin=json.dumps(job, default=str),
            seconds=limits.TEST_RUN_SECONDS * (len(requests) + 1),
        )
        if outcome.stopped:
            raise UsageError(f"the template {self.source} was {outcome.stopped}")
        if outcome.exit_code:
            cause = outcome.stderr.strip().rpartition("\n")[2] or f"exit code {outcome.exit_code}"
            raise SandboxError(f"{snapshot.kind} did not run in the sandbox: {cause}")
        replies: list[dict[str, Any]] = json.loads(await in_thread(Folder(folder).read, "replies.json", 10**8))
        return replies


def _result(reply: Mapping[str, Any], folder: Path) -> Rendered | UsageError:
    if "fault" in reply:
        raise MachineError(f"cannot render the template: {reply['fault']}")
    if "error" in reply:
        return UsageError(reply["error"])
    root = Path(reply["root"]).resolve()
    if not root.is_relative_to(folder) or not root.is_dir():
        return UsageError("the template left no project in its folder")
    try:
        return collect(root, Rendered(**{key: value for key, value in reply.items() if key != "root"}))
    except UsageError as error:
        return error


def _with_question(result: Rendered | UsageError, order: Order) -> Rendered | UsageError:
    """An error about a path quotes the answer that made it, and not its question."""
    if isinstance(result, Rendered):
        return result
    said = str(result)
    odd = {label: str(text) for label, text in order.data.items() if re.search(r"[^\w\s]", str(text))}
    quoted = [f'"{label}"' for label, text in odd.items() if text in said and f'"{label}"'.lower() not in said.lower()]
    return UsageError(f"{result}; see the answer to {', '.join(quoted)}") if quoted else result


def open_template(source: str | Path, sandbox: Sandbox | None) -> Template:
    """Fetch a git URL, or copy a folder. `SOURCE#REF` names a branch, tag or commit."""
    require_extra("templates", "A template")
    if sandbox is None:
        raise MachineError(f"a template is code, and {why_no_sandbox()}")
    return _opened(partial(take_snapshot, source), sandbox)


def _opened(copy_to: Callable[[Path], Snapshot], sandbox: Sandbox) -> Template:
    scratch = Scratch()
    try:
        with as_disk_error("copy the template to the temporary folder (TMPDIR)"):
            return Template(copy_to(scratch.path), scratch, sandbox)
    except BaseException:
        scratch.close()
        raise
