"""The guarded tools, for Python and as LangChain tools."""

from graphwright.tools.file_tools import FileTools
from graphwright.tools.workspace_tools import WorkspaceTools

__all__ = ["FileTools", "WorkspaceTools"]
