"""What is chosen of a project, and of a long file, for a model to see."""

from hypothesis import given
from hypothesis import strategies as st

from graphwright.editing.excerpts import excerpt
from graphwright.editing.repo_map import listing, repo_map

NOTICE = '"""Shop.\n\nCopyright 2020 The Shop Project\n"""\n\n'


def methods(count):
    return "".join(f"    def step{number}(self):\n" + "        self.go()\n" * 20 for number in range(count))


def test_a_map_holds_the_code_its_own_test_and_the_top_of_the_changelog():
    files = {f"shop/part{number}.py": f"class Part{number}:\n{methods(5)}" for number in range(30)}
    files |= {f"tests/data/case{number}.txt": "pricelist rounding\n" for number in range(200)}
    files |= {
        "shop/pricelist.py": "class PriceList:\n    pass\n",
        "tests/test_api.py": "def test_rounding():\n    assert 'rounding'\n",
        "tests/test_price_list.py": "def test_it():\n    assert True\n",
        "CHANGES.rst": "Unreleased\n\n" + "- An old entry\n" * 1000,
    }
    seen = repo_map(files, "Give Pricelist a rounding option")
    assert list(seen.code) == ["shop/pricelist.py", "tests/test_price_list.py", "CHANGES.rst"]
    assert seen.code["CHANGES.rst"].startswith("Unreleased") and len(seen.code["CHANGES.rst"]) < 1200


def test_a_short_listing_names_the_nearest_files_and_counts_the_far_ones():
    paths = [f"{folder}/file{number:03}.py" for folder in ("data", "shop") for number in range(200)]
    shop, data = listing(paths, 500, ["shop/file199.py"]).splitlines()
    assert shop.startswith("shop/: file199.py, file000.py") and data == "data/: 200 files"


def test_an_excerpt_skips_the_copyright_and_names_the_class_of_a_method():
    wanted = "    def refund(self):\n" + "        self.pay_back()\n" * 20
    shown = excerpt(f"{NOTICE}import os\n\n\nclass Till:\n{methods(20)}{wanted}{methods(20)}", "refund", 2000)
    assert "Copyright" not in shown and "import os" in shown
    assert f"next is part of Till]\n{wanted}" in shown


def test_a_definition_that_is_named_is_shown_whole():
    table = "    default_config = {\n" + "        'KEY': None,\n" * 100 + "    }\n"
    chatter = "    def other(self):\n" + "        # the default config, with a default\n" * 300
    assert table in excerpt(f"class App:\n{table}{chatter}", "Add to default_config", 4000)


LINES = st.sampled_from([NOTICE, "class A:\n", methods(1), "\n", "# Title\n", "refund " * 300, "@mark\n"])


@given(st.lists(LINES, max_size=30), st.integers(200, 5000))
def test_an_excerpt_keeps_to_its_room(lines, room):
    assert len(excerpt("".join(lines), "refund", room)) <= room
