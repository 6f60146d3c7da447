"""A Python project's entry point by convention, for a project that declares none."""

import ast
import re
import shlex
from dataclasses import dataclass
from typing import Literal

from graphwright.checks.conventions import in_test_folder, is_aside
from graphwright.checks.tree import Files, ending
from graphwright.files.paths import name_of
from graphwright.toolchains.python.reach import USUAL_ENTRY_POINTS, sources_in_reach
from graphwright.toolchains.python.source import is_main_guard, module_name, parse, top_level, without_main_guard

_CHORES = re.compile(
    r"(?i)(?:^|/)(?:setup|ez_setup|versioneer|tasks|fabfile|conf|gunicorn\S*|run\w*tests?|"
    r"(?:\w*_)?(?:bench|example|demo)\w*)\.py$"
    r"|(?:^|/)(?:scripts|tools|bin|ci|alembic|migrations)/"
)
_MAKERS = re.compile(r"\b(?:FastAPI|Starlette|Flask)\(|\b(?:create|make|get)_app(?:lication)?\(|\bimport streamlit\b")


@dataclass(frozen=True)
class Entry:
    kind: Literal["fastapi", "flask", "django", "streamlit", "script", "library"]
    path: str
    app: str = ""  # the application's variable, or a call of its factory
    has_help: bool = False

    @property
    def module(self) -> str:
        return module_name(self.path).removesuffix(".__main__")

    @property
    def is_server(self) -> bool:
        return self.kind not in ("script", "library")

    @property
    def command(self) -> str:
        match self.kind:
            case "fastapi":
                factory = ["--factory"] if self.app.endswith("()") else []
                words = ["uvicorn", *factory, f"{self.module}:{self.app.removesuffix('()')}"]
            case "flask":
                words = ["flask", "--app", f"{self.module}:{self.app}", "run"]
            case "django":
                words = ["python", self.path, "runserver"]
            case "streamlit":
                words = ["streamlit", "run", self.path]
            case "script":
                start = ["-m", self.module] if "/" in self.path else [self.path]
                words = ["python", *start, *(["--help"] if self.has_help else [])]
            case "library":
                words = ["python", "-m", "pydoc", self.module]
        return shlex.join(words)


def product_files(files: Files) -> list[str]:
    """The source files that make up the product, the likeliest entry points first."""
    paths = [path for path in sources_in_reach(files) if path.count(".") == 1 and module_name(path)]
    product = [path for path in paths if not (is_aside(path) or _CHORES.search(path))]
    if len(paths) == 1:  # the only source file is the product, whatever its name
        product = paths
    return sorted(product, key=lambda path: (name_of(path) not in USUAL_ENTRY_POINTS, path.count("/")))


def django_manager(files: Files) -> str | None:
    """A Django project's `manage.py`, at the top or in a folder below it."""
    found = [
        path
        for path in ending(files, "manage.py")
        if re.fullmatch(r"([^/]+/)?manage\.py", path) and not (is_aside(path) or in_test_folder(path))
    ]
    return min((path for path in found if "execute_from_command_line" in files[path]), key=len, default=None)


def find_entry(files: Files) -> Entry | None:
    """A web application if there is one, else a script, else the library."""
    if manager := django_manager(files):
        return Entry("django", manager)
    paths = product_files(files)
    shallow = [path for path in paths if path.removeprefix("src/").count("/") < 3]
    makers = [path for path in shallow if _MAKERS.search(files[path])]
    for path in makers:
        if entry := _application(path, files[path], "\n".join(files[maker] for maker in makers)):
            return entry
    likely = [path for path in shallow if name_of(path) in USUAL_ENTRY_POINTS or "/" not in path.removeprefix("src/")]
    for path in sorted(likely, key=lambda path: not path.endswith("__main__.py")):
        if is_script(path, files[path]):
            has_help = any(re.search(r"\b(?:import|from) (?:argparse|click|typer)\b", files[each]) for each in paths)
            return Entry("script", path, has_help=has_help)
    public = sorted(paths, key=lambda path: (path.count("/"), not path.endswith("__init__.py") or not files[path]))
    return Entry("library", public[0]) if public else None


def is_script(path: str, content: str) -> bool:
    """Whether running the file does something."""
    return acts_on_import(path, content) or any(map(is_main_guard, parse(content).body))


def acts_on_import(path: str, content: str) -> bool:
    return path.endswith("__main__.py") or any(
        _called(node) in ("print", "input", "main", "parse_args", "mainloop", "serve_forever", "done", "exitonclick")
        or (isinstance(node, ast.Attribute) and node.attr in ("argv", "stdin"))
        or isinstance(node, ast.While)
        for node in top_level(without_main_guard(content))
    )


def _application(path: str, content: str, all_makers: str) -> Entry | None:
    if re.search(r"(?m)^import streamlit\b", content):
        return Entry("streamlit", path)
    if not re.search(r"\b(?:FastAPI|Starlette|Flask)\(", all_makers):
        return None
    kind: Literal["fastapi", "flask"] = "flask" if "Flask(" in all_makers else "fastapi"
    makers, factory = {"FastAPI", "Starlette", "Flask", "create_app", "make_app", "create_application"}, None
    for node in parse(content).body:
        if isinstance(node, ast.FunctionDef) and any(_called(inner) in makers for inner in ast.walk(node)):
            if len(node.args.args) == len(node.args.defaults) and not node.decorator_list and node.name != "main":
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
