"""Getting a private copy of a template. This happens outside the sandbox, and runs none of the template's code."""

import hashlib
import os
import re
import shutil
import stat
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from packaging.version import InvalidVersion, Version

from graphwright.errors import LimitError, UsageError
from graphwright.files import Folder
from graphwright.files.change import RUN_BYTES
from graphwright.files.folder import Entry
from graphwright.files.git import is_repository
from graphwright.files.ignoring import is_made_by_tools
from graphwright.files.logins import without_logins
from graphwright.files.paths import HISTORY, is_control
from graphwright.templates.git import GitError, git

Kind = Literal["copier", "cookiecutter"]

TEMPLATE_FILES = 20_000

_URL = re.compile(r"[a-z][a-z0-9+.-]*://|[\w.-]+@[\w.-]+:|(gh|gl|bb):")
_HOSTS = {"gh:": "https://github.com/", "gl:": "https://gitlab.com/", "bb:": "https://bitbucket.org/"}
_COPIER_SETTINGS = re.compile(r"copier\.ya?ml", re.IGNORECASE)
# Fixed, so that the same uncommitted edits always give the same commit.
_DRAFT_COMMIT = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "graphwright"), ("EMAIL", "graphwright@localhost"), ("DATE", "2000-01-01T00:00:00Z"))
}


@dataclass(frozen=True)
class Snapshot:
    root: Path
    kind: Kind
    address: str  # as a project records it: with no password, and valid from any folder
    is_git: bool
    version: str  # as `git describe` gives it; empty for a plain folder
    digest: str
    notes: tuple[str, ...]


def take_snapshot(source: str | Path, scratch: Path) -> Snapshot:
    """The version that the template's own tool would take, unless the source ends in `#REF`."""
    given, ref = os.fspath(source), ""
    if "#" in given and not os.path.exists(given):  # noqa: PTH110 - never raises
        given, _, ref = given.rpartition("#")
    is_url = bool(_URL.match(given)) and not os.path.exists(given)  # noqa: PTH110
    address = _url_address(given) if is_url else str(Path(given).expanduser().resolve())
    root = scratch / (Path(address).name.removesuffix(".git") or "template")
    local = Path(address)
    if not is_url and not (given and local.is_dir()):
        raise UsageError(f"the template {given!r} is neither a folder nor a git URL")
    is_bare = not is_url and (local / "HEAD").is_file() and (local / "objects").is_dir()
    notes: list[str] = []
    version = ""
    is_git = is_url or is_bare or bool(ref) or (is_repository(local) and _kind(local, address) == "copier")
    if is_git:
        try:
            working_tree = None if is_url or is_bare else local
            notes = _check_out(_git_url(given) if is_url else address, ref, root, working_tree)
            version = git("describe", "--tags", "--always", cwd=root)
        except GitError as error:
            raise UsageError(without_logins(f"cannot get the template {address}: {error}")) from None
    else:
        _kind(local, address)  # before a folder that is no template gets copied
        _copy(local, root)
    kind = _kind(root, address)
    digest = _digest(root, address, version if kind == "copier" else "")
    return Snapshot(root, kind, address, is_git, version, digest, tuple(notes))


def other_version(snapshot: Snapshot, ref: str, scratch: Path) -> Snapshot:
    other = take_snapshot(f"{snapshot.root}#{ref}", scratch)
    return replace(other, address=snapshot.address)


def _url_address(url: str) -> str:
    """Copier takes an address for git's only by its look, and `copier update` must know it again."""
    url = without_logins(url)
    is_known = url.endswith(".git") or url.startswith(("git@", "git://", "git+", *_HOSTS, *_HOSTS.values()))
    return url if is_known else f"git+{url}"


def _git_url(url: str) -> str:
    return _HOSTS[url[:3]] + url[3:].lstrip("/") if url[:3] in _HOSTS else url.removeprefix("git+")


