import pytest

from graphwright.fix import first_run


@pytest.fixture(autouse=True)
def no_reruns(monkeypatch):
    """Each rerun starts pytest again, so only the tests about flakiness pay for them."""
    monkeypatch.setattr(first_run, "RERUNS", 0)


@pytest.fixture(autouse=True)
def no_active_environment(monkeypatch):
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    monkeypatch.delenv("CONDA_PREFIX", raising=False)
