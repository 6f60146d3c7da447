"""What goes into the graph and what comes out. Plain JSON types only, so that any checkpointer can hold them."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict  # pydantic, which draws the graph's schemas, needs this one before Python 3.12

Status = Literal["verified", "unverified", "failing", "aborted"]

EXIT_CODES: dict[Status, int] = {"verified": 0, "unverified": 0, "failing": 1, "aborted": 3}


class FileArtifact(TypedDict):
    """One text file. The path is relative to the project and uses forward slashes."""

    path: str
    content: str


class Usage(TypedDict):
    """What the model was asked to do."""

    calls: int
    input_tokens: int
    output_tokens: int


class Finding(TypedDict):
    """One thing that a check found wrong."""

    path: str  # the file at fault, or "" when no single file is
    message: str
    test: NotRequired[str]  # pytest's node id


class Check(TypedDict):
    """The result of one kind of check."""

    name: str
    outcome: Literal["passed", "failed", "skipped"]
    summary: str
    findings: list[Finding]


class Job(TypedDict):
    """The graph's input."""

    requirement: str
    project: NotRequired[str | None]  # a subfolder of the workspace to use as the target
    tests: NotRequired[str | None]  # the user's acceptance tests: the path of a file or folder, or their source text


class ToolState(Job, total=False):
    """The graph's output."""

    files_to_write: list[FileArtifact]
    written_files: list[str]
    errors: list[str]
    final_answer: str
    status: Status
    checks: list[Check]
    usage: Usage
    seconds: float
    run_id: str
    folder: str
    run_command: str
