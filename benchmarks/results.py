"""The record of a comparison: one file for each tool and task, and the table made from them."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from graphwright.errors import UsageError

VERSION = 1
FILE = "result.json"


@dataclass(frozen=True)
class Result:
    tool: str
    task: str
    tier: str
    works: bool
    reason: str
    status: str | None  # the tool's own claim, if it makes one
    timed_out: bool
    calls: int
    input_tokens: int
    output_tokens: int
    seconds: float

    def save(self, folder: Path) -> None:
        partial = folder / f"{FILE}.part"
        partial.write_text(json.dumps({"version": VERSION, **asdict(self)}, indent=2), encoding="utf-8")
        partial.replace(folder / FILE)


def load(folder: Path) -> Result | None:
    if not (folder / FILE).exists():
        return None
    fields = json.loads((folder / FILE).read_text(encoding="utf-8"))
    if (version := fields.pop("version")) > VERSION:
        raise UsageError(f"{folder / FILE} has version {version}; this benchmark reads up to {VERSION}")
    return Result(**fields)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A Markdown table."""
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in [header, ["---"] * len(header), *rows])


def summary(results: Iterable[Result]) -> str:
    """One row for each tool and tier. The cost of failed projects is charged to those that work."""
    groups: dict[tuple[str, str], list[Result]] = defaultdict(list)
    for result in results:
        groups[result.tool, result.tier].append(result)
    header = [
        "Tool", "Tier", "Work", "`verified`", "Wrongly `verified`", "Out of time", "Output tokens", "Seconds",
        "Tokens per working project", "Seconds per working project",
    ]  # fmt: skip
    return table(header, ([*key, *_figures(group)] for key, group in sorted(groups.items())))


def _figures(results: list[Result]) -> list[object]:
    working = sum(result.works for result in results)
    verified = [result for result in results if result.status == "verified"]
    claims = [len(verified), sum(not result.works for result in verified)]
    costs = [sum(result.output_tokens for result in results), sum(result.seconds for result in results)]
    return [
        f"{working} of {len(results)}",
        *(claims if any(result.status for result in results) else ["-", "-"]),
        sum(result.timed_out for result in results),
        *(f"{cost:,.0f}" for cost in costs),
        *(f"{cost / working:,.0f}" if working else "-" for cost in costs),
    ]
