"""Progress events, which the graphs deliver to `stream(..., stream_mode="custom")`."""

from typing import Literal

from typing_extensions import TypedDict  # so that a host's pydantic models can hold these before Python 3.12


class NoticeEvent(TypedDict):
    """Something the user should know, such as which model runs."""

    type: Literal["notice"]
    message: str


class FileEvent(TypedDict):
    """A file moved on by one stage."""

    type: Literal["file"]
    path: str
    stage: Literal["planned", "generating", "generated", "repairing", "mended", "written"]


class CheckEvent(TypedDict):
    """A check started or ended."""

    type: Literal["check"]
    name: str
    outcome: Literal["running", "passed", "failed", "skipped"]
    summary: str


Event = NoticeEvent | FileEvent | CheckEvent


class ApprovalRequest(TypedDict):
    """The value of the interrupt that asks whether existing files may change."""

    paths: list[str]
    diff: str
