"""What only git can tell about a folder: its settings for ignoring, and the files that it tracks."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

_SECONDS = 30
# A repository's own settings can name programs to run: a file monitor, and the transport of a partial clone.
_COMMAND = ("git", "-c", "core.fsmonitor=", "--no-pager")
_NO_TRANSPORT = {"GIT_ALLOW_PROTOCOL": "none", "GIT_NO_LAZY_FETCH": "1"}
_USER_SETTINGS = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")


@dataclass(frozen=True)
class IgnoreSettings:
    """The files of rules that apply to a whole repository, weakest first."""

    files: list[Path]
    ignore_case: bool


def is_repository(folder: Path) -> bool:
    return any(map(os.path.isfile, [folder / ".git", folder / ".git/HEAD"]))


def ignore_settings(top: Path) -> IgnoreSettings:
    listed = _ask(top, "config", "-z", "--get-regexp", r"^core\.(excludesfile|ignorecase)$")
    values = {name: value for name, _, value in (item.partition("\n") for item in listed)}
    default = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "git", "ignore")
    users = top / os.path.expanduser(values.get("core.excludesfile", default))  # noqa: PTH111 - never raises
    own = _shared_folder(top) / "info/exclude"
    return IgnoreSettings([users, own], values.get("core.ignorecase", "").lower() in ("true", "yes", "on", "1"))


def _shared_folder(top: Path) -> Path:
    """In a worktree or a submodule, `.git` is a file that points elsewhere. A worktree's folder points on."""
    folder = top / ".git"
    if folder.is_file():
        folder = top / os.fsdecode(folder.read_bytes()).removeprefix("gitdir:").strip()
    if os.path.isfile(folder / "commondir"):  # noqa: PTH113
        folder /= os.fsdecode((folder / "commondir").read_bytes()).strip()
    return folder


def tracked_files(folder: Path) -> list[str]:
    """By their paths from the folder. A submodule counts as one file."""
    return _ask(folder, "ls-files", "-z")


def blobs_at(folder: Path, revision: str) -> dict[str, str]:
    """The id of each plain file in a commit, by its path from the folder."""
    entries = (item.partition("\t") for item in _ask(folder, "ls-tree", "-r", "-z", revision))
    return {path: details.split()[2] for details, _, path in entries if details.startswith("100")}


def content_at(folder: Path, revision: str, path: str) -> bytes:
    """As it is stored, so no filter runs. Empty if the commit has no such file."""
    return _output(folder, "cat-file", "blob", f"{revision}:./{path}")


def _ask(folder: Path, *arguments: str) -> list[str]:
    return [os.fsdecode(item) for item in _output(folder, *arguments).split(b"\0") if item]


def _output(folder: Path, *arguments: str) -> bytes:
    """Nothing if git is missing or refuses the folder. No file then counts as tracked, which only hides more."""
    # A git hook that calls us has variables that point at its own repository.
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("GIT_") or k in _USER_SETTINGS}
    try:
        done = subprocess.run(
            [*_COMMAND, "-C", folder, *arguments],
            env=inherited | _NO_TRANSPORT,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return b""
    return done.stdout
