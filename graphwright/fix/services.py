"""What the fix graph's nodes work with. None of it is part of the graph's state."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from graphwright.errors import UsageError
from graphwright.files import Workspace
from graphwright.fix.packages import Vouch
from graphwright.models import Gateway
from graphwright.sandbox import Sandbox
from graphwright.toolchains.base import Setup
from graphwright.toolchains.packages import Trust
from graphwright.toolchains.python.users_environment import users_python


@dataclass(frozen=True)
class FixServices:
    gateway: Gateway
    workspace: Workspace
    sandbox: Sandbox
    apply: bool
    python: str | Path | None
    check: str | None
    only: Sequence[str]
    timeout: float
    allow_packages: Sequence[str]
    vouch: Vouch | None

    def setup(self, description: str) -> Setup:
        """The description is the user's word for a package that it names. A log is nobody's."""
        if self.python and not (Path(self.python).exists() or shutil.which(self.python)):
            raise UsageError(f"No Python interpreter at {self.python}")
        root = self.workspace.root.resolve()
        python = users_python(root, self.python, or_active=True)
        # A test that reproduces a bug is written for pytest, whatever the project's own runner.
        extra = () if python else ("pytest",)
        trust = Trust(description, self.allow_packages)
        return Setup(self.sandbox, root, trust, python, extra, self.timeout)
