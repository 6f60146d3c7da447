"""Web pages: their links, and what a real browser makes of them."""

import json
import os
import re
import shutil
import subprocess

import pytest

from graphwright import build_graph
from graphwright.batch import report as batch_report
from graphwright.batch import run_batch
from graphwright.testing import ScriptedModel
from graphwright.toolchains.web import browser
from graphwright.toolchains.web.links import check_links
from tests.batch.test_report import OFFLINE
from tests.toolchains.projects import check, said

PAGE = '<!doctype html><div id="app"></div><script src="js/app.js"></script>'
DRAWS = "document.getElementById('app').textContent = 'Hello';\n"
needs_browser = pytest.mark.skipif(not browser.find_browser(), reason="needs Chromium")


def test_local_links_must_exist():
    page = """<!doctype html><link rel="stylesheet" href="/a%20b.css?v=1"><script src="//cdn.example/a.js"></script>
    <a href="#top"></a><a href="mailto:a@b.example"></a><a href="/about"></a><img src="data:image/png;base64,">
    <a href="../index.html"></a><a href="gone.html"></a><script src="gone.js"></script>
    <link rel="canonical" href="/about">"""
    found = check_links({"index.html": "", "a b.css": "", "more/page.html": page})["findings"]
    assert [(finding["path"], finding["message"]) for finding in found] == [
        ("more/page.html", "line 3: <a> names gone.html, which is not there"),
        ("more/page.html", "line 3: <script> names gone.js, which is not there"),
    ]


def test_with_no_browser_the_status_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(browser, "find_browser", lambda: None)
    assert check(tmp_path, {"index.html": PAGE})["status"] == "failing"
    report = check(tmp_path, {"js/app.js": DRAWS})
    assert report["status"] == "unverified"
    assert "no browser" in report["final_answer"]


@pytest.mark.toolchain
@needs_browser
@pytest.mark.parametrize(
    ("before", "script", "status", "words"),
    [
        ("", f"alert('hi'); setTimeout(() => {{ {DRAWS} }}, 900);", "unverified", "1 page loaded in a browser"),
        ("", f"while (!prompt('Name?')); {DRAWS}", "unverified", "1 page loaded in a browser"),
        ("", f"{DRAWS}missing();", "failing", "js/app.js: uncaught ReferenceError: missing is not defined (line 2)"),
        ("<style>body {background: teal}</style>", "", "failing", "the page is blank"),
        ('<script type="module">import "./gone.js"</script>', DRAWS, "failing", "gone.js does not load"),
        ('<script src="http://127.0.0.1:8/a.js"></script>', "new Chart();", "unverified", "cannot load in the sandbox"),
        ('<script src="http://127.0.0.1:8/a.js"></script>', "let = = 1;", "failing", "SyntaxError"),
        ("", "fetch('/api/notes').then((r) => r.json());", "unverified", "cannot run without /api/notes"),
    ],
)
def test_what_the_browser_sees(tmp_path, before, script, status, words):
    report = check(tmp_path, {"index.html": before + PAGE, "js/app.js": script})
    assert report["status"] == status
    assert words in said(report)


@pytest.mark.toolchain
@needs_browser
@pytest.mark.skipif(not shutil.which("npm"), reason="needs Node 20 and npm")
@pytest.mark.parametrize(("script", "status"), [(DRAWS, "unverified"), (DRAWS.replace("app", "root"), "failing")])
def test_a_vite_page_is_loaded_from_its_own_server(tmp_path, script, status):
    manifest = json.dumps({"scripts": {"dev": "vite"}, "devDependencies": {"vite": "^6"}})
    page = PAGE.replace('src="js/app.js"', 'type="module" src="/app.ts"')
    report = check(tmp_path, {"package.json": manifest, "index.html": page, "app.ts": f"let a: number;\n{script}"})
    assert report["status"] == status
    assert ("1 page loaded" if status == "unverified" else "app.ts: uncaught TypeError") in said(report)


@pytest.mark.toolchain
@needs_browser
def test_a_run_keeps_its_screenshot(ws):
    model = ScriptedModel(replies=[[{"path": "index.html", "content": PAGE}, {"path": "js/app.js", "content": DRAWS}]])
    result = build_graph(model, ws).invoke({"requirement": "A page that says hello"})
    (picture,) = ws.rglob("screenshot.jpg")
    assert picture.read_bytes().startswith(b"\xff\xd8") and result["final_answer"].endswith(str(picture))


@pytest.mark.toolchain
@needs_browser
def test_the_batch_report_shows_a_screenshot_and_nothing_else_in_its_place(ws, tmp_path):
    model = ScriptedModel(replies=[[{"path": "index.html", "content": PAGE}, {"path": "js/app.js", "content": DRAWS}]])
    result = run_batch([{"name": "hello", "requirement": "A page that says hello"}], ws, model=model)
    (job,) = result.jobs()
    job["checks"][0]["screenshot"] = "data:image/svg+xml,<svg/>"
    batch_report.publish(result, lambda: [job], [[]], tmp_path)
    driver = tmp_path / "driver.html"
    driver.write_text(f"""<iframe src="{result.report_file.as_uri()}" onload="
        this.contentDocument.querySelector('.job summary').click();
        const images = [...this.contentDocument.images];
        images[0].onload = () => document.title = images.map((image) => image.naturalWidth)"></iframe>""")
    line = [browser.find_browser(), "--headless", "--disable-gpu", *OFFLINE, f"--user-data-dir={tmp_path / 'profile'}"]
    line += ["--no-sandbox"] if os.geteuid() == 0 else []
    line += ["--allow-file-access-from-files", "--virtual-time-budget=3000", "--dump-dom", driver.as_uri()]
    dom = subprocess.run(line, capture_output=True, encoding="utf-8", check=True, timeout=120).stdout
    assert re.search("<title>(.*)</title>", dom)[1] == "640"
