"""Broken imports that a rule can mend, at no cost in tokens. A mend is only a candidate, which the checks rank."""

import ast
import re
import sys
from collections.abc import Sequence
from contextlib import closing

from graphwright.checks.lint import Diagnostic, lint
from graphwright.checks.tree import Files
from graphwright.concurrency import held, in_thread
from graphwright.files import Folder
from graphwright.files.scratch import Scratch
from graphwright.new.examples.test_file import EXAMPLES_HEADING
from graphwright.new.spec import Spec
from graphwright.toolchains.python.imports import Modules
from graphwright.toolchains.python.source import add_imports, module_name, parse, syntax_error
from graphwright.toolchains.python.static import UNDEFINED_NAMES

_HOMES = {
    "abc": "ABC abstractmethod",
    "collections": "Counter OrderedDict defaultdict deque namedtuple",
    "contextlib": "asynccontextmanager closing contextmanager suppress",
    "dataclasses": "asdict dataclass field",
    "datetime": "timedelta timezone",
    "decimal": "Decimal InvalidOperation ROUND_HALF_UP",
    "enum": "Enum IntEnum",
    "fractions": "Fraction",
    "functools": "lru_cache partial reduce wraps",
    "io": "BytesIO StringIO",
    "itertools": "chain combinations groupby islice permutations zip_longest",
    "pathlib": "Path",
    "typing": "Any Callable Dict Iterable Iterator List Literal Mapping Optional Sequence Set Tuple TypeVar Union",
    "unittest.mock": "MagicMock Mock patch",
}
# These apply only in a file that already names the library.
_LIBRARY_HOMES = {
    "fastapi": "APIRouter Body Depends FastAPI HTTPException Query Request Response status",
    "fastapi.responses": "HTMLResponse JSONResponse PlainTextResponse RedirectResponse",
    "fastapi.testclient": "TestClient",
    "flask": "Blueprint Flask abort jsonify make_response redirect render_template request url_for",
    "pydantic": "BaseModel Field",
}
_LIBRARY_SIGNS = {"BaseModel": "pydantic", "TestClient": "fastapi"}  # these count as naming it


async def import_mends(files: Files, spec: Spec) -> dict[str, str]:
    """The model's files that change when imports are pointed at the right module and missing ones are added."""
    code = {path: text for path, text in files.items() if path.endswith(".py") and path not in spec.user_tests}
    code = {path: text for path, text in code.items() if not text.startswith(EXAMPLES_HEADING)}
    async with held(lambda: closing(Scratch())) as scratch:
        await in_thread(_write, Folder(scratch.path), code)
        undefined = await lint(scratch.path, list(code), UNDEFINED_NAMES)
    modules = Modules(spec.with_files(files))
    return await in_thread(_mended, modules, list(code), undefined)


def _write(folder: Folder, files: Files) -> None:
    for path, text in files.items():
        folder.write(path, text.encode())


def _mended(modules: Modules, paths: Sequence[str], undefined: Sequence[Diagnostic]) -> dict[str, str]:
    mended: dict[str, str] = {}
    for broken in sorted(modules.broken_imports(paths), key=lambda each: -each.statement.lineno):
        if broken.mended:
            content = mended.get(broken.path, modules.files[broken.path])
            mended[broken.path] = _replace(content, broken.statement, broken.mended)
    missing: dict[str, set[str]] = {}
    for diagnostic in undefined:
        name = re.search(r"Undefined name `(\w+)`", diagnostic.message)
        if name and (statement := _import_for(name[1], diagnostic.path, modules)):
            missing.setdefault(diagnostic.path, set()).add(statement)
    for path, statements in missing.items():
        mended[path] = add_imports(mended.get(path, modules.files[path]), sorted(statements, reverse=True))
    return {path: content for path, content in mended.items() if not syntax_error(content)}


def _replace(content: str, statement: ast.stmt, text: str) -> str:
    lines = content.split("\n")
    if lines[statement.lineno - 1][: statement.col_offset].strip() or ";" in lines[statement.lineno - 1]:
        return content
    lines[statement.lineno - 1 : statement.end_lineno] = [lines[statement.lineno - 1][: statement.col_offset] + text]
    return "\n".join(lines)


def _import_for(name: str, path: str, modules: Modules) -> str | None:
    content = modules.files[path]
    attributes = {
        node.attr
        for node in ast.walk(parse(content))
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id == name
    }
    if home := modules.home_of(name, path):
        return f"from {home} import {name}"
    if name == "datetime":
        is_module = attributes & {"datetime", "date", "timedelta", "timezone"}
        return "import datetime" if is_module else "from datetime import datetime"
    if (
        attributes
        and name != module_name(path)
        and name in {*sys.stdlib_module_names, *modules.names, "pytest", "uvicorn"}
    ):
        return f"import {name}"
    named = content.lower() + " ".join(library for sign, library in _LIBRARY_SIGNS.items() if sign in content)
    homes = _HOMES | {home: names for home, names in _LIBRARY_HOMES.items() if home.partition(".")[0] in named}
    return next((f"from {home} import {name}" for home, names in homes.items() if name in names.split()), None)
