import asyncio
import re

import pytest

from graphwright.new.small.test_writing import filled_in
from graphwright.new.small.tests import outline_tests
from graphwright.toolchains.python.entry import find_entry


def outlined(requirement, files):
    return outline_tests(requirement, files, find_entry(files), "tests/test_it.py")


def starts(outline):
    return [line if isinstance(line, str) else line.start for line in outline.lines]


def test_a_request_is_begun_as_its_route_needs():
    views = {'get("/a")': "", 'route("/b")': "request.args", 'route("/c", methods=["PUT"])': "request.json"}
    code = "app = Flask(__name__)\n" + "".join(f"@app.{at}\ndef v():\n    return {use}\n" for at, use in views.items())
    tests = outlined("A Flask app", {"app.py": code}).tests
    assert [starts(test)[0].removeprefix("response = client.") for test in tests] == [
        'get("/a")',
        'get("/b?',
        'put("/c", json={"',
    ]


@pytest.mark.parametrize(("requirement", "lines"), [("A greeting in Flask", 2), ('GET / gives {"a": 1}', 3)])
def test_an_answer_that_the_requirement_leaves_open_is_not_guessed(requirement, lines):
    code = "app = Flask(__name__)\n@app.get('/')\ndef v():\n    return {}\n"
    assert len(outlined(requirement, {"app.py": code}).tests[0].lines) == lines


def test_a_change_is_read_back_and_a_stated_error_is_asked_for():
    code = "app = Flask(__name__)\n@app.get('/a')\ndef v(): ...\n@app.put('/a')\ndef w(): ...\n"
    requirement = "PUT /a stores JSON, of up to 400 characters. An empty one gets a 409. GET /a gives it."
    _, change, error = outlined(requirement, {"app.py": code}).tests
    assert starts(change)[-1].startswith('assert client.get("/a").text != before')
    assert (error.claim, starts(error)[1]) == ("An empty one gets a 409", "assert response.status_code == 409")


@pytest.mark.parametrize(("status", "is_guessed"), [(" 201", True), (" 404", False)])
def test_the_body_of_an_error_is_not_guessed(status, is_guessed):
    async def go_on(opening):
        return {"/": '1")', "status_code ==": status}.get(re.search(r"(/|\w+ ==)$", opening.text)[0], " {}")

    outlines = outlined("It gives JSON", {"app.py": "app = Flask(__name__)\n@app.get('/<a>')\ndef v(a): ...\n"})
    assert ("response.json" in asyncio.run(filled_in(outlines, go_on))) == is_guessed


def test_a_function_with_many_results_gets_more_tests():
    code = "def size(n):\n" + "".join(f"    if n < {n}:\n        return {n}\n" for n in range(3))
    assert len(outlined("size(n) in size.py", {"size.py": code}).tests) == 3


@pytest.mark.parametrize(
    ("claim", "first_line"),
    [("write() raises ValueError when it is dry", "pen = Pen"), ("No ink is a ValueError", "with pytest.raises")],
)
def test_an_error_that_names_no_method_is_expected_of_the_constructor(claim, first_line):
    files = {"pen.py": "class Pen:\n    def write(self): ...\n"}
    assert starts(outlined(f"A class Pen(ink). {claim}.", files).tests[1])[0].startswith(first_line)


def test_a_script_and_the_library_under_it_are_both_tested():
    files = {"feed.py": "def ration(path): ...\n", "zoo.py": "print(1)\n"}
    outlines = outlined("feed.py has ration(path). Run `python zoo.py FILE`.", files)
    assert "from feed import ration" in outlines.heading
    assert [starts(test)[1] for test in outlines.tests] == ["assert ration(file", 'result = run("python zoo.py']
