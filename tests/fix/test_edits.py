import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphwright.editing.edits import read_reply
from graphwright.editing.minimal import apply_hunks, find_hunks, minimal
from graphwright.editing.replies import UnusableReply
from graphwright.editing.units import plain, split_units
from graphwright.errors import UnsafePathError
from graphwright.toolchains.python.source import split_lines
from tests.fix.support import BUGGY, FIXED, edit, whole

FILES = {
    "calc.py": BUGGY,
    "box.py": "class Box:\n    def size(self):\n        return 0\n\n    def end(self):\n        return 0\n",
}
LINES = st.lists(st.sampled_from(["a = 1", "b = 2", "", "# note", "    c", "def f():", "\x0c", "é\u2028"]), max_size=9)


def read(reply):
    return read_reply(reply, [unit for path, text in FILES.items() for unit in split_units(path, text)], FILES.get)


@pytest.mark.parametrize(
    "reply",
    [
        json.dumps(whole(FIXED)),
        "The sign is wrong.\n\n" + edit("    return a - b", "    return a + b"),
        "**calc.py**\n```python\n" + edit("return a - b", "return a + b", "") + "```",
        edit("a - b", "a + b"),
        f"calc.py\n```python\n{FIXED}```\nDone.",
        f"```python\n{FIXED}```",
        "Here:\n```python\ndef add(a, b):\n    return a + b\n```",
    ],
)
def test_each_form_of_reply_gives_the_same_file(reply):
    assert read(reply) == {"calc.py": FIXED}


def test_a_method_goes_back_at_its_own_indentation():
    new = read("```python\ndef size(self):\n    return 1\n```")["box.py"]
    assert new == FILES["box.py"].replace("0", "1", 1)


def test_edits_build_on_each_other_and_can_create_a_file():
    reply = (
        edit("a - b", "a * b")
        + edit("a * b", "a + b", "")
        + "pkg/new.py\n<<<<<<< SEARCH\n=======\nx = 1\n>>>>>>> REPLACE"
    )
    assert read(reply) == {"calc.py": FIXED, "pkg/new.py": "x = 1\n"}


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (edit("a - b", "a + b") + edit("nowhere", "x"), "matches nothing"),
        (edit("        return 0", "        return 1", "box.py"), "more than one place"),
        (edit("x", "y", "absent.py"), "no file absent.py"),
        (edit("", "x"), "nothing to search for"),
        ("calc.py\n<<<<<<< SEARCH\na - b\n=======\na +", "lacks its"),
        (
            "calc.py\n```python\nimport os\n\ndef add(a, b):\n    return a + b\n# ... others as before\n```",
            "leaves parts out",
        ),
        ("I cannot tell.", "no edit"),
    ],
)
def test_a_reply_that_does_not_fit_is_refused_whole(reply, reason):
    with pytest.raises(UnusableReply, match=reason):
        read(reply)


@pytest.mark.parametrize("path", ["calc.py", "calc.js"])
@pytest.mark.parametrize("reply", ["I need to see `Parameter.handle` first.", "Unsure"])
def test_prose_is_never_taken_for_the_only_file_shown(path, reply):
    with pytest.raises(UnusableReply, match="no edit"):
        read_reply(reply, split_units(path, BUGGY), {path: BUGGY}.get)


def test_an_edit_cannot_lead_outside():
    with pytest.raises(UnsafePathError):
        read(edit("a", "b", "../calc.py"))


def test_reformatting_is_dropped_and_line_ends_stay():
    old = "\ufeffNAME = 'x'  # keep\r\n\r\ndef f( a ):\r\n    b = [1,\n         2]\r\n    # why\r\n    return a - 1"
    new = 'NAME = "x"\n\n\ndef f(a):\n    b = [1, 2]\n    c = 0\n    return a + 1\n'
    assert minimal("m.py", old, new.replace("    c = 0\n", "").replace("[1, 2]", "[1,\n  2]")) == old.replace(
        "- 1", "+ 1"
    )
    assert minimal("m.py", old, new.replace("    c = 0\n", "").replace("+ 1", "- 1")) == old


def test_a_changed_indentation_is_a_real_change():
    old, new = "for a in b:\n    c()\n    d()\n", "for a in b:\n    c()\nd()\n"
    assert minimal("m.py", old, new) == new


