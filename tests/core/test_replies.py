import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import reply_fuzz
from graphwright.editing.replies import UnusableReply, check_whole, read_artifacts, read_body, read_json, read_paths
from graphwright.errors import LimitError
from graphwright.new.plans import read_plan
from graphwright.new.writer import read_files
from tests.core.projects import array

F = "```"
README = f"# Tool\n\n{F}sh\npip install x\n{F}\n\nThen:\n\n{F}\npython a.py\n{F}\n\nThe end.\n"
PLAN = '{"files": [{"path": "a.py", "purpose": "it\'s a", "signatures": ["def add(content: str) -> list[int]"]}]}'
SAMPLE = '[{"path": "x.py", "content": "x = 1"}]'


@pytest.mark.parametrize(
    "wrapper",
    ["{}", "```markdown\n{}```", "````\n{}````", "Here it is:\n```\n{}```\nEnjoy!", "Sure!\n````md\n{}````\nDone."],
)
def test_a_readme_keeps_its_own_fences(wrapper):
    assert read_body(wrapper.format(README), "README.md", must_close=True) == README


def test_a_file_may_lack_its_final_newline_and_a_patch_keeps_the_line_that_says_so():
    body = "+a\n\\ No newline at end of file\n"
    assert read_body(f"{F}\n{body}{F}", "bad.md") == "+a"
    assert read_body(f"{F}\n{body}{F}", "a.patch") == body


def test_a_wrapped_document_need_not_open_with_a_heading():
    document = f"Tool\n====\n\n## Use\n\n{F}\nrun\n{F}\n\n# More\n"
    assert read_body(f"````\n{document}````", "a.md", must_close=True) == document


def test_a_document_that_opens_with_a_block_is_not_taken_for_a_wrapped_one():
    document = f"{F}\n*** banner ***\n{F}\n\n# Tool\n\nText.\n"
    assert read_body(document, "README.md") == document


@pytest.mark.parametrize(
    "reply",
    [
        f"Sure!\n{F}python\nx = 1\n{F}\nThis sets x.",
        "x = 1",
        f"{F}\r\nx = 1\r\n{F}",
        "~~~py\nx = 1\n~~~",
        f"{F}sh\npip install something-long\n{F}\n{F}python\nx = 1\n{F}",
        f"**a.py**\n{F}python\nx = 1\n{F}\n**test_a.py**\n{F}python\nassert a.x == 1, 'longer'\n{F}",
    ],
)
def test_chatter_is_left_out(reply):
    assert read_body(reply, "a.py", must_close=True) == "x = 1\n"


def test_a_fence_inside_code_does_not_end_it():
    code = f'HELP = """\n{F}\nrun it\n{F}\n"""\nx = 1\n'
    assert read_body(f"{F}python\n{code}{F}", "a.py") == code
    script = f"cat <<EOF\n{F}\nrun it\n{F}\nEOF\n"
    assert read_body(f"````sh\n{script}````", "a.sh") == script
    with pytest.raises(UnusableReply, match="four backticks"):
        read_body(f"{F}sh\n{script}{F}", "a.sh")
    assert read_body(f"{F}js\nlet x;\n{F}\nRun it:\n{F}\nnode a.js\n{F}", "a.js") == "let x;\n"


def test_an_open_fence_is_a_cut_unless_the_request_stopped_there():
    assert read_body(f"{F}python\nx = 1\n", "a.py") == "x = 1\n"
    with pytest.raises(UnusableReply, match="never closed"):
        read_body(f"{F}python\nx = 1\n", "a.py", must_close=True)


@pytest.mark.parametrize(
    "name",
    [
        "[cli.py]",
        "**cli.py**",
        "./cli.py",
        "`cli.py`",
        " **`cli.py`** ",
        "2. cli.py (entry point):",
        "- **cli.py**:",
        "├── cli.py",
    ],
)
def test_decorated_names(name):
    assert read_paths([name]) == ["cli.py"]


