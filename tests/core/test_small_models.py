import re

import pytest

from graphwright import build_graph
from graphwright.models import open_gateway
from graphwright.new.small.layout import planned_paths
from graphwright.new.small.openings import (
    Opening,
    after_arguments,
    finished,
    first_definition,
    for_function,
    for_source,
)
from graphwright.new.small.wording import missing_details
from graphwright.new.spec import Spec
from graphwright.testing import ScriptedModel
from graphwright.toolchains.python.source import parse
from tests.mock_server import LLAMA_CPP, Answer, MockServer

REQUIREMENT = "Write ops.py with double(n) and negate(n). double(4) returns 8."
RIGHT = "def double(n):\n    return n * 2\n\n\ndef negate(n):\n    return -n\n"
FIRST_LINE = "def double(n):\n   "
WRONG = RIGHT.replace("n * 2", "n + 2")


def begun(body):
    return body["messages"][-1]["content"]


def continuing(source, function_body="", calls=None):
    """A llama.cpp that continues each begun reply."""
    calls = {"double": "(1) == 2", "negate": "(1) == -1"} | (calls or {})

    def respond(body):
        if "def test_" in begun(body):
            return calls.get(begun(body).rpartition(" ")[2], " double(4) == 8")
        if "\ndef " in body["stop"]:
            return function_body
        sample = source() if callable(source) else source
        return sample.removeprefix(FIRST_LINE) if begun(body).endswith(FIRST_LINE) else sample

    return respond


def run(ws, respond, requirement=REQUIREMENT, **options):
    with MockServer(respond, pages=LLAMA_CPP) as server, open_gateway(settings=server.settings) as gateway:
        return build_graph(gateway, ws, **options).invoke({"requirement": requirement}), server.requests


def test_a_named_file_needs_no_plan_and_its_tests_never_see_the_code(ws):
    result, requests = run(ws, continuing(RIGHT))
    assert result["status"] == "verified"
    assert (ws / "ops.py").read_text() == RIGHT
    assert "assert negate(1) == -1" in (ws / "tests/test_ops.py").read_text()
    assert not any("response_format" in body or "n * 2" in str(body) for body in requests)


def test_only_the_function_at_fault_is_drawn_again(ws):
    result, _ = run(ws, continuing(WRONG, function_body=" return n + n"))
    assert result["status"] == "verified"
    assert (ws / "ops.py").read_text() == RIGHT.replace("n * 2", "n + n")


def test_more_than_a_guard_that_no_test_runs_is_not_verified_and_costs_no_repair(ws):
    source = RIGHT.replace("    return -n", "    if n > 99:\n        return 0\n    return -n")
    result, _ = run(ws.parent / "guard", continuing(source))
    assert (result["status"], result["checks"][-1]["summary"]) == ("verified", "no test runs ops.py:7")
    source = source.replace("        return 0", "        n -= 1\n" * 4 + "        return 0")
    result, _ = run(ws, continuing(source))
    assert result["status"] == "unverified"
    assert result["final_answer"].startswith("unverified: stated examples: 1 passed; model's tests: 3 passed")
    assert "no test runs ops.py:7" in result["final_answer"]
    assert (ws / "ops.py").read_text() == source
    assert "xfail" not in (ws / "tests/test_ops.py").read_text()


def test_a_module_that_no_test_imports_is_a_gap(ws):
    samples = iter(["def spare():  # pragma: no cover\n    return 1 / 0\n"])
    respond = continuing(lambda: next(samples, RIGHT))
    result, _ = run(ws, respond, f"Write src/extra.py. {REQUIREMENT.replace('ops', 'src/ops')}")
    assert result["checks"][-1]["summary"] == "no test runs src/extra.py:1, src/extra.py:2"


def test_a_users_check_needs_no_coverage(ws):
    result, _ = run(ws, continuing(f"{RIGHT}\n\ndef spare():\n    return 1\n"), check="true")
    assert result["status"] == "verified"


