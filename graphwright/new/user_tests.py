"""The user's own acceptance tests, as files of the project."""

import base64
import binascii
import os
import posixpath
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from graphwright import limits
from graphwright.checks.tree import Files, Tree
from graphwright.errors import LimitError, RefusedError, UsageError
from graphwright.files import Draft, check_path
from graphwright.files.paths import is_within, join, name_of
from graphwright.files.text import is_text
from graphwright.new.artifacts import artifact_of
from graphwright.new.spec import Spec
from graphwright.state import FileArtifact
from graphwright.toolchains.python.roles import is_test_module
from graphwright.toolchains.python.source import syntax_error
from graphwright.toolchains.registry import TOOLCHAINS

_CODE = re.compile(r"\.(?:py|go|rs|(?:test|spec)\.[cm]?[jt]sx?)$")
_LEFT_BY_FILE_MANAGERS = (".DS_Store", "Thumbs.db", "desktop.ini")
_PYTHON_NAME = "test_acceptance.py"
_OTHER_LANGUAGES = {
    "acceptance_test.go": r"^package \w+",
    "acceptance.rs": r"^\s*#\[(?:\w+::)?test\b",
    "acceptance.test.js": r"""^import\b.*['"]|^\} from ['"]|\brequire\(['"]""",
}


def load_tests(
    tests: str | Path | list[FileArtifact] | None, target: Path | None = None, strings_from: Path | None = None
) -> list[FileArtifact]:
    """Tests given as a `Path`, as files or as source text. They start in `tests/`, unless they are in `target`.

    A string may come from a service's caller, so it names a path only within `strings_from`.
    """
    if not tests:
        return []
    if isinstance(tests, list):
        files = [_given(file) for file in tests]
    elif isinstance(tests, Path):
        files = _read(tests.expanduser().resolve(), target)
    elif not isinstance(tests, str):
        raise UsageError("tests must be a path, source text or a list of files")
    elif is_source_text(tests):
        files = [FileArtifact(path=f"tests/{_name_for(tests)}", content=tests)]
    elif strings_from and (path := (strings_from / tests).resolve()).is_relative_to(strings_from.resolve()):
        files = _read(path, target)
    else:
        remedy = "pass a pathlib.Path, or allow a folder with build_graph(tests_from=...)"
        raise UsageError(f"tests is a string that holds no source text, and a string names no file here: {remedy}")
    for file in files:
        if "encoding" in file and _CODE.search(file["path"]):
            raise UsageError(f"your test file {file['path']} is not UTF-8 text")
        if file["path"].endswith(".py") and (error := syntax_error(file["content"])):
            raise UsageError(f"your test file {file['path']} is not valid Python: {error}")
    return files


def with_placed_tests(spec: Spec, authored: Files) -> Spec:
    placed = placed_tests({**spec.user_tests, **spec.test_data}, spec.with_files({}), authored)
    return replace(
        spec,
        user_tests={path: content for path, content in placed.items() if isinstance(content, str)},
        test_data={path: content for path, content in placed.items() if isinstance(content, bytes)},
    )


def placed_tests(tests: Mapping[str, str | bytes], existing: Tree, authored: Files) -> dict[str, str | bytes]:
    """The user's tests, each where its toolchain can run it in this project. Helpers and data go with their tests."""
    movable = [path for path in tests if path not in existing]
    if not movable:
        return dict(tests)
    texts = {path: content for path, content in tests.items() if isinstance(content, str)}
    project = existing.with_changes({path: text.encode() for path, text in {**authored, **texts}.items()})
    places = {
        path: toolchain.place_for_test(path, project, tests.keys())
        for toolchain in TOOLCHAINS
        for path in toolchain.test_files({path: texts[path] for path in movable if path in texts})
    }
    folders = {posixpath.dirname(path): posixpath.dirname(place) for path, place in places.items()}
    for path in set(movable) - places.keys():
        if (home := max((each for each in folders if is_within(path, each)), key=len, default=None)) is not None:
            places[path] = join(folders[home], posixpath.relpath(path, home or "."))
    placed = {places.get(path, path): text for path, text in tests.items()}
    return placed if len(placed) == len(tests) else dict(tests)  # no file may take another's place


def _name_for(text: str) -> str:
    """A file's name for tests that were given as text."""
    others = (name for name, sign in _OTHER_LANGUAGES.items() if re.search(sign, text, re.MULTILINE))
    return next(others, _PYTHON_NAME) if syntax_error(text) else _PYTHON_NAME


def _given(file: object) -> FileArtifact:
    match file:
        case {"path": str(path), "content": str(content), "encoding": "base64"}:
            try:
                return artifact_of(check_path(path), base64.b64decode(content, validate=True))
            except binascii.Error as error:
                raise UsageError(f"your test file {path} is not base64: {error}") from error
        case {"path": str(path), "content": str(content)}:
            return FileArtifact(path=check_path(path), content=content)
    raise UsageError('each of the test files must be {"path": text, "content": text}')


def _read(source: Path, target: Path | None) -> list[FileArtifact]:
    if os.path.isdir(source):  # noqa: PTH112  # unlike Path's, this takes any text
        root = source
        with Draft.take(source) as listing:  # leaves out secrets, caches and ignored files
            names = [name for name in listing.paths() if name_of(name) not in _LEFT_BY_FILE_MANAGERS]
            if target and root.is_relative_to(target.resolve()):  # its binaries are in place, whatever their size
                names = [name for name in names if _CODE.search(name) or is_text(listing.original(name) or b"")]
    elif os.path.isfile(source):  # noqa: PTH113
        root, names = source.parent, [source.name]
    else:
        raise UsageError(f"there is no test file or folder at {source}")
    if not names:
        raise UsageError(f"there are no tests in {source}")
    if len(names) > limits.CHANGED_FILES:
        raise LimitError(f"{source} holds {len(names):,} files, past the limit of {limits.CHANGED_FILES} a run")
    if target and root.is_relative_to(target.resolve()):
        return [_file(root / name, (root / name).relative_to(target.resolve()).as_posix()) for name in names]
    if root != source and source.suffix == ".py" and not is_test_module(source.name):
        return [_file(source, f"tests/test_{source.name}")]
    return [_file(root / name, f"tests/{name}") for name in names]


def _file(source: Path, path: str) -> FileArtifact:
    if source.stat().st_size > limits.TEXT_FILE_BYTES:
        raise LimitError(f"{source} is past the limit of {limits.TEXT_FILE_BYTES:,} bytes for a file")
    try:
        return artifact_of(check_path(path), source.read_bytes())
    except RefusedError as error:
        raise UsageError(f"{source} cannot be a test: {error}") from error


def is_source_text(tests: str) -> bool:
    return "\n" in tests.strip() or tests.startswith(("def ", "import ", "from "))
