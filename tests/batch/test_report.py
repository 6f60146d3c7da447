import json
import os
import re
import shutil
import subprocess
from dataclasses import replace
from html import unescape

import pytest

from graphwright.batch import report, run_batch
from tests.batch.support import named, project, word_model

MARKUP = "</script><img src=x onerror=\"document.title='run'\"><!-- {{ 7 * 7 }} &amp; 日本"
OFFLINE = [
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]

# The page's policy allows no script but its own, so the test drives it from a page around it.
DRIVER = """<iframe src="ws/report.html" onload="
const page = this.contentDocument, all = (selector) => [...page.querySelectorAll(selector)];
const click = (selector) => page.querySelector(selector).click();
const names = () => all('.name').map((name) => name.textContent);
const search = (text) => Object.assign(page.getElementById('search'), {value: text}).dispatchEvent(new Event('input'));
const seen = {first: names()[0], shown: names().length};
click('#more'); seen.more = names().length;
click('[data-sort=row]'); click('[data-sort=row]'); seen.last = names()[0];
search('JOB-4242'); seen.found = names(); search('');
click('[data-status=failing]'); seen.failing = names();
click('.job summary'); seen.texts = all('.detail pre, .detail p, h1').map((each) => each.textContent);
seen.images = all('img').length; seen.title = page.title;
seen.requests = this.contentWindow.performance.getEntriesByType('resource').length;
document.querySelector('pre').textContent = JSON.stringify(seen);
"></iframe><pre></pre>"""


@pytest.fixture
def result(ws):
    model = word_model(lambda word: [*project(word), {"path": "notes.txt", "content": MARKUP + "\n"}])
    return run_batch([{"name": "a", "requirement": f"make a {MARKUP}"}, *named("b")], ws, model=model, verify=False)


def test_the_report_holds_the_jobs_as_data(result):
    page = result.report_file.read_text("utf-8")
    jobs = json.loads(re.search(r'type="application/json">(.*?)</script>', page, re.DOTALL)[1])
    assert jobs[0]["requirement"] == f"make a {MARKUP}"
    assert dict(jobs[0]["contents"])["notes.txt"] == MARKUP + "\n"
    assert "<img" not in page


@pytest.mark.browser
def test_ten_thousand_jobs_in_a_browser(result, tmp_path):
    chromium = shutil.which("chromium") or pytest.skip("needs chromium")
    jobs = [next(result.jobs()) | {"name": f"job-{row}", "row": row} for row in range(1, 10_001)]
    check = {"name": "your tests", "outcome": "failed", "summary": "", "findings": [{"path": "", "message": MARKUP}]}
    jobs[5000] |= {"status": "failing", "requirement": MARKUP, "errors": [MARKUP], "checks": [check]}
    summary = replace(result, source=MARKUP, counts=result.counts | {"unverified": 9999, "failing": 1})
    report.publish(summary, lambda: jobs, [[{"path": "notes.txt", "content": MARKUP}]] * len(jobs), tmp_path)
    (tmp_path / "driver.html").write_text(DRIVER)
    line = [chromium, "--headless", "--disable-gpu", *OFFLINE, f"--user-data-dir={tmp_path / 'profile'}"]
    line += ["--no-sandbox"] if os.geteuid() == 0 else []
    line += ["--allow-file-access-from-files", "--dump-dom", (tmp_path / "driver.html").as_uri()]
    dom = subprocess.run(line, capture_output=True, encoding="utf-8", check=True, timeout=120).stdout
    seen = json.loads(unescape(re.search("<pre>(.*)</pre>", dom)[1]))
    assert seen.pop("texts").count(MARKUP) == 5  # the heading, requirement, error, finding and file
    assert seen == {
        "first": "job-5001",
        "shown": 200,
        "more": 400,
        "last": "job-10000",
        "found": ["job-4242"],
        "failing": ["job-5001"],
        "images": 0,
        "title": f"{MARKUP}: batch report",
        "requests": 0,
    }
