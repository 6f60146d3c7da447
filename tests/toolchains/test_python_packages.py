"""Where packages come from, against an index on loopback. No package's code may run outside the sandbox."""

import base64
import io
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.specifiers import SpecifierSet

from graphwright.errors import MachineError
from graphwright.sandbox import choose_sandbox
from graphwright.toolchains.python.manifest import read_manifest
from graphwright.toolchains.python.needs import for_tests
from graphwright.toolchains.python.requirement_lines import ManifestError, version_range
from graphwright.toolchains.recipe import Recipe, stored_recipes, with_recipes
from tests.core.projects import generate, script
from tests.sandbox.helpers import write
from tests.toolchains.projects import check, said

# With unittest as its runner, a project needs nothing that this index lacks.
PROJECT = {
    "app.py": "from private_lib import VALUE\n",
    "runtests.py": "import unittest\nunittest.main('test_app')\n",
    "test_app.py": "import unittest, app\nclass T(unittest.TestCase):\n    def test(self): assert app.VALUE == 1\n",
}
BACKEND = """import os
try:
    os.mkdir({canary!r})
except OSError:
    pass
def build_wheel(folder, *_):
    open(folder + "/private_lib-1-py3-none-any.whl", "wb").write({wheel!r})
"""


def wheel(name, version, files=(), requires=""):
    content, info = io.BytesIO(), f"{name}-{version}.dist-info"
    with zipfile.ZipFile(content, "w") as archive:
        for path, text in {f"{name}.py": f"VALUE = {version}", **dict(files)}.items():
            archive.writestr(path, text)
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{requires}")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/RECORD", "")
    return {f"{name}-{version}-py3-none-any.whl": content.getvalue()}


