"""A model that answers `make WORD` with a project about that word, and ways to run the command."""

import json
import re
import subprocess
import sys
import time

import pytest

from graphwright.cli import main
from graphwright.testing import ScriptedModel
from tests.mock_server import prompt_of

TESTS = "from app import WORD\n\n\ndef test_word():\n    assert WORD == {!r}\n"


def word_in(prompt):
    return re.search(r"\bmake (\w+)", prompt)[1]


def project(word):
    return [{"path": "app.py", "content": f'WORD = "{word}"\n'}, {"path": f"{word}.txt", "content": f"{word}\n"}]


def word_of(body):
    return word_in(prompt_of(body))


def serve_project(body):
    return project(word_of(body))


def word_model(answer=project):
    """`asked(model)` lists the words that it was asked for."""
    return ScriptedModel(respond=lambda messages: answer(word_in(messages[-1].text)))


def asked(model):
    return sorted(word_in(messages[-1].text) for messages in model.requests)


def named(*words):
    return [{"name": word, "requirement": f"make {word}"} for word in words]


def statuses(result):
    return {job["name"]: job["status"] for job in result.jobs()}


def write_jobs(folder, rows):
    path = folder / "jobs.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def use_server(monkeypatch, server):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", server.settings.api_key)
    monkeypatch.setenv("GRAPHWRIGHT_MODEL", "mock")


def command(home, *arguments):
    """Run `graphwright batch` in this process, and give its exit code."""
    with pytest.raises(SystemExit) as ended:
        main(["batch", *map(str, arguments)], home)
    return ended.value.code


def start_command(home, *arguments):
    line = [sys.executable, "-m", "graphwright", "batch", *map(str, arguments)]
    return subprocess.Popen(line, cwd=home, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
