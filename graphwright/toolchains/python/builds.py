"""Builds a project or a source release into a wheel. Its code runs only in the sandbox, offline."""

import hashlib
import json
import re
import shutil
import sys
import tarfile
import tomllib
import urllib.parse
import urllib.request
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from graphwright.concurrency import in_thread
from graphwright.errors import GraphwrightError, MachineError
from graphwright.files import Folder
from graphwright.files.logins import LOGIN
from graphwright.sandbox import Environment, Sandbox, clip
from graphwright.sandbox.process import scratch_folder
from graphwright.toolchains.cache import Cache
from graphwright.toolchains.python import environments, uv
from graphwright.toolchains.python.environments import NoWheelError, ResolutionError, Source
from graphwright.toolchains.python.manifest import PYPROJECT, settings_of, table_at

_PROBE = Path(__file__).with_name("build_probe.py")
_LEGACY_BACKEND = "setuptools.build_meta:__legacy__"
_WHEEL_BYTES = 500_000_000
_MOST_SOURCE_RELEASES = 30
# A draft has no git history to take a version from.
_PRETENDED_VERSIONS = (
    *("SETUPTOOLS_SCM_PRETEND_VERSION", "PDM_BUILD_SCM_VERSION", "PBR_VERSION"),
    *("POETRY_DYNAMIC_VERSIONING_BYPASS", "UV_DYNAMIC_VERSIONING_BYPASS"),
)


class BuildError(GraphwrightError):
    """A build backend failed. The message is the end of its output."""


class SourceReleaseError(GraphwrightError):
    """A dependency has no wheel, and this machine cannot build it."""


@dataclass(frozen=True)
class Builder:
    sandbox: Sandbox
    source: Source

    async def environment(self, requirements: Sequence[str], depth: int = 0) -> Environment:
        """Like `build_environment`, but a package with no wheel is built from its source release."""
        source, tried = replace(self.source, wheels=[]), set[str]()
        while True:
            try:
                return await environments.build_environment(requirements, source)
            except NoWheelError as error:
                if error.requirement in tried or len(tried) > _MOST_SOURCE_RELEASES or depth > 2:
                    raise
                tried.add(error.requirement)
                source.wheels.append(str(await self._source_release(error.requirement, depth + 1)))

    async def wheel(
        self,
        folder: Path,
        root: Path,
        pyproject: str,
        into: Path,
        *,
        vet: Callable[[Sequence[str]], None] = lambda _: None,
        depth: int = 0,
    ) -> None:
        """Build the project in `folder`, within the writable `root`. At depth 0 it is the user's, and editable."""
        system = table_at(settings_of({PYPROJECT: pyproject}), "build-system")
        requires = system.get("requires", ["setuptools"])
        job = {
            "backend": system.get("build-backend") or _LEGACY_BACKEND,
            "backend_path": system.get("backend-path", []),
            "is_editable": not depth,
        }
        builder = Builder(self.sandbox, replace(self.source, constraints=()))
        for has_asked in (False, True):
            vet(requires)
            environment = await builder.environment(requires, depth)
            headers = await in_thread(_headers, environment)
            async with scratch_folder() as output:
                outcome = await self.sandbox.run(
                    [str(environment.program), str(_PROBE)],
                    cwd=folder,
                    writable=[root, output],
                    environment=environment,
                    readable=[_PROBE.parent, headers],
                    variables={} if depth else dict.fromkeys(_PRETENDED_VERSIONS, "999.0.0"),
                    stdin=json.dumps(job | {"output": str(output), "has_asked": has_asked}),
                    seconds=uv.INSTALL_SECONDS,
                )
                if not outcome.exit_code and await in_thread(_collect, output, into):
                    return
                if outcome.exit_code or not (more := await in_thread(_required, output)):
                    break
            requires = [*requires, *more]
        lines = (outcome.stderr or outcome.stdout).replace(f"{root}/", "").strip().splitlines() or ["no wheel was made"]
        gist = next((line for line in reversed(lines) if re.match(r"(?i)[\w.]*(error|exception)\b", line)), lines[-1])
        raise BuildError(f"{gist}\n" + clip("\n".join(lines[-30:]), 2000))

    async def _source_release(self, requirement: str, depth: int) -> Path:
        """The cached folder that holds its wheel."""
        url, sha256 = await self._locate(requirement)

        async def fill(entry: Path) -> None:
            async with scratch_folder() as scratch:
                folder = await in_thread(_unpack, url, sha256, self.source.index_options, scratch)
                pyproject = await in_thread(_pyproject_in, folder)
                try:
                    await self.wheel(folder, folder, pyproject, entry, depth=depth)
                except BuildError as error:
                    cause = str(error).partition("\n")[0]
                    raise SourceReleaseError(f"{requirement} has no wheel, and does not build here: {cause}") from None

        identity = f"{url} {sha256} {Path(self.source.python).resolve()} {sys.version}"
        # A cache for each depth, so that a build that needs another never waits for its own lock.
        cache = Cache(await in_thread(uv.cache) / f"wheels-{depth}", 200, 1024**3)
        return await cache.entry(hashlib.sha256(identity.encode()).hexdigest()[:16], fill)

    async def _locate(self, requirement: str) -> tuple[str, str]:
        """With `--no-deps`, uv reads only the index's list of files, and so builds nothing to learn its metadata."""
        found = await uv.run_uv(
            *("pip", "compile", "-", "--no-deps", "--format=pylock.toml", f"--python={self.source.python}"),
            *await in_thread(uv.index_options, self.source.index_options),
            stdin=requirement,
        )
        if found.exit_code:
            raise (ResolutionError if found.exit_code == 1 else MachineError)(uv.complaint(found))
        release = tomllib.loads(found.stdout)["packages"][0].get("sdist")
        if not release:
            raise SourceReleaseError(f"{requirement} has neither a wheel for this machine nor a source release")
        return release.get("url") or Path("/", release["path"]).as_uri(), release.get("hashes", {}).get("sha256", "")


