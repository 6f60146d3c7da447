"""A loopback web site whose pages the test gives."""

import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

HTML = {"Content-Type": "text/html; charset=utf-8"}


def article(text):
    filler = "<p>This paragraph is here so that the page reads like an article and not like a menu.</p>"
    return f"<html><script>track()</script><body><article><p>{text}</p>{filler * 3}</article></body></html>"


@contextmanager
def serve(pages):
    """`pages` maps a path to (status, headers, body); a body is text, bytes or an iterator of bytes."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(SimpleNamespace(path=self.path, headers=self.headers))
            status, headers, body = pages.get(self.path.partition("?")[0], (404, {}, ""))
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            body = body.encode() if isinstance(body, str) else body
            with suppress(ConnectionError):
                self.wfile.writelines([body] if isinstance(body, bytes) else body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        host = f"127.0.0.1:{server.server_port}"
        try:
            yield SimpleNamespace(url=f"http://{host}", host=host, port=server.server_port, requests=requests)
        finally:
            server.shutdown()