def test_the_lines_that_a_started_script_runs_count(tmp_path):
    def respond(body):
        if "def test_" not in begun(body):
            return "    print(len(lines))"
        return 'a")' if begun(body).endswith('stdin="') else '1"]'

    result, _ = run(tmp_path / "a $HOME, b", respond, "count.py prints the number of lines on stdin.")
    assert result["status"] == "verified"
    assert result["checks"][-1]["summary"] == "the tests run every line"


def test_tests_are_written_once_a_sample_has_something_to_test(ws):
    samples = iter(["def double(n:\n"])
    result, _ = run(ws, continuing(lambda: next(samples, RIGHT)))
    assert result["status"] == "verified"
    assert "assert negate(1) == -1" in (ws / "tests/test_ops.py").read_text()


def test_a_wrong_test_of_its_own_does_not_displace_the_first_sample(ws):
    samples = iter([RIGHT])
    respond = continuing(lambda: next(samples, WRONG), " return n + 2", {"double": "(1) == 3"})
    result, _ = run(ws, respond)
    assert result["status"] == "unverified"
    assert (ws / "ops.py").read_text() == RIGHT
    assert "== 3" not in (ws / "tests/test_ops.py").read_text()
    assert result["errors"][0].startswith("tests/test_ops.py::test_1 is left out")


def samples_in(requests):
    return sum("def test_" not in begun(body) for body in requests)


def variants(source):
    drawn = (f"{source}\n\nDRAW = {number}\n" for number in range(99))
    return lambda: next(drawn)


def test_samples_that_agree_outvote_one_wrong_test(ws):
    result, _ = run(ws, continuing(variants(RIGHT), calls={"negate": "(1) == 7"}))
    assert result["status"] == "verified"
    assert "3 independent samples" in result["errors"][0]
    assert (ws / "ops.py").read_text().endswith("DRAW = 0\n")
    assert "== 7" not in (ws / "tests/test_ops.py").read_text()


@pytest.mark.parametrize(
    ("source", "requirement", "calls", "status"),
    [
        (RIGHT, REQUIREMENT, {"negate": "(1) == 7"}, "unverified"),  # one sample, however often, is one opinion
        (variants(RIGHT), "Write ops.py with double(n) and negate(n).", {"negate": "(1) == 7"}, "unverified"),
        (variants(RIGHT.replace("-n", "1 / 0")), REQUIREMENT, {}, "unverified"),
        (variants(WRONG), REQUIREMENT, {}, "failing"),
    ],
)
def test_agreement_outvotes_no_majority_crash_or_stated_example(ws, source, requirement, calls, status):
    assert run(ws, continuing(source, " return 1 / 0", calls), requirement)[0]["status"] == status


def test_a_sample_that_is_drawn_again_word_for_word_agrees_once_another_has(ws):
    samples = iter([RIGHT, RIGHT, f"{RIGHT}\n\nOTHER = 1\n"])
    result, requests = run(ws, continuing(lambda: next(samples, RIGHT), calls={"negate": "(1) == 7"}))
    assert (result["status"], samples_in(requests)) == ("verified", 4)


def test_samples_that_refuse_an_argument_in_their_own_words_agree(ws):
    guard = "    if n == 'a':\n        raise ValueError({})\n    return -n"
    samples = (RIGHT.replace("    return -n", guard.format(number)) for number in range(99))
    uses = iter(["(1) == -1", "('a') == 0"])

    def respond(body):
        is_of_negate = "def test_" in begun(body) and begun(body).endswith("negate")
        return next(uses) if is_of_negate else continuing(lambda: next(samples))(body)

    result, _ = run(ws, respond)
    assert result["status"] == "verified"
    assert "'a'" not in (ws / "tests/test_ops.py").read_text()


def test_samples_that_agree_and_pass_nothing_end_the_run_early(ws):
    result, requests = run(ws, continuing(variants(WRONG)), "Write ops.py with double(n).")
    assert (result["status"], samples_in(requests)) == ("failing", 3)


