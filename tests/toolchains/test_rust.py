"""Rust projects, with the real `cargo`. Crates come from a registry on loopback."""

import hashlib
import io
import json
import os
import shutil
import tarfile

import pytest

from graphwright import build_fix_graph
from graphwright.checks.tree import Tree
from graphwright.errors import MachineError
from graphwright.files import Draft
from graphwright.judge import guard, verdict
from graphwright.settings import cache_folder
from graphwright.testing import ScriptedModel
from graphwright.toolchains.rust.toolchain import TOOLCHAIN
from tests.toolchains.test_go import as_reply, findings, judge, marking_the_caches, serving, write

real = [pytest.mark.toolchain, pytest.mark.skipif(not shutil.which("cargo"), reason="Rust is not installed")]

MANIFEST = '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n'
ADD = "pub fn add(a: i32, b: i32) -> i32 {\n    a + b\n}\n"
TESTS = "#[cfg(test)]\nmod tests {\n    #[test]\n    fn adds() {\n        assert_eq!(super::add(2, 3), 5);\n    }\n}\n"
CALC = {"Cargo.toml": MANIFEST, "src/lib.rs": "pub mod sums;\n", "src/sums.rs": ADD + TESTS}
WRONG = CALC | {"src/sums.rs": ADD.replace("+", "-") + TESTS}
USES_FIVE = CALC | {
    "Cargo.toml": MANIFEST + '[dependencies]\ngw-five = "1"\n',
    "src/sums.rs": ADD.replace("a + b", "gw_five::FIVE") + TESTS,
}


def needs_rust(test):
    return real[0](real[1](test))


@pytest.fixture
def index():
    with serving() as index:
        yield index


def crate_of(tmp_path, version):
    """Its build script tries to leave a mark outside the sandbox."""
    mark = json.dumps(str(tmp_path / "mark"))
    crate = {
        "Cargo.toml": MANIFEST.replace("calc", "gw-five").replace("0.1.0", version),
        "src/lib.rs": "pub const FIVE: i32 = 5;\n",
        "build.rs": f'fn main() {{ let _ = std::fs::write({mark}, ""); }}\n',
    }
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as files:
        for path, text in crate.items():
            member = tarfile.TarInfo(f"gw-five-{version}/{path}")
            member.size = len(text)
            files.addfile(member, io.BytesIO(text.encode()))
    return archive.getvalue()


@pytest.fixture
def registry(index, tmp_path, monkeypatch):
    crate = crate_of(tmp_path, "1.0.0")
    digest = hashlib.sha256(crate).hexdigest()
    release = {"name": "gw-five", "vers": "1.0.0", "deps": [], "cksum": digest, "features": {}, "yanked": False}
    index.files |= {
        "/config.json": json.dumps({"dl": f"{index.url}/crates"}).encode(),
        "/gw/-f/gw-five": json.dumps(release).encode(),
        "/crates/gw-five/1.0.0/download": crate,
    }
    (tmp_path / "cargo").mkdir()
    mirror = f'[source.crates-io]\nreplace-with = "mirror"\n[source.mirror]\nregistry = "sparse+{index.url}/"\n'
    (tmp_path / "cargo/config.toml").write_text(f"{mirror}[net]\nretry = 0\n")
    monkeypatch.setenv("CARGO_HOME", str(tmp_path / "cargo"))
    return index


@needs_rust
def test_failing_tests_have_the_ids_of_their_files(ws, sandbox):
    example = "/// ```\n/// assert_eq!(calc::sums::add(1, 1), 2);\n/// ```\n"
    files = WRONG | {"src/sums.rs": example + WRONG["src/sums.rs"]}
    found = {each["test"]: each["message"] for each in findings(judge(ws / "a", sandbox, files))}
    assert found.keys() == {"src/sums.rs::tests::adds", "src/sums.rs::doc sums::add 1"}
    assert "left: -1 right: 5" in found["src/sums.rs::tests::adds"]


@needs_rust
def test_a_compiler_error_has_its_file_and_line(ws, sandbox):
    (finding,) = findings(judge(ws, sandbox, CALC | {"src/sums.rs": ADD.replace("+ b", "+ c")}), "build")
    assert finding["path"] == "src/sums.rs"
    assert finding["message"].startswith("line 2: error[E0425]")


@needs_rust
def test_a_program_that_panics_at_its_start_is_failing(ws, sandbox):
    (finding,) = findings(judge(ws, sandbox, CALC | {"src/main.rs": "fn main() {\n    todo!()\n}\n"}))
    assert finding["path"] == "src/main.rs"


