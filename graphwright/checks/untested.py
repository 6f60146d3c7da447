"""The lines that no test runs. A small model writes few tests, and much wrong code passes them."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel, ValidationError

from graphwright.checks import verdict
from graphwright.phrases import name_some
from graphwright.sandbox import Environment, Sandbox
from graphwright.state import Check

PACKAGE = "coverage"
_SETTINGS = """[run]
source = .
patch = subprocess
data_file = ${TMPDIR}/lines
[report]
include_namespace_packages = true
exclude_lines = if __name__ == .__main__.:\\s+(import uvicorn\\s+)?\\w+\\.run\\(
"""
_SCRIPT = """export COVERAGE_RCFILE="$TMPDIR/settings" && cat > "$COVERAGE_RCFILE" &&
python -P -m coverage run -m pytest -c /dev/null --rootdir=. -pno:cacheprovider -o pythonpath="$PWD" {tests} >&2 &&
python -P -m coverage combine -q && python -P -m coverage json -q -o - --include={sources}"""


class _File(BaseModel):
    missing_lines: list[int]


class _Report(BaseModel):
    files: dict[str, _File]


async def untested_lines(
    sandbox: Sandbox, environment: Environment, root: Path, sources: Sequence[str], tests: Sequence[str]
) -> Check:
    """A gap is no fault, so it leaves this check skipped: it calls for no repair, and only withholds `verified`."""
    script = _SCRIPT.format(tests=shlex.join(f"./{test}" for test in tests), sources=shlex.quote(",".join(sources)))
    outcome = await sandbox.run(
        ["/bin/sh", "-c", script],
        cwd=root,
        environment=environment,
        variables={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONPATH": str(root / "src")},
        stdin=_SETTINGS,
    )
    try:
        files = _Report.model_validate_json(outcome.stdout).files
    except ValidationError:
        return verdict.skipped(verdict.COVERAGE, "it could not be measured")
    gaps = [f"{path}:{line}" for path, file in files.items() for line in file.missing_lines]
    if gaps:
        return verdict.skipped(verdict.COVERAGE, f"no test runs {name_some(gaps)}")
    return verdict.result(verdict.COVERAGE, [], "the tests run every line")
