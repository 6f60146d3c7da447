"""What is written really works: the commands of its README are run here."""

import socket
import subprocess
import time

import httpx
import pytest

from graphwright.checks.doubtful_tests import set_aside
from tests.core.projects import GOOD, RIGHT, TEST, generate, planner, readme_command, script, shell, user_variables

SCRIPT = "import sys\n\nif __name__ == '__main__':\n    print(int(sys.argv[1]) * 2)\n"
MAIN = (
    "import argparse\n\nfrom .calc import add\n\nargparse.ArgumentParser(description=str(add(20, 22))).parse_args()\n"
)
FASTAPI = "from fastapi import FastAPI\n\napp = FastAPI()\n\n\n@app.get('/')\ndef home():\n    return {'ok': 1}\n"
FLASK = """from flask import Flask


def create_app():
    app = Flask(__name__)
    app.get("/")(lambda: {"ok": 1})
    return app
"""


@pytest.mark.parametrize(
    ("files", "requirement", "output"),
    [
        ({"calc.py": f'"""Try print(add(1, 2))."""\n{RIGHT}'}, "A library", "add(a, b)"),
        ({"double.py": SCRIPT}, "`python double.py 21` prints `42`.", "42"),
        ({"kit/calc.py": RIGHT, "kit/__main__.py": MAIN}, "A package", "42"),
    ],
    ids=["library", "script", "package"],
)
def test_the_run_command_works(ws, files, requirement, output):
    result = generate(ws, planner(files), requirement, verify=False)
    assert readme_command(ws, "Run") == result["run_command"]
    assert output in shell(result["run_command"], ws)


def test_a_src_layout_is_verified_and_both_commands_work(ws):
    files = {"src/__init__.py": "", "src/kit/calc.py": RIGHT, "src/kit/__main__.py": SCRIPT}
    result = generate(ws, planner(files), "`python -m kit 21` prints `42`. add(1, 2) is 3.")
    assert result["final_answer"].startswith("verified: stated examples: 2 passed")
    assert shell(readme_command(ws, "Run"), ws) == "42\n"
    assert "2 passed" in shell(readme_command(ws, "Test"), ws)


@pytest.mark.parametrize(
    ("code", "packages"), [(FASTAPI, {"fastapi", "uvicorn"}), (FLASK, {"flask"})], ids=["fastapi", "flask"]
)
def test_a_web_application_is_verified_and_answers(ws, code, packages):
    result = generate(ws, planner({"main.py": code}), 'main.py and requirements.txt. GET / returns {"ok": 1}.')
    assert (result["status"], result["usage"]["calls"]) == ("verified", 2)
    assert packages <= set((ws / "requirements.txt").read_text().split())
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    command = f"exec {readme_command(ws, 'Run')} --port {port}"
    with (
        subprocess.Popen(command, shell=True, cwd=ws, env=user_variables()) as server,
        httpx.Client(trust_env=False) as client,
    ):
        try:
            while server.poll() is None and not _listens(port):
                time.sleep(0.05)
            assert client.get(f"http://127.0.0.1:{port}/").json() == {"ok": 1}
        finally:
            server.kill()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_failing_model_tests_ship_as_xfail_and_the_suite_passes(ws):
    many = "".join(f"\n\ndef test_{number}():\n    assert add(1, 1) == 3\n" for number in range(22))
    kinds = """
import unittest
from pytest import mark


@mark.parametrize("a", [0, 1])
def test_cases(a):
    assert add(a, 0) == 0


def test_fixture(missing): ...


class Sums(unittest.TestCase):
    def test_method(self):
        self.assertEqual(add(1, 1), 3)
"""
    files = GOOD | {"tests/test_calc.py": TEST + many + kinds, "tests/test_broken.py": "import nowhere\n"}
    result = generate(ws, planner(files))
    assert (result["status"], len(result["errors"])) == ("unverified", 26)
    assert "marked xfail" in result["final_answer"]
    assert "1 passed, 25 xfailed, 1 xpassed" in shell(readme_command(ws, "Test"), ws)


def test_model_tests_that_end_the_run_are_left_out_with_their_fixtures(ws):
    result = generate(ws, script(GOOD | {"tests/conftest.py": "raise RuntimeError\n"}, "UNCHANGED"))
    assert (result["status"], result["written_files"]) == ("unverified", ["calc.py"])


def test_a_test_that_hangs_ships_unrun():
    finding = {"path": "", "test": "tests/test_calc.py::test_add", "message": "Timeout: past 10 s"}
    assert "run=False)\ndef test_add" in set_aside(GOOD, [finding], ())["tests/test_calc.py"]
