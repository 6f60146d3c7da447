import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from graphwright.errors import UsageError
from graphwright.files import Workspace
from graphwright.fix import memory as module
from graphwright.fix.memory import Memory
from graphwright.fix.summary import markdown

HOSTILE = ["`", "```", "\n", "\r", "<b>", "@all", "/merge", "# x", '"', "*", " NEAR(", " OR ", "time:", "\0", "\ud800"]
TEXT = st.lists(st.sampled_from(HOSTILE), min_size=1).map("".join)


@pytest.fixture
def memory(ws):
    Workspace(ws).prepare()
    return Memory(Workspace(ws))


def test_only_a_similar_failure_gets_an_example(memory):
    memory.remember("tests/test_calc.py::test_add: assert -1 == 5", "sum diff", ["a"])
    memory.remember(
        "tests/test_mail.py::test_send: KeyError: 'recipient' missing from the envelope", "mail diff", ["b"]
    )
    assert [fix.diff for fix in memory.similar("tests/test_calc.py::test_add: assert 6 == 5")] == ["sum diff"]
    assert memory.similar("tests/test_dates.py::test_leap_year: assert False") == []


def test_a_fix_is_stored_once_and_the_oldest_go(memory, monkeypatch):
    monkeypatch.setattr(module, "KEPT_FIXES", 2)
    for diff in ("a", "b", "c", "c"):
        memory.remember("symptom", diff, [])
    assert [fix.diff for fix in memory.fixes()] == ["c", "b"]


def test_no_text_is_read_as_a_query(memory):
    memory.remember("needle \ud800", "diff", [])

    @given(TEXT)
    def search(text):
        assert len(memory.search(f"{text} needle")) == 1

    search()


def test_a_stored_memory_of_version_1_is_searched_and_added_to(memory):
    with closing(sqlite3.connect(memory.path)) as database:
        database.executescript(Path(__file__).with_name("memory_version_1.sql").read_text())
    memory.remember("another symptom", "another diff", [])
    (fix,) = memory.similar("test_calc.py::test_add: assert 6 == 5")
    assert (fix.id, fix.diff, fix.tests) == (1, "-    return a - b\n+    return a + b\n", ["test_calc.py::test_add"])
    assert len(memory.fixes()) == 2


def test_a_newer_or_damaged_file_is_named_and_can_be_cleared(memory):
    with closing(sqlite3.connect(memory.path)) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(UsageError, match="version 99"):
        memory.fixes()
    memory.path.write_text("not a database " * 20)
    with pytest.raises(UsageError, match="memory clear"):
        memory.fixes()
    memory.clear()
    assert memory.fixes() == []


@given(TEXT)
def test_no_text_is_read_as_markdown(text):
    def outside_code(text):
        result = dict.fromkeys(("final_answer", "description", "patch"), text)
        result |= {key: [text] for key in ("targets", "flaky", "still_failing", "unrun")}
        result |= {
            "status": "verified",
            "attempts": [{"outcome": "fixed", "reason": text}],
            "seconds": 1,
            "test_seconds": 1,
        }
        page = markdown({**result, "usage": {"calls": 1, "input_tokens": 1, "output_tokens": 1}})
        return [token.content for token in MarkdownIt().parse(page.encode().decode()) if token.type != "fence"]

    assert outside_code(text) == outside_code("plain")


def test_no_part_of_the_summary_holds_a_secret():
    said = "cannot reach db://me:hun@ter22@host"
    result = {key: [said] for key in ("targets", "flaky", "still_failing", "unrun")}
    result |= {"status": "failing", "final_answer": said, "description": said, "patch": "", "attempts": []}
    result |= {"seconds": 1, "test_seconds": 1, "usage": {"calls": 1, "input_tokens": 1, "output_tokens": 1}}
    page = markdown(result)
    assert "db://me:[redacted]@host" in page and "hun" not in page and "ter22" not in page