@needs_rust
def test_a_crate_is_downloaded_and_compiled_once_and_only_in_the_sandbox(tmp_path, sandbox, registry):
    def run(name, **terms):
        files = USES_FIVE | {"Cargo.toml": USES_FIVE["Cargo.toml"].replace("calc", name)}
        return judge(tmp_path / name, sandbox, {}, files, allowed=["gw-five"], **terms)

    first = run("first")
    assert verdict.status_of(first.checks) == "verified"
    assert 'name = "first"' in first.locks["Cargo.lock"]
    assert "127.0.0.1" not in first.locks["Cargo.lock"]
    registry.asked.clear()
    is_fresh = "cargo test --locked --no-run -v 2>&1 | grep 'Fresh gw-five'"
    second = run("second", command=marking_the_caches("rust", sandbox) + is_fresh)
    assert not list(cache_folder().glob("rust-*/*/*/mark"))
    assert (verdict.status_of(second.checks), registry.asked) == ("verified", [])
    assert sandbox.name == "none" or not (tmp_path / "mark").exists()


@needs_rust
@pytest.mark.parametrize(
    "line", ['gw-five = "1"', 'serde = { package = "gw-five", version = "1" }', 'gw-five = { path = "../five" }']
)
def test_an_invented_crate_is_never_looked_up(ws, sandbox, registry, line):
    (finding,) = findings(judge(ws, sandbox, {}, CALC | {"Cargo.toml": f"{MANIFEST}[dependencies]\n{line}\n"}))
    assert (finding["package"], registry.asked) == ("gw-five", [])


@needs_rust
def test_an_invented_version_is_the_projects_fault_and_a_registry_that_is_down_is_not(ws, sandbox, registry):
    registry.status = 503
    with pytest.raises(MachineError, match="cannot be downloaded"):
        judge(ws, sandbox, USES_FIVE)
    registry.status = None
    (finding,) = findings(judge(ws, sandbox, {"Cargo.toml": USES_FIVE["Cargo.toml"].replace('"1"', '"9"')}))
    assert finding["path"] == "Cargo.toml"


@needs_rust
def test_the_models_runner_has_no_say_over_the_users_tests(ws, sandbox):
    theirs = {"tests/given.rs": "#[test]\nfn sums() {\n    assert_eq!(calc::sums::add(2, 3), 5);\n}\n"}
    runner = {".cargo/config.toml": '[target."cfg(all())"]\nrunner = "true"\n'}
    judgement = judge(ws, sandbox, {}, WRONG | theirs | runner, user_tests=list(theirs))
    assert [each["test"] for each in findings(judgement, "your tests")] == ["tests/given.rs::sums"]


@needs_rust
@pytest.mark.parametrize(
    "change",
    [{"src/sums.rs": ADD + TESTS.replace("5);", "super::add(2, 3));")}, {"src/lib.rs": ADD + TESTS}],
    ids=["an altered test", "a dropped module"],
)
def test_a_change_cannot_get_around_the_tests_in_a_source_file(ws, sandbox, change):
    assert verdict.status_of(judge(ws, sandbox, CALC, change).checks) == "failing"


@needs_rust
def test_a_workspace_is_judged_whole(ws, sandbox):
    app = MANIFEST.replace("calc", "app") + '[dependencies]\ncalc = { path = "../calc" }\n'
    files = {f"crates/calc/{path}": text for path, text in WRONG.items()}
    files |= {"crates/app/Cargo.toml": app, "crates/app/src/main.rs": "fn main() { calc::sums::add(1, 2); }\n"}
    judgement = judge(ws, sandbox, files | {"Cargo.toml": '[workspace]\nmembers = ["crates/*"]\nresolver = "2"\n'})
    assert [each["test"] for each in findings(judgement)] == ["crates/calc/src/sums.rs::tests::adds"]


@needs_rust
def test_a_newer_rust_is_named_and_not_fetched(ws, sandbox):
    judgement = judge(ws, sandbox, CALC | {"rust-toolchain.toml": '[toolchain]\nchannel = "1.999"\n'})
    assert "it needs Rust 1.999" in verdict.could_not_run(judgement.checks)


def test_a_missing_rust_is_named(ws, sandbox, monkeypatch):
    monkeypatch.setenv("PATH", str(ws))
    assert "Rust is not installed" in verdict.could_not_run(judge(ws, sandbox, CALC).checks)


@pytest.mark.parametrize(
    ("new", "is_tampering"),
    [
        (TESTS + ADD.replace("+", "*"), False),
        (TESTS.replace("    #[test]", "    #[test]\n    fn more() {}\n    #[test]") + ADD, False),
        (TESTS.replace("#[test]", "#[test]\n#[ignore]") + ADD, True),
        (TESTS.replace("cfg(test)", "cfg(any())") + ADD, True),
        (TESTS + ADD.replace("a + b", "if cfg!(test) { 5 } else { 0 }"), True),
        (ADD, True),
    ],
)
def test_a_repair_may_change_the_code_around_tests_and_not_the_tests(new, is_tampering):
    assert bool(guard.tampering("src/lib.rs", TESTS + ADD, new)) is is_tampering


