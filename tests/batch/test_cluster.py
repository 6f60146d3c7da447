import asyncio
import json
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import pytest

from graphwright.batch import arun_batch, run_batch
from graphwright.errors import MachineError
from graphwright.settings import Settings
from tests.batch.support import TESTS, faulty_drafting, named, serve_project, statuses, use_server, wait_until, word_of
from tests.mock_server import STALL, MockServer
from tests.templates.support import PNG, copier_template

distributed = pytest.importorskip("distributed")


@contextmanager
def worker(address, folder, server, key):
    """A worker process with a folder and a key of its own."""
    folder.mkdir()
    (folder / ".env").write_text(f"OPENAI_API_KEY={key}\nOPENAI_BASE_URL={server.url}\n")
    options = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--no-nanny"]
    line = [sys.executable, "-m", "dask", "worker", address, *options, "--nthreads", "1", "--local-directory", folder]
    with subprocess.Popen(line, cwd=folder, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def small_cluster():
    loopback = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    return distributed.LocalCluster(n_workers=1, processes=False, protocol="tcp://", host="127.0.0.1", **loopback)


def test_a_batch_outlives_a_killed_worker(tmp_path, ws):
    words = [f"w{number}" for number in range(12)]
    (tmp_path / "suite").mkdir()
    (tmp_path / "suite/test_word.py").write_text(TESTS.format("w0"))
    rows = named(*words)
    rows[0]["tests"] = tmp_path / "suite"
    workers, doomed_calls = {}, []

    def respond(body):
        with server.lock:
            index = next(n for n, request in enumerate(server.requests) if request is body)
        if server.headers[index]["authorization"].endswith("doomed"):
            doomed_calls.append(word_of(body))
            workers["doomed"].kill()
            return STALL
        wait_until(lambda: doomed_calls)
        return STALL if word_of(body) == "stall" else serve_project(body)

    async def cancel_while_stalled():
        batch = asyncio.ensure_future(arun_batch(named("stall"), ws, **options))
        await asyncio.to_thread(wait_until, lambda: word_of(server.requests[-1]) == "stall")
        batch.cancel()
        await asyncio.wait([batch])
        deadline = time.monotonic() + 60
        async with distributed.Client(options["scheduler"], asynchronous=True, set_as_default=False) as client:
            while any((await client.run(lambda dask_worker: len(dask_worker.active_keys))).values()):
                assert time.monotonic() < deadline, "the worker went on with a job that nobody waits for"
                await asyncio.sleep(0.05)

    with ExitStack() as stack:
        server = stack.enter_context(MockServer(respond))
        cluster = stack.enter_context(
            distributed.LocalCluster(
                n_workers=0,
                host="127.0.0.1",
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            )
        )
        for name in ("doomed", "steady"):
            workers[name] = stack.enter_context(
                worker(cluster.scheduler_address, tmp_path / name, server, f"sk-{name}")
            )
        wait_until(lambda: len(cluster.scheduler.workers) == 2)
        options = {"scheduler": cluster.scheduler_address, "settings": Settings("mock", "sk-driver"), "sandbox": "none"}
        result = run_batch(rows, ws, **options)
        assert statuses(result) == dict.fromkeys(words, "unverified") | {"w0": "verified"}
        assert (result.spent["calls"], workers["doomed"].wait()) == (12, -9)

        rows[1]["requirement"] = "make other"
        assert run_batch(rows, ws, **options).spent["calls"] == 1

        capped = run_batch(named("one", "two"), ws, max_tokens=10, **options)
        assert (capped.spent["calls"], capped.counts["pending"]) == (1, 1)

        asyncio.run(cancel_while_stalled())
    assert {headers["authorization"] for headers in server.headers} == {"Bearer sk-doomed", "Bearer sk-steady"}
    assert {path.name for path in (ws / "w1").iterdir()} == {"app.py", "other.txt"}
    assert (ws / "w0/tests/test_word.py").exists()
    assert not list((tmp_path / "steady").rglob("app.py"))


@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="only Python 3.11 can deadlock in sys._current_frames")
def test_a_workers_profiler_does_not_sample_the_jobs(ws, monkeypatch):
    with MockServer(serve_project) as server, small_cluster() as cluster:
        use_server(monkeypatch, server)
        profiler = cluster.workers[0].periodic_callbacks["profile"]
        assert profiler.is_running()
        run_batch(named("a"), ws, scheduler=cluster.scheduler_address, verify=False)
        assert not profiler.is_running()


def test_a_fault_on_a_worker_stops_the_batch_and_its_replies_come_home(ws, monkeypatch):
    with (
        MockServer(serve_project) as server,
        small_cluster() as cluster,
    ):
        use_server(monkeypatch, server)
        options = {"scheduler": cluster.scheduler_address, "verify": False}
        with faulty_drafting(MachineError("the index is down")), pytest.raises(MachineError, match="worker: the index"):
            run_batch(named("a"), ws, **options)
        assert json.loads((ws / "results.json").read_text())["counts"]["pending"] == 1
        assert statuses(run_batch(named("a"), ws, **options)) == {"a": "unverified"}
    assert len(server.requests) == 1


def test_workers_start_from_the_template_and_a_roll_out_needs_none_of_them(tmp_path, ws, monkeypatch):
    rows = [{"name": "a", "requirement": "make a", "port": 81}]
    source = copier_template(tmp_path / "t", {"port": 80}, {"port.txt.jinja": "{{ port }}", "logo.png": PNG})
    with MockServer(serve_project) as server, small_cluster() as cluster:
        use_server(monkeypatch, server)
        options = {"scheduler": cluster.scheduler_address, "verify": False, "template": source}
        run_batch(rows, ws, **options)
    assert "port.txt" in json.dumps(server.requests[0])
    assert [(ws / "a" / name).read_bytes() for name in ("a.txt", "port.txt", "logo.png")] == [b"a\n", b"81", PNG]

    run_batch([rows[0] | {"port": 82}], ws, **options)
    assert (ws / "a/port.txt").read_text() == "82"


def test_workers_use_a_planner_by_its_name(ws, monkeypatch):
    replies = {"strong": '{"files": [["note.txt"]]}', "mock": "```\ntext\n```"}
    with MockServer(lambda body: replies[body["model"]]) as server, small_cluster() as cluster:
        use_server(monkeypatch, server)
        options = {"planner": "strong", "prices": (0, 0), "planner_prices": (1, 1), "verify": False}
        result = run_batch(named("a"), ws, scheduler=cluster.scheduler_address, **options)
    assert [body["model"] for body in server.requests] == ["strong", "mock"]
    assert result.spent["calls"] == 2
    assert result.cost == result.spent_cost > 0