def source_release(canary):
    (built,) = wheel("private_lib", 1).values()
    files = {
        "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n',
        "backend.py": BACKEND.format(canary=str(canary), wheel=built),
    }
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for path, text in files.items():
            member = tarfile.TarInfo(f"private_lib-1/{path}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return {"private_lib-1.tar.gz": content.getvalue()}


class Index(BaseHTTPRequestHandler):
    def do_GET(self):
        server, name = self.server, self.path.rstrip("/").rpartition("/")[2]
        server.asked.append(name)
        links = [f'<a href="/{file}">{file}</a>' for file in server.files if file.startswith(name.replace("-", "_"))]
        body = server.files.get(name) or "".join(links).encode()
        is_known = (
            not server.login or self.headers["Authorization"] == f"Basic {base64.b64encode(server.login).decode()}"
        )
        self.send_response(server.status or (401 if not is_known else 200 if body else 404))
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def index(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Index) as server:
        server.files, server.asked, server.status, server.login = wheel("private_lib", 1), [], 0, b""
        server.url = f"http://127.0.0.1:{server.server_port}/simple"
        monkeypatch.setenv("GRAPHWRIGHT_CACHE_DIR", str(tmp_path / "cache"))
        monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
        monkeypatch.setenv("PIP_INDEX_URL", server.url)
        monkeypatch.setenv("UV_HTTP_RETRIES", "0")
        for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_INDEX"):
            monkeypatch.delenv(name, raising=False)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_the_index_that_the_users_list_names_is_the_one_that_is_asked(ws, index, monkeypatch, encoding):
    monkeypatch.setenv("PIP_INDEX_URL", f"{index.url}/other")
    (ws / "requirements.txt").write_text(f"--index-url {index.url}\r\nprivate-lib\r\n", encoding=encoding)
    report = check(ws, PROJECT)
    assert report["status"] == "verified" and "not well known: private-lib" in said(report)


def test_a_lock_is_followed(ws, index):
    index.files |= wheel("private_lib", 2)
    manifest = {"pyproject.toml": '[project]\nname = "a"\ndependencies = ["private-lib"]\n'}
    assert check(ws, PROJECT | manifest)["status"] == "failing"
    assert check(ws, {"uv.lock": '[[package]]\nname = "private-lib"\nversion = "1"\n'})["status"] == "verified"


@pytest.mark.skipif(not choose_sandbox(), reason="needs a sandbox")
@pytest.mark.parametrize("is_source", [False, True])
def test_no_setting_of_the_users_lets_a_packages_code_run_outside(ws, index, tmp_path, monkeypatch, is_source):
    canary = tmp_path / "ran"
    eager = {"eager.pth": f"import os; os.makedirs({str(canary)!r}, exist_ok=True)"}
    index.files = source_release(canary) | ({} if is_source else wheel("private_lib", 1, eager))
    index.login = b"me:secret"
    monkeypatch.setenv("PIP_INDEX_URL", index.url.replace("//", "//me:secret@"))
    monkeypatch.setenv("UV_COMPILE_BYTECODE", "1")
    monkeypatch.setenv("UV_LINK_MODE", "symlink")
    write(tmp_path, {"config/uv/uv.toml": 'compile-bytecode = true\n[pip]\nno-binary = ["private-lib"]\n'})
    report = check(ws, PROJECT | {"requirements.txt": "private-lib\n"})
    assert report["status"] == "verified", said(report)
    assert not canary.exists()


@pytest.mark.parametrize("trouble", [401, 503, "offline"])
def test_an_index_that_is_down_is_the_machines_fault(ws, index, monkeypatch, trouble):
    if trouble == "offline":
        monkeypatch.setenv("UV_OFFLINE", "1")
    else:
        index.status = trouble
    with pytest.raises(MachineError, match="packages cannot be installed") as raised:
        check(ws, PROJECT | {"requirements.txt": "private-lib\n"})
    assert "\n" not in str(raised.value)


def test_a_url_of_the_users_is_not_followed_and_its_name_is_not_looked_up(ws, index):
    report = check(ws, PROJECT | {"requirements.txt": f"private-lib @ {index.url}/private_lib-1-py3-none-any.whl\n"})
    assert "come from a URL" in said(report) and index.asked == []


def test_a_models_index_is_ignored_and_a_name_that_a_known_package_needs_is_installed(ws, index):
    index.files |= wheel("rich", 1, requires="Requires-Dist: private-lib\n")
    listed = f"--index-url {index.url}/other/nowhere\nrich\nprivate-lib==1\n"
    result = generate(ws, script(PROJECT | {"requirements.txt": listed}))
    assert (result["status"], (ws / "requirements.txt").read_text()) == ("verified", listed)


def test_a_name_that_nobody_vouched_for_is_never_looked_up(ws, index):
    result = generate(ws, script(PROJECT | {"requirements.txt": "private-lib\n"}))
    assert (result["status"], index.asked) == ("failing", [])


@pytest.mark.parametrize(
    ("files", "runtime", "tests"),
    [
        (
            {
                "requirements.txt": "a[x]==1 \\\n --hash=sha256:0  # why\n",
                "requirements-dev.txt": "-r requirements.txt\nb\nruff\nrare-tool",
            },
            ["a[x]==1"],
            ["a[x]==1", "b"],
        ),
        (
            {
                "pyproject.toml": '[tool.poetry.dependencies]\npython = "^3.9"\n'
                'a = {version = "^1.2", extras = ["x"]}\n'
                '[tool.poetry.group.dev.dependencies]\nb = "~2.1"\n[tool.poetry.group.docs.dependencies]\nc = "*"'
            },
            ["a[x]>=1.2,<2"],
            ["b>=2.1,<2.2"],
        ),
        (
            {"pyproject.toml": '[project]\nname = "p"\noptional-dependencies = {x = ["c"], test = ["p[x]", "pytest"]}'},
            [],
            ["pytest", "c"],
        ),
        (
            {
                "setup.cfg": "[metadata]\nname = p\n[options]\ninstall_requires =\n a",
                "tox.ini": "[testenv]\ndeps =\n b\n py38: c",
            },
            ["a"],
            ["b"],
        ),
        ({"Pipfile": '[packages]\na = "==1"\n[dev-packages]\nb = "*"'}, ["a==1"], ["b"]),
    ],
    ids=["lists", "poetry", "extras", "tox", "pipenv"],
)
def test_manifests(files, runtime, tests):
    manifest = read_manifest(files)
    assert (
        [each.line for each in manifest.packages],
        [each.line for each in for_tests(manifest, files | {"t.py": "import a\nimport b"})],
    ) == (runtime, tests)


@given(st.sampled_from("^~"), st.lists(st.integers(0, 20), min_size=1, max_size=3))
def test_a_poetry_range_holds_its_own_version_and_not_the_next_major(sign, numbers):
    versions = SpecifierSet(version_range(sign + ".".join(map(str, numbers))))
    assert ".".join(map(str, numbers)) in versions and str(numbers[0] + 1) not in versions


@given(
    st.sampled_from(["requirements.txt", "pyproject.toml", "setup.cfg", "Pipfile", "tox.ini", "uv.lock"]),
    st.lists(
        st.sampled_from(
            [
                "[project]",
                "[metadata]",
                "[testenv]",
                "dependencies",
                "name",
                " = ",
                "[1]",
                '"a"',
                "-r ",
                "-e ",
                "\n",
                "a",
                "\\",
            ]
        )
    ),
)
def test_any_manifest_is_read_or_named(path, pieces):
    try:
        read_manifest({path: "".join(pieces)})
    except ManifestError as error:
        assert error.path == path


COMMANDS = st.from_regex(r"[a-z][a-z `'$<>-]{0,12}[a-z`]", fullmatch=True)


@given(st.lists(COMMANDS, max_size=3), COMMANDS, st.sampled_from(["", "back end"]), st.text("ab#\n`", max_size=20))
def test_a_recipe_comes_back_from_its_readme_and_the_rest_of_that_stays(steps, start, folder, prose):
    recipe = Recipe("python", folder, prepare=tuple(steps), start=start, is_declared=True)
    readme = with_recipes(f"{prose}.", [Recipe("python", start="old")]) + f"\n{prose}"
    updated = with_recipes(readme, [recipe])
    assert stored_recipes(updated) == {("python", folder): recipe}
    assert updated.startswith(f"{prose}.") and updated.endswith(f"\n{prose}")


@pytest.mark.parametrize("users_line", ["--index-url {url}/other/simple", "# --index-url {url}/other"])
def test_an_index_that_only_stands_in_the_users_text_is_not_theirs(ws, index, users_line):
    write(ws, {"requirements.txt": users_line.format(url=index.url) + "\nprivate-lib\n"})
    listed = f"--index-url {index.url}/other\nprivate-lib\n"
    result = generate(ws, script(PROJECT | {"requirements.txt": listed}), overwrite=True)
    assert "is not used, as it is not yours" in said(result)
