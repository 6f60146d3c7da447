import re

import pytest

from graphwright import build_graph
from graphwright.chains.small.layout import planned_paths
from graphwright.chains.small.slips import without_slips
from graphwright.checks.spec import Spec
from graphwright.checks.wording import missing_details
from graphwright.models import open_gateway
from graphwright.testing import ScriptedModel
from tests.core.projects import check, shell
from tests.mock_server import LLAMA_CPP, Answer, MockServer, prompt_of

REQUIREMENT = "Write ops.py with double(n) and negate(n). double(4) returns 8."
RIGHT = "def double(n):\n    return n * 2\n\n\ndef negate(n):\n    return -n\n"
WRONG = RIGHT.replace("n * 2", "n + 2")
OPS = {
    "def double(n):": " return n * 2",
    "def negate(n):": " return -n",
    "assert double": "(1) == 2",
    "assert negate": "(1) == -1",
}


def continuing(script):
    """A llama.cpp that continues a begun reply by how its code ends. A list gives one each time, then its last."""

    def respond(body):
        code = re.sub(r'(?s)""".*?"""', "", body["messages"][-1]["content"]).rstrip()
        reply = next((reply for ending, reply in script.items() if code.endswith(ending)), "")
        return (reply.pop(0) if reply[1:] else reply[0]) if isinstance(reply, list) else reply

    return respond


def run(ws, script, requirement=REQUIREMENT, **options):
    with MockServer(continuing(script), pages=LLAMA_CPP) as server, open_gateway(settings=server.settings) as gateway:
        return build_graph(gateway, ws, **options).invoke({"requirement": requirement}), server.requests


def test_a_named_file_needs_no_plan_and_its_tests_never_see_the_code(ws):
    result, requests = run(ws, OPS)
    assert result["status"] == "verified"
    assert (ws / "ops.py").read_text() == RIGHT
    assert "assert negate(1) == -1" in (ws / "tests/test_ops.py").read_text()
    assert not any("response_format" in body for body in requests)
    assert not any("n * 2" in prompt_of(body) for body in requests if "def test_" in prompt_of(body))


def test_only_the_function_at_fault_is_drawn_again_and_then_with_the_wrong_value(ws):
    script = OPS | {"def double(n):": [" return n + 2"] * 2 + [" return n + n"], "def negate(n):": [" return -n", " 0"]}
    result, requests = run(ws, script)
    assert result["status"] == "verified"
    assert (ws / "ops.py").read_text() == RIGHT.replace("n * 2", "n + n")
    assert "must be like 8, not 6" in prompt_of(requests[-1])


def test_a_wrong_test_of_its_own_does_not_displace_the_first_sample(ws):
    result, _ = run(ws, OPS | {"def double(n):": [" return n * 2", " return n + 2"], "assert double": "(1) == 3"})
    assert result["status"] == "unverified"
    assert (ws / "ops.py").read_text() == RIGHT
    assert "xfail" in (ws / "tests/test_ops.py").read_text()


@pytest.mark.parametrize("bad", [Answer(" return n", finish_reason="length"), " return (n"])
def test_a_step_that_is_cut_or_is_not_python_is_drawn_again(ws, bad):
    result, _ = run(ws, OPS | {"def double(n):": [bad, " return n * 2"]}, verify=False)
    assert result["status"] == "unverified"
    assert (ws / "ops.py").read_text() == RIGHT


def test_sampling_ends_with_a_reason(ws):
    result, _ = run(ws, OPS | {"def double(n):": " return n + 2"})
    assert result["status"] == "failing"
    assert "repairs are spent" in result["final_answer"]


def test_a_helper_and_an_import_that_it_meant_to_write_are_added(ws):
    script = OPS | {"def double(n):": " return twice(n)", "def twice": "(n):\n    return operator.add(n, n)"}
    run(ws, script, verify=False)
    assert shell("python -c 'from ops import double; print(double(4))'", ws) == "8\n"


def test_every_sample_of_an_existing_file_is_shown_what_the_file_holds(ws):
    mine = "def main(n):\n    return n\n\n\nmain(1)\n"
    (ws / "tests").mkdir(parents=True)
    (ws / "tests/test_ops.py").write_text("# mine\n")
    (ws / "ops.py").write_text(mine)
    script = OPS | {"```python": [f"{mine}\n\n{text}" for text in (WRONG, RIGHT)], "def double(n):": " return n + 2"}
    result, requests = run(ws, script, overwrite=True)
    assert result["status"] == "verified"
    assert all(mine in prompt_of(body) for body in requests if "def test_" not in prompt_of(body))
    assert not any("\ndef main(" in body["stop"] for body in requests)
    assert (ws / "tests/test_ops.py").read_text() == "# mine\n"


