"""The guarded workspace: safe paths, drafts, transactions and their history. Sync, and light to import."""

from graphwright.files.audit import redact
from graphwright.files.change import Change, digest
from graphwright.files.draft import Draft
from graphwright.files.folder import Folder
from graphwright.files.history import RunRecord
from graphwright.files.paths import check_path, find_clashes, is_protected, safe_path
from graphwright.files.planning import ApprovalError
from graphwright.files.run import Run
from graphwright.files.text import decode_text, encode_text
from graphwright.files.workspace import Workspace

__all__ = [
    "ApprovalError",
    "Change",
    "Draft",
    "Folder",
    "Run",
    "RunRecord",
    "Workspace",
    "check_path",
    "decode_text",
    "digest",
    "encode_text",
    "find_clashes",
    "is_protected",
    "redact",
    "safe_path",
]