def test_honest_names_are_not_taken_for_decorated_ones():
    names = ["1. Intro.md", "app/(auth)/page.tsx", "notes (old).txt"]
    assert read_paths(names) == names


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("a.sh", f"#!/bin/sh\ncat <<EOF\n{F}sh\nrun it\n{F}\nEOF\n"),
        ("a.sh", f"# Prints help.\nset -e\ncat <<EOF\nUse:\n{F}\nrun it\n{F}\nEOF\n"),
        ("a.yml", f"body: |\n  {F}\n  sample\n  {F}\n"),
        ("a.js", f"/*\n{F}js\nf()\n{F}\n*/\nconst f = () => 1;\n"),
    ],
)
def test_a_file_with_no_outer_fence_keeps_the_block_that_it_quotes(path, content):
    assert read_body(content, path, must_close=True) == content


def test_an_empty_file_is_one_where_that_is_meant():
    assert read_body("", ".nojekyll") == read_body(f"{F}\n{F}", "logs/app.txt", must_close=True) == ""
    with pytest.raises(UnusableReply, match="empty"):
        read_body("", "a.py", must_close=True)


@pytest.mark.parametrize(
    "comment", ["# Other methods are rejected here with 405", "// ...rest props", "# Existing files are left unchanged"]
)
def test_a_comment_that_only_resembles_an_elision_is_kept(comment):
    for old in ("", FIVE):
        assert read_files(f"{F}\n{comment}\n{FIVE}{F}", "a.txt", {"a.txt": old}) == {"a.txt": f"{comment}\n{FIVE}"}
    with pytest.raises(UnusableReply, match="leaves parts out"):
        check_whole("a.txt", FIVE, f"def f0():\n    return 0\n{comment}\n")


def test_lists_that_are_sent_as_strings_are_read():
    reply = {"files": '[["a.py", "sums"]]', "packages": "flask>=2,<4, passlib[argon2,bcrypt]", "prepare": "flask init"}
    plan = read_plan(json.dumps(reply))
    assert [file["path"] for file in plan.files] == ["a.py"]
    assert plan.declared == {"packages": ["flask>=2,<4", "passlib[argon2,bcrypt]"], "prepare": ["flask init"]}
    assert read_plan(json.dumps({"files": SAMPLE})).finished == {"x.py": "x = 1"}


def test_backslashes_folders_and_meaningful_brackets():
    plan = read_plan(json.dumps({"files": ["pkg/", "pkg\\cli.py", "pages/[id].js"]}))
    assert [file["path"] for file in plan.files] == ["pkg/cli.py", "pages/[id].js"]


@pytest.mark.parametrize(
    "reply",
    [
        PLAN,
        f"{F}json\n{PLAN}\n{F}",
        f"Let's think. A dict like {{a: 1}} won't do.\n{PLAN}\nThat's all.",
        PLAN.replace("]}]}", "],},]}"),
        json.dumps(json.loads(PLAN)["files"], indent=2),
        repr(json.loads(PLAN)),
        PLAN.replace('["def', '"def').replace('int]"]', 'int]"'),
        '{"files": [["a.py", "sums", "def add(content: str) -> list[int]"]], "run": ""}',
        '{"files": [["a.py", "", "def add(content: str) -> list[int]", ""], ["pkg/"]]}',
        '{"files": [["a.py", "sums", ["def add(content: str) -> list[int]"]]]}',
    ],
)
def test_a_plan_is_read_leniently(reply):
    (file,) = read_plan(reply).files
    assert (file["path"], file["signatures"]) == ("a.py", ["def add(content: str) -> list[int]"])


@pytest.mark.parametrize("row", [[], [1, "sums"], ["a.py", "sums", {"add": 1}]])
def test_a_malformed_row_is_refused(row):
    with pytest.raises(UnusableReply, match="not valid"):
        read_plan(json.dumps({"files": [row]}))


@pytest.mark.parametrize("paths", [["a.py", "./a.py"], ["A.py", "a.py"], ["a", "a/b.py"], ["A/x.py", "a/y.py"]])
def test_clashing_paths_have_no_silent_winner(paths):
    with pytest.raises(UnusableReply, match=r"twice|letter case|both a file and a folder"):
        read_artifacts(json.dumps([{"path": path, "content": "x"} for path in paths]))


@pytest.mark.parametrize("path", ["../out.txt", "/etc/x", "C:\\x", "a\0b", "CON", "", ".git/hooks/pre-commit", ".env"])
def test_unsafe_paths_are_refused(path):
    with pytest.raises(UnusableReply):
        read_artifacts(json.dumps(array({path: "x"})))