def test_a_class_gets_its_stated_methods_and_no_test_of_others(ws):
    requirement = "jar.py has a class Jar. put(coin) adds a coin and returns the total. empty() takes all out."
    script = {
        "def __init__(self):": " self.total = 0",
        "def put(self, coin):": " self.total += coin",
        "    return": " self.total",
        "def empty(self):": " self.total = 0",
        "jar = Jar": "()",
        "jar.": ["put(2)", "empty()"],
        "assert": [" jar.put(3) == 5", " jar.is_empty()"],
    }
    result, _ = run(ws, script, requirement)
    assert (result["status"], check(result, "model's tests")["passed"]) == ("verified", 1)
    assert "self.total += coin\n        return self.total\n" in (ws / "jar.py").read_text()


def test_a_script_gets_its_stated_arguments_and_refusal(ws):
    requirement = (
        "`python size.py FILE [--times N]` prints the length of the file. "
        'If the file is missing, say "it\'s \\ gone" on stderr and exit with code 4.'
    )
    script = {
        '"--times",': " type=int, default=1)",
        "parse_args()": " print(len(open(args.file).read()) * args.times)",
        'write_text("': "abc",
        'times = "': "2",
        'output == f"': ["3", "6\\n"],
    }
    result, requests = run(ws, script, requirement)
    assert check(result, "model's tests")["summary"] == "3 passed"
    assert shell("python size.py nowhere 2>&1; echo $?", ws) == "it's \\ gone\n4\n"
    assert not any("sys.stderr" in prompt_of(body) for body in requests)


def test_each_subcommand_is_a_function_of_its_own(ws):
    requirement = (
        "Run memo.py as `python memo.py --path FILE COMMAND`.\n- `set TEXT` keeps a text\n- `show` prints the text"
    )
    script = {
        '"--path",': " required=True)",
        '"text", type': "=str)",
        "def set_command(args):": ' open(args.path, "w").write(args.text)',
        "def show_command(args):": [" print(args.path)", " print(open(args.path).read())"],
        'text = "': "hi",
        '"set", text)\n    assert output == f"': "",
        'output == f"': "{text}",
    }
    result, _ = run(ws, script, requirement)
    assert (result["status"], check(result, "model's tests")["passed"]) == ("verified", 2)


def test_each_stated_route_is_written_and_requested(ws):
    requirement = (
        "A Flask app in app.py. PUT /mood takes a JSON body; a missing mood gives status 400. GET /mood returns it."
    )
    script = {
        "app = Flask(__name__)": '\nmood = ""',
        "def put_mood():": '\n    if "mood" not in request.json:\n        return {}, 400\n'
        '    mood = request.json["mood"]\n    return {"mood": mood}',
        "def get_mood():": '\n    return {"mood": mood}',
        'body = {"': 'mood": "calm"}',
        "response.json ==": ' {"mood": "calm"}',
    }
    result, _ = run(ws, script, requirement)
    assert (result["status"], check(result, "model's tests")["passed"]) == ("verified", 3)


def test_a_server_that_cannot_continue_a_reply_gets_whole_files(ws):
    tests = "from ops import negate\n\n\ndef test_negate():\n    assert negate(2) == -2\n"
    model = ScriptedModel(model_name="tiny-1b", replies=[f"```python\n{text}```" for text in (WRONG, tests, RIGHT)])
    result = build_graph(model, ws).invoke({"requirement": REQUIREMENT})
    assert result["status"] == "verified"
    assert (ws / "ops.py").read_text() == RIGHT


def test_a_library_package_offers_the_stated_names(ws):
    requirement = "A package with geo/area.py, which has double(n). double(4) returns 8."
    result, _ = run(ws, OPS, requirement)
    assert result["status"] == "verified"
    assert (ws / "geo/__init__.py").read_text() == "from geo.area import double as double\n"


REFUSES_EMPTY = "def f(item):\n    if not item.name:\n        raise HTTPException(422)\n    return item\n"
GUARDED = "def half(n):\n    if n > 9:\n        raise ValueError(n)\n    return n / 2\n"


