"""Downloaded and compiled crates. No project's code is there when they are made, and runs only read them."""

import os
import re
from pathlib import Path

from graphwright.concurrency import in_thread
from graphwright.errors import MachineError
from graphwright.sandbox import Environment, Sandbox
from graphwright.sandbox.process import scratch_folder
from graphwright.sandbox.programs import toolchains
from graphwright.toolchains.compiled import BUILD_SECONDS, NotInstalled, cache_of, complaint, key_of, run_outside
from graphwright.toolchains.rust.manifests import LOCK, MANIFEST, Table, parsed, table
from graphwright.toolchains.rust.program import HOW_TO_GET, Rust

_PROJECTS_FAULT = re.compile(
    r"failed to select a version|no matching package|failed to parse (?:manifest|lock)|failed to load manifest"
    r"|cyclic package|checksum for .* changed|registry index was not found in any|two packages named|workspace"
)
_NEEDS_NEWER = re.compile(
    r"requires rustc|not stabilized in this version|requires `-Znext-lockfile|newer version of Cargo"
)
# Dependencies are compiled once for `check`, and once each with and without those of the tests.
# Large files then become links, so that a copy of the folder is cheap. The small ones are those that Cargo rewrites.
_COMPILE = """
cargo check --workspace --keep-going; cargo build --workspace --keep-going; cargo test --workspace --no-run
cd "$CARGO_TARGET_DIR" || exit
find . -type f -size +32k \\( -name '*.rlib' -o -name '*.rmeta' -o -name '*.so' -o -name 'build?script?*' \\) |
while read -r file; do
    mkdir -p "$0/${file%/*}" && mv "$file" "$0/$file" && ln -s "$0/$file" "$file"
done
"""


def offline(rust: Rust) -> dict[str, str]:
    """Debug information and incremental data would only slow a build that is thrown away."""
    settings = {"CARGO_NET_OFFLINE": "true", "CARGO_INCREMENTAL": "0", "CARGO_PROFILE_DEV_DEBUG": "0"}
    return rust.variables | settings | {"CARGO_TERM_COLOR": "never"}


def from_registries(lock: str) -> list[Table]:
    packages = parsed(lock).get("package")
    return (
        [each for each in packages if isinstance(each, dict) and "source" in each] if isinstance(packages, list) else []
    )


async def downloaded(rust: Rust, outlines: dict[str, Table], lock: str) -> Path:
    """A folder with `crates`, Cargo.lock and a config.toml for them. Every name in the outlines is looked up."""

    async def fill(entry: Path) -> None:
        async with scratch_folder() as folder:
            await in_thread(_write_outline, folder, outlines, lock)
            # From the root folder Cargo finds the user's configuration, and no project's.
            command = [
                "vendor",
                "--respect-source-config",
                f"--manifest-path={folder / MANIFEST}",
                str(entry / "crates"),
            ]
            outcome = await run_outside([str(rust.program("cargo")), *command], Path("/"), os.environ | rust.variables)
            if outcome.exit_code:
                raise _failure(complaint(outcome))
            await in_thread(_keep, folder, entry, outcome.stdout)

    registries = await in_thread(lambda: (_users_settings().get("source"), _users_indexes()))
    key = key_of(rust.version, outlines, from_registries(lock), registries)
    return await cache_of("rust-crates-v1").entry(key, fill)


def _users_settings() -> Table:
    home = Path(os.getenv("CARGO_HOME") or Path.home() / ".cargo")
    path = next((path for path in (home / "config", home / "config.toml") if path.is_file()), None)
    return parsed(path.read_text(encoding="utf-8")) if path else {}


def _users_indexes() -> dict[str, str]:
    """Of the registries that the user has named."""
    indexes = {name: each.get("index", "") for name, each in table(_users_settings(), "registries").items()}
    for variable, index in os.environ.items():
        if named := re.fullmatch(r"CARGO_REGISTRIES_(.*)_INDEX", variable):
            indexes[named[1].lower().replace("_", "-")] = index
    return indexes


