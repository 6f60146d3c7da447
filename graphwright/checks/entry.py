"""How a Python project is started."""

import ast
import re
import shlex
from dataclasses import dataclass
from typing import Literal

from graphwright.checks.source import Files, is_main_guard, module_name, parse
from graphwright.checks.tampering import is_source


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


def find_entry(files: Files) -> Entry | None:
    """A web application if there is one, else a script, else the library."""
    sources = {path: content for path, content in files.items() if is_source(path) and path != "setup.py"}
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
    acts = re.compile(r"\b(?:print|input|main|parse_args)\(|\bsys\.(?:argv|stdin|stdout)\b")
    statements = [node for node in parse(content).body if not hasattr(node, "decorator_list")]
    return path.endswith("__main__.py") or any(is_main_guard(s) or acts.search(ast.unparse(s)) for s in statements)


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
    return ast.unparse(node.func).rpartition(".")[2] if isinstance(node, ast.Call) else None