@pytest.mark.parametrize("content", [None, 5, ["x"], "a\0", "\ud800"])
def test_content_must_be_text(content):
    with pytest.raises(UnusableReply):
        read_artifacts(json.dumps(array({"a.py": content})))


def test_limits_are_named():
    with pytest.raises(LimitError, match="500"):
        read_paths(f"{number}.py" for number in range(501))
    with pytest.raises(LimitError, match="2,000,000"):
        read_body("x" * 2_000_001, "a.txt")


@pytest.mark.parametrize(
    ("line", "mended"),
    [
        (r"import os\n\ndef f():\n    return 1\n", "import os\n\ndef f():\n    return 1\n"),
        (r'x = 1\nprint("a\nb")\n', 'x = 1\nprint("a\\nb")\n'),
        (r"# tool\nprint(\"a\")\n", '# tool\nprint("a")\n'),
    ],
)
def test_one_line_full_of_backslash_n_is_mended(line, mended):
    assert read_body(line, "a.py") == mended
    assert read_artifacts(json.dumps(array({"a.py": line}))) == array({"a.py": mended})


@pytest.mark.parametrize(
    ("path", "line"),
    [
        ("a.py", r'print("a\nb")'),
        ("a.py", r"x = 1  # no \n"),
        ("a.js", r"log(`a\nb`)"),
        ("a.md", r"Ends in \n."),
        ("a.md", r"Use \n or \r\n."),
        ("a.js", r"log(text.split(/\n/).length, text.split(/\n\n/));"),
        ("a.sh", r"tr \\n , | sed s/,/\n/"),
        ("a.tsv", "a\tb\t"),
    ],
)
def test_a_real_backslash_n_is_untouched(path, line):
    assert read_body(line, path) == f"{line}\n"


FIVE = "".join(f"def f{number}():\n    return {number}\n" for number in range(5))


@pytest.mark.parametrize(
    "new", ["def f0():\n    return 9\n# ... others as before\n", "def f0():\n    return 9\n", FIVE + "# … 其余不变\n"]
)
def test_a_file_with_parts_left_out_is_refused(new):
    with pytest.raises(UnusableReply, match="whole file"):
        check_whole("a.py", FIVE, new)


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("a.py", f"FILES = {SAMPLE}\n"),
        ("a.py", f'"""Reads:\n\n{SAMPLE}\n"""\n'),
        ("a.js", f"/* Reads\n{SAMPLE}\n*/\n"),
        ("README.md", f"# Tool\n\n{F}json\n{SAMPLE}\n{F}\n"),
        ("data.json", f"{SAMPLE}\n"),
        ("ask.j2", f"Reply like this:\n{F}json\n{SAMPLE}\n{F}\n"),
    ],
)
def test_a_file_that_quotes_an_array_of_files_is_one_file(path, content):
    assert read_files(f"````\n{content}````", path, {}) == {path: content}


def test_a_text_with_no_outer_fence_may_quote_an_array_of_files_too():
    content = f"Reply like this:\n{F}json\n{SAMPLE}\n{F}\n"
    assert read_files(content, "ask.txt", {}) == {"ask.txt": content}


@pytest.mark.parametrize("path", ["a.py", "README.md", "package.json"])
def test_an_array_of_files_answers_a_request_for_any_file(path):
    assert read_files(json.dumps(array({path: "{}\n"})), path, {}) == {path: "{}\n"}


names = st.from_regex(r"[a-z]{4,8}_\.txt", fullmatch=True)
texts = st.text("ab \n\"'[]{},:\\é字", min_size=1).map(lambda text: f"{text}\n.\n")
projects = st.dictionaries(names, texts, min_size=1, max_size=3)


@given(
    projects, st.sampled_from(["{}", "Sure:\n```json\n{}\n```\nDone.", '{{"files": {}}}']), st.sampled_from([None, 2])
)
def test_an_array_comes_back_exactly(files, wrapper, indent):
    assert read_artifacts(wrapper.format(json.dumps(array(files), indent=indent))) == array(files)


@given(projects, st.data())
def test_no_part_of_an_array_is_accepted(files, data):
    reply = json.dumps(array(files))
    cut = reply[: data.draw(st.integers(0, len(reply) - 1))]
    for read in (read_plan, read_json, lambda text: read_files(text, "a.py", {})):
        with pytest.raises(UnusableReply):
            read(cut)


