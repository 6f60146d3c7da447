"""A batch with a template: answers from its rows, and roll-outs."""

import json
import shutil

import copier
import pytest

from graphwright.batch import read_batch, run_batch
from graphwright.errors import UsageError
from graphwright.files import Workspace
from graphwright.sandbox import choose_sandbox
from tests.batch.support import asked, command, statuses, word_model, workbook
from tests.files.trees import needs_git
from tests.templates.support import PNG, commit, cookiecutter_template, copier_template, tree, write

pytestmark = pytest.mark.skipif(choose_sandbox() is None, reason="needs a sandbox")

SETTINGS = "PORT = {{ port }}\n\n\n\nDEBUG = False\n"
QUESTIONS = ["name", "port", "owner_team", "description", "tags"]


@pytest.fixture(params=["copier", "cookiecutter"])
def template(request, tmp_path):
    """`template(files)` writes a version of a plain folder, and gives its path."""

    def version(files):
        shutil.rmtree(tmp_path / "t", ignore_errors=True)
        if request.param == "copier":
            return copier_template(tmp_path / "t", {"port": 80, "_templates_suffix": ""}, files, answers_file=False)
        named = {path: text.replace("{{ ", "{{ cookiecutter.") for path, text in files.items() if text != PNG}
        return cookiecutter_template(tmp_path / "t", {"port": 80}, files | named)

    return version


def effects(result):
    return {job["name"]: job["template"]["effect"] for job in result.jobs()}


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("a.csv", "Name,PORT,Owner Team,description,other\ncart,81,,A cart,x\n"),
        ("a.txt", "name\tport\tdescription\ncart\t81\tA cart\n"),
        ("a.md", "| name | **port** | description |\n|-|-|-|\n| cart | 81 | A cart |\n"),
        ("a.yaml", "cart:\n  port: 81\n  description: A cart\n"),
        ("a.json", '{"name": "cart", "port": 81, "description": "A cart", "tags": null}'),
        ("a.xlsx", workbook(jobs=[["Services"], ["name", "port", "description"], ["cart", "81", "A cart"]])),
    ],
)
def test_the_other_columns_are_answers_in_every_format(read, file, content):
    [job] = read(file, content, questions=QUESTIONS).jobs
    assert (job.name, job.requirement) == ("cart", "")
    assert job.answers == {"name": "cart", "port": "81", "description": "A cart"}


def test_answers_may_be_lists_and_bad_cells_are_named(read):
    [job] = read("a.yaml", "name: a\ntags: [x, {y: z}]\n", questions=QUESTIONS).jobs
    assert job.answers["tags"] == ["x", {"y": "z"}]
    with pytest.raises(UsageError, match=r'row 2: "port" is the spreadsheet error(.|\n)*row 3: .* needs a "name"'):
        read("a.csv", "name,port\na,#N/A\n,81\n", questions=QUESTIONS)
    bomb = "".join(f"l{n + 1}: &l{n + 1} [{', '.join([f'*l{n}'] * 9)}]\n" for n in range(9))
    with pytest.raises(UsageError, match="past the limit"):
        read("a.yaml", f"name: a\nl0: &l0 []\n{bomb}tags: *l9\n", questions=QUESTIONS)


def test_every_bad_answer_is_named_before_any_model_call(tmp_path, ws):
    source = copier_template(tmp_path / "t", {"port": {"type": "int"}}, {})
    jobs = write(tmp_path, {"jobs.csv": "name,requirement,port\na,make a,1\nb,make b,\nc,make c,x\n"}) / "jobs.csv"
    model = word_model()

    with pytest.raises(UsageError, match=r'row 3: .*"port" has no answer.*\n.*row 4: the answer to "port" is invalid'):
        run_batch(read_batch(jobs), ws, model=model, template=source)

    assert not model.requests and [path.name for path in ws.iterdir()] == [".graphwright"]


