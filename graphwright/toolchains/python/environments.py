"""Virtual environments, built by uv from wheels and cached by what they hold. No package's code runs here."""

import functools
import hashlib
import json
import os
import re
import shutil
import sys
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from graphwright.concurrency import in_thread
from graphwright.errors import GraphwrightError, MachineError
from graphwright.sandbox.interpreters import Environment, python_paths
from graphwright.sandbox.process import Launch, scratch_folder, supervise
from graphwright.toolchains.cache import Cache
from graphwright.toolchains.python import uv

KEPT_ENVIRONMENTS = 64
KEPT_BYTES = 4 * 1024**3
_ARCHIVES = (".whl", ".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz", ".zst")
_INDEX_TROUBLE = re.compile(r"network was disabled|could not be queried|\b40[13]\b (Unauthorized|Forbidden)")
_NO_WHEEL = re.compile(r"Wheels are required for `([^`]+)`")


class ResolutionError(GraphwrightError):
    """No set of packages meets the requirements. The project is at fault, not the machine."""


class NoWheelError(ResolutionError):
    """A package has only a source release."""

    def __init__(self, message: str, requirement: str) -> None:
        super().__init__(message)
        self.requirement = requirement


@dataclass(frozen=True)
class Source:
    """Where packages come from, and for which interpreter."""

    python: str = sys.executable
    index_options: Sequence[str] = ()  # those of the user's manifest
    constraints: Sequence[str] = ()
    wheels: list[str] = field(default_factory=list)  # folders of wheels built from source releases


def environment_key(requirements: Iterable[str], source: Source) -> str:
    wanted = sorted(set(map(_normal_form, requirements)))
    indexes = [uv.index_options(source.index_options), uv.user_settings(), uv.user_variables() | {"UV_OFFLINE": ""}]
    interpreter = [os.path.realpath(source.python), sys.version]
    identity = json.dumps([wanted, interpreter, indexes, asdict(source)["constraints"]], sort_keys=True, default=str)
    return hashlib.sha256(identity.encode()).hexdigest()[:16]


async def build_environment(requirements: Sequence[str], source: Source) -> Environment:
    """An environment with `requirements`. The caller decides which names may be looked up."""

    async def fill(folder: Path) -> None:
        await _install(folder, sorted(set(map(_normal_form, requirements))), source)

    async def drop_downloads() -> None:
        await uv.run_uv("cache", "clean", seconds=30)

    cache = Cache(await in_thread(uv.cache), KEPT_ENVIRONMENTS, KEPT_BYTES, proof="bin/python")
    folder = await cache.entry(await in_thread(environment_key, requirements, source), fill, drop_downloads)
    return await in_thread(lambda: _environment_in(folder, (folder / "pyvenv.cfg").stat().st_ctime_ns))


@functools.lru_cache(maxsize=KEPT_ENVIRONMENTS)
def _environment_in(folder: Path, built: int) -> Environment:
    """A cached environment never changes, but it may be dropped and `built` anew."""
    python = folder / "bin" / "python"
    return Environment(python, tuple(python_paths(python)))


async def interpreter_for(versions: str) -> str | None:
    """Ours if the project supports it, else another on this machine. None if there is none."""
    try:
        if SpecifierSet(versions).contains(".".join(map(str, sys.version_info[:3]))):
            return sys.executable
    except InvalidSpecifier:
        return sys.executable
    pyenv = Path(os.getenv("PYENV_ROOT") or Path.home() / ".pyenv")
    managed = await in_thread(lambda: sorted(map(str, pyenv.glob("versions/3.*/bin"))))  # the oldest has most wheels
    path = os.pathsep.join([*managed, *(folder for folder in os.get_exec_path() if not folder.endswith("/shims"))])
    found = await uv.run_uv("python", "find", "--system", "--no-project", f"{versions},>=3.8", path=path)
    return None if found.exit_code else found.stdout.strip()


def installed_names(environment: Environment) -> set[str]:
    """In the environment and in those that it is layered on."""
    libraries = [path for path in environment.readable if path.name.startswith("python") and path.parent.name == "lib"]
    folders = [
        folder for library in libraries for folder in library.glob("site-packages/*.dist-info") if _is_virtual(library)
    ]
    return {canonicalize_name(folder.name.partition("-")[0]) for folder in folders}


def _is_virtual(library: Path) -> bool:
    return (library.parent.parent / "pyvenv.cfg").exists()


def _normal_form(text: str) -> str:
    try:
        requirement = Requirement(text.strip())
    except InvalidRequirement:
        requirement = None
    if requirement is None or requirement.url or requirement.name.lower().endswith(_ARCHIVES):
        raise ResolutionError(
            f"Refused to install {text[:200]!r}: give a package name, not a URL, a path or an option."
        )
    requirement.name = canonicalize_name(requirement.name)
    return str(requirement)


async def _install(folder: Path, requirements: list[str], source: Source) -> None:
    await in_thread(shutil.rmtree, folder)
    outcome = await uv.run_uv("venv", "--no-project", "--python", source.python, str(folder))
    if requirements and not outcome.exit_code:
        constraints = folder / "constraints.txt"
        await in_thread(constraints.write_text, "\n".join(map(_normal_form, source.constraints)))
        outcome = await uv.run_uv(
            *("pip", "install", f"--python={folder}", "--only-binary=:all:", f"--constraints={constraints}"),
            *await in_thread(uv.index_options, source.index_options),
            *(f"--find-links={wheels}" for wheels in source.wheels),
            *("--", *requirements),
        )
    if outcome.exit_code:
        raise _failure(uv.complaint(outcome), outcome.stderr, requirements)
    # uv would compile with the new interpreter, and so run the packages' `.pth` files outside the sandbox.
    compiling = Launch([source.python, "-I", "-S", "-m", "compileall", "-qq", "-j", "4", str(folder / "lib")])
    async with scratch_folder() as scratch:
        await supervise(compiling, cwd=Path("/"), scratch=scratch, variables={}, seconds=uv.INSTALL_SECONDS)


def _failure(complaint: str, said: str, requirements: list[str]) -> GraphwrightError:
    said = " ".join(said.split())
    if "No solution found" not in said or _INDEX_TROUBLE.search(said) or "pytest was not found" in said:
        return MachineError(f"packages cannot be installed: {complaint}")
    if not (wheelless := _NO_WHEEL.search(said)):
        return ResolutionError(complaint)
    name = wheelless[1]
    stated = re.search(rf"(?<![\w-]){re.escape(name)}==[\w.+!]*\w(?= has no usable wheels)", said)
    direct = next((line for line in requirements if Requirement(line).name == name), name)
    return NoWheelError(complaint, stated[0] if stated else direct)
