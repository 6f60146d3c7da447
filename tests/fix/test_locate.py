from graphwright.checks.pytest_run import Call, Frame, TestResult
from graphwright.editing.locate import locate, source_of_test
from graphwright.fix.proposals import Case, select_code
from tests.fix.support import project_of

PRICES = "from shop.rates import VAT\n\n\ndef net(x):\n    return x\n\n\ndef gross(x):\n    return x * VAT\n"
FILES = {
    "src/shop/prices.py": PRICES,
    "src/shop/rates.py": "VAT = 1.02\n",
    "src/shop/mail.py": "def send_reminder(customer):\n    return f'Dear {customer}, your invoice is overdue'\n",
    **{f"src/shop/other{n}.py": f"def helper{n}():\n    return {n}\n" for n in range(80)},
}
NET, GROSS = Call("src/shop/prices.py", "net", 4), Call("src/shop/prices.py", "gross", 8)


def ranked(failing=(), passing=(), story=""):
    return [
        s.unit.name or s.unit.path for s in locate(FILES, lambda path: FILES.get(path, ""), failing, passing, story)
    ]


def test_what_only_failing_tests_ran_comes_first_and_its_constants_follow():
    order = ranked(
        [TestResult("t.py::a", "failed", covered=(NET, GROSS))], [TestResult("t.py::b", "passed", covered=(NET,))]
    )
    assert order[0] == "gross"
    assert "src/shop/rates.py" in order[:4]


def test_the_innermost_frame_comes_first():
    frames = (Frame("src/shop/prices.py", 9, "gross"), Frame("src/shop/prices.py", 5, "net"))
    assert ranked([TestResult("t.py::a", "failed", frames=frames)])[:2] == ["net", "gross"]


def test_a_log_from_another_machine_is_followed():
    log = 'Traceback (most recent call last):\n  File "/srv/lib/site-packages/shop/other7.py", line 2, in x\nKeyError'
    assert ranked(story=log)[0] == "helper7"


def test_a_description_is_matched_by_its_words():
    assert ranked(story="Overdue reminders greet nobody")[0] == "send_reminder"


def test_of_a_mass_of_data_only_what_is_named_or_near_the_top_is_read():
    files = FILES | {f"data/{n % 7}/row{n}.csv": "id,amount\n" for n in range(3000)}
    files |= {"settings.json": '{"greeting": "Dear"}\n', "z/y/x/tariffs.csv": "zone,price\n"}
    read = set()

    suspects = locate(files, lambda path: read.add(path) or files[path], [], [], "The greeting and tariffs are wrong")

    assert {"settings.json", "z/y/x/tariffs.csv"} == {suspect.unit.path for suspect in suspects[:2]}
    assert read > FILES.keys() and len(read - FILES.keys()) == 500


def test_of_a_large_file_only_the_suspect_and_the_imports_are_sent(ws):
    large = "import math\n" + "".join(f"\n\ndef f{n}(x):\n    return x + {n}\n" for n in range(2000))
    with project_of(ws, {"large.py": large}) as project:
        failing = [TestResult("t.py::a", "failed", covered=(Call("large.py", "f1000", 4004),))]
        suspects = locate(project.paths, lambda path: project.text({}, path), failing, [])
        shown = select_code(Case(project, {}, failing, suspects, "", [], []), 16_000)
    assert [unit.text for unit in shown] == ["import math\n", "def f1000(x):\n    return x + 1000\n"]


def test_a_bracket_in_a_tests_folder_is_no_parameter():
    files = {"app/[id]/test_page.py": "def test_page(n):\n    assert n\n"}
    failure = TestResult("app/[id]/test_page.py::test_page[0]", "failed")
    assert source_of_test(failure, files.__getitem__) == files["app/[id]/test_page.py"]