def _kind(folder: Path, address: str) -> Kind:
    names = os.listdir(folder)  # noqa: PTH208
    if any(map(_COPIER_SETTINGS.fullmatch, names)):
        return "copier"
    if "cookiecutter.json" in names:
        return "cookiecutter"
    raise UsageError(f"{address} is not a template: it has no copier.yml and no cookiecutter.json")


def _check_out(url: str, ref: str, root: Path, working_tree: Path | None) -> list[str]:
    git("clone", "--quiet", "--no-hardlinks", "--", url, root)
    notes = []
    is_copier = any(map(_COPIER_SETTINGS.fullmatch, os.listdir(root)))  # noqa: PTH208
    if not ref and is_copier and (ref := _latest_tag(root)):
        is_edited = working_tree and _stage_edits(root, working_tree)
        if is_edited or git("rev-list", "-1", f"{ref}..HEAD", cwd=root):
            notes.append(f"The template has changes after its latest tag, {ref}. Tag them, or add #HEAD to its name.")
    if ref in ("", "HEAD") and working_tree and _stage_edits(root, working_tree):
        git("commit", "--no-verify", "--no-gpg-sign", "-m", "Uncommitted changes", cwd=root, variables=_DRAFT_COMMIT)
        notes.append("The template's uncommitted changes are included. `copier update` needs them committed.")
    git("checkout", "--quiet", "--force", "--detach", _commit_of(ref or "HEAD", root), cwd=root)
    if (root / ".gitmodules").exists():
        git("submodule", "update", "--checkout", "--init", "--recursive", cwd=root)
    for settings in (root / ".git").rglob("config"):  # the template's code can read these
        if settings.is_file():
            settings.write_text(without_logins(settings.read_text()))
    return notes


def _latest_tag(root: Path) -> str:
    releases = {}
    for tag in git("tag", "--list", cwd=root).splitlines():
        with suppress(InvalidVersion):
            if not Version(tag).is_prerelease:
                releases[Version(tag)] = tag
    return releases[max(releases)] if releases else ""


def _stage_edits(root: Path, working_tree: Path) -> bool:
    """Whether there are any. The clone's git reads the user's files, so their repository's settings run nothing."""
    git(f"--git-dir={root}/.git", "add", "--all", cwd=working_tree, variables={"GIT_WORK_TREE": str(working_tree)})
    return bool(git("diff", "--cached", "--name-only", cwd=root))


def _commit_of(ref: str, root: Path) -> str:
    for name in (ref, f"origin/{ref}"):
        with suppress(GitError):
            return git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}", cwd=root)
    raise GitError(f"it has no branch, tag or commit {ref!r}")


def _copy(source: Path, root: Path) -> None:
    def is_wanted(entry: Entry) -> bool:
        is_workspace = entry.is_folder and (source / entry.path / HISTORY).exists()
        return not (is_control(entry.name) or is_made_by_tools(entry) or is_workspace)

    root.mkdir()
    size = 0
    for count, entry in enumerate(Folder(source).walk(wanted=is_wanted), 1):
        size += entry.status.st_size
        if count > TEMPLATE_FILES or size > RUN_BYTES:
            raise LimitError(f"{source} is past a template's limit of {TEMPLATE_FILES:,} files or {RUN_BYTES:,} bytes")
        if entry.is_folder:
            (root / entry.path).mkdir()
        elif entry.is_file or stat.S_ISLNK(entry.status.st_mode):
            shutil.copy(source / entry.path, root / entry.path, follow_symlinks=False)


def _digest(root: Path, *labels: str) -> str:
    folder = Folder(root, hard_links=True)
    whole = hashlib.sha256(repr(labels).encode())
    for entry in folder.walk(wanted=lambda entry: entry.name != ".git"):
        if entry.is_folder:
            content = ""
        else:
            content = folder.digest(entry.path) if entry.is_file else str((root / entry.path).readlink())
        whole.update(repr((entry.path, entry.status.st_mode & stat.S_IXUSR, content)).encode())
    return whole.hexdigest()
