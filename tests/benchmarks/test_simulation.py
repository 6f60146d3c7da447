import asyncio
import json

import pytest

from benchmarks import task_sets
from benchmarks.loopback import listen, serving
from benchmarks.one_shot import generate
from benchmarks.paced_server import INSTANT, MODEL, PACED, PacedServer, count_tokens
from benchmarks.replay import Replay, UnknownRequest
from benchmarks.signatures import public_signatures
from graphwright import build_graph

[TASK] = task_sets.load(ids=["issue-tracker"])


def test_both_sides_get_the_reference_and_pay_for_all_of_it(tmp_path, monkeypatch):
    baseline, ours = (PacedServer(Replay([TASK]), INSTANT) for _ in range(2))
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    monkeypatch.setenv("OPENAI_MODEL", MODEL)
    monkeypatch.chdir(tmp_path)

    async def run():
        async with serving(baseline.app, listen()) as url:
            monkeypatch.setenv("OPENAI_BASE_URL", url)
            await asyncio.to_thread(generate, TASK.requirement, tmp_path / "baseline")
        async with serving(ours.app, listen()) as url:
            monkeypatch.setenv("OPENAI_BASE_URL", url)
            return await build_graph(MODEL, tmp_path / "ours", verify=False).ainvoke({"requirement": TASK.requirement})

    result = asyncio.run(run())
    code = {path: text for path, text in TASK.reference.items() if path.endswith(".py")}
    for side in ("baseline", "ours"):
        assert {path: (tmp_path / side / path).read_text() for path in code} == code
    bodies = sum(map(count_tokens, code.values()))
    assert baseline.output_tokens > bodies
    assert ours.output_tokens > bodies + count_tokens(json.dumps(Replay([]).plan(TASK.reference)))
    assert ours.output_tokens == result["usage"]["output_tokens"]


def test_a_request_with_no_recorded_answer_is_refused():
    with pytest.raises(UnknownRequest):
        Replay([TASK])({"messages": [{"content": TASK.requirement}, {"content": "Rewrite tracker/cli.py in full."}]})


def test_the_pace():
    assert (PACED.seconds(1), PACED.seconds(61), INSTANT.seconds(1000)) == (0.5, 1.5, 0)


def test_a_plan_lists_every_public_name_with_types_and_errors():
    source = """
LIMIT = 3
def _hidden(): ...
class Box(Base):
    def __init__(self, size: int):
        self.size, self._items = size, []
    def put(self, item) -> None:
        raise OverflowError("full")
    def take(self, item, size: float):
        return item
"""
    assert public_signatures(source, {}, lambda _: True) == [
        "LIMIT: object",
        "class Box(Base): __init__(size: int); put(item: object) raises OverflowError; "
        "take(item, size: float) -> object; size: object",
    ]