@pytest.mark.parametrize(
    ("requirement", "sample", "expected"),
    [
        ("half(n) halves n.", GUARDED, "def half(n):\n    return n / 2\n"),
        ("half(n) halves n. half raises ValueError above 9.", GUARDED, GUARDED),
        ("half(n) halves n. Large input is an error.", GUARDED, GUARDED),
        ("f()", "def f():\n    return 1\n\n\ndef f():\n    return 2\n", "def f():\n    return 2\n"),
        ("A total", 'print("Total: ", 1)\n', 'print("Total:", 1)\n'),
        ("A total", 'print("Total: ", 1, sep="")\n', 'print("Total: ", 1, sep="")\n'),
        (
            "f()",
            "from re import ValueError, sub\nimport os\n\n\ndef f():\n    sub()\n",
            "from re import sub\n\n\ndef f():\n    sub()\n",
        ),
        (
            'Print "no key" to stderr and exit 3.',
            'if x:\n    print("No key!")\n    exit(1)\n',
            'if x:\n    print("no key", file=sys.stderr)\n    sys.exit(3)\n',
        ),
        (
            "With none, print nothing.",
            'def f():\n    if x:\n        print("No items")\n        return\n',
            "def f():\n    if x:\n        return\n",
        ),
        ("An API", "def f():\n    return HTTPException(404)\n", "def f():\n    raise HTTPException(404)\n"),
        ("422 without a name", REFUSES_EMPTY, "def f(item):\n    return item\n"),
        ("422 for an empty name", REFUSES_EMPTY, REFUSES_EMPTY),
        ("A script", "def main():\n    pass\n", 'def main():\n    pass\n\n\nif __name__ == "__main__":\n    main()\n'),
    ],
)
def test_slips(requirement, sample, expected):
    assert without_slips(sample, requirement) == expected


@pytest.mark.parametrize(
    ("requirement", "sample"),
    [
        ('Print "error" to stderr and exit 2.', 'def f(errors):\n    print(f"{errors} found")\n    return errors\n'),
        ("half(n) halves n. Above 9 is not allowed.", GUARDED),
        ("again(n) tries n times.", "def again(n):\n    for i in n:\n        if i:\n            raise\n        n()\n"),
        ("An API", 'pets = []\n\n\n@app.get("/")\ndef find():\n    pets = search()\n    return pets\n'),
        ("A module", 'from a import b\n\n__all__ = ["b"]\n\n\ndef f():\n    pass\n'),
        ("A module", "import os; X = 1\n\n\ndef f():\n    pass\n"),
    ],
)
def test_right_code_is_no_slip(requirement, sample):
    assert without_slips(sample, requirement) == sample


def test_only_a_promised_result_is_missed():
    code = {"a.py": "def reset():\n    pass\n"}
    for words, count in {"returns the count": 1, "returns None": 0, "does not return anything": 0}.items():
        assert len(missing_details(f"reset() {words}", code)) == count


def test_a_detail_that_only_a_docstring_promises_is_missing():
    requirement = 'show.py takes --wide. If the file is empty, print "nothing here" to stderr and exit with code 4.'
    lacking = {"show.py": '"""Takes --wide, prints nothing here."""\nprint("empty")\n'}
    keeping = {
        "show.py": 'import sys\nif "--wide" in sys.argv:\n    print("nothing here", file=sys.stderr)\n    sys.exit(4)\n'
    }
    assert len(missing_details(requirement, lacking)) == 4
    assert missing_details(requirement, keeping) == []


@pytest.mark.parametrize(
    ("spec", "paths"),
    [
        (Spec("Sort a list"), ["main.py", "tests/test_main.py"]),
        (Spec("A greeter in Go"), ["main.go"]),
        (Spec("A Python script that counts the lines of a JavaScript file"), ["main.py", "tests/test_main.py"]),
        (Spec("main.py serves what store.py holds"), ["store.py", "main.py", "tests/test_main.py"]),
        (Spec("Run as python -m shop, with shop/db.py"), ["shop/db.py", "shop/__main__.py", "tests/test_shop.py"]),
        (Spec("tool.py, tested with python -m unittest"), ["tool.py", "tests/test_tool.py"]),
        (Spec("Make these pass", user_tests={"tests/test_a.py": "from ledgerly import add\n"}), ["ledgerly.py"]),
    ],
)
def test_the_files_follow_from_the_requirement(spec, paths):
    assert planned_paths(spec) == paths
