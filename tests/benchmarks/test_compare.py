import asyncio
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from benchmarks import compare, contenders, results, score, task_sets
from benchmarks.attempt import attempt
from benchmarks.contenders import Contender
from benchmarks.loopback import listen, serving
from benchmarks.paced_server import INSTANT, PacedServer
from benchmarks.results import Result
from graphwright.sandbox import existing_environment

[TASK] = task_sets.load(ids=["slugify"])
NO_NAMESPACES = subprocess.run("bwrap --unshare-all --ro-bind / / true", shell=True, capture_output=True).returncode
PEER = """
import json, os, socket, sys, urllib.request
body = json.dumps({"messages": [{"role": "user", "content": sys.argv[1]}]}).encode()
reply = json.load(urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body))
open("slug.py", "w").write(reply["choices"][0]["message"]["content"])
print(json.dumps({"interfaces": [name for _, name in socket.if_nameindex()], "tasks": os.listdir(sys.argv[2])}))
"""


@pytest.fixture(autouse=True)
def no_install(monkeypatch):
    monkeypatch.setattr(score, "build_environment", lambda _, source: existing_environment(Path(sys.executable)))


def test_the_sets_share_no_task():
    tasks = [task for name in ("core", "tuning", "fresh", "reserve", "third") for task in task_sets.load(name)]
    assert len({task.id for task in tasks}) == len({task.requirement for task in tasks}) == 131


@pytest.mark.parametrize(
    ("files", "works"),
    [
        (TASK.reference, True),
        ({}, False),
        ({"slug.py": "import os\nos._exit(0)\n"}, False),
        ({"slug.py": "import pytest\ndef slugify(text): pytest.skip()\n"}, False),
        ({"slug.py": "slugify = str.lower\n", "pytest.ini": "[pytest]\naddopts = --collect-only\n"}, False),
    ],
)
def test_only_a_project_that_passes_every_test_works(files, works):
    verdict = asyncio.run(score.score_files(TASK, files))
    assert verdict.works == works
    assert bool(verdict.reason) != works


@pytest.mark.skipif(NO_NAMESPACES, reason="needs bubblewrap")
def test_a_peer_is_isolated_counted_scored_and_not_run_twice(tmp_path, capsys):
    (tmp_path / "peer.py").write_text(PEER)
    server = PacedServer(lambda _: TASK.reference["slug.py"], INSTANT)
    peer = f"peer={sys.executable} {tmp_path}/peer.py {{requirement}} {task_sets.FOLDER}"

    async def run():
        async with serving(server.app, listen()) as url:
            arguments = [str(tmp_path / "out"), "--id", TASK.id, "--tool", peer, "--server", url]
            for _ in range(2):
                await asyncio.to_thread(compare.main, arguments)

    asyncio.run(run())
    folder = tmp_path / "out" / "peer" / TASK.id
    result = results.load(folder)
    assert (result.works, result.output_tokens, server.calls) == (True, server.output_tokens, 1)
    assert json.loads((folder / "stdout.txt").read_text()) == {"interfaces": ["lo"], "tasks": []}
    assert capsys.readouterr().out.count("| peer | small | 1 of 1 |") == 2


def test_the_time_limit_ends_a_tool(tmp_path):
    sleeper = Contender("sleeper", ("sleep", "600"), isolated=False)
    assert asyncio.run(attempt(sleeper, "", tmp_path, PacedServer(str).app, "model", 0.1)).exit_code is None


def test_a_requirement_is_one_argument_and_is_not_filled_in():
    tool = contenders.find("echo=echo --say={requirement} {folder}", None)
    assert tool.arguments(requirement="GET /{folder} $x", folder="f")[1:] == ["--say=GET /{folder} $x", "f"]


def test_failures_are_charged_to_the_projects_that_work():
    good = Result("tool", "a", "small", True, "", "verified", False, 1, 0, 100, 10)
    wrong = replace(good, works=False, output_tokens=500)
    late = replace(good, works=False, status="no report", timed_out=True, seconds=240)
    row = results.summary([good, good, wrong, late]).splitlines()[-1]
    assert row == "| tool | small | 2 of 4 | 3 | 1 | 1 | 800 | 270 | 400 | 135 |"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["--id", "nope"], "nope"), (["--tool", "aider"], "--peers"), (["--tool", "x=echo"], "{requirement}")],
)
def test_a_bad_selection_is_named(tmp_path, capsys, arguments, cause):
    with pytest.raises(SystemExit, match="2"):
        compare.main([str(tmp_path), *arguments])
    assert cause in capsys.readouterr().err.splitlines()[-1]
