import asyncio
import json
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import copier
import pytest
from cookiecutter.main import cookiecutter

from graphwright.errors import MachineError, UsageError
from graphwright.sandbox import choose_sandbox
from graphwright.templates import Order, Rendered, open_template
from tests.files.trees import needs_git
from tests.sandbox.conftest import backend
from tests.templates.support import HOSTILE, PNG, commit, cookiecutter_template, copier_template, git, tree, write

pytestmark = pytest.mark.skipif(choose_sandbox() is None, reason="needs a sandbox")


def render_each(source, *answers, sandbox="auto"):
    with open_template(source, choose_sandbox(sandbox)) as template:
        return asyncio.run(template.arender_each([Order(data) for data in answers]))


def with_modes(rendered):
    return {path: (content, rendered.modes[path]) for path, content in rendered.files.items()}


@pytest.mark.parametrize("in_git", [False, True])
@needs_git
def test_copier_gives_the_bytes_of_its_own_tool(tmp_path, in_git):
    settings = {
        "title": {"type": "str"},
        "slug": "{{ title | lower }}",
        "port": 80,
        "_locked": ["ci/", "{{ slug }}.sh"],
        "_tasks": ['echo "{{ title }}" {{ _folder_name }} > task.txt', ["mkdir", "empty"]],
    }
    files = {"{{ slug }}.sh.jinja": "echo {{ port + 1 }}\r\n", "logo.png": PNG, "ci/job.yml": "a: 1\n"}
    source = copier_template(tmp_path / "t", settings, files)
    if in_git:
        commit(source, "v1.0")
    own = tmp_path / "project"
    copier.run_copy(str(source), own, {"title": "O'Cart", "port": "81"}, defaults=True, unsafe=True, quiet=True)

    [rendered] = render_each(source, {"TITLE": "O'Cart", "Port": "81", "slug": " "})

    assert with_modes(rendered) == tree(own)
    assert rendered.locked == [".copier-answers.yml", "ci/job.yml", "o'cart.sh"]
    assert rendered.is_locked("ci/new.yml")
    assert rendered.folders == ["empty"]
    assert Rendered.from_json(json.loads(json.dumps(rendered.to_json()))) == rendered


def test_cookiecutter_gives_the_bytes_of_its_own_tool(tmp_path):
    settings = {"full_name": "x", "python": ["3.11", "3.12"], "docs": True, "_locked": ["*.sh"]}
    files = {"run.sh": "{{ cookiecutter.python }} {{ cookiecutter.docs }} {{ cookiecutter._template }}\n", "a.png": PNG}
    hook = 'import json\njson.dump({"by": "{{ cookiecutter.full_name }}"}, open("by.json", "w"))\n'
    source = cookiecutter_template(tmp_path / "t", settings, files, {"post_gen_project.py": hook})
    (tmp_path / "config").write_text(f"replay_dir: {tmp_path}/replay")
    answers = {"full_name": "O'Neil <o@n>", "python": "3.12", "docs": "no"}
    own = cookiecutter(
        str(source), no_input=True, extra_context=answers, output_dir=tmp_path, config_file=tmp_path / "config"
    )

    [rendered] = render_each(source, {"Full Name": "O'Neil <o@n>", "python": 3.12, "docs": "no"})

    assert with_modes(rendered) == tree(tmp_path / own)
    assert rendered.locked == ["run.sh"]


def test_copier_keeps_an_answer_as_text(tmp_path):
    tasks = [
        "printf %s \"{{ text }}\" > double; printf %s '{{ derived }}' > single; printf %s {{ text | quote }} > quoted",
        'TEXT={{ text }}; printf %s "$TEXT" > assigned; echo {{ text }}',
        ["sh", "-c", 'printf %s "{{ _copier_answers.text }}" > nested'],
        ["sh", "-c", 'printf %s "$0" > argument', "{{ text }}"],
    ]
    settings = {"text": {"type": "str"}, "derived": "{{ text }}", "_tasks": tasks}
    source = copier_template(tmp_path, settings, {"file.jinja": "{{ derived }}"})

    for text, rendered in zip(HOSTILE, render_each(source, *({"text": text} for text in HOSTILE)), strict=True):
        del rendered.files[".copier-answers.yml"]
        names = ["file", "double", "single", "quoted", "assigned", "nested", "argument"]
        assert rendered.files == dict.fromkeys(names, text.encode())


