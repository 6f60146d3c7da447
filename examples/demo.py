"""What the examples share: a model that needs no key, and a folder to work in."""

import asyncio
import inspect
import tempfile
from collections.abc import Callable
from pathlib import Path

from graphwright import FileArtifact
from graphwright.testing import ScriptedModel

REQUIREMENT = "A function that greets a person by name"


def project(greeting: str = "Hello") -> list[FileArtifact]:
    code = f'def greet(name):\n    return f"{greeting}, {{name}}!"\n'
    test = f'from greet import greet\n\n\ndef test_greet():\n    assert greet("Ada") == "{greeting}, Ada!"\n'
    return [{"path": "greet.py", "content": code}, {"path": "tests/test_greet.py", "content": test}]


def greeter(greeting: str = "Hello") -> ScriptedModel:
    """Answers every call with the finished project. A real program passes its own chat model in its place."""
    return ScriptedModel(respond=lambda _: project(greeting))


def run(main: Callable[[Path], object]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        if inspect.iscoroutine(result := main(Path(folder))):
            asyncio.run(result)