@needs_git
def test_a_roll_out_keeps_the_models_code_and_peoples_edits_and_one_undo_takes_it_back(template, ws):
    rows = [{"name": "a", "requirement": "make a", "Port": 81}, {"name": "b", "port": ""}]
    model = word_model()
    first = {"settings.py": SETTINGS, "logo.png": PNG, "old.txt": "dropped"}
    assert effects(run_batch(rows, ws, model=model, template=template(first), verify=False)) == {
        "a": "made",
        "b": "made",
    }
    edit(ws / "a/settings.py", "False", "True")
    before = tree(ws / "a"), tree(ws / "b")

    rows[1]["port"] = 82
    source = template({"settings.py": f"# v2\n{SETTINGS}", "logo.png": PNG, "run.sh": "true"})
    result = run_batch(rows, ws, template=source, verify=False)  # there is no model to call

    assert (effects(result), result.spent["calls"]) == ({"a": "updated", "b": "updated"}, 0)
    assert (ws / "a/settings.py").read_text() == "# v2\nPORT = 81\n\n\n\nDEBUG = True\n"
    assert (ws / "b/settings.py").read_text().startswith("# v2\nPORT = 82\n")
    assert tree(ws / "a")["app.py"] == before[0]["app.py"] and tree(ws / "a")["logo.png"][0] == PNG
    assert tree(ws / "b")["run.sh"][1] & 0o100 and not (ws / "a/old.txt").exists()
    after = tree(ws / "a"), tree(ws / "b")
    assert set(effects(run_batch(rows, ws, template=source, verify=False)).values()) == {"unchanged"}

    Workspace(ws).undo()
    assert (tree(ws / "a"), tree(ws / "b")) == before

    shutil.rmtree(ws / "b")
    run_batch(rows, ws, template=source, verify=False)
    assert (tree(ws / "a"), tree(ws / "b")) == after


@needs_git
def test_a_conflict_changes_nothing_until_its_draft_is_applied_and_resolved(tmp_path, ws, capsys):
    def run(settings):
        copier_template(tmp_path / "t", {"port": 80}, {"settings.py.jinja": settings, "version": settings})
        code = command(tmp_path, tmp_path / "jobs.csv", "-w", ws, "--template", tmp_path / "t", "--no-verify")
        return code, json.loads((ws / "results.json").read_text())["jobs"][0]

    write(tmp_path, {"jobs.csv": "name\na\nb\n"})
    run(SETTINGS)
    edit(ws / "a/settings.py", "False", "True")
    before, second = tree(ws / "a"), SETTINGS.replace("False", "None")

    code, job = run(second)
    assert (code, job["template"]["conflicts"], tree(ws / "a")) == (3, ["settings.py"], before)
    assert "None" in (ws / "b/settings.py").read_text()
    assert f"graphwright apply {job['run_id']}" in capsys.readouterr().out

    Workspace(ws).apply(job["run_id"], overwrite=True)
    assert run(second)[1]["errors"] == ["conflict in settings.py: it still holds the marks of a conflict"]
    (ws / "a/settings.py").write_text("resolved\n")
    assert run(second)[0] == 0
    assert ((ws / "a/settings.py").read_text(), (ws / "a/version").read_text()) == ("resolved\n", second)


def test_each_project_is_checked_again_and_one_that_would_break_is_held_back(tmp_path, ws):
    def run(limit):
        test = f"from app import PORT\n\n\ndef test_port():\n    assert PORT < {limit}\n"
        files = {"app.py.jinja": "PORT = {{ port }}\n", "test_app.py": test}
        rows = [{"name": name, "port": port} for name, port in [("low", 1), ("high", 50), ("edited", 1)]]
        return run_batch(rows, ws, template=copier_template(tmp_path / "t", {"port": 80}, files))

    assert set(statuses(run(100)).values()) == {"verified"}
    edit(ws / "edited/app.py", "1", "500")

    result = run(10)

    assert statuses(result) == {"low": "verified", "high": "failing", "edited": "unverified"}
    assert effects(result) == {"low": "updated", "high": "held back", "edited": "updated"}
    assert "< 100" in (ws / "high/test_app.py").read_text()


