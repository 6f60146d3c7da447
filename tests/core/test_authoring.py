"""Taking one test out of a file, and finding imports of a file that is gone, in each language."""

import pytest

from graphwright.new.doubtful_tests import can_be_left_out, left_out, source_of
from graphwright.toolchains.registry import TOOLCHAINS

# In each text, what stands between « and » goes with the test.
CASES = {
    "tests/test_a.py::TestSum::test_bad": (
        "def test_good():\n    assert 'é'«\n\n\nclass TestSum:\n    def test_bad(self):\n        assert 0»\n"
    ),
    "a.test.js::sum::it's bad": (
        "describe('sum', () => {\n  it('é', () => {});«\n\n  it('it\\'s bad', () => { ok(0) });»\n});\n"
    ),
    "a.test.ts::outer::inner::bad": (
        "test('good', () => { <number>x });«\n"
        "describe('outer', () => {\n  describe('inner', () => {\n    test(`bad`, () => {})\n  })\n});»\n"
    ),
    "a_test.go::TestBad": (
        'package a\n\nimport («\n\t"strings"»\n\t"testing"\n)«\n\nimport m "math/rand/v2"»\n\n'
        'func TestGood(t *testing.T) {}«\n\nfunc TestBad(t *testing.T) { strings.Repeat("é", m.N(2)) }»\n'
    ),
    "src/lib.rs::tests::bad": (
        "pub fn f() {}\n\n#[cfg(test)]\nmod tests {«\n    #[test]\n    #[should_panic]\n    fn bad() {}»\n}\n"
    ),
}


@pytest.mark.parametrize("test", CASES)
def test_one_test_is_taken_out_with_what_cannot_stay_without_it(test):
    path, marked = test.partition("::")[0], CASES[test]
    files = {path: marked.replace("«", "").replace("»", "")}
    rest = "".join(piece.rpartition("»")[2] for piece in marked.split("«"))
    assert "bad" in source_of(files, test).lower() and "good" not in source_of(files, test).lower()
    assert left_out(files, [test], ()) == {path: rest}


def test_a_file_with_no_test_left_goes_unless_it_is_the_users():
    files = {"a.test.js": "import { f } from './a.js';\ntest('bad', () => {});\n"}
    assert left_out(files, ["a.test.js::bad"], ()) == {}
    assert left_out(files, ["a.test.js::bad"], ["a.test.js"]) == {"a.test.js": "import { f } from './a.js';\n"}


@pytest.mark.parametrize("test", ["a.test.js::twice", "a.test.js::case 1", "package.json::npm test", "a.test.js"])
def test_what_is_not_one_plain_test_stays(test):
    text = "test('twice', f);\ntest('twice', g);\nfor (const n of [1]) test(`case ${n}`, f);\n"
    assert not can_be_left_out({"a.test.js": text, "package.json": "{}"}, test)


def test_imports_of_removed_files_are_found_and_no_others():
    files = {
        "pkg/__init__.py": "from . import old\n",
        "pkg/a.py": "def f():\n    from .old import x\n",
        "pkg/b.py": "import other.old\nfrom pkg import a\n",
        "web/a.ts": "import { x } from '../lib/old.js';\n",
        "web/b.ts": "import { x } from './old';\nimport y from '../lib/moved';\n",
        "lib/moved/index.ts": "",
    }
    removed = ["pkg/old.py", "lib/old.ts", "lib/moved.ts"]
    found = [each["path"] for toolchain in TOOLCHAINS for each in toolchain.authoring.dangling_imports(files, removed)]
    assert found == ["pkg/__init__.py", "pkg/a.py", "web/a.ts"]