@pytest.mark.parametrize(
    ("name", "hook"),
    [
        ("post_gen_project.sh", '#!/bin/sh\nprintf %s "{{ cookiecutter.derived }}" > hook\n'),
        ("post_gen_project.py", 'open("hook", "w").write("{{ cookiecutter.text }}")'),
        ("post_gen_project.py", "import os\nos.system('printf %s \"{{ cookiecutter.text }}\" > hook')"),
    ],
)
def test_cookiecutter_keeps_an_answer_as_text(tmp_path, name, hook):
    settings = {"text": "", "derived": "{{ cookiecutter.text }}"}
    source = cookiecutter_template(tmp_path, settings, {"file": "{{ cookiecutter.derived }}"}, {name: hook})

    *results, in_a_name = render_each(source, *({"text": text} for text in HOSTILE), {"slug": "{{ 7*7 }}"})

    assert [each.files for each in results] == [dict.fromkeys(["file", "hook"], text.encode()) for text in HOSTILE]
    assert '"slug"' in str(in_a_name)


SCRIPTS = {
    "setup.sh": '#!/bin/sh\n# v1\nprintf %s "{{ text }}" > direct\necho "{{ text | lower }}"\n. ./vars\nmake -s\n',
    "vars": "TEXT={{ text }}\n",
    "Makefile": 'all:\n\t@echo "{{ text }}"\n',
    "data.json": "{{ text | tojson }}",
}


@pytest.mark.parametrize("kind", ["copier", "cookiecutter"])
def test_a_rendered_file_that_a_script_runs_evaluates_no_answer(tmp_path, kind):
    def template(root, tasks):
        if kind == "copier":
            settings = {"text": "", "_templates_suffix": "", "_tasks": tasks}
            return copier_template(root, settings, SCRIPTS, answers_file=False)
        files = {path: text.replace("{{ ", "{{ cookiecutter.") for path, text in SCRIPTS.items()}
        hook = "import subprocess\n" + "".join(f"subprocess.run({task!r}, check=True)\n" for task in tasks)
        return cookiecutter_template(root, {"text": ""}, files, {"post_gen_project.py": hook})

    answers = [{"text": text} for text in HOSTILE]
    plain = render_each(template(tmp_path / "plain", []), *answers)
    tasks = [["sed", "-i", "s/v1/v2/", "setup.sh"], ["./setup.sh"]]
    ran = render_each(template(tmp_path / "ran", tasks), *answers)

    for text, before, after in zip(HOSTILE, plain, ran, strict=True):
        changed = {"direct": text.encode(), "setup.sh": before.files["setup.sh"].replace(b"v1", b"v2")}
        assert after.files == before.files | changed


def test_neither_a_script_that_a_task_wrote_nor_make_evaluates_an_answer(tmp_path):
    tasks = ["echo 'echo \"{{ text }}\"' > later", "sh later; rm later", ["make", "TEXT={{ text }}"]]
    source = copier_template(tmp_path, {"text": "", "_tasks": tasks}, {"Makefile": "all:\n\techo $(TEXT)\n"}, False)

    for rendered in render_each(source, *({"text": text} for text in HOSTILE)):
        assert set(rendered.files) == {"Makefile"}


VALIDATES = """import os, platform, re, sys
if not re.fullmatch("[a-z-]+", "{{ cookiecutter.slug }}") or not re.fullmatch("[A-Za-z']+", "{{ cookiecutter.by }}"):
    sys.exit("bad answer on this operating system: " + platform.system())
os.system("true")
"""


@pytest.mark.parametrize(
    ("name", "hook"),
    [
        ("pre_gen_project.py", VALIDATES),
        ("pre_gen_project.sh", "#!/bin/sh\necho '{{ cookiecutter.slug }}' | grep -Eq '^[a-z-]+$'\n"),
    ],
)
def test_a_hook_validates_an_answer(tmp_path, name, hook):
    source = cookiecutter_template(tmp_path, {"by": ""}, {"file": "{{ cookiecutter.by }}"}, {name: hook})

    good, bad = render_each(source, {"slug": "my-app", "by": "O'Neil"}, {"slug": "my app!", "by": "me"})

    assert good.files == {"file": b"O'Neil"}
    assert isinstance(bad, UsageError)
    assert '"slug"' in str(bad)


