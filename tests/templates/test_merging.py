import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphwright.files import Workspace
from graphwright.templates import Rendered
from graphwright.templates.merging import merge
from graphwright.templates.merging_lines import merge_lines
from graphwright.templates.steadying import steadied
from tests.files.trees import needs_git
from tests.templates.support import PNG, tree, write


def rendered(files, **fields):
    contents = {path: each if isinstance(each, bytes) else each.encode() for path, each in files.items()}
    return Rendered(contents, fields.pop("modes", dict.fromkeys(files, 0o644)), **fields)


def merged(folder, old, new, project, **options):
    """The project's texts after the merge is written, and the merge."""
    write(folder / "p", project)
    result = merge(rendered(old), new if isinstance(new, Rendered) else rendered(new), folder / "p", **options)
    Workspace(folder).begin("test", "", "p").commit(result.changes, overwrite=True)
    return {path: content.decode("latin-1") for path, (content, _) in tree(folder / "p").items()}, result


def test_each_kind_of_change_reaches_a_project(tmp_path):
    old = {"same": "a", "changed": "a", "gone/file": "b", "deleted": "c", "kept": "d", "run": "e"}
    new = {"same": "a", "changed": "z", "new": "y", "deleted": "x", "kept": "w", "run": "e"}
    project = {"same": "mine", "changed": "a", "gone/file": "b", "kept": "d", "run": "mine", "own": "mine"}
    modes = dict.fromkeys(new, 0o644) | {"run": 0o755}

    files, result = merged(tmp_path, old, rendered(new, modes=modes, keep_patterns=["kept"]), project)

    assert files == {"same": "mine", "changed": "z", "new": "y", "kept": "d", "run": "mine", "own": "mine"}
    assert (tmp_path / "p/run").stat().st_mode & 0o100 and not (tmp_path / "p/gone").exists()
    assert not result.conflicts and "deleted" in result.notes[0]


@needs_git
def test_each_kind_of_conflict_is_named_and_keeps_the_projects_text(tmp_path):
    old = {"lines": "a\n", "dropped": "b\n", "logo": PNG}
    new = {"lines": "z\n", "added": "y\n", "logo": PNG + b"1"}
    project = {"lines": "mine\n", "dropped": "mine\n", "added": "mine\n", "logo": PNG + b"mine"}

    files, result = merged(tmp_path, old, new, project)

    assert set(result.conflicts) == set(project)
    assert all("mine" in text for text in files.values())


@pytest.mark.parametrize(
    ("project", "template", "expected"),
    [
        ("a==1\nmine\n", "a==2\n", "a==2\nmine\n"),
        ("mine\na==1\n", "a==2\n", "mine\na==2\n"),
        ("a==1\nmine\n", "a==1\nnew\n", None),
        ("a==1\nb\n", "a==2\nb\n", None),
        ("a==1\nmine\n", "a==2", None),
        ("a==1\nmine\n", "", None),
    ],
)
@needs_git
def test_edits_that_only_touch_are_merged_where_their_order_is_plain(project, template, expected):
    text, is_clean = merge_lines(b"a==1\n", project.encode(), template.encode(), template_wins=False)
    assert (text.decode() if is_clean else None) == expected


@needs_git
def test_with_overwrite_the_template_wins_only_where_they_conflict(tmp_path):
    files, result = merged(
        tmp_path, {"f": "1\n2\n3\n4\n"}, {"f": "new\n2\n3\n4\n"}, {"f": "mine\n2\n3\nmine\n"}, template_wins=True
    )
    assert (files, result.conflicts) == ({"f": "new\n2\n3\nmine\n"}, {})


@needs_git
def test_the_projects_code_follows_a_folder_that_an_answer_renames(tmp_path):
    def of(name):
        return {f"src/{name}/__init__.py": "", f"src/{name}/core.py": f"# {name}\n\n\n\n", "tests/__init__.py": ""}

    project = of("old") | {"src/old/core.py": "# old\n\n\n\nlogic\n", "src/old/more/own.py": "own"}

    files, result = merged(tmp_path, of("old"), of("new"), project)

    assert files == of("new") | {"src/new/core.py": "# new\n\n\n\nlogic\n", "src/new/more/own.py": "own"}
    assert not result.conflicts and not (tmp_path / "p/src/old").exists()


@needs_git
@given(st.sets(st.integers(0, 11)), st.sets(st.integers(0, 11)))
def test_no_edit_is_lost(tmp_path_factory, by_people, by_template):
    def text(word, changed):
        return {"f": "".join(f"{word if line in changed else 'line'} {line}\n" for line in range(12))}

    folder = write(tmp_path_factory.mktemp("merge"), text("edit", by_people))
    result = merge(rendered(text("", ())), rendered(text("new", by_template)), folder)

    after = result.changes[0].content.decode() if result.changes else (folder / "f").read_text()
    assert {int(line) for line in re.findall(r"edit (\d+)", after)} == by_people
    assert {int(line) for line in re.findall(r"new (\d+)", after)} == by_template
    assert result.conflicts or not by_people & by_template


def test_a_random_value_stays_and_the_lines_around_it_change():
    old, new, again = (
        rendered({"f": f'port = {port}\nkey = "{key}"\nid = "{name}-{key}"\n'})
        for port, key, name in [(1, "x7", "a"), (2, "qa", "b"), (2, "qb", "b")]
    )
    assert steadied(new, again, old).files == {"f": b'port = 2\nkey = "x7"\nid = "b-qa"\n'}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"a/README.md": "How to deploy"}, {"b/README.md": "Plugins go here"}),
        ({"a/__init__.py": ""}, {"b/__init__.py": ""}),
        ({"a/__init__.py": "", "a/main.py": "deploy()"}, {"b/__init__.py": "", "b/main.py": "serve()"}),
    ],
)
def test_the_projects_files_stay_where_only_a_files_name_suggests_that_their_folder_moved(tmp_path, old, new):
    files, result = merged(tmp_path, old, new, old | {"a/own.py": "own"})
    assert files == new | {"a/own.py": "own"}
    assert "a/own.py" in result.notes[0]


def test_a_package_of_one_file_is_renamed_if_the_template_says_so_elsewhere(tmp_path):
    def of(name):
        return {f"{name}/__init__.py": f'"""{name}."""', "pyproject.toml": f'name = "{name}"'}

    files, _ = merged(tmp_path, of("shop"), of("store"), of("shop") | {"shop/own.py": "own"})
    assert files == of("store") | {"store/own.py": "own"}
