import asyncio
import json

import pytest
from langchain_core.messages import HumanMessage

from graphwright.editing.asking import ask_for
from graphwright.editing.looking import Looking, read_looks
from graphwright.editing.replies import UnusableReply
from graphwright.editing.symbols import find_symbol
from graphwright.models import Request, open_gateway
from graphwright.testing import ScriptedModel
from tests.fix.support import edit, whole

CORE = """RATES = {
    "eu": 20,
}


class Parameter:
    @final
    def handle(self):
        return "first"


class Other:
    def handle(self):
        return "second"
"""
FILES = {
    "pkg/core.py": CORE,
    "pkg/newer.py": "class Box[T]:\n    def get(\n        self,\n    ) -> T:\n        return 1\n\n    x = 2\n",
    "web/cart.js": "export class Cart {\n  total(items) {\n    return 0;\n  }\n}\nconst TAX = 1;\n",
    "shop.go": "func (c *Cart) Sum() int {\n\treturn 0\n}\n\nvar x = 1\n",
    "big.py": "".join(f"def f{n}():\n    return {n}\n" for n in range(400)),
}


def converse(replies, read=str, **budget):
    model = ScriptedModel(replies=replies)
    looking = Looking(open_gateway(model).session(), FILES, **budget)
    answer = asyncio.run(ask_for(looking, Request([HumanMessage("Mend it.")]), read))
    return answer, [request[-1].text for request in model.requests]


@pytest.mark.parametrize(
    ("symbol", "lines"),
    [
        ("Parameter.handle", [(7, 9)]),
        ("pkg.core.Other.handle()", [(13, 14)]),
        ("Subclass.handle", [(7, 9), (13, 14)]),
        ("RATES", [(1, 3)]),
        ("Box.get", [(2, 5)]),
        ("Cart.total", [(2, 4)]),
        ("Cart.Sum", [(1, 3)]),
        ("?", []),
    ],
)
def test_a_symbol_is_found_with_its_extent(symbol, lines):
    assert [(unit.start, unit.end) for unit in find_symbol(FILES, symbol)] == lines


@pytest.mark.parametrize(
    ("look", "seen", "unseen"),
    [
        ("I need more.\nLOOK symbol `Parameter.handle`", '"first"', '"second"'),
        ("```\nLOOK file core.py:1-3\n```", '"eu": 20', '"first"'),
        ("LOOK search SECOND", 'pkg/core.py:14: return "second"', '"first"'),
        ("LOOK search T", "TAX", "total"),
        ("LOOK file pkg/", "core.py, newer.py", "cart.js"),
        ("LOOK file ../../etc/passwd", "no such file", "root:"),
    ],
)
def test_the_model_gets_what_it_asks_for(look, seen, unseen):
    answer, prompts = converse([look, "done"])
    assert answer == "done"
    assert seen in prompts[1]
    assert unseen not in prompts[1]


@pytest.mark.parametrize(
    "reply",
    [json.dumps(whole("LOOK file a\n")), edit("a", "LOOK file a"), "notes.txt\n```\nUsage:\nLOOK file a\n```", "Look."],
)
def test_an_answer_asks_for_nothing(reply):
    assert read_looks(reply) == []


def test_a_long_file_is_cut_to_the_budget_and_outlined():
    _, prompts = converse(["LOOK file big.py", "done"], characters=2000)
    assert len(prompts[1]) < len(prompts[0]) + 2200
    assert "-800 are left out" in prompts[1]
    assert "201: f100" in prompts[1]


def test_a_look_past_the_budget_is_never_taken_for_the_answer():
    with pytest.raises(UnusableReply, match="no look is left"):
        converse(["LOOK symbol RATES"] * 4, rounds=1)


def test_what_was_seen_stays_for_the_next_try():
    def read(text):
        if text == "bad":
            raise UnusableReply("no")
        return text

    answer, prompts = converse(["LOOK symbol RATES", "bad", "good"], read)
    assert answer == "good"
    assert '"eu": 20' in prompts[2]


@pytest.mark.parametrize("reply", ["1. LOOK file a.py", "**LOOK** FILE `a.py`", "LOOK file a.py (for its imports)"])
def test_a_look_may_be_decorated(reply):
    assert read_looks(reply) == [("file", "a.py")]