@given(LINES, LINES, st.sampled_from(["\n", "\r\n"]))
def test_all_hunks_give_the_new_lines_with_the_old_ends(before, after, end):
    old, new = "".join(line + end for line in ["top", *before]), "".join(f"{line}\n" for line in after)
    assert apply_hunks(old, find_hunks(old, new)) == new.replace("\n", end)


@given(LINES)
def test_units_hold_each_filled_line_once(lines):
    text = "".join(f"{line}\n" for line in lines)
    held = [line for unit in split_units("m.py", text) for line in split_lines(unit.text) if line.strip()]
    assert held == [line for line in split_lines(plain(text)) if line.strip()]


@pytest.mark.parametrize("label", ["{}", "**{}**", "### `{}`", "File: {}", "2. {}:", '<file path="{}">'])
@pytest.mark.parametrize(
    "path", ["Dockerfile", ".gitignore", ".env.example", "configure", "[id].tsx", "+page.svelte", "My notes.txt"]
)
def test_any_name_of_a_file_is_read_above_an_edit_or_a_block(path, label):
    files, name = {"calc.py": BUGGY, path: "old\n"}, label.format(path)
    for reply in (edit("old", "new", name), f"{name}\n```\nnew\n```"):
        assert read_reply(reply, split_units("calc.py", BUGGY), files.get) == {path: "new\n"}


@pytest.mark.parametrize("path", ["Dockerfile", "Procfile", "LICENSE", ".python-version", "[id].tsx", "bin/run"])
def test_a_new_file_may_have_no_suffix(path):
    assert read(f"{path}\n```\nnew\n```") == read(f"{path}\n<<<<<<< SEARCH\n=======\nnew\n>>>>>>> REPLACE")
    assert read(f"{path}\n```\nnew\n```") == {path: "new\n"}


def test_any_word_names_a_new_file_and_no_word_of_prose_names_an_old_one():
    reply = (
        edit("a - b", "a * b") + edit("a * b", "a + b", "Then:") + "run\n<<<<<<< SEARCH\n=======\nx\n>>>>>>> REPLACE"
    )
    assert read(reply) == {"calc.py": FIXED, "run": "x\n"}


@pytest.mark.parametrize("old", ["a\n", "a", "a\r\n"])
def test_an_edit_can_append(old):
    assert read_reply(edit("END OF FILE", "b", "x.txt"), [], {"x.txt": old}.get) == {"x.txt": "a\nb\n"}


@pytest.mark.parametrize(
    ("old", "new"),
    [("Changes\n=======", "Changes\n=======\n- b"), ("Changes\n=======\n- a", "Changes\n=======\n- b\n- a")],
)
def test_a_titles_underline_is_not_the_divider(old, new):
    files = {"CHANGES.rst": "Changes\n=======\n- a\n"}
    assert read_reply(edit(old, new, "CHANGES.rst"), [], files.get) == {"CHANGES.rst": "Changes\n=======\n- b\n- a\n"}


@pytest.mark.parametrize(
    ("path", "fence", "text"),
    [
        ("README.md", "```markdown", "# Calc\n\n```sh\ncalc 1 2\n```\n\nMore.\n"),
        ("help.py", "```python", 'HELP = """\n```\ncalc 1 2\n```\n"""\nMORE = 1\n'),
        ("help.js", "```js", "/*\n```js\nadd(1, 2)\n```\n*/\nmore();\n"),
    ],
)
def test_a_block_inside_a_file_does_not_cut_it_short(path, fence, text):
    reply = f"{path}\n{fence}\n{text}```\n\ncalc.py\n```python\n{FIXED}```\n"
    assert read(reply) == {path: text, "calc.py": FIXED}


def test_a_document_with_bare_blocks_needs_a_longer_fence():
    text = "# Calc\n\n```\nsrc/\n└── calc.py\n```\n\nMore.\n"
    with pytest.raises(UnusableReply, match="four backticks"):
        read(f"README.md\n```\n{text}```")
    assert read(f"README.md\n````\n{text}````") == {"README.md": text}
    assert read("a.md\n```\nA\n```\n\nb.md\n```\nB\n```") == {"a.md": "A\n", "b.md": "B\n"}


