import pytest

from graphwright.chains.small.brief import Brief
from graphwright.chains.small.openings import for_source
from graphwright.chains.small.slips import without_slips
from graphwright.chains.small.styles import STYLES, conversation
from graphwright.chains.small.tests import outline_tests
from graphwright.checks.entry import find_entry
from graphwright.checks.source import syntax_error
from graphwright.checks.wording import missing_details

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
    _, _, example, _ = conversation(STYLES[0], kind, requirement)
    assert syntax_error(example.text.removeprefix("```python").removesuffix("```")) is None


def test_a_request_is_begun_as_its_route_needs():
    views = {'get("/a")': "", 'route("/b")': "request.args", 'route("/c", methods=["PUT"])': "request.json"}
    code = "app = Flask(__name__)\n" + "".join(f"@app.{at}\ndef v():\n    return {use}\n" for at, use in views.items())
    _, outlines = outline_tests("A Flask app", {"app.py": code}, find_entry({"app.py": code}))
    starts = [outline.lines[0].removeprefix("response = client.") for outline in outlines]
    assert starts == ['get("/a")', 'get("/b?', 'put("/c", json={"']


@pytest.mark.parametrize(
    ("code", "faults"),
    [("def __init__(self, ink, cap=1): ...", 0), ("def __init__(self, colour): ...", 1)],
)
def test_parameters_must_be_the_stated_ones(code, faults):
    assert len(missing_details("Pen(ink) writes.", {"pen.py": f"class Pen:\n    {code}\n"})) == faults
