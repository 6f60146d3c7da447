"""Time, memory and output are capped, and nothing outlives a run."""

import asyncio
import os
import subprocess
import sys
import tempfile
import time
import uuid

import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphwright import limits
from graphwright.sandbox import clip, process
from graphwright.sandbox.output import Capture
from tests.sandbox.helpers import processes_with, run


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    folder = tmp_path / "scratch"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def stray(word, then):
    """Starts a sleeping child with no parent, in a session of its own."""
    return ["sh", "-c", f"(setsid sh -c ': > up; sleep 60; :' {word} &); until [ -e up ]; do sleep 0.01; done; {then}"]


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_nothing_outlives_a_run(each_sandbox, ws, scratch):
    word = uuid.uuid4().hex
    outcome = run(each_sandbox, stray(word, "mkdir -p $HOME/a/b; chmod 0 $HOME/a"), ws)
    assert (outcome.exit_code, outcome.timed_out) == (0, False)
    assert not processes_with(word) and not list(scratch.iterdir())


def test_endless_output_ends_on_time_and_is_clipped(each_sandbox, ws):
    word = uuid.uuid4().hex
    outcome = run(each_sandbox, stray(word, "trap '' TERM; yes"), ws, seconds=0.2)
    assert outcome.timed_out and outcome.exit_code != 0 and "time limit" in outcome.stderr
    assert len(outcome.stdout) < 70_000 and not processes_with(word)


def test_nothing_outlives_a_cancellation(each_sandbox, ws, scratch):
    word = uuid.uuid4().hex

    async def cancel():
        task = asyncio.create_task(each_sandbox.run(stray(word, "sleep 60"), cwd=ws))
        await asyncio.to_thread(wait_until, (ws / "up").exists)
        assert processes_with(word)
        task.cancel()
        await asyncio.wait([task])
        return task.cancelled()

    assert asyncio.run(cancel())
    assert not processes_with(word) and not list(scratch.iterdir()) and each_sandbox.slots.in_use == 0


def test_nothing_outlives_our_own_death(isolating, ws, scratch):
    word = uuid.uuid4().hex
    script = (
        "import asyncio, pathlib, sys; from graphwright.sandbox import choose_sandbox;"
        "asyncio.run(choose_sandbox(sys.argv[1]).run(sys.argv[3:], cwd=pathlib.Path(sys.argv[2])))"
    )
    command = [sys.executable, "-c", script, isolating.name, ws, *stray(word, "sleep 60")]
    with subprocess.Popen(command, env={**os.environ, "TMPDIR": str(scratch)}) as ours:
        wait_until((ws / "up").exists)
        ours.kill()
    wait_until(lambda: not processes_with(word) and not list(scratch.iterdir()))


def test_memory_is_capped_across_processes(each_sandbox, environment, ws, monkeypatch):
    monkeypatch.setattr(limits, "TEST_RUN_BYTES", 64 * 1024**2)
    hogs = "import os, time; os.fork(); held = b'x' * 40_000_000; time.sleep(60)"
    outcome = run(each_sandbox, ["python", "-S", "-c", hogs], ws, environment=environment)
    assert outcome.stopped == "stopped at the memory limit of 64 MB" and not outcome.timed_out


def test_reserved_and_shared_memory_do_not_count(sandbox, environment, ws, monkeypatch):
    monkeypatch.setattr(limits, "TEST_RUN_BYTES", 64 * 1024**2)
    script = (
        "import mmap, os, time; reserved = mmap.mmap(-1, 2**30, mmap.MAP_PRIVATE); held = b'x' * 30_000_000;"
        "os.fork(); os.fork(); time.sleep(0.25)"
    )
    assert run(sandbox, ["python", "-S", "-c", script], ws, environment=environment).exit_code == 0


def test_processes_and_file_sizes_are_capped(sandbox, ws, monkeypatch):
    monkeypatch.setattr(process, "PROCESSES", 8)
    assert "8 processes" in run(sandbox, ["sh", "-c", "for i in $(seq 12); do sleep 60 & done; wait"], ws).stopped
    assert run(sandbox, ["truncate", "-s", "3G", "sparse"], ws).exit_code != 0


def test_reading_standard_input_ends_at_once(each_sandbox, ws):
    outcome = run(each_sandbox, ["cat"], ws)
    assert (outcome.exit_code, outcome.stdout) == (0, "")


@given(st.text(max_size=300), st.integers(0, 200))
def test_clip_keeps_to_its_size(text, characters):
    clipped = clip(text, characters)
    assert len(clipped) <= characters
    assert clipped == text or len(text) > characters


def test_long_output_keeps_head_tail_and_a_count():
    assert clip("a" * 500 + "z" * 500, 40) == "aaaa\n[... 992 characters cut ...]\nzzzz"
    capture = Capture()
    for chunk in (b"head\xff", *[b"x" * 10_000] * 100, b"tail"):
        capture.add(chunk)
    text = capture.text()
    assert text.startswith("head\ufffd") and text.endswith("tail") and "936,009 bytes cut" in text