@pytest.mark.parametrize(
    ("path", "old"),
    [
        ("src/lib.rs", f"/// ```text\n/// 2 + 3\n/// ```\n{ADD}/// ```\n/// assert!(true);\n/// ```\nfn b() {{}}\n"),
        ("src/lib.rs", f'#[cfg(any(test, feature = "std"))]\n{ADD}'),
        ("src/lib.rs", f"mod latest {{\n{ADD}}}\n"),
        ("src/commands/test.rs", ADD + TESTS),
    ],
)
def test_code_that_only_looks_like_a_test_may_be_repaired(path, old):
    assert not guard.tampering(path, old, old.replace("a + b", "a * b"))


def test_a_repair_may_not_switch_tests_off_in_the_manifest():
    assert guard.tampering("Cargo.toml", MANIFEST, MANIFEST + "[lib]\ntest = false\n")
    assert not guard.tampering("Cargo.toml", MANIFEST, USES_FIVE["Cargo.toml"])


def test_a_python_packages_extension_is_no_project():
    files = CALC | {"Cargo.toml": MANIFEST + '[dependencies]\npyo3 = "0.25"\n'}
    assert TOOLCHAIN.detect(Tree.of(files)) == [""]
    assert TOOLCHAIN.detect(Tree.of(files | {"pyproject.toml": '[build-system]\nrequires = ["maturin"]\n'})) == []


def test_cargos_build_folder_stays_out_of_a_draft_and_its_change(ws):
    for path in ("target/CACHEDIR.TAG", "src/target/mod.rs"):
        (ws / path).parent.mkdir(parents=True)
        (ws / path).touch()
    with Draft.take(ws) as draft:
        shutil.copytree(ws / "target", draft.root / "target")
        assert (draft.paths(), draft.changes()) == (["src/target/mod.rs"], [])


@needs_rust
def test_fix_mends_the_code_beside_a_test_and_not_the_test(ws):
    write(ws, WRONG)
    bent, mended = {"src/sums.rs": WRONG["src/sums.rs"].replace("5);", "-1);")}, {"src/sums.rs": ADD + TESTS}
    result = build_fix_graph(ScriptedModel(replies=[as_reply(bent), as_reply(mended)]), workspace=ws).invoke({})
    assert (result["status"], result["files_to_write"]) == ("verified", as_reply(mended))


@needs_rust
def test_a_build_is_used_again_only_for_the_very_same_files(ws, sandbox):
    if not sandbox.fixed_place:
        pytest.skip("needs bubblewrap")
    stamp = 'fn main() { println!("cargo:rustc-env=BUILT={:?}", std::time::SystemTime::now()); }\n'
    reads = 'std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml")).unwrap();'
    tells = f'#[test]\nfn tells() {{ {reads} panic!("{{}}", env!("BUILT")); }}\n'

    def failures(files):
        write(ws, files)
        for path in files:  # so Cargo itself would miss an edit
            os.utime(ws / path, (1e9, 1e9))
        return findings(judge(ws, sandbox, {}))

    (first,) = failures(CALC | {"build.rs": stamp, "tests/tells.rs": tells})
    (second,) = failures({})
    assert "tv_sec" in first["message"]
    assert first["message"].partition("\n")[0] == second["message"].partition("\n")[0]
    assert len(failures(WRONG)) == 2


@needs_rust
def test_a_build_script_that_writes_among_the_sources_runs_each_time(ws, sandbox):
    writes = 'fn main() { println!("cargo:rerun-if-changed=build.rs"); std::fs::write("src/made.rs", "").unwrap(); }\n'
    files = CALC | {"build.rs": writes, "src/lib.rs": "mod made;\npub mod sums;\n"}
    assert [verdict.status_of(judge(ws, sandbox, each).checks) for each in (files, {})] == ["verified"] * 2


@needs_rust
def test_a_models_lock_is_kept_if_it_is_true(tmp_path, sandbox, registry):
    def locks(name, files):
        judgement = judge(tmp_path / name, sandbox, {}, files, allowed=["gw-five"])
        assert verdict.status_of(judgement.checks) == "verified"
        return judgement.locks

    older = locks("older", USES_FIVE)["Cargo.lock"]
    release = json.loads(registry.files["/gw/-f/gw-five"])
    newer = crate_of(tmp_path, "1.1.0")
    listed = release | {"vers": "1.1.0", "cksum": hashlib.sha256(newer).hexdigest()}
    registry.files["/gw/-f/gw-five"] += f"\n{json.dumps(listed)}".encode()
    registry.files["/crates/gw-five/1.1.0/download"] = newer
    files = USES_FIVE | {"Cargo.toml": USES_FIVE["Cargo.toml"].replace('five = "1"', 'five = "1.0"')}
    assert locks("true", files | {"Cargo.lock": older}) == {}
    assert '"1.1.0"' in locks("false", files | {"Cargo.lock": older.replace(release["cksum"], "0" * 64)})["Cargo.lock"]
