import ipaddress
import os
import re
import signal
import socket

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and so would the programs that tests start and then interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="a skipped test fails: for CI, where nothing is missing")


def pytest_make_parametrize_id(val, argname):
    """Archives hold the time they were made, and xdist stops if two workers name a test differently."""
    return argname if isinstance(val, bytes) else None


def pytest_terminal_summary(terminalreporter, config):
    """With several workers, pytest says nothing of the tests that a marker leaves out."""
    markers = dict(line.split(": ", 1) for line in config.getini("markers") if ": " in line)
    for name in re.findall(r"\bnot (\w+)", config.option.markexpr):
        if name in markers:
            terminalreporter.write_line(f"Not run: -m {name} ({markers[name]})")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and not hasattr(report, "wasxfail") and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"--no-skips: {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session", autouse=True)
def apart_from_the_user(request, tmp_path_factory):
    """No real provider, tracing service or cache, for the tests and for the programs that they start."""
    cache = tmp_path_factory.getbasetemp().parent / "cache-of-graphwright-tests"  # one for all xdist workers
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("OPENAI_", "LANGSMITH_", "LANGCHAIN_", "GRAPHWRIGHT_")):
                patch.delenv(name)
        patch.setenv("GRAPHWRIGHT_CACHE_DIR", str(cache / "graphwright"))
        patch.setenv("XDG_CACHE_HOME", str(cache))
        patch.setenv("HF_HOME", str(cache / "huggingface"))
        patch.setenv("PYTHONPATH", str(request.config.rootpath))  # requirements.txt does not install the package
        yield


@pytest.fixture(autouse=True)
def loopback_only(request, monkeypatch):
    """A test that connects to another host fails. Only uv, in a process of its own, reaches the package index."""
    refused = []
    connect = socket.socket.connect

    def guarded(self, address):
        is_tcp = self.family in (socket.AF_INET, socket.AF_INET6) and self.type == socket.SOCK_STREAM
        if is_tcp and address[0] != "localhost" and not ipaddress.ip_address(address[0]).is_loopback:
            refused.append(address)
            raise ConnectionRefusedError(f"tests may not reach {address}")
        return connect(self, address)

    if not request.node.get_closest_marker("embedded"):
        monkeypatch.setattr(socket.socket, "connect", guarded)
    yield
    assert not refused


@pytest.fixture
def ws(tmp_path):
    folder = tmp_path / "ws"
    folder.mkdir()
    return folder
