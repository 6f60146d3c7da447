"""What a run may read of the machine: programs and their libraries, never the folders that happen to hold them."""

import functools
import os
import sys
from collections.abc import Iterable
from pathlib import Path

_LINK_HOPS = 40
_PROGRAM_PARTS = ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "include", "share")
# Named one by one: /usr/src often holds a project, and /etc holds credentials.
_SYSTEM = {
    "/": (*_PROGRAM_PARTS[:5], "nix/store"),
    "/usr": (*_PROGRAM_PARTS, "*-linux-gnu"),
    "/usr/local": (*_PROGRAM_PARTS, "Cellar", "opt"),
    "/opt/homebrew": ("Cellar", "opt", "lib"),
    "/home/linuxbrew/.linuxbrew": ("Cellar", "opt", "lib"),
    "/etc": (
        *("alternatives", "ld.so.cache", "ld-musl-*", "passwd", "group", "nsswitch.conf", "hosts", "protocols"),
        *("services", "localtime", "timezone", "os-release", "debian_version", "fonts", "java*", "python3*", "perl"),
        *("mime.types", "apache2/mime.types", "httpd/mime.types", "httpd/conf/mime.types", "ssl/certs", "ssl/cert.pem"),
        *("ssl/openssl.cnf", "pki/tls/certs", "pki/tls/openssl.cnf", "pki/ca-trust", "crypto-policies"),
    ),
}
_MACOS = ("System/Library", "Library/Frameworks", "Library/Developer", "private/var/db/timezone", "private/var/select")
_HARMLESS = ("activate", "Activate.ps1", "deactivate", "pydoc.bat", "__pycache__")


def parts_of(folder: Path, patterns: Iterable[str]) -> list[Path]:
    """Those of `patterns` that exist in `folder`."""
    found = (path for pattern in patterns for path in (folder.glob(pattern) if "*" in pattern else [folder / pattern]))
    return [path for path in found if os.path.exists(path)]  # noqa: PTH110  # Path.exists raises where access is denied


@functools.cache
def system_paths() -> tuple[Path, ...]:
    paths = [path for folder, patterns in _SYSTEM.items() for path in parts_of(Path(folder), patterns)]
    return (*paths, *parts_of(Path("/"), _MACOS if sys.platform == "darwin" else ()))


def follow(path: Path) -> tuple[str, dict[str, str]]:
    """Where `path` really is, and each link on the way with its target."""
    real = ""
    links: dict[str, str] = {}
    ahead = list(reversed(path.absolute().parts[1:]))
    hops = 0
    while ahead and hops < _LINK_HOPS:
        name = ahead.pop()
        if name == "..":
            real = real.rpartition("/")[0]
        elif os.path.islink(step := f"{real}/{name}"):  # noqa: PTH114  # strings: this runs for every mount of every run
            target = links[step] = os.readlink(step)  # noqa: PTH115
            ahead += [part for part in reversed(target.split("/")) if part not in ("", ".")]
            real = "" if target.startswith("/") else real
            hops += 1
        else:
            real = step
    return real or "/", links


def programs_in(folder: Path) -> list[Path]:
    """The programs of a `bin` folder: the folder itself if it holds nothing else, and where its links lead."""
    try:
        entries = list(folder.iterdir())
    except OSError:
        return []
    programs = [
        path
        for path in entries
        if not path.name.startswith(".")
        and os.access(path, os.X_OK)
        and path.is_file()  # access is false if unreachable
    ]
    if all(path.name.startswith(_HARMLESS) for path in set(entries) - set(programs)):
        return [folder, *(path for path in programs if path.is_symlink())]
    return programs


def is_shared_prefix(prefix: Path) -> bool:
    """Whether the `lib` of this prefix may hold the user's own things, beside one program's."""
    home = Path.home().resolve()
    return prefix.resolve() in (home, home / ".local", *home.parents)
