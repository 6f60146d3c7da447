import asyncio

from graphwright.errors import MachineError
from graphwright.toolchains.packages import Trust
from graphwright.toolchains.python import environments, warming


def test_only_vouched_for_packages_are_fetched_early_and_a_failure_is_left_for_later(monkeypatch):
    asked = []

    async def build(requirements, _):
        asked.extend(requirements)
        raise MachineError("the index is down")

    async def write():
        async with warming.warming(
            ["flask>=3", "invented-zq", "acme", "rich @ https://x.invalid/a"], Trust("", ["acme"])
        ):
            while not asked:
                await asyncio.sleep(0)

    monkeypatch.setattr(environments, "build_environment", build)
    monkeypatch.setattr(warming, "PATIENCE_SECONDS", 0)
    asyncio.run(write())
    assert asked == ["flask>=3", "acme", "pytest"]
