"""What the tools take and give. The caller's model reads these descriptions."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from graphwright import limits
from graphwright.fix.state import FixStatus
from graphwright.state import Finding, Status, Usage

Command = Annotated[
    str | None, Field(pattern=r"\S", description="A shell command that must pass in the sandbox, such as 'npm test'.")
]
Seconds = Annotated[float, Field(ge=1, le=3600, description="Seconds for one run of the tests.")]


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid")

    folder: str = Field(".", description="The project's folder: the server's own, or one inside it.")
    check: Command = None


class CheckArguments(Arguments):
    timeout: Seconds = limits.TEST_RUN_SECONDS


class NewArguments(Arguments):
    requirement: str = Field("", description="What to build, in plain words. Only a template makes it optional.")
    template: str | None = Field(None, description="One of the templates that the server's instructions list.")
    data: dict[str, Any] = Field({}, description="The answers to the template's questions.")
    overwrite: bool = Field(False, description="Let existing files be replaced. Failing work replaces nothing.")
    dry_run: bool = Field(False, description="Write nothing, and keep the draft for `graphwright apply`.")


class FixArguments(Arguments):
    description: str = Field("", description="The bug, if no test shows it yet.")
    log: str = Field("", description="The text of a log that ends in the bug.")
    tests: list[str] = Field([], description="The ids of the only tests to fix.")
    only: list[str] = Field([], description="Globs for the only files that may change.")
    apply: bool = Field(False, description="Write the patch, as well as returning it.")
    timeout: Seconds = limits.TEST_RUN_SECONDS


class CheckOutcome(BaseModel):
    """One kind of check. A page's screenshot is left out: as text it would fill the caller's context."""

    name: str
    outcome: Literal["passed", "failed", "skipped"]
    summary: str
    passed: int = Field(description="How many tests passed.")
    findings: list[Finding]


class Result(BaseModel):
    version: Literal[1] = 1
    folder: str
    final_answer: str
    errors: list[str] = []
    seconds: float = 0


class CheckResult(Result):
    status: Status
    checks: list[CheckOutcome]
    recipes: list[dict[str, Any]] = Field(description="How each project in the folder is installed, tested and run.")


class RunResult(Result):
    run_id: str = Field(description="For `graphwright apply` and `graphwright undo`, run in `folder`.")
    written_files: list[str] = []
    usage: Usage


class NewResult(RunResult):
    status: Status
    checks: list[CheckOutcome] = []
    deleted_files: list[str] = []
    set_up: list[str] = []
    run_command: str = ""
    other_parts: list[list[str]] = []


class FixResult(RunResult):
    status: FixStatus
    patch: str = Field(description="A unified diff. Empty unless it was verified.")
    targets: list[str] = []
    flaky: list[str] = []
    still_failing: list[str] = []
