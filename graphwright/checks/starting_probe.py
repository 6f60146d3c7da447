"""Runs inside the sandbox, on the standard library alone: starts a command, and prints what became of it as JSON."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import IO, Any

_MOST_PAGES = 30
_PAGE_SECONDS = 10
_ALL_PAGES_SECONDS = 45
_OUTPUT_BYTES = 6000
_LISTEN = "0A"


def listening_addresses() -> list[tuple[str, int]]:
    """The run has a network of its own, so whatever listens there is the command's."""
    found = []
    for table, host in (("tcp", "127.0.0.1"), ("tcp6", "localhost")):
        try:
            rows = [line.split() for line in Path(f"/proc/self/net/{table}").read_text().splitlines()[1:]]
        except OSError:
            continue
        found += [(host, int(row[1].partition(":")[2], 16)) for row in rows if row[3] == _LISTEN]
    return found


def get(address: tuple[str, int], page: str) -> tuple[int, bytes]:
    import http.client
    import urllib.parse

    connection = http.client.HTTPConnection(*address, timeout=_PAGE_SECONDS)
    try:
        connection.request("GET", urllib.parse.quote(page, safe="/?=&%"), headers={"Accept": "text/html,*/*"})
        response = connection.getresponse()
        return response.status, response.read(10_000_000) if page.endswith(".json") or response.status == 500 else b""
    except (OSError, http.client.HTTPException):
        return 0, b""
    finally:
        connection.close()


def pages_of(address: tuple[str, int], list_pages: list[str]) -> list[str]:
    try:
        paths = json.loads(get(address, "/openapi.json")[1])["paths"]
        return [path for path, methods in paths.items() if "get" in methods and "{" not in path]
    except (ValueError, LookupError, TypeError, AttributeError):
        pass
    try:
        listed = subprocess.run(list_pages or ["true"], stdin=subprocess.DEVNULL, capture_output=True, timeout=30)
        return list(json.loads(listed.stdout))
    except (ValueError, subprocess.TimeoutExpired):
        return []


def tail(log: IO[bytes], start: int = 0) -> str:
    size = os.fstat(log.fileno()).st_size
    return os.pread(log.fileno(), _OUTPUT_BYTES, max(start, size - _OUTPUT_BYTES)).decode(errors="replace")


def visit(address: tuple[str, int], list_pages: list[str], log: IO[bytes]) -> dict[str, Any]:
    pages, errors = {}, {}
    deadline = time.monotonic() + _ALL_PAGES_SECONDS
    for page in list(dict.fromkeys(["/", *pages_of(address, list_pages)]))[:_MOST_PAGES]:
        start = os.fstat(log.fileno()).st_size
        pages[page], body = get(address, page)
        if pages[page] == 500:
            time.sleep(0.3)  # a server may log the error after it has answered
            # A view that catches an error often names it in its answer only.
            errors[page] = tail(log, start) + (
                "" if body.lstrip().startswith(b"<") else body[:500].decode(errors="replace")
            )
        if time.monotonic() > deadline:
            break
    return {"port": address[1], "pages": pages, "errors": errors}


def main() -> None:
    job = json.load(sys.stdin)
    with tempfile.TemporaryFile(buffering=0) as given, tempfile.TemporaryFile("ab+") as log:
        given.write(b"\n")
        given.seek(0)
        program = subprocess.Popen(job["command"], shell=True, stdin=given, stdout=log, stderr=log)
        deadline = time.monotonic() + job["seconds"]
        report: dict[str, Any] = {}
        while program.poll() is None and time.monotonic() < deadline and not report:
            if job["may_connect"] and (addresses := listening_addresses()):
                report = visit(addresses[0], job["list_pages"], log)
            time.sleep(0.01)
        if report and not any(report["pages"].values()):  # it may have opened its port and then failed to load
            time.sleep(0.5)
        report |= {"exit_code": program.poll(), "output": tail(log), "read_input": given.tell() > 0}
    os.write(1, json.dumps(report).encode())
    os._exit(0)  # the sandbox ends the program


if __name__ == "__main__":
    main()
