"""What goes into the graph and what comes out. Plain JSON types only, so that any checkpointer can hold them."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict  # pydantic, which draws the graph's schemas, needs this one before Python 3.12

Status = Literal["verified", "unverified", "failing", "aborted"]

EXIT_CODES: dict[Status, int] = {"verified": 0, "unverified": 0, "failing": 1, "aborted": 3}


class FileArtifact(TypedDict):
    """One file. The path is relative to the project and uses forward slashes."""

    path: str
    content: str
    # Only among the user's tests, and in the result of a run with no workspace:
    encoding: NotRequired[Literal["base64"]]
    executable: NotRequired[bool]


class Usage(TypedDict):
    """What the model was asked to do."""

    calls: int
    input_tokens: int
    output_tokens: int


def add_usage(usage: Usage, more: Usage, times: int = 1) -> Usage:
    return Usage(
        calls=usage["calls"] + times * more["calls"],
        input_tokens=usage["input_tokens"] + times * more["input_tokens"],
        output_tokens=usage["output_tokens"] + times * more["output_tokens"],
    )


def no_usage() -> Usage:
    return Usage(calls=0, input_tokens=0, output_tokens=0)


def tokens(usage: Usage) -> int:
    return usage["input_tokens"] + usage["output_tokens"]


def usage_line(usage: Usage) -> str:
    calls = f"{usage['calls']:,} model call{'' if usage['calls'] == 1 else 's'}"
    return f"{calls}, {usage['input_tokens']:,} tokens in, {usage['output_tokens']:,} out"


class Finding(TypedDict):
    """One thing that a check found wrong."""

    path: str  # the file at fault, or "" when no single file is
    message: str
    test: NotRequired[str]  # pytest's node id
    package: NotRequired[str]  # a name that nobody vouched for


# What a check that did not come to a result means for the run:
#   "proof": the run cannot be `verified`;
#   "doubt": nor may it replace a file;
#   "machine": the same, because this machine lacks a sandbox or a program.
Gap = Literal["proof", "doubt", "machine"]


class Check(TypedDict):
    """The result of one kind of check."""

    name: str
    outcome: Literal["passed", "failed", "skipped"]
    summary: str
    passed: int  # how many tests, for a check that runs some
    findings: list[Finding]
    gap: NotRequired[Gap]
    screenshot: NotRequired[str]  # of a page, as a `data:` URL
    addresses: NotRequired[dict[str, str]]  # where each command that started a server was seen to answer


class Baseline(TypedDict):
    """What a folder's own tests and checks gave before a change."""

    passed: list[str]
    failed: list[str]
    unrun: list[str]
    findings: list[str]


class _AnyJob(TypedDict):
    project: NotRequired[str | None]  # a subfolder of the workspace to use as the target
    tests: NotRequired[str | list[FileArtifact] | None]  # the user's own: a path, their source text, or the files


class Job(_AnyJob):
    """The graph's input."""

    requirement: str


class TemplateJob(_AnyJob):
    """The input of a graph that has a template."""

    requirement: NotRequired[str]
    data: NotRequired[dict[str, Any] | None]  # the answers to the template's questions


class ToolState(TypedDict, total=False):
    """The graph's output."""

    requirement: str
    project: str | None
    files_to_write: list[FileArtifact]
    template_files: list[str]  # with a workspace, `files_to_write` holds only those of them that the model changed
    deleted_files: list[str]  # or moved away
    written_files: list[str]
    errors: list[str]
    final_answer: str
    status: Status
    checks: list[Check]
    usage: Usage
    cost: float | None  # None where no prices were given
    seconds: float
    run_id: str
    folder: str
    set_up: list[str]  # the commands that come before `run_command`
    run_command: str
    other_parts: list[list[str]]  # of a mixed project: the commands that set up and start each, in a shell of its own


class DraftJob(Job):
    """A job that may be a second go at the same folder, as a batch's is."""

    replaces: NotRequired[dict[str, str]]  # earlier output, by digest: it may be replaced or removed while unedited
    journal: NotRequired[str]  # a folder where finished replies outlive a crash
    rendered: NotRequired[dict[str, Any] | None]  # a template's files to start from, as `Rendered.to_json` gives them


class PlannedFile(TypedDict):
    path: str
    purpose: str
    signatures: list[str]  # what other files may rely on


class Declarations(TypedDict, total=False):
    """What a plan says besides its files."""

    conventions: list[str]  # what all of its files must agree on
    packages: list[str]
    prepare: list[str]
    test: str
    run: str
    examples: list[list[str]]  # those of the requirement that bind: the file, the input and the result of each
    new_behaviour: str  # of a change; empty if it only reshapes code
    delete: list[str]
    move: list[list[str]]  # the old and the new path of each


NextStep = Literal["repair", "vouch", "referee", "done"]


class RunState(ToolState, total=False):
    """All that the nodes pass to each other. No draft outlives a node, so a run resumes from this alone."""

    tests: str | list[FileArtifact] | None
    replaces: dict[str, str]
    journal: str
    data: dict[str, Any] | None
    rendered: dict[str, Any] | None  # a template's files, for a draft that travels or has no workspace
    rendered_digest: str  # of those that wait in the workspace's history instead
    started: float
    planner_usage: Usage  # the part of `usage` that a separate planner took
    existing: list[str]  # the user's files in the target, and the template's
    plan: list[PlannedFile]  # empty where the model gave its files in one reply
    declared: Declarations
    user_tests: list[FileArtifact]
    baseline: dict[str, str | None]  # the digest that each file had when the run first saw it
    candidate: list[FileArtifact]  # the attempt to verify next; `files_to_write` is the best so far
    candidate_notes: list[str]  # for the report, if the candidate is kept
    unwritten: dict[str, str]  # planned files for which no reply was usable, and why
    derived: list[str]  # those of `files_to_write` that we make afresh for each attempt
    before: Baseline | None
    before_template: Baseline | None  # what was wrong with the user's project before a template was laid over it
    next_step: NextStep
    asked_to_drop: list[str]  # packages that nobody vouched for
    allowed: list[str]  # and those that the user then vouched for
    ruling: list[str] | None  # the tests that the referee left out, and why; None until it is asked
    in_doubt: bool  # whether it may be the code, and not those tests, that is wrong
    agreeing: int  # other samples that fail the same tests as the best, with the same values
    attempts: int
    setback: str  # why the last attempt was turned down
    stop_reason: str
    approved: bool
    kept: bool  # whether `graphwright apply` has a draft to write
