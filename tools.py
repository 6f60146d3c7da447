"""The guarded file tools, bound to this checkout's `workspace/`."""

from pathlib import Path

from graphwright import files
from graphwright.tools import WorkspaceTools

WORKSPACE = Path(__file__).parent / "workspace"


def safe_path(path: str) -> Path:
    """Where a relative path lies in the workspace. Raises a `ValueError` if it leads out or is protected."""
    return files.safe_path(WORKSPACE, path)


def write_file(path: str, content: str, overwrite: bool = False) -> str:
    return WorkspaceTools(WORKSPACE).write_file(path, content, overwrite)


def read_file(path: str) -> str:
    return WorkspaceTools(WORKSPACE).read_file(path)


def list_files() -> list[str]:
    return [path for path in WorkspaceTools(WORKSPACE).list_files() if path != ".gitkeep"]
