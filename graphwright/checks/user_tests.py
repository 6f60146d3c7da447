"""The user's own acceptance tests, as files of the project."""

import os
from pathlib import Path

from graphwright import limits
from graphwright.checks.source import syntax_error
from graphwright.errors import LimitError, RefusedError, UsageError
from graphwright.files import Draft, check_path
from graphwright.state import FileArtifact


def load_tests(
    tests: str | Path | list[FileArtifact] | None, folder: Path = Path(), target: Path | None = None
) -> list[FileArtifact]:
    """Read tests given as a path (from `folder`) or as source text. They go in `tests/`, unless already in `target`."""
    if not tests:
        return []
    if isinstance(tests, list):
        files = [_given(file) for file in tests]
    elif not isinstance(tests, str | Path):
        raise UsageError("tests must be a path, source text or a list of files")
    elif isinstance(tests, str) and ("\n" in tests.strip() or tests.startswith(("def ", "import ", "from "))):
        files = [FileArtifact(path="tests/test_acceptance.py", content=tests)]
    else:
        files = _read((folder / Path(tests).expanduser()).resolve(), target)
    for file in files:
        if file["path"].endswith(".py") and (error := syntax_error(file["content"])):
            raise UsageError(f"your test file {file['path']} is not valid Python: {error}")
    return files


def _given(file: object) -> FileArtifact:
    match file:
        case {"path": str(path), "content": str(content)}:
            return FileArtifact(path=check_path(path), content=content)
    raise UsageError('each of the test files must be {"path": text, "content": text}')


def _read(source: Path, target: Path | None) -> list[FileArtifact]:
    if os.path.isdir(source):  # noqa: PTH112  # unlike Path's, this takes any text
        root = source
        with Draft.take(source) as listing:  # leaves out secrets, caches and ignored files
            names = listing.paths()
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
        raise LimitError(f"{source} is past the limit of {limits.TEXT_FILE_BYTES:,} bytes for a text file")
    try:
        return FileArtifact(path=check_path(path), content=source.read_bytes().decode())
    except UnicodeDecodeError as error:
        raise UsageError(f"{source} is not UTF-8 text, as tests and their data must be") from error
    except RefusedError as error:
        raise UsageError(f"{source} cannot be a test: {error}") from error


def is_test_module(path: str) -> bool:
    """Whether pytest would collect a file."""
    name = path.rpartition("/")[2]
    return name.endswith("_test.py") or (name.startswith(("test_", "tests.")) and name.endswith(".py"))