@pytest.mark.parametrize(("right_checks", "status"), [(2, "verified"), (1, "failing")])
def test_a_long_test_ends_before_the_step_that_the_samples_outvote(ws, right_checks, status):
    code = variants("class Lamp:\n    def on(self):\n        return 1")
    steps = "()" + "\n    assert lamp.on() == 1" * right_checks + "\n    lamp.on()\n    assert lamp.on() == 2"
    result, _ = run(ws, lambda body: steps if "def test_" in begun(body) else code(), "A class Lamp in lamp.py.")
    assert result["status"] == status
    assert (ws / "tests/test_lamp.py").read_text().endswith("== 1\n" if status == "verified" else "== 2\n")


def test_a_later_file_is_begun_with_its_signature_and_what_it_uses_of_the_earlier_ones(ws):
    def respond(body):
        if "def test_" in begun(body):
            return "(1) == 2"
        return " return double(n)\n" if begun(body).endswith("def twice(n):\n   ") else RIGHT.partition(":\n   ")[2]

    _, requests = run(ws, respond, "ops.py has double(n). more.py has twice(n), which uses it.")
    assert (ws / "ops.py").read_text() == RIGHT
    assert (ws / "more.py").read_text() == "from ops import double\n\n\ndef twice(n):\n    return double(n)\n"
    assert requests[0]["messages"][:-1] == requests[1]["messages"][:-1]
    assert begun(requests[1]).startswith(f"ops.py:\n```python\n{RIGHT}```\n\nmore.py:\n")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("('--db')\n    parser.add_argument('command')\n    parser.add_argument('rest')", "commands.add_parser"),
        ("('name')\n", "parser.add_argument('name')\n\n    args ="),
        ("('name')\n    print(parser.parse_args())", "print(parser.parse_args())"),
    ],
)
def test_a_subcommand_gets_a_parser_of_its_own(arguments, expected):
    text = after_arguments(for_source("python db.py NAME", "db.py", is_entry=True), arguments, "").text
    assert text.endswith(expected)
    assert "'rest'" not in text


@pytest.mark.parametrize(
    ("arguments", "added"),
    [
        ("('source')\n    parser.add_argument('--force')", ["target"]),
        ("('a')\n    parser.add_argument(\n        'b')", []),
    ],
)
def test_an_argument_of_the_stated_usage_is_not_forgotten(arguments, added):
    requirement = "Run `python copy.py SOURCE TARGET [--force]`."
    text = after_arguments(for_source(requirement, "copy.py", is_entry=True), arguments, requirement).text
    assert re.findall(r'add_argument\("(\w+)"\)', text) == added


def test_a_method_that_no_test_calls_gets_one_more(ws):
    def respond(body):
        if "def test_" not in begun(body):
            return "class Lamp:\n    def on(self):\n        return 1\n\n    def o(self):\n        return 0\n"
        return "()\n    assert lamp.o() == 0" if "# Calls o\n" in begun(body) else "()\n    assert lamp.on() == 1"

    result, requests = run(ws, respond, "lamp.py has a class Lamp with on() and o().")
    assert result["status"] == "verified"
    assert "lamp.o() == 0" in (ws / "tests/test_lamp.py").read_text()
    assert not any("# Calls on" in begun(body) for body in requests)


def test_a_sample_that_lacks_the_stated_name_is_begun_with_it_the_next_time(ws):
    def respond(body):
        if "def test_" in begun(body):
            return "(1) == 2"
        return " return 2 * n\n" if begun(body).endswith("double(n):\n   ") else "def ops(n):\n    return 2 * n\n"

    assert run(ws, respond, "ops.py has double(n).")[0]["status"] == "verified"


def test_a_later_sample_is_begun_with_the_imports_of_the_first(ws):
    _, requests = run(ws, continuing(f"import math\n\n\n{WRONG}", " return n + 2"))
    assert any(
        begun(body) == f"```python\nimport math\n\n\n{FIRST_LINE}" and "\ndef " not in body["stop"] for body in requests
    )