def _failure(said: str) -> Exception:
    said = said[max(said.find("error:"), 0) :].removeprefix("error: ")
    if _NEEDS_NEWER.search(said):
        return NotInstalled.lack(f"it needs a newer Rust ({HOW_TO_GET}): {said}")
    if _PROJECTS_FAULT.search(said) and not re.search(r"offline mode|failed to (?:download|query|fetch)", said):
        said = re.sub(r"/\S*graphwright-run-\w+/?", "", said).replace("graphwright-outline v0.0.0", "this")
        return NotInstalled.fault(MANIFEST, said)
    return MachineError(f"crates cannot be downloaded: {said}")


def _write_outline(folder: Path, outlines: dict[str, Table], lock: str) -> None:
    import tomli_w

    for path, outline in outlines.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(tomli_w.dumps(outline), encoding="utf-8")
        (folder / path).with_name("lib.rs").touch()
        (folder / path).with_name("build.rs").write_text("fn main() {}\n")  # or its dependencies are not compiled
    if lock:
        (folder / LOCK).write_text(lock, encoding="utf-8")


def _keep(folder: Path, entry: Path, printed: str) -> None:
    """`printed` is the configuration with which Cargo takes crates from the folder."""
    import tomli_w

    (entry / LOCK).write_bytes((folder / LOCK).read_bytes())
    configuration = parsed(printed)
    used = {each["source"].removeprefix("registry+") for each in from_registries((entry / LOCK).read_text())}
    configuration["registries"] = {name: {"index": index} for name, index in _users_indexes().items() if index in used}
    (entry / "config.toml").write_text(tomli_w.dumps(configuration), encoding="utf-8")


async def lock_for(rust: Rust, outlines: dict[str, Table], crates: Path | None, users_lock: str) -> str:
    """Cargo's lock for the downloaded crates, under the project's own name."""

    async def fill(entry: Path) -> None:
        async with scratch_folder() as folder:
            lock = await in_thread((crates / LOCK).read_text) if crates else users_lock
            await in_thread(_write_outline, folder, outlines, lock)
            command = [str(rust.program("cargo")), "update", "--workspace", f"--manifest-path={folder / MANIFEST}"]
            command += [f"--config={crates / 'config.toml'}"] if crates else []
            variables = offline(rust) | {"CARGO_HOME": str(folder / "home"), "PATH": os.getenv("PATH", "")}
            if (outcome := await run_outside(command, Path("/"), variables)).exit_code:
                raise _failure(complaint(outcome))
            await in_thread(lambda: (entry / LOCK).write_bytes((folder / LOCK).read_bytes()))

    entry = await cache_of("rust-locks-v1").entry(key_of(rust.version, outlines, crates, users_lock), fill)
    return await in_thread((entry / LOCK).read_text, encoding="utf-8")


async def compiled(rust: Rust, sandbox: Sandbox, outlines: dict[str, Table], crates: Path) -> Path:
    """A folder whose `target` holds the dependencies. What does not compile is left out, for the project's build."""

    async def fill(entry: Path) -> None:
        readable, variables = await in_thread(toolchains)
        async with scratch_folder() as scratch:
            folder, home = scratch / "outline", scratch / "home"
            await in_thread(_write_outline, folder, outlines, await in_thread((crates / LOCK).read_text))
            writable = [home, entry / "target", entry / "large"]
            for each in writable:
                await in_thread(each.mkdir)
            await in_thread((home / "config.toml").symlink_to, crates / "config.toml")
            await sandbox.run(
                ["/bin/sh", "-c", _COMPILE, str(entry / "large")],
                cwd=folder,
                environment=Environment(rust.program("cargo"), (*rust.readable, crates)),
                readable=readable,
                writable=writable,
                variables=variables
                | offline(rust)
                | {"CARGO_HOME": str(home), "CARGO_TARGET_DIR": str(entry / "target")},
                seconds=BUILD_SECONDS,
            )

    return await cache_of("rust-compiled-v1").entry(key_of(rust.root, crates), fill)
