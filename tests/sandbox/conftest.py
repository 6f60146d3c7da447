import asyncio
import sys
from pathlib import Path

import pytest

from graphwright.errors import UsageError
from graphwright.sandbox import choose_sandbox, existing_environment


def backend(name):
    try:
        return choose_sandbox(name)
    except UsageError as error:
        pytest.skip(str(error))


@pytest.fixture(params=["bubblewrap", "nono"])
def isolating(request):
    return backend(request.param)


@pytest.fixture(params=["bubblewrap", "nono", "none"])
def each_sandbox(request):
    return backend(request.param)


@pytest.fixture
def sandbox():
    return choose_sandbox() or choose_sandbox("none")


@pytest.fixture(scope="session")
def environment():
    return asyncio.run(existing_environment(Path(sys.executable)))
