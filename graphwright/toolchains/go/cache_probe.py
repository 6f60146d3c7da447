"""Runs inside the sandbox as GOCACHEPROG: Go reads from the folders in the arguments, and writes only to GOCACHE."""

import base64
import json
import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

_UNUSED_SECONDS = 5 * 24 * 3600  # as Go trims its own cache


def place(cache: Path, digest: str, ending: str) -> Path:
    """As Go lays out its own cache: `a` for what an action gave, and `d` for that content."""
    return cache / digest[:2] / f"{digest}-{ending}"


def get(caches: list[Path], action: str) -> dict[str, Any]:
    for cache in caches:
        try:
            _, _, output, size, _ = place(cache, action, "a").read_text().split()
            if (path := place(cache, output, "d")).stat().st_size == int(size):
                if cache == caches[0]:
                    os.utime(path)
                    os.utime(place(cache, action, "a"))
                encoded = base64.b64encode(bytes.fromhex(output)).decode()
                return {"OutputID": encoded, "Size": int(size), "DiskPath": str(path)}
        except (OSError, ValueError):
            continue
    return {"Miss": True}


def put(cache: Path, action: str, output: str, content: bytes) -> dict[str, Any]:
    entry = f"v1 {action} {output} {len(content)} 0\n".encode()
    for path, data in ((place(cache, output, "d"), content), (place(cache, action, "a"), entry)):
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(f".{os.urandom(8).hex()}")  # another `go` may be reading, or writing the same
        unfinished.write_bytes(data)
        unfinished.replace(path)
    return {"DiskPath": str(place(cache, output, "d"))}


def trim(cache: Path) -> None:
    for path in cache.glob("??/*"):
        with suppress(OSError):
            if path.stat().st_mtime < time.time() - _UNUSED_SECONDS:
                path.unlink()


def main() -> None:
    caches = [Path(os.environ["GOCACHE"]), *map(Path, sys.argv[1:])]
    values = (json.loads(line) for line in sys.stdin.buffer if line.strip())
    os.write(1, b'{"ID": 0, "KnownCommands": ["get", "put", "close"]}\n')
    has_grown = False
    for request in values:
        action, output = (base64.b64decode(request.get(key) or "").hex() for key in ("ActionID", "OutputID"))
        if request["Command"] == "get":
            answer = get(caches, action)
        elif request["Command"] == "put":
            answer = put(caches[0], action, output, base64.b64decode(next(values)) if request.get("BodySize") else b"")
            has_grown = True
        else:
            answer = {}
            if has_grown:
                trim(caches[0])
        os.write(1, json.dumps({"ID": request["ID"], **answer}).encode() + b"\n")


if __name__ == "__main__":
    main()
