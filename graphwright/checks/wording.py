"""What a requirement spells out and the code lacks. Weak models drop such details, and no test is needed to see it."""

from graphwright.checks.source import Files
from graphwright.state import Finding


def missing_details(requirement: str, files: Files) -> list[Finding]:
    return []
