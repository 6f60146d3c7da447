import pytest

from benchmarks.crash_recovery import without_waiting


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(request):
    if "real_sync" in request.fixturenames:
        yield
        return
    with without_waiting():
        yield


@pytest.fixture
def real_sync():
    """For a test that should wait for the disk as users do."""
