"""How a Python project is started."""

import ast
import re
import shlex
from dataclasses import dataclass
from typing import Literal

from graphwright.checks.roles import is_source
from graphwright.checks.source import Files, is_main_guard, module_name, parse, top_level, without_main_guard


@dataclass(frozen=True)
class Entry:
    kind: Literal["fastapi", "flask", "script", "library"]
    path: str
    app: str = ""  # the application's variable, or a call of its factory
    has_help: bool = False

    @property
    def module(self) -> str:
        return module_name(self.path).removesuffix(".__main__")

    @property
    def command(self) -> str:
        match self.kind:
            case "fastapi":
                factory = ["--factory"] if self.app.endswith("()") else []
                words = ["uvicorn", *factory, f"{self.module}:{self.app.removesuffix('()')}"]
            case "flask":
                words = ["flask", "--app", f"{self.module}:{self.app}", "run"]
            case "script":
                start = ["-m", self.module] if "/" in self.path else [self.path]
                words = ["python", *start, *(["--help"] if self.has_help else [])]
            case "library":
                words = ["python", "-m", "pydoc", self.module]
        return ("PYTHONPATH=src " if self.path.startswith("src/") else "") + shlex.join(words)


def runnable(files: Files) -> list[str]:
    """The source files that can be imported or started."""
    sources = [path for path in files if is_source(path) and path != "setup.py" and path.count(".") == 1]
    return [path for path in sources if module_name(path)]


def find_entry(files: Files) -> Entry | None:
    """A web application if there is one, else a script, else the library."""
    sources = {path: files[path] for path in runnable(files)}
    likely_first = sorted(
        sources, key=lambda path: (not re.search(r"(main|__main__|app|cli)\.py$", path), path.count("/"))
    )
    for path in likely_first:
        if entry := _application(path, sources[path]):
            return entry
    for path in sorted(likely_first, key=lambda path: not path.endswith("__main__.py")):
        if is_script(path, sources[path]):
            has_help = re.search(r"\b(?:import|from) (?:argparse|click|typer)\b", "\n".join(sources.values()))
            return Entry("script", path, has_help=bool(has_help))
    public = sorted(sources, key=lambda path: (path.count("/"), not sources[path]))
    return Entry("library", public[0]) if public else None


def is_script(path: str, content: str) -> bool:
    """Whether running the file does something."""
    return acts_on_import(path, content) or any(map(is_main_guard, parse(content).body))


def acts_on_import(path: str, content: str) -> bool:
    return path.endswith("__main__.py") or any(
        _called(node) in ("print", "input", "main", "parse_args", "mainloop", "serve_forever")
        or (isinstance(node, ast.Attribute) and node.attr in ("argv", "stdin"))
        for node in top_level(without_main_guard(content))
    )


def _application(path: str, content: str) -> Entry | None:
    kind: Literal["fastapi", "flask"] = "flask" if "Flask(" in content else "fastapi"
    makers, factory = {"FastAPI", "Starlette", "Flask"}, None
    for node in parse(content).body:
        if isinstance(node, ast.FunctionDef) and any(_called(inner) in makers for inner in ast.walk(node)):
            if len(node.args.args) == len(node.args.defaults):
                factory = factory or Entry(kind, path, f"{node.name}()")
                makers.add(node.name)
        elif isinstance(node, ast.Assign | ast.AnnAssign) and _called(node.value) in makers:
            return Entry(kind, path, ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target))
    return factory


def _called(node: ast.AST | None) -> str | None:
    match node:
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name)):
            return name
    return None
