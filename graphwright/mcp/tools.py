"""The three jobs, confined to one folder."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from graphwright.errors import UnsafePathError, UsageError
from graphwright.events import Event
from graphwright.files.paths import safe_path
from graphwright.fix.graph import build_fix_graph
from graphwright.judge.folder import check_folder
from graphwright.mcp.schemas import CheckArguments, FixArguments, NewArguments
from graphwright.models import Gateway
from graphwright.new.generation import checked_requirement
from graphwright.new.graph import build_graph
from graphwright.sandbox import choose_sandbox
from graphwright.templates import Template

Report = Callable[[Event], None]


@dataclass(frozen=True)
class Jobs:
    root: Path
    gateway: Callable[[], Gateway]  # called only by a job that needs a model
    sandbox: str = "auto"
    # Opening one reads a folder or reaches a host outside the sandbox, so only the server's own flags name them.
    templates: Mapping[str, Template] = field(default_factory=dict)

    async def check(self, given: CheckArguments, report: Report) -> Mapping[str, Any]:
        """Say whether a project installs, passes its tests and starts, on a copy in a sandbox with no network.
        It uses no model and changes nothing. `verified` means that tests passed, `unverified` that there is no such
        proof, and `failing` comes with the findings."""
        folder, sandbox = self._inside(given.folder), choose_sandbox(self.sandbox)
        return await check_folder(folder, sandbox, command=given.check, seconds=given.timeout, report=report)

    async def new(self, given: NewArguments, report: Report) -> Mapping[str, Any]:
        """Generate a project from a requirement, or add to the one in the folder. It is tested and repaired in a
        sandbox, then written in one step that the user can undo. It calls a model, and can take minutes."""
        folder, template = self._inside(given.folder), self._template(given.template)
        if given.data and template is None:
            raise UsageError("data holds a template's answers, so it needs `template`")
        requirement = checked_requirement(given.requirement, may_be_empty=template is not None)
        graph = build_graph(
            self.gateway() if requirement else None,
            folder,
            given.overwrite,
            check=given.check,
            sandbox=self.sandbox,
            dry_run=given.dry_run,
            template=template,
        )
        return await _follow(graph, {"requirement": requirement, "data": given.data}, report)

    async def fix(self, given: FixArguments, report: Report) -> Mapping[str, Any]:
        """Turn a project's failing tests, or a bug's description, into a patch that is tested in a sandbox.
        It calls a model, and can take minutes."""
        folder = self._inside(given.folder)
        if not folder.is_dir():
            raise UsageError(f"there is no folder {folder}")
        graph = build_fix_graph(
            self.gateway(),
            folder,
            given.apply,
            check=given.check,
            only=given.only,
            sandbox=self.sandbox,
            timeout=given.timeout,
        )
        job = given.model_dump(include={"description", "log", "tests"})
        return {**await _follow(graph, job, report), "folder": str(folder)}

    def _template(self, name: str | None) -> Template | None:
        if name and name not in self.templates:
            offered = ", ".join(self.templates) or "none"
            raise UsageError(f"{name!r} is not a template that the server was given by --template; it has {offered}")
        return self.templates[name] if name else None

    def _inside(self, folder: str) -> Path:
        root, path = self.root.resolve(), Path(folder)
        for spelling in (self.root, root):  # assistants often give absolute paths
            if path.is_relative_to(spelling):
                path = path.relative_to(spelling)
        if path.is_absolute() or ".." in path.parts:
            raise UnsafePathError(f"{folder!r} is outside {root}, the only folder that this server works in")
        return safe_path(root, path.as_posix()) if path.parts else root


async def _follow(graph: Any, job: Mapping[str, Any], report: Report) -> Mapping[str, Any]:
    result: Mapping[str, Any] = {}
    async for mode, item in graph.astream(job, stream_mode=["custom", "values"]):
        if mode == "values":
            result = item
        else:
            report(item)
    return result