def test_a_file_whose_block_is_never_closed_is_not_dropped():
    with pytest.raises(UnusableReply, match=r"new\.py is never closed"):
        read(f"calc.py\n```python\n{FIXED}```\nnew.py\n```python\nx = 1\n")


def test_whole_files_may_stand_beside_edits():
    box = FILES["box.py"].replace("0", "1")
    reply = f"box.py\n```python\n{box}```\n{edit('a - b', 'a + b')}new.py\n```python\nx = 1\n```"
    assert read(reply) == {"calc.py": FIXED, "box.py": box, "new.py": "x = 1\n"}


@pytest.mark.parametrize(
    "before",
    [
        "box.py\n```python\ndef size(self):\n    return 0\n```\n",
        "calc.py\n```python\nreturn a - b  # wrong\n```\n",
        "`Box.size`:\n```python\nreturn 0\n```\n",
        "box.py\n```python\n",
    ],
)
def test_a_quotation_or_a_wrapping_beside_an_edit_is_no_file(before):
    assert read(before + edit("a - b", "a + b")) == {"calc.py": FIXED}


def test_a_snippet_does_not_replace_its_file():
    files = {"calc.js": "function add() {}\nfunction sub() {}\nfunction mul() {}\n"}
    with pytest.raises(UnusableReply, match="lost most"):
        read_reply("calc.js\n```js\nfunction add() { return 1; }\n```", [], files.get)


def test_an_edit_never_begins_or_ends_inside_a_word():
    with pytest.raises(UnusableReply, match="matches nothing"):
        read_reply(edit("x = 1", "x = 2"), [], {"calc.py": "max = 10\n"}.get)
    files = {"calc.py": "f(max=10, x=1)\n"}
    assert read_reply(edit("x=1", "x=2"), [], files.get) == {"calc.py": "f(max=10, x=2)\n"}


def test_a_new_comment_for_a_checker_is_part_of_the_patch():
    old, new = "import a\nimport b  # noqa\n\nx = 1\n", "import a  # type: ignore\nimport b\n\nx = 2\n"
    assert minimal("m.py", old, new) == "import a  # type: ignore\nimport b  # noqa\n\nx = 2\n"


def test_a_method_given_unindented_keeps_the_value_of_its_strings():
    method = 'def page(self):\n{0}    return """\nDear {{}},\n  hello\n""".{1}\n'
    old = "class Letter:\n    " + method.format("    ", "upper()")
    files = read_reply(f"```\n{method.format('', 'lower()')}```", split_units("a.py", old), {"a.py": old}.get)
    assert files == {"a.py": old.replace("upper", "lower")}


@pytest.mark.parametrize("as_reply", [lambda code: json.dumps(whole(code)), "calc.py\n```python\n{}```".format])
def test_a_rewrite_must_keep_what_the_model_was_not_shown(as_reply):
    old = f"RATE = 5\n\n\n{BUGGY}"
    shown = [unit for unit in split_units("calc.py", old) if unit.name]
    for top in ("import math", "RATE = 7"):
        with pytest.raises(UnusableReply, match="saw only parts"):
            read_reply(as_reply(f"{top}\n\n\n{FIXED}"), shown, {"calc.py": old}.get)
    new = f"RATE = 5\n\n\n{FIXED}"
    assert read_reply(as_reply(new), shown, {"calc.py": old}.get) == {"calc.py": new}


def test_a_file_that_was_never_shown_is_not_written_anew():
    files = {"calc.py": BUGGY, "notes.txt": "".join(f"note {number}\n" for number in range(9))}
    with pytest.raises(UnusableReply, match="did not see"):
        read_reply("notes.txt\n```\nfixed\n```", split_units("calc.py", BUGGY), files.get)


def test_a_function_loses_its_decorators_only_where_the_reply_means_it():
    old = "from functools import cache\n\n\n@cache\ndef one():\n    return 0\n"

    def rewritten(reply):
        return read_reply(reply, split_units("a.py", old), {"a.py": old}.get)["a.py"]

    with pytest.raises(UnusableReply, match="decorators"):
        rewritten("```\ndef one():\n    return 1\n```")
    assert rewritten("```\n@cache\ndef one():\n    return 1\n```") == old.replace("0", "1")
    bare = old.replace("@cache\n", "")
    assert rewritten(f"```\n{bare}```") == rewritten(edit("@cache\ndef one():", "def one():", "a.py")) == bare