def test_an_extension_runs_but_hands_no_punctuation_to_a_shell(tmp_path):
    extension = """
import subprocess
from jinja2.ext import Extension

class Echo(Extension):
    def __init__(self, environment):
        environment.filters["echo"] = lambda text: subprocess.getoutput(f"echo {text}")
"""
    loaded = ["copier_template_extensions.TemplateExtensionLoader", "echo.py:Echo"]
    files = {"echo.py": extension, "file.jinja": "{{ text | echo }}"}
    source = copier_template(tmp_path, {"text": "", "_jinja_extensions": loaded}, files)

    plain, hostile = render_each(source, {"text": "a b"}, {"text": "$(id)"})

    assert plain.files["file"] == b"a b"
    assert 'the answer to "text" is invalid' in str(hostile)


def test_a_cell_is_read_as_a_person_means_it(tmp_path):
    choices = {"PostgreSQL": "pg", "None": "none"}
    settings = {"db": {"choices": choices, "default": "none"}, "licence": {"choices": ["BSD", "MIT"]}, "port": 80}
    copier_template(tmp_path / "a", settings, {"file.jinja": "{{ db }} {{ licence }} {{ port }}"})
    settings = {"licence": ["BSD", "MIT"], "docker": "n", "docs": "yes", "language": "no"}
    text = " ".join(f"{{{{ cookiecutter.{name} }}}}" for name in settings)
    cookiecutter_template(tmp_path / "b", settings, {"file": text})

    [first] = render_each(tmp_path / "a", {"db": "postgresql", "licence": " mit", "port": "81.0"})
    [second] = render_each(tmp_path / "b", {"licence": "mit ", "docker": "TRUE", "docs": False, "language": "sv"})

    assert (first.files["file"], second.files["file"]) == (b"pg MIT 81", b"MIT y no sv")


def test_an_answer_that_makes_a_bad_path_is_named_and_reaches_no_other_row(tmp_path):
    copier_template(tmp_path / "a", {"folder": "x"}, {"{{ folder }}/file": ""}, answers_file=False)
    cookiecutter_template(tmp_path / "b", {"folder": "x"}, {"{{ cookiecutter.folder }}/file": "", "other": ""})
    bad = [{"folder": text} for text in ("../../0/app", "../../5", "{{ 7*7 }}")]

    for source in ("a", "b"):
        good, *errors = render_each(tmp_path / source, {}, *bad)
        assert good.files.keys() - {"other"} == {"x/file"}
        assert [isinstance(error, UsageError) and '"folder"' in str(error) for error in errors] == [True] * 3


def test_the_question_that_names_cookiecutters_folder_needs_an_answer(tmp_path):
    [error] = render_each(cookiecutter_template(tmp_path, {"slug": ""}, {"file": ""}), {})
    assert '"slug" names its folder' in str(error)


def test_a_bad_answer_to_copier_names_its_question(tmp_path):
    settings = {
        "owner": {"type": "str", "validator": "{% if owner == 'root' %}not root{% endif %}"},
        "port": 80,
        "ci": True,
        "licence": {"choices": ["MIT", "BSD"], "default": "MIT"},
    }
    source = copier_template(tmp_path, settings, {})
    bad = [
        {"owner": ""},
        {"owner": "root"},
        {"port": "x"},
        {"port": 1.5},
        {"ci": "maybe"},
        {"licence": "GPL"},
        {"prot": 1},
    ]

    errors = render_each(source, *({"owner": "me"} | answers for answers in bad))

    for answers, error in zip(bad, errors, strict=True):
        assert isinstance(error, UsageError)
        assert f'"{next(iter(answers))}"' in str(error)


def test_a_bad_answer_to_cookiecutter_names_its_question(tmp_path):
    hook = 'import sys\nif "{{ cookiecutter.owner }}" == "root":\n    sys.exit("not root")\n'
    settings = {"owner": None, "ci": True, "licence": ["MIT", "BSD"], "labels": {"a": "b"}}
    source = cookiecutter_template(tmp_path, settings, {"file": ""}, {"pre_gen_project.py": hook})
    bad = [{"owner": ""}, {"owner": "root"}, {"ci": "maybe"}, {"licence": "GPL"}, {"labels": "a"}, {"onwer": 1}]

    errors = render_each(source, *({"owner": "me"} | answers for answers in bad))

    for answers, error in zip(bad, errors, strict=True):
        assert isinstance(error, UsageError)
        assert f'"{next(iter(answers))}"' in str(error)