def _headers(environment: Environment) -> Path:
    return environment.program.resolve().parent.parent / "include"


def _pyproject_in(folder: Path) -> str:
    return Folder(folder).read(PYPROJECT).decode(errors="replace") if Folder(folder).status(PYPROJECT) else ""


def _collect(output: Path, into: Path) -> bool:
    """Through `Folder`, since the build may have left a link by a wheel's name."""
    wheels = [name for name in Folder(output).names() if name.endswith(".whl")]
    for name in wheels[:1]:
        (into / name).write_bytes(Folder(output).read(name, _WHEEL_BYTES))
    return bool(wheels)


def _required(output: Path) -> list[str]:
    try:
        return [str(line) for line in json.loads(Folder(output).read("requires.json"))]
    except (OSError, ValueError, TypeError):
        return []


def _unpack(url: str, sha256: str, declared_options: Sequence[str], scratch: Path) -> Path:
    archive = scratch / "release"
    try:
        _download(url, declared_options, archive)
        with archive.open("rb") as file:
            if sha256 and hashlib.file_digest(file, "sha256").hexdigest() != sha256:
                raise ValueError("its digest is not the one that the index lists")
        if zipfile.is_zipfile(archive):
            shutil.unpack_archive(archive, scratch / "source", "zip")
        else:
            with tarfile.open(archive) as tar:
                tar.extractall(scratch / "source", filter="data")
        (folder,) = (path for path in (scratch / "source").iterdir() if path.is_dir())
    except (OSError, ValueError, tarfile.TarError, zipfile.BadZipFile) as error:
        raise MachineError(f"the source release {url.rpartition('/')[2]} cannot be fetched: {error}") from error
    return folder


def _download(url: str, declared_options: Sequence[str], archive: Path) -> None:
    """uv leaves the index's login out of the address, so it is taken from the settings again."""
    settings = json.dumps([uv.index_options(declared_options), uv.user_variables(), uv.user_settings()], default=str)
    logins = urllib.request.HTTPPasswordMgrWithPriorAuth()
    for scheme, user, password, host in LOGIN.findall(settings):
        login = urllib.parse.unquote(user), urllib.parse.unquote(password)
        logins.add_password(None, f"{scheme}://{host}", *login, is_authenticated=True)
    opener = urllib.request.build_opener(urllib.request.HTTPBasicAuthHandler(logins))
    with opener.open(url, timeout=120) as response, archive.open("wb") as file:
        shutil.copyfileobj(response, file)