@given(texts, st.sampled_from(["a.txt", "a.js", "a.md"]))
def test_a_fenced_body_comes_back_exactly(content, path):
    assert read_body(f"````\nx{content}````", path, must_close=True) == f"x{content}"


def test_a_share_of_the_fuzz():
    counts = reply_fuzz.fuzz(1500, seed=0)
    assert (counts["crashes"], counts["cut files accepted"], counts["whole replies misread"]) == (0, 0, 0)
    assert min(counts["accepted"], counts["refused"]) > 300


@pytest.mark.parametrize(
    "name",
    ["- `cli.py` - entry point", "cli.py — the start", "cli.py  # entry", "**cli.py**: entry", "(1) File: cli.py"],
)
def test_a_description_is_no_part_of_a_name(name):
    assert read_paths([name, "a.py - copy.py"]) == ["cli.py", "a.py - copy.py"]


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("Makefile", "Help:\n\techo x\n```\nls\n```\n"),
        ("a.ps1", 'Write-Host @"\n```\nx\n```\n"@\n'),
        ("a.pl", "print join qq{\\n}, qq{\\n};\n"),
        ("a.csv", "a,C:\\new,C:\\n\n"),
    ],
)
def test_a_capable_models_odd_file_is_unharmed(path, content):
    assert read_body(content, path, must_close=True) == content


TEXTS_WITH_A_SAMPLE = [
    f"Install it like this:\n\n{F}sh\npip install something-with-a-long-name\n{F}\n",
    f"Usage\n\nRun this:\n{F}\nmake\n{F}\nThen wait.\n",
    f"Here is how to run it:\n{F}\nmake\n{F}\n\nAnd to test it:\n{F}\nmake test\n{F}\n",
    f"Review this code:\n{F}python\n{{{{ code }}}}\n{F}\nBe brief.\n",
    f"# Notes\n{F}text\nok\n{F}\n",
    f"请按下面的格式回答：\n{F}json\n{{}}\n{F}\n",
    f"{F}sh\nmake\n{F}\nThat builds it.\n",
    "Title\n~~~~~\nThe first part, which is the longest.\n\nNext\n~~~~~\nMore.\n",
]


@pytest.mark.parametrize("path", ["notes.txt", "prompts/ask.j2", "mail.tmpl", "NOTICE", "guide.adoc", "a.md"])
@pytest.mark.parametrize("content", TEXTS_WITH_A_SAMPLE)
def test_a_text_keeps_its_sample_with_or_without_an_outer_fence(path, content):
    for reply in (content, f"````\n{content}````", f"Sure!\n````text\n{content}````\nDone."):
        assert read_body(reply, path, must_close=True) == content
    assert read_artifacts(json.dumps(array({path: content}))) == array({path: content})


def test_a_placeholder_outside_a_block_belongs_to_the_template():
    template = f"{F}html\n<p>a sample that is most of the file</p>\n{F}\n{{{{ question }}}}\n"
    assert read_body(template, "ask.j2", must_close=True) == template


@pytest.mark.parametrize("lead", ["", "Here is the file:\n", "**page.j2**\n", "I wrote page.j2 so.\n", "A list.\n"])
def test_chatter_around_a_template_is_left_out(lead):
    template = "<ul>{% for item in items %}<li>{{ item }}</li>{% endfor %}</ul>\n"
    assert read_body(f"{lead}{F}html\n{template}{F}\nIt shows `{{{{ item }}}}`.", "page.j2") == template


@pytest.mark.parametrize(
    ("path", "reply"),
    [
        ("a.txt", f"Voici :\n{F}\nA text that is most of the reply.\n{F}"),
        ("a.txt", f"{F}\nIt prints:\n{F}\nHello.\n{F}\nand ends.\n{F}"),
        ("a.j2", f"A list.\n{F}yaml\ncut: "),
        ("site.conf.j2", f"A proxy.\n{F}nginx\nlisten {{{{ port }}}};\n{F}"),
        ("a.md", f"Issues\n------\n\nCopy this:\n{F}markdown\n## Steps\n{F}\nThanks.\n"),
        ("a.yml", f"- name: help\n  text: |\n   {F}sh\n   make\n   {F}\n"),
    ],
)
def test_where_a_block_may_be_the_file_or_a_sample_the_model_is_asked_again(path, reply):
    with pytest.raises(UnusableReply, match="four backticks"):
        read_body(reply, path, must_close=True)
