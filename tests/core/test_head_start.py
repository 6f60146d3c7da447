import asyncio
import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk

from graphwright import build_graph
from graphwright.new.plans import plan_so_far
from graphwright.testing import ScriptedModel
from tests.core.projects import on_disk

ROWS = [["store.py", "storage", "load() -> list[str]"], ["main.py", "the entry"], ["view.py", "text", "show() -> str"]]
PLAN = json.dumps({"files": ROWS, "run": ""})
HALF = PLAN.index('"view.py')


class SlowPlanner(ScriptedModel):
    """Sends each plan in `plans` in two parts, and between them waits for a body to be asked for."""

    plans: list
    asked_mid_plan: list = []  # noqa: RUF012
    called_off: list = []  # noqa: RUF012
    hangs: bool = False
    patience_seconds: float = 30

    async def _astream(self, messages, *_, **__):
        if "<plan>" in messages[0].text:
            body = await self._answer_async(messages)
            yield ChatGenerationChunk(message=AIMessageChunk(body.text, response_metadata={"finish_reason": "stop"}))
            return
        text, asked = self.plans.pop(0), len(self.requests)
        yield ChatGenerationChunk(message=AIMessageChunk(text[:HALF]))
        with suppress(TimeoutError):
            async with asyncio.timeout(self.patience_seconds):
                while len(self.requests) == asked:
                    await asyncio.sleep(0.01)
        await asyncio.sleep(0.05)  # for a body that should not have begun to show itself
        self.asked_mid_plan += [request[-1].text.split()[-1] for request in self.requests]
        yield ChatGenerationChunk(message=AIMessageChunk(text[HALF:], response_metadata={"finish_reason": "stop"}))

    async def _answer_async(self, messages):
        self.requests.append(messages)
        try:
            await asyncio.sleep(60 if self.hangs else 0)
        except asyncio.CancelledError:
            self.called_off.append(messages[-1].text.split()[-1])
            raise
        plan = messages[0].text.partition("<plan>")[2]
        return AIMessageChunk(f"```\nSEEN = {[word for word in plan.split() if '.py' in word or '()' in word]}\n```")


def run(ws, model):
    return build_graph(model, ws, verify=False).invoke({"requirement": "A viewer."})


def test_a_file_with_signatures_begins_mid_plan_and_the_others_see_all_of_it(ws):
    model = SlowPlanner(plans=[PLAN])
    assert run(ws, model)["usage"]["calls"] == 4
    assert model.asked_mid_plan == ["store.py"]
    files = on_disk(ws)
    assert "view.py" not in files["store.py"]
    assert "view.py" in files["main.py"]


def test_a_body_begun_for_a_failed_plan_is_not_used(ws):
    run(ws, SlowPlanner(plans=[PLAN[:-5], PLAN.replace("load()", "read()")]))
    assert "read()" in on_disk(ws)["store.py"]


def test_no_body_begins_before_the_manifests_that_settle_its_imports(ws):
    rows = [
        ["store.ts", "storage", "load(): string[]"],
        ["main.ts", "the entry"],
        ["view.py", ""],
        ["tsconfig.json", ""],
    ]
    model = SlowPlanner(plans=[json.dumps({"files": rows})], patience_seconds=0.2)
    run(ws, model)
    first, *others = model.requests
    assert (model.asked_mid_plan, first[-1].text) == ([], "Write tsconfig.json")
    assert all('<file path="tsconfig.json">' in request[0].text for request in others)


def test_a_body_begun_before_the_conventions_came_is_asked_for_again(ws):
    model = SlowPlanner(plans=[json.dumps({"files": ROWS, "conventions": ["dates are ISO strings"]})])
    run(ws, model)
    asked = [request[0].text for request in model.requests if request[-1].text.endswith("store.py")]
    assert ["ISO strings" in text for text in asked] == [False, True]


def test_no_call_outlives_a_plan_that_fails(ws):
    model = SlowPlanner(plans=[PLAN[:-5]] * 3, hangs=True)
    assert run(ws, model)["status"] == "aborted"
    assert model.called_off == ["store.py"] * len(model.requests) != []


@pytest.mark.parametrize("name", ["view.py", "store.py"])
def test_a_conflict_costs_no_body(ws, name):
    ws.mkdir(exist_ok=True)
    (ws / name).write_text("mine")
    result = run(ws, ScriptedModel(replies=[PLAN]))
    assert (result["status"], result["usage"]["calls"]) == ("aborted", 1)


@given(st.lists(st.lists(st.text(min_size=1), max_size=3), min_size=1, max_size=4), st.sampled_from(["", "```json\n"]))
def test_each_part_of_a_plan_gives_only_finished_rows_and_never_fewer_than_before(rows, fence):
    plan = json.dumps({"files": [[f"m{number}.py", *row] for number, row in enumerate(rows)], "run": ""})
    text = f"{fence}{plan}\n{fence[:3]}"
    whole = [
        dict(zip(("path", "purpose"), [f"m{n}.py", *row, ""], strict=False), signatures=row[1:])
        for n, row in enumerate(rows)
    ]
    parts = [plan_so_far(text[:end]).files for end in range(len(text) + 1)]
    assert all(part == whole[: len(part)] for part in parts)
    assert sorted(parts, key=len) == parts
    assert parts[-1] == whole[:-1]
