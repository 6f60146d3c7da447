import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphwright.chains.small.brief import Brief
from graphwright.chains.small.outline import outlined
from graphwright.chains.small.statements import routes, sentences, signatures
from graphwright.chains.small.usage import stated_usage
from graphwright.checks.source import syntax_error


def shapes(found):
    return [(each.name, each.parameters, *shapes(each.methods)) for each in found]


def test_a_sentence_ends_outside_quotes_and_keeps_its_sample_output():
    text = 'Say "A. B." to e.g. a.py; then stop.\n- one prints:\n1 a\n2 b\n- two\nThe end'
    assert sentences(text) == ['Say "A. B." to e.g. a.py', "then stop", "one prints:\n1 a\n2 b", "two", "The end"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a.py with area(w, h=1). Use print() and sorted(items).", [("area", "w, h=1")]),
        ('greet("Ada") returns "Hi Ada"', [("greet", None)]),
        ("A class Box with put(item). len() of it counts.", [("Box", None, ("put", "item"), ("__len__", ""))]),
        ("Box(size) has put(item). Add a function pack(box).", [("Box", "size", ("put", "item")), ("pack", "box")]),
        ("far(x: float, *rest) is a length. Use radians(x) and atan2(y, x).", [("far", "x: float, *rest")]),
        ("dump(data, pretty=true) is text", [("dump", None)]),
        ("It may raise ValueError(text) for file(s).", []),
    ],
)
def test_signatures(text, expected):
    assert shapes(signatures(text, ["a.py"])["a.py"]) == expected


def test_a_signature_belongs_to_the_file_beside_it():
    found = signatures("a.py has first(x). Put second(x) in b.py. a.py also has third(x).", ["a.py", "b.py"])
    assert {path: [each.name for each in members] for path, members in found.items()} == {
        "a.py": ["first", "third"],
        "b.py": ["second"],
    }


def test_a_function_is_given_only_what_is_said_of_it():
    text = "In a.py, up(x) adds one to a number, and down(x) takes one away from it. Both take ints."
    brief = Brief(text, "a.py", ["a.py"])
    assert brief.notes_on("up") == ["up(x) adds one to a number", "Both take ints"]
    assert brief.notes_on("down") == ["down(x) takes one away from it", "Both take ints"]


def test_an_example_of_a_route_is_not_another_route():
    assert list(map(str, routes("GET /pets/{id}, as in GET /pets/7. GET/POST /pets/me."))) == [
        "GET /pets/{id}",
        "GET /pets/me",
        "POST /pets/me",
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("`python a.py SRC [DEST] [-v]`", ["src", 'dest, nargs="?"', '-v, action="store_true"']),
        ("python a.py FILE [FILE ...] with a required --key", ['file, nargs="+"', "--key, required=True"]),
        ("python a.py <word>... [-n N]", ['word, nargs="+"', "-n"]),
        ("a.py runs git log --oneline, and takes --since", ["--since"]),
        ("python a.py FILE [-h HOST]", []),
        ("`python a.py 3 --fast` prints 9", ["--fast"]),
    ],
)
def test_usage(text, expected):
    assert [each.name + each.settings for each in stated_usage(text, "a.py").arguments] == expected


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("FastAPI. GET /v/pets lists. GET /v/pets/:id gets. Unknown ids give 404.", ['"/v/pets"', '"/v/pets/{id}"']),
        ("Flask, not FastAPI. GET /pets lists. GET /pets/rex gets one, like the others.", ["Flask(", '"/pets/<name>"']),
        ("class Tank with fill(amount). Tank takes a size.", ["def __init__(self\n"]),
    ],
)
def test_outlines(text, written):
    steps = outlined(Brief(text, "a.py", ["a.py"]), {})
    assert all(part in "".join(f"{step.given}{step.lead}\n" for step in steps) for part in written)


@pytest.mark.parametrize("text", ["class Ring(Shape) with area()", "A click tool with --name", "python a.py COMMAND"])
def test_what_the_rules_cannot_read_is_left_to_the_model(text):
    assert not any(step.given or step.lead for step in outlined(Brief(text, "a.py", ["a.py"]), {}))


WORDS = [
    *("f(x)", "g(a, b=2)", "class Box", "Box()", "class", "def(x)", "h(a, a)", "(", "Flask", "FastAPI", "GET /a/{id}"),
    *("POST /a", "GET /", "PUT /a/<int:b>", "python a.py", "FILE", "[-n N]", "COMMAND", "- `add TEXT`", "--all"),
    *('"""', '"x\\"', "\\", "\n", ". ", "stdin", "missing", "stderr", "exit 1", "404", "unknown", "argparse", "文件"),
]


@given(st.lists(st.sampled_from(WORDS) | st.text(max_size=3), max_size=25).map(" ".join))
def test_no_wording_breaks_the_code_that_is_written_by_rule(text):
    code = ""
    for step in outlined(Brief(text, "a.py", ["a.py"]), {}):
        code += step.given + step.lead
        endings = {"class": " A: pass", ",": " type=str)", "type": "=str)", '("': 'a")', " ": " pass", ":": " pass"}
        ending = next((ending for end, ending in endings.items() if step.lead.endswith(end)), "(): pass")
        code += ending if "def " in step.lead or step.lead.endswith(tuple(endings)) else ""
    assert syntax_error(code) is None, code