@pytest.mark.parametrize("sandbox", ["bubblewrap", "nono"])
def test_a_template_reaches_nothing_outside_and_what_is_left_out_is_named(tmp_path, sandbox):
    backend(sandbox)
    secret = write(tmp_path, {"secret": "hidden"}) / "secret"
    tasks = [
        f"cat {secret} > read; echo x > {secret}; ln -s {secret} link; ln -s file alias; git init -q .",
        "echo 'fatal: Could not resolve host: localhost' >&2; exit 128",
        "touch later",
    ]
    source = copier_template(tmp_path / "t", {"_tasks": tasks}, {".env": "KEY=1", "file": "text"})

    [rendered] = render_each(source, {}, sandbox=sandbox)

    assert secret.read_text() == "hidden"
    del rendered.files[".copier-answers.yml"]
    assert rendered.files == {"read": b"", "file": b"text", "alias": b"text", "later": b""}
    notes = "\n".join(rendered.notes)
    assert "protected: .env, .git" in notes
    assert "exit 128` needs the network" in notes
    assert "files: link" in notes


def test_several_choices_a_dictionary_and_a_nested_template_are_answered_in_text(tmp_path):
    settings = {"tags": {"type": "str", "multiselect": True, "choices": ["a", "b", "c"], "default": []}}
    copier_template(tmp_path / "copier", settings, {"file.jinja": "{{ tags | join('+') }}"})
    nested = {"templates": {name: {"path": f"./{name}"} for name in ("first", "second")}}
    write(tmp_path / "outer", {"cookiecutter.json": json.dumps(nested)})
    for name in nested["templates"]:
        files = {"file": f"{name} {{{{ cookiecutter.labels }}}}"}
        cookiecutter_template(tmp_path / "outer" / name, {"labels": {"a": "1"}}, files)

    [several] = render_each(tmp_path / "copier", {"tags": "c, a"})
    [inner] = render_each(tmp_path / "outer", {"templates": "second", "labels": '{"b": "{{ 1 }}"}'})

    assert several.files["file"] == b"a+c"
    assert inner.files["file"] == b"second {'a': '1', 'b': '{{ 1 }}'}"


@needs_git
def test_a_repository_gives_its_latest_tag_or_the_ref_that_is_named(tmp_path):
    source = copier_template(tmp_path / "t", {}, {})
    for version in ("v1.9", "v1.10", "v2.0rc1"):
        commit(write(source, {"version": version}), version)
    write(source, {"version": "edited"})
    git(tmp_path, "clone", "--quiet", "--bare", "t", "bare")

    def opened(name):
        with open_template(name, choose_sandbox()) as template:
            return template.version, template.source, len(template.notes)

    assert opened(source) == ("v1.10", str(source), 1)
    assert opened(f"file://{tmp_path}/bare#v1.9") == ("v1.9", f"git+file://{tmp_path}/bare", 0)
    assert opened(f"{source}#HEAD")[0].startswith("v2.0rc1-1-g")
    assert git(source, "status", "--short") == "M version"
    with pytest.raises(UsageError, match="no branch, tag or commit 'v3'"):
        opened(f"{source}#v3")


@needs_git
def test_a_password_in_the_url_reaches_neither_the_template_nor_the_project(tmp_path):
    task = "grep -r url {{ _copier_conf.src_path }}/.git/config > found"
    commit(copier_template(tmp_path / "t", {"_tasks": [task]}, {}), "v1")
    git(tmp_path, "clone", "--quiet", "--bare", "t", "t.git")
    git(tmp_path / "t.git", "update-server-info")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        [rendered] = render_each(f"http://me:hunter2@127.0.0.1:{server.server_port}/t.git", {})
        server.shutdown()
    assert [b"http://127.0.0.1" in text and b"hunter2" not in text for text in rendered.files.values()] == [True] * 2


@needs_git
def test_no_part_of_a_password_is_shown():
    with pytest.raises(UsageError, match="cannot get the template") as caught:
        open_template("http://me:open@sesame@127.0.0.1:1/t.git", choose_sandbox())
    assert "sesame" not in str(caught.value)


@needs_git
def test_what_is_no_template_is_refused(tmp_path):
    for source, cause in [
        (tmp_path, "not a template"),
        (tmp_path / "absent", "neither a folder nor a git URL"),
        (f"file://{tmp_path}/absent.git", "cannot get the template"),
    ]:
        with pytest.raises(UsageError, match=cause):
            open_template(source, choose_sandbox())
    with pytest.raises(MachineError, match="a template is code"):
        open_template(tmp_path, None)
