"""What a project is held to."""

from dataclasses import dataclass, field
from pathlib import Path

from graphwright.checks.source import Files


@dataclass(frozen=True)
class Spec:
    requirement: str
    guidance: str = ""  # a skill's instructions
    user_tests: Files = field(default_factory=dict)
    command: str | None = None  # the user's `--check`
    target: Path | None = None  # the user's folder, whose installed packages that command may read
    existing: tuple[str, ...] = ()  # the files already in the target
    own_requirements: str = ""  # the `requirements.txt` among them
    scaffold: bool = True  # whether to add a README and `__init__.py` files

    @property
    def user_text(self) -> str:
        return f"{self.requirement}\n{self.guidance}"
