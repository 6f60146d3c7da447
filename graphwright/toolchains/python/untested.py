"""The lines that no test runs. A small model writes few tests, and much wrong code passes them."""

import json
import shlex

from graphwright.checks import results
from graphwright.phrases import name_some
from graphwright.state import Check
from graphwright.toolchains.base import Site
from graphwright.toolchains.python import roles

PACKAGE = "coverage"
_TOLERATED_LINES = 4  # a guard or two; to ask for every line withholds the word from most right code too
_SETTINGS = """[run]
source = .
patch = subprocess
data_file = ${TMPDIR}/lines
[report]
include_namespace_packages = true
exclude_lines = if __name__ == .__main__.:\\s+(import uvicorn\\s+)?\\w+\\.run\\(
"""
_SCRIPT = """export COVERAGE_RCFILE="$TMPDIR/settings" && cat > "$COVERAGE_RCFILE" &&
python -P -m coverage run -m pytest -c /dev/null --rootdir=. --confcutdir="$PWD" -pno:cacheprovider \\
  -o pythonpath="$PWD" {tests} >&2 &&
python -P -m coverage combine -q && python -P -m coverage json -q -o - --include={sources}"""


async def untested_lines(site: Site) -> Check:
    """A gap is no fault. It calls for no repair, and only withholds `verified`."""
    files = site.part.files
    sources = [path for path in roles.sources(files) if not site.part.is_users(path)]
    tests = shlex.join(f"./{test}" for test in roles.test_modules(files))
    outcome = await site.setup.sandbox.run(
        ["/bin/sh", "-c", _SCRIPT.format(tests=tests, sources=shlex.quote(",".join(sources)))],
        cwd=site.cwd,
        environment=site.environment,
        variables={**site.variables, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONPATH": str(site.cwd / "src")},
        stdin=_SETTINGS,
    )
    try:
        measured = json.loads(outcome.stdout)["files"]
        gaps = [f"{path}:{line}" for path, file in measured.items() for line in file["missing_lines"]]
        is_thin = any(3 * len(file["missing_lines"]) > len(file["executed_lines"]) for file in measured.values())
    except (ValueError, LookupError, TypeError, AttributeError):
        return results.skipped(results.COVERAGE, "it could not be measured", "proof")
    if is_thin or len(gaps) > _TOLERATED_LINES:
        return results.skipped(results.COVERAGE, f"no test runs {name_some(gaps)}", "proof")
    return results.result(
        results.COVERAGE, [], f"no test runs {name_some(gaps)}" if gaps else "the tests run every line"
    )
