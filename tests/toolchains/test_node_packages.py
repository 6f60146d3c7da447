"""The package policy, against a registry on loopback."""

import base64
import hashlib
import io
import json
import shutil
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from graphwright.errors import MachineError
from graphwright.toolchains.node import programs
from tests.toolchains.projects import check, said
from tests.toolchains.test_node_projects import RIGHT, generate, project

pytestmark = [pytest.mark.toolchain, pytest.mark.skipif(not shutil.which("npm"), reason="needs Node 20 and npm")]

USES_MS = project(code="module.exports = require('ms');", dependencies={"ms": "1"})


def tarball(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for path, text in files.items():
            member = tarfile.TarInfo(f"package/{path}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return packed.getvalue()


@pytest.fixture
def registry(tmp_path, monkeypatch):
    """It has one package, `ms`, whose install script makes its code and tries to leave a mark outside."""
    script = f"cp source.js index.js; touch {tmp_path}/mark; true"
    manifest = {"name": "ms", "version": "1.0.0", "scripts": {"postinstall": script}}
    bundled = {"node_modules/inner/package.json": '{"name": "inner", "version": "1.0.0"}'}
    release = tarball({"package.json": json.dumps(manifest), "source.js": RIGHT, **bundled})

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            server.logins.update(self.headers.get_all("Authorization", ()))
            integrity = "sha512-" + base64.b64encode(hashlib.sha512(release).digest()).decode()
            dist = {"tarball": f"{server.url}/ms/-/ms-1.0.0.tgz", "integrity": integrity}
            latest = manifest["version"]
            listing = {"name": "ms", "dist-tags": {"latest": latest}, "versions": {latest: manifest | {"dist": dist}}}
            body = {"/ms": json.dumps(listing).encode(), "/ms/-/ms-1.0.0.tgz": release}.get(self.path)
            self.send_response(server.status or (200 if body else 404))
            self.end_headers()
            self.wfile.write(body or b"{}")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.manifest, server.logins = manifest, set()
        server.url, server.asked, server.status = f"http://127.0.0.1:{server.server_port}", [], None
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("npm_config_registry", server.url)
        monkeypatch.setenv("npm_config_cache", str(tmp_path / "npm"))
        monkeypatch.setenv("GRAPHWRIGHT_CACHE_DIR", str(tmp_path / "cache"))
        yield server
        server.shutdown()


def test_packages_are_fetched_and_built_once_and_no_project_can_change_them(tmp_path, ws, registry):
    spoil = "try { require('fs').writeFileSync(require.resolve('ms'), ''); } catch {}\n"
    state, _ = generate(ws, USES_MS | {"calc.js": USES_MS["calc.js"] + spoil})
    assert state["status"] == "verified", state["final_answer"]
    assert not (tmp_path / "mark").exists()
    lock = (ws / "package-lock.json").read_text()
    assert json.loads(lock)["packages"]["node_modules/ms"]["version"] == "1.0.0"
    assert "127.0.0.1" not in lock
    registry.asked.clear()
    second = USES_MS | {"package.json": USES_MS["package.json"].replace("calc", "other")}
    assert check(tmp_path / "second", second)["status"] == "verified"
    assert check(tmp_path / "third", second | {"package-lock.json": lock})["status"] == "verified"
    assert registry.asked == []
    assert len(list(tmp_path.glob("cache/node/packages/*/project"))) == 1


def test_a_release_that_is_newer_than_npms_cache_is_installed(tmp_path, ws, registry):
    generate(ws, USES_MS)
    registry.manifest["version"] = "1.1.0"
    lock = json.loads((ws / "package-lock.json").read_text())
    lock["packages"]["node_modules/ms"]["version"] = "1.1.0"
    report = check(tmp_path / "newer", USES_MS | {"package-lock.json": json.dumps(lock)})
    assert report["status"] == "verified", said(report)


def test_an_invented_name_is_never_looked_up(ws, registry):
    invented = project(dependencies={"adds-two-numbers": "1"})
    state, _ = generate(ws, invented, invented, invented)
    assert state["status"] == "failing"
    assert "--allow-package adds-two-numbers" in "\n".join([state["final_answer"], *state["errors"]])
    assert json.loads((ws / "package.json").read_text())["dependencies"] == {}
    assert registry.asked == []


def test_a_models_lock_is_not_followed(ws, registry):
    entry = {"version": "1.0.0", "resolved": f"{registry.url}/other/-/other-1.0.0.tgz"}
    lock = json.dumps({"lockfileVersion": 3, "packages": {"node_modules/ms": entry}})
    generate(ws, USES_MS | {"package-lock.json": lock})
    assert set(registry.asked) == {"/ms", "/ms/-/ms-1.0.0.tgz"}
    assert "other" not in (ws / "package-lock.json").read_text()


def test_a_models_lock_is_kept_if_it_is_true(tmp_path, registry):
    def delivered(name, lock):
        state, _ = generate(tmp_path / name, USES_MS | ({"package-lock.json": lock} if lock else {}))
        assert state["status"] == "verified", state["final_answer"]
        return (tmp_path / name / "package-lock.json").read_text()

    made = delivered("made", None)

    def with_entry(**more):
        lock = json.loads(made)
        lock["packages"]["node_modules/ms"] |= more
        return json.dumps(lock)

    true = with_entry(resolved=f"{registry.url}/ms/-/ms-1.0.0.tgz")
    assert delivered("true", true) == true
    assert delivered("elsewhere", with_entry(resolved="http://127.0.0.1:1/ms/-/ms-1.0.0.tgz")) == made
    assert delivered("wrong-sum", with_entry(integrity="sha512-" + "A" * 86 + "==")) == made
    assert delivered("invented", with_entry(dependencies={"adds-two-numbers": "1"})) == made
    assert set(registry.asked) == {"/ms", "/ms/-/ms-1.0.0.tgz"}


def test_a_url_in_the_users_manifest_is_not_followed(tmp_path, registry):
    report = check(tmp_path / "a", project(dependencies={"ms": f"{registry.url}/ms/-/ms-1.0.0.tgz"}))
    assert (report["status"], registry.asked) == ("unverified", [])
    assert "only a registry's packages" in said(report)


@pytest.mark.parametrize("place", ["git+{}/other.git", "{}/other.tgz"])
def test_a_place_that_a_package_depends_on_is_not_followed(tmp_path, registry, monkeypatch, place):
    monkeypatch.delitem(programs._SAFE_SETTINGS, "allow_remote")  # as with an npm that lacks it
    registry.manifest["dependencies"] = {"other": place.format(registry.url)}
    assert "depends on a URL" in said(check(tmp_path / "a", USES_MS))
    assert set(registry.asked) <= {"/ms", "/ms/-/ms-1.0.0.tgz"}


def test_a_release_with_bundled_packages_is_no_url(tmp_path, registry):
    registry.manifest |= {"dependencies": {"inner": "1"}, "bundleDependencies": ["inner"]}
    assert (report := check(tmp_path / "a", USES_MS))["status"] == "verified", said(report)


def test_a_registry_that_is_down_is_the_machines_fault(tmp_path, registry):
    assert check(tmp_path / "a", project(dependencies={"ms": "2"}))["status"] == "failing"
    registry.status = 503
    with pytest.raises(MachineError, match="503"):
        check(tmp_path / "b", project(dependencies={"qs": "1"}))


def test_a_projects_npmrc_cannot_send_out_a_variable(tmp_path, registry, monkeypatch):
    monkeypatch.setenv("DEPLOY_KEY", "hunter2")
    for spelling in ("${DEPLOY_KEY}", r"\u0024{DEPLOY_KEY}"):
        with pytest.raises(MachineError, match=r"your own ~/\.npmrc"):
            check(tmp_path / "a", USES_MS | {".npmrc": f'@a:registry="{registry.url}/{spelling}"'})
    login = f"{registry.url.removeprefix('http:')}/:_authToken="
    with pytest.raises(MachineError, match=r"404.*your own ~/\.npmrc"):
        check(tmp_path / "b", project(dependencies={"qs": "1"}) | {".npmrc": login + "${DEPLOY_KEY}"})
    assert registry.logins == set()
    assert check(tmp_path / "c", USES_MS | {".npmrc": login + "plain"})["status"] == "verified"
    assert registry.logins == {"Bearer plain"}


def test_a_node_that_is_too_old_is_named(tmp_path):
    with pytest.raises(MachineError, match="needs Node >=999"):
        check(tmp_path, project(engines={"node": ">=999"}))
