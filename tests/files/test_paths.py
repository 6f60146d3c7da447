import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import path_fuzz
from graphwright.errors import UnsafePathError
from graphwright.files import Change, Folder, Workspace, check_path, find_clashes, safe_path, secret_names
from graphwright.files.paths import is_protected, join, protected_names
from graphwright.tools import FileTools, WorkspaceTools
from tests.files.trees import build, texts

BAD = ["../out.txt", "a/../../out.txt", "TMP/ws2/x", "../ws2/x", "C:\\x", "link/x", "a\0b", "CON", "d/nul.txt", ""]
ILLEGAL = ["~/x", "a:b", "a?", "a.", "a /b", "x" * 256, "é" * 128, "a\nb", "\ud800", "a\u202eb", "a/" * 32 + "b", "."]
PROTECTED = [".git/hooks/pre-commit", ".env", ".graphwright/log.jsonl", "a/.GIT/x", ".Env.local", "prod.env", "GIT~1/x"]
KEYS = [".g\u200cit/config", "k/server.PEM", "id_ed25519", ".ssh/config"]


@pytest.mark.parametrize("path", BAD + ILLEGAL + PROTECTED + KEYS, ids=lambda path: ascii(path)[:30])
def test_a_bad_path_is_refused_by_name_at_every_door(tmp_path, ws, path):
    build(tmp_path, {"ws2/x": "theirs", "out.txt": "theirs", "ws/.env": "KEY=1"})
    (ws / "link").symlink_to(tmp_path / "ws2")
    path, before = path.replace("TMP", str(tmp_path)), texts(tmp_path)
    for door in (
        lambda: safe_path(ws, path),
        lambda: FileTools(ws).read_file(path),
        lambda: FileTools(ws).write_file(path, "x"),
        lambda: WorkspaceTools(ws, overwrite=True).write_file(path, "x"),
        lambda: Workspace(ws).begin("new", "").commit([Change(path, b"x", None)], overwrite=True),
    ):
        with pytest.raises(UnsafePathError, match="'link" if path == "link/x" else re.escape(repr(path))):
            door()
    assert texts(tmp_path) == before


@pytest.mark.parametrize("path", [".env.example", ".gitignore", ".github/ci.yml", "id_rsa.pub", "数据/é.py", "a..b"])
def test_harmless_neighbours_are_fine(path):
    assert check_path(path) == path


SECRETS = """.env~ #.env# .#.env ..env.swp .env.local.swp .env2 prod.env.bak .flaskenv .dev.vars .dev.vars.staging
.envs/.local/.django .envrc.local .streamlit/secrets.toml .secrets.toml config/secrets.yml secrets.toml~ .secrets/a
credentials.json client_secret_1.apps.json serviceAccountKey.json token.json local.settings.json server.key.old
terraform.tfvars terraform.tfstate.backup .docker/config.json .cargo/credentials.toml .my.cnf .vault_pass.txt
kubeconfig AuthKey_1.p8 .bash_history _netrc .Renviron"""
LOOKALIKES = """secrets.py internal/secrets/store.go credentials.py k8s/secret.yaml serviceaccount.yaml env.py env.d.ts
.dev.vars.example secrets.example.toml .streamlit/secrets.toml.example .streamlit/config.toml .flaskenv.sample
environment.yml config.json tokens.json variables.tf main.py.bak .cargo/config.toml"""


@pytest.mark.parametrize("path", [*SECRETS.split(), ".env copy", ".env (1)"])
def test_the_usual_secret_files_and_their_copies_are_protected(path):
    with pytest.raises(UnsafePathError, match="protected"):
        check_path(path)


@pytest.mark.parametrize("path", LOOKALIKES.split())
def test_source_and_templates_with_like_names_are_not(path):
    assert check_path(path) == path


def test_spellings_are_made_plain():
    assert [check_path(path) for path in ("./cli.py", "pkg\\cli.py", "pkg//a/")] == ["cli.py", "pkg/cli.py", "pkg/a"]


@given(st.text("./\\a~: .git\0é", max_size=12) | st.text())
def test_an_accepted_path_is_plain_and_stays_so(path):
    try:
        plain = check_path(path)
    except UnsafePathError:
        return
    assert check_path(plain) == plain
    assert not {"", ".", "..", ".git"} & set(plain.split("/"))


def test_links_within_are_followed_unless_to_a_secret(ws):
    build(ws, {"src/a.py": "a", ".env": "KEY=1"})
    (ws / "alias").symlink_to("src")
    (ws / "settings").symlink_to(".env")
    assert safe_path(ws, "alias/a.py") == ws / "src/a.py"
    with pytest.raises(UnsafePathError, match="protected"):
        safe_path(ws, "settings")


def test_a_link_swapped_in_after_the_check_leads_nowhere(tmp_path, ws, monkeypatch):
    build(tmp_path, {"outside/a.py": "theirs", "ws/src/a.py": "ours"})
    write = Folder.write

    def swap_then_write(*arguments):
        (ws / "src").rename(ws / "moved")
        (ws / "src").symlink_to(tmp_path / "outside")
        write(*arguments)

    monkeypatch.setattr(Folder, "write", swap_then_write)
    with pytest.raises(UnsafePathError, match="link"):
        FileTools(ws).write_file("src/a.py", "new")
    assert texts(tmp_path / "outside") == {"a.py": "theirs"}


def test_clashes_are_found():
    clashes = find_clashes(
        ["a.py", "a.py", "B.py", "b.py", "c", "c/d", "E/x", "e/y", "\u00e9", "e\u0301", "f/1", "f/2"]
    )
    assert list(clashes) == ["a.py", "b.py", "c/d", "e/y", "e\u0301"]


def test_generated_paths_never_escape(tmp_path):
    counts = path_fuzz.fuzz(tmp_path.joinpath(*"abcdefgh"), 1000, seed=1)
    assert (counts["escapes"], counts["crashes"]) == (0, 0)
    assert min(counts["accepted"], counts["refused"], counts["operations carried out"]) > 100


def test_the_fuzzer_notices_a_weakened_guard(tmp_path, monkeypatch):
    monkeypatch.setattr(secret_names, "is_secret", re.compile(r"\.git|\.graphwright|id_rsa").search)
    assert path_fuzz.fuzz(tmp_path.joinpath(*"abcdefgh"), 200, seed=1)["escapes"] > 0


PIECES = [".env", "secrets", ".toml", "id_rsa", ".PEM", ".bak", "~", "#", ".", " ", " (1)", "a", "\\", "\u200c", ".git"]
NAMES = st.lists(st.sampled_from([*PIECES, ".example", "config.json", "gh", "_2"]), min_size=1, max_size=4).map("".join)


@given(st.sampled_from(["", "a", ".docker", "a/.config", "a\\.docker", "b.key/c"]), st.lists(NAMES, min_size=30))
def test_a_folders_names_are_protected_just_as_their_paths_are(folder, names):
    assert protected_names(folder, names) == {name for name in names if is_protected(join(folder, name))}