def test_a_sample_that_loops_until_it_is_cut_is_never_used(ws):
    samples = iter([Answer(WRONG, finish_reason="length")])
    result, _ = run(ws, continuing(lambda: next(samples, RIGHT)))
    assert result["status"] == "verified"
    assert (ws / "ops.py").read_text() == RIGHT


def test_sampling_ends_with_a_reason(ws):
    result, _ = run(ws, continuing(WRONG, function_body=" return n + 2"))
    assert result["status"] == "failing"
    assert "repairs are spent" in result["final_answer"]


def test_an_existing_file_is_shown_to_every_sample_and_existing_tests_are_kept(ws):
    mine = "def main(n):\n    return n\n\n\nmain(1)\n"
    (ws / "tests").mkdir(parents=True)
    (ws / "tests/test_ops.py").write_text("# mine\n")
    (ws / "ops.py").write_text(mine)
    samples = iter([f"{mine}\n\n{WRONG}"])
    respond = continuing(lambda: next(samples, f"{mine}\n\n{RIGHT}"), " return n + 2")
    result, requests = run(ws, respond, overwrite=True)
    assert result["status"] == "verified"
    *_, last = of_source = [body for body in requests if "def test_" not in begun(body)]
    assert all(mine in body["messages"][-2]["content"] for body in of_source)
    assert last["stop"] == ["```"]
    assert (ws / "tests/test_ops.py").read_text() == "# mine\n"


def test_a_server_that_cannot_continue_a_reply_gets_whole_files(ws):
    tests = "from ops import negate\n\n\ndef test_negate():\n    assert negate(2) == -2\n"
    model = ScriptedModel(model_name="tiny-1b", replies=[f"```python\n{text}```" for text in (WRONG, tests, RIGHT)])
    result = build_graph(model, ws).invoke({"requirement": REQUIREMENT})
    assert result["status"] == "verified"
    assert (ws / "ops.py").read_text() == RIGHT


def test_a_library_package_offers_the_stated_names(ws):
    requirement = "A package with geo/area.py, which has double(n). double(4) returns 8."
    run(ws, continuing(RIGHT), requirement)
    assert (ws / "geo/__init__.py").read_text() == "from geo.area import double as double\n"


def test_a_package_offers_a_name_that_only_a_later_sample_defines(ws):
    samples = iter(["def other(n):\n    return n\n"])
    respond = continuing(lambda: next(samples, RIGHT), " return n * 2")
    run(ws, respond, "A package with geo/area.py, which has double(n). double(4) returns 8.")
    assert (ws / "geo/__init__.py").read_text() == "from geo.area import double as double\n"


def test_a_name_that_is_called_on_an_object_begins_no_file():
    requirement = "plan.order() sorts. a.py has Plan, and b.py the errors: order() may raise them."
    assert first_definition(requirement, "b.py", ["a.py", "b.py"]) == ""


def test_a_sample_that_passes_is_written_as_the_model_gave_it(ws):
    sample = RIGHT.replace("def double(n):\n", "def double(n):\n    if n > 99:\n        raise ValueError(n)\n")
    sample += '\n\ndef show():\n    print("Total: ", 1)\n'
    run(ws, continuing(sample), f"{REQUIREMENT} Overdrafts are forbidden.")
    assert (ws / "ops.py").read_text() == sample


@pytest.mark.parametrize("content", ["def main(argv):\n    pass\n", "from cli import main\n\nmain()\n"])
def test_a_reply_that_did_not_continue_our_main_gets_no_call_of_it(content):
    assert finished(content, Opening("def main():\n")) == content


def test_a_form_feed_does_not_shift_the_function_that_is_drawn_again():
    content = "# \f\ndef f():\n    return 1\nKEPT = 2\n"
    opening = for_function(content, parse(content).body[0])
    assert (opening.text, opening.closing) == ("# \f\ndef f():\n   ", "KEPT = 2\n")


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
