"""Among very many Python files, only those that bear on the project are read."""

from hypothesis import given
from hypothesis import strategies as st

from graphwright.checks.tree import Tree, changed_in, ending, named
from graphwright.toolchains.python import reach
from graphwright.toolchains.registry import find_parts


def test_packages_follow_from_the_files_that_tests_and_changes_reach(monkeypatch):
    monkeypatch.setattr(reach, "ALL_READ", 5)
    monkeypatch.setattr(reach, "_NEAREST", 1)
    files = {
        "top.py": "",
        "tests/test_a.py": "from shop.orders import total\n\ndef test_a():\n    assert total()\n",
        "shop/__init__.py": "import yaml\n",
        "shop/orders.py": "from .tax import rates\n",
        "shop/tax/rates.py": "import requests\nfrom ..money import cents\n",
        "shop/money.py": "import numpy\n",
        **{f"old/script{number}.py": "import pandas\n" for number in range(9)},
    }
    read = set()
    users = Tree(files, lambda path: read.add(path) or files[path].encode())
    [part] = find_parts(users.with_changes({"new/deep/tool.py": b"import click\n"}), users)
    assert part.recipe.install[0].lower() == "pip install click numpy pyyaml requests"
    assert not any(path.startswith("old/") for path in read)


PATHS = st.sampled_from([f"{folder}{name}" for folder in ("", "a/", "a/b/", "ab/") for name in ("x.py", "ax.py", "y")])
CHANGES = st.dictionaries(PATHS, st.sampled_from([None, b"", b"1", b"2"]))


@given(st.dictionaries(PATHS, st.just("1")), st.lists(CHANGES, max_size=3), st.sampled_from(["", "a"]), st.booleans())
def test_a_changed_tree_is_like_one_made_whole(files, rounds, folder, without_b):
    tree = first = Tree.of(dict(files))
    for changes in rounds:
        ending(tree, ".py")
        tree = tree.with_changes(changes)
        files |= {path: content and content.decode() for path, content in changes.items()}
        files = {path: text or "" for path, text in files.items() if text is not None}
    without = ["a/b"] if without_b else []
    tree, whole, first = (each.under(folder, without) for each in (tree, Tree.of(files), first))
    assert list(tree.items()) == list(whole.items())
    assert named(tree, "x.py") == [path for path in whole if path.split("/")[-1] == "x.py"]
    differing = {path for path in tree if not tree.agrees_with(first, path)}
    assert differing == {path for path in whole if whole[path] != first.get(path)}
    assert differing <= set(changed_in(tree))
