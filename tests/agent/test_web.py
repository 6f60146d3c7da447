import asyncio
import gzip
import itertools
import json
import socket
import threading

import pytest
from ddgs.exceptions import DDGSException

from graphwright.agent import download, web
from graphwright.agent.download import is_public
from graphwright.agent.web import Web
from graphwright.errors import RefusedError
from tests.agent.site import HTML, article, serve

TEXT = {"Content-Type": "text/plain"}


@pytest.fixture(autouse=True)
def reachable(monkeypatch):
    """Only the test's own site can be connected to, whatever the code under test does, and no name is looked up."""
    ports, connect = set(), socket.socket.connect

    def guarded(self, address):
        assert address[0] == "127.0.0.1" and address[1] in ports, f"tried to connect to {address}"
        return connect(self, address)

    monkeypatch.setattr(socket.socket, "connect", guarded)
    resolve(monkeypatch, {})
    return ports


def resolve(monkeypatch, names):
    asked = []

    def getaddrinfo(host, port, *_, **__):
        asked.append(host)
        return [(0, socket.SOCK_STREAM, 0, "", (address, port)) for address in names.get(host, [host])]

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    return asked


@pytest.fixture
def site(reachable):
    pages = {}
    with serve(pages) as site:
        reachable.add(site.port)
        site.pages = pages
        site.fetch = lambda path, **more: asyncio.run(Web([site.host]).web_fetch(site.url + path, **more))
        yield site


def test_only_addresses_on_the_open_internet_are_public():
    closed = "127.0.0.1 127.9.9.9 0.0.0.0 10.0.0.1 172.16.0.1 192.168.1.1 169.254.7.7 100.64.0.1 224.0.0.1 240.0.0.1"
    closed += (
        " :: ::1 fe80::1 fe80::1%eth0 fec0::1 fd00::1 ff02::1 ::ffff:127.0.0.1 ::10.0.0.1 64:ff9b::a00:1 2002:a00:1::"
    )
    assert [address for address in closed.split() if is_public(address)] == []
    assert all(map(is_public, ["93.184.216.34", "2606:2800:220:1::1", "::ffff:93.184.216.34"]))


@pytest.mark.parametrize("host", ["127.0.0.1", "10.0.0.1", "169.254.7.7", "[::1]", "inside.test", "mixed.test"])
def test_a_private_target_is_refused_directly_and_after_a_redirect(site, monkeypatch, host):
    resolve(monkeypatch, {"inside.test": ["192.168.0.5"], "mixed.test": ["93.184.216.34", "10.0.0.1"]})
    site.pages["/"] = (302, {"Location": f"http://{host}/"}, "")
    with pytest.raises(RefusedError, match="private, loopback or link-local"):
        asyncio.run(Web().web_fetch(f"http://{host}/"))
    with pytest.raises(RefusedError, match="private, loopback or link-local"):
        site.fetch("/")


@pytest.mark.parametrize("url", ["file:///notes.txt", "ftp://host.test/", "no address", "http://", "http://a:b/"])
def test_only_web_addresses_are_fetched(url):
    with pytest.raises(RefusedError):
        asyncio.run(Web().web_fetch(url))


def test_a_name_is_looked_up_once_and_proxy_variables_are_ignored(site, monkeypatch):
    for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
        monkeypatch.setenv(name, "http://proxy.test:1")
    asked = resolve(monkeypatch, {"wiki.test": ["127.0.0.1"]})
    site.pages["/"] = (200, TEXT, "hello")
    assert asyncio.run(Web(["Wiki.test"]).web_fetch(f"http://wiki.test:{site.port}/")) == "hello"
    assert asked == ["wiki.test"]
    assert site.requests[0].headers["Host"] == f"wiki.test:{site.port}"


def test_a_page_comes_as_readable_text_through_redirects_and_gzip(site):
    site.pages["/old"] = (301, {"Location": "new"}, "")
    headers = {"Content-Type": "text/html; charset=latin-1", "Content-Encoding": "gzip"}
    site.pages["/new"] = (200, headers, gzip.compress(article("A café résumé.").encode("latin-1")))
    text = site.fetch("/old")
    assert "A café résumé." in text
    assert "<p>" not in text and "track()" not in text


@pytest.mark.parametrize(
    ("page", "reason"),
    [
        ((404, HTML, "gone"), "404"),
        ((302, {"Location": "/"}, ""), "redirects more than 5 times"),
        ((200, {"Content-Type": "image/png"}, b"\x89PNG"), "image/png, not text"),
        ((200, {"Content-Encoding": "gzip, gzip"}, b""), "compression"),
    ],
)
def test_a_page_that_cannot_be_read_says_why(site, page, reason):
    site.pages["/"] = page
    with pytest.raises(RefusedError, match=reason):
        site.fetch("/")


def test_an_endless_page_is_cut_and_comes_in_parts(site):
    site.pages["/"] = (200, TEXT, itertools.repeat(b"x" * 65536))
    text = site.fetch("/", part=2)
    assert text.startswith("[Part 2 of 134]\n[Only the first 2,000,000 bytes")


def test_a_stalled_page_ends_at_the_deadline(site, monkeypatch):
    monkeypatch.setattr(download, "PAGE_SECONDS", 0.2)
    over = threading.Event()
    site.pages["/"] = (200, TEXT, (b"x" for _ in iter(over.wait, True)))
    with pytest.raises(RefusedError, match="did not arrive within"):
        site.fetch("/")
    over.set()


def test_search_through_searxng(site):
    site.pages["/search"] = (200, {}, json.dumps({"results": [{"title": "T", "url": "http://a.test", "content": "C"}]}))
    assert asyncio.run(Web(searxng=site.url).web_search("a&b c")) == "T\nhttp://a.test\nC"
    assert site.requests[0].path == "/search?q=a%26b+c&format=json"
    site.pages["/search"] = (200, HTML, "<html>")
    with pytest.raises(RefusedError, match="JSON format"):
        asyncio.run(Web(searxng=site.url).web_search("a"))


def test_search_through_the_keyless_library_with_its_call_replaced(monkeypatch):
    class Engine:
        def text(self, query, max_results):
            if query == "nothing":
                raise DDGSException("No results found.")
            return [{"title": query, "href": "http://a.test", "body": "B"}]

    monkeypatch.setattr(web, "DDGS", Engine)
    assert asyncio.run(Web().web_search("q")) == "q\nhttp://a.test\nB"
    with pytest.raises(RefusedError, match="No results"):
        asyncio.run(Web().web_search("nothing"))
