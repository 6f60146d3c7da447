"""Running untrusted code: isolation, limits, and the Python environments that it runs in."""

from graphwright.sandbox.backends import choose_sandbox
from graphwright.sandbox.base import Sandbox
from graphwright.sandbox.environments import InstallError, build_environment
from graphwright.sandbox.interpreters import Environment, existing_environment, project_python
from graphwright.sandbox.output import clip
from graphwright.sandbox.process import Outcome

__all__ = [
    "Environment",
    "InstallError",
    "Outcome",
    "Sandbox",
    "build_environment",
    "choose_sandbox",
    "clip",
    "existing_environment",
    "project_python",
]