def test_a_changed_requirement_and_a_lost_folder_get_the_template_as_it_is_now(template, ws):
    model = word_model()

    def run(word, version):
        rows = [{"name": "a", "requirement": f"make {word}"}]
        return run_batch(rows, ws, model=model, template=version and template({"version": version}), verify=False)

    run("x", "1")
    run("x", "2")
    assert "made from a template" in next(run("y", None).jobs())["errors"][0]
    run("y", "3")
    assert (ws / "a/version").read_text() == "3" and not (ws / "a/x.txt").exists()
    shutil.rmtree(ws / "a")
    assert statuses(run("y", "4")) == {"a": "unverified"}
    assert ((ws / "a/version").read_text(), (ws / "a/y.txt").read_text(), asked(model)) == ("4", "y\n", ["x", "y"])


def test_another_batch_never_rolls_its_template_over_these_projects(tmp_path, ws):
    write(tmp_path, {"one.csv": "name\na\n", "two.csv": "name\na\n"})
    for name in ("one", "two"):
        source = copier_template(tmp_path / name, {}, {"file": name})
        result = run_batch(tmp_path / f"{name}.csv", ws, template=source, verify=False)
    assert (statuses(result), (ws / "a/file").read_text()) == ({"a": "aborted"}, "one")


@needs_git
def test_copier_update_and_roll_outs_take_turns(tmp_path, ws):
    def release(number):
        files = {"file.jinja": f"version {number}\n\n\n{{{{ key }}}}\n\n\n{{{{ port }}}}\n\n\nend\n"}
        commit(copier_template(tmp_path / "t", {"port": 80, "key": "k"}, files), f"v{number}")

    def run():
        return effects(run_batch([{"name": "a", "port": 81}], ws, template=tmp_path / "t", verify=False))

    release(1)
    run()
    edit(ws / "a/file", "end", "mine")
    release(2)
    assert run() == {"a": "updated"}
    release(3)
    commit(ws / "a")
    copier.run_update(ws / "a", defaults=True, overwrite=True, quiet=True)
    assert (ws / "a/file").read_text().split() == ["version", "3", "k", "81", "mine"]
    release(4)
    assert run() == {"a": "updated"}
    assert (ws / "a/file").read_text().split() == ["version", "4", "k", "81", "mine"]


def test_a_file_that_the_plan_deleted_is_not_listed_and_no_roll_out_brings_it_back(template, ws):
    model = word_model(lambda _: {"files": [], "delete": ["sample.txt"]})
    for text in ("one", "two"):
        source = template({"sample.txt": text, "kept.txt": text})
        [job] = run_batch(
            [{"name": "a", "requirement": "make a"}], ws, model=model, template=source, verify=False
        ).jobs()
        assert job["files"] == list(tree(ws / "a")) == ["kept.txt"]


def test_a_roll_out_keeps_a_random_secret(tmp_path, ws):
    def run(version):
        files = {"settings.py": f"VERSION = {version}\nKEY = '{{{{ random_ascii_string(40) }}}}'\n"}
        run_batch([{"name": "a"}], ws, template=cookiecutter_template(tmp_path / "t", {}, files), verify=False)
        return (ws / "a/settings.py").read_text()

    assert run(1).replace("VERSION = 1", "VERSION = 2") == run(2)


@pytest.mark.toolchain
def test_a_projects_lock_follows_the_templates_manifest(tmp_path, ws):
    def run(version):
        files = {"Cargo.toml": f'[package]\nname = "a"\nversion = "{version}"\nedition = "2021"\n', "src/lib.rs": ""}
        return run_batch([{"name": "a"}], ws, template=copier_template(tmp_path / "t", {}, files))

    run("0.1.0")
    write(ws, {"a/Cargo.lock": 'version = 3\n\n[[package]]\nname = "a"\nversion = "0.1.0"\n'})
    assert effects(run("0.2.0")) == {"a": "updated"}
    assert '"0.2.0"' in (ws / "a/Cargo.lock").read_text()
