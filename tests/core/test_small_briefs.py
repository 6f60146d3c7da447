import pytest

from graphwright.chains.small.brief import Brief, sentences
from graphwright.chains.small.openings import for_source
from graphwright.chains.small.slips import without_slips
from graphwright.chains.small.styles import Style, conversation
from graphwright.chains.small.tests import outline_tests
from graphwright.checks.entry import find_entry
from graphwright.checks.source import syntax_error

SHARED = "A zoo. zoo/feed.py has ration(weight). It is 2% of it. `python -m zoo KG` prints that. Round it."
PLAN = ["zoo/feed.py", "zoo/__main__.py", "tests/test_zoo.py"]


def test_a_helper_is_asked_for_its_own_part_and_the_entry_for_all():
    assert Brief(SHARED, PLAN[0], PLAN).text == "A zoo. zoo/feed.py has ration(weight). It is 2% of it."
    assert Brief(SHARED, PLAN[1], PLAN).text == SHARED


def test_what_follows_a_list_of_files_is_not_a_helpers():
    brief = Brief("main.py serves what store.py holds. GET / lists it.", "store.py", ["store.py", "main.py"])
    assert brief.text == "main.py serves what store.py holds."


def test_a_helper_keeps_only_what_its_stated_names_need():
    needed = "def _share():\n    return 0.02\n\n\ndef ration(weight):\n    return weight * _share()\n"
    sample = f"{needed}\n\ndef report():\n    print(ration(1))\n"
    assert without_slips(sample, Brief(SHARED, PLAN[0], PLAN)) == needed
    assert without_slips(sample, Brief(SHARED, PLAN[1], PLAN)) == sample


def test_a_file_begins_by_importing_the_earlier_ones():
    opening = for_source(Brief(SHARED, PLAN[1], PLAN), {PLAN[0]: "def ration(weight): ...\ndef _own(): ...\n"})
    assert "from zoo.feed import ration\n" in opening.text


@pytest.mark.parametrize(
    ("requirement", "kind"),
    [
        ("a.py has half(n)", "functions"),
        ("a.py has a class Pen", "class"),
        ("`echo hi | python a.py` prints HI", "filter"),
        ("Run as `python a.py FILE`", "script"),
        ("A CLI with the subcommands up and down", "subcommands"),
        ("FastAPI: GET / says hello", "fastapi"),
        ("FastAPI: POST / takes a JSON body", "fastapi_body"),
        ("A Flask page", "flask"),
    ],
)
def test_each_kind_of_file_has_an_example_that_is_python(requirement, kind):
    assert Brief(requirement, "a.py", ["a.py"]).kind == kind
    _, _, example, _ = conversation(Style(kind), requirement)
    assert syntax_error(example.text.removeprefix("```python").removesuffix("```")) is None


def test_a_request_is_begun_as_its_route_needs():
    views = {'get("/a")': "", 'route("/b")': "request.args", 'route("/c", methods=["PUT"])': "request.json"}
    code = "app = Flask(__name__)\n" + "".join(f"@app.{at}\ndef v():\n    return {use}\n" for at, use in views.items())
    _, outlines = outline_tests("A Flask app", {"app.py": code}, find_entry({"app.py": code}))
    starts = [outline.lines[0].removeprefix("response = client.") for outline in outlines]
    assert starts == ['get("/a")', 'get("/b?', 'put("/c", json={"']


def test_a_function_stated_after_a_list_of_files_reaches_the_helper():
    requirement = "Write calc.py and main.py. add(a, b) returns the sum."
    assert Brief(requirement, "calc.py", ["calc.py", "main.py"]).text == requirement


@pytest.mark.parametrize("mention", ["and save(path: str)", "and a function `save`", ". main.py asks. save(path) too"])
def test_a_helper_keeps_a_function_that_is_named_in_any_way(mention):
    sample = "def load(path): ...\ndef save(path): ...\n"
    brief = Brief(f"store.py has load(path) {mention}", "store.py", ["store.py", "main.py"])
    assert without_slips(sample, brief) == sample


@pytest.mark.parametrize("plan", [["text-utils.py", "main.py"], ["tools/util.py", "tools/run.py"]])
def test_no_import_is_forced_that_cannot_work(plan):
    brief = Brief(f"`python {plan[1]} WORD` shouts", plan[1], plan)
    assert "shout" not in for_source(brief, {plan[0]: "def shout(word): ...\n"}).text


def test_sentences_keep_quoted_text_whole():
    assert sentences('Rules:\n1. Print "Done. Bye".\n2. Run `a; b`.') == ["Rules:", 'Print "Done. Bye"', "Run `a; b`"]
