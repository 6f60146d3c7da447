"""This machine's Node, and its package managers, which run outside the sandbox and run no package's code."""

import functools
import json
import os
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from graphwright.sandbox import Environment, Outcome
from graphwright.sandbox.process import Launch, scratch_folder, supervise
from graphwright.sandbox.programs import toolchains
from graphwright.toolchains.compiled import write_launcher

HOOKS = Path(__file__).with_name("hooks")
INSTALL_SECONDS = 900
OLDEST = "20"
HOW_TO_GET = "get it from https://nodejs.org, or with a version manager such as nvm"

_SAFE_SETTINGS = {
    "ignore_scripts": "true",
    "git": "false",  # the program `false`: a git dependency would run its `prepare` script
    "allow_git": "none",
    "allow_remote": "none",
    "audit": "false",
    "fund": "false",
    "update_notifier": "false",
    "global": "false",
    "dry_run": "false",
    "package_lock": "true",
    "include": "dev",
    "omit_lockfile_registry_resolved": "true",
    "fetch_retries": "1",
    "fetch_retry_mintimeout": "1000",
}
# pnpm would reinstall packages that it finds linked, or fetch the version of itself that a project names.
# Each call needs them anew, as pnpm blanks them for the scripts that it runs.
_PNPM_SETTINGS = "export " + " ".join(
    f"{tool}_config_{setting}=false"
    for tool in ("npm", "pnpm")
    for setting in ("verify_deps_before_run", "manage_package_manager_versions")
)


class MissingProgramError(Exception):
    """It names the program, and how to get it."""


@dataclass(frozen=True)
class Node:
    program: Path
    version: str

    def is_older_than(self, versions: str) -> bool:
        """Whether a range such as `^20.19 || >=22` lies wholly above this Node."""
        floors = [re.match(r"[\s>=^~v]*(\d+(?:\.\d+)*)", each) for each in versions.split("||")]
        return all(floor and _numbers(self.version) < _numbers(floor[1]) for floor in floors)

    def require(self, versions: str, who: str) -> None:
        if self.is_older_than(versions):
            raise MissingProgramError(f"{who} needs Node {versions}, and this machine has {self.version}: {HOW_TO_GET}")

    def environment(self, *readable: Path, scratch: Path | None = None, builds_addons: bool = False) -> Environment:
        """npm warns of each `npm_config_` variable that it does not know, so other tools get theirs only at need."""
        programs, variables = toolchains()
        prefix = self.program.parent.parent
        variables |= {"npm_config_offline": "true", "npm_config_update_notifier": "false", "BROWSER": "none"}
        variables["DANGEROUSLY_DISABLE_HOST_CHECK"] = "true"  # react-scripts needs a LAN address for that check
        if builds_addons and (headers := prefix / "include" / "node").is_dir():  # else node-gyp would download them
            programs.append(headers)
            variables["npm_config_nodedir"] = str(prefix)
        for manager in filter(None, map(shutil.which, ("pnpm", "yarn"))):
            programs += [folder for folder in Path(manager).resolve().parents if folder.parent.name == "node_modules"]
        first = self.program
        if scratch and (pnpm := shutil.which("pnpm")):
            first = write_launcher(scratch / "bin" / "pnpm", _PNPM_SETTINGS, Path(pnpm))
            programs.append(first.parent)
            variables["PATH"] = os.pathsep.join([str(self.program.parent), variables["PATH"]])
        return Environment(first, (self.program, *programs, HOOKS, *readable), tuple(variables.items()))


def find_node() -> Node:
    program = shutil.which("node")
    if not program or not shutil.which("npm"):
        raise MissingProgramError(f"it needs Node {OLDEST} or later with npm, which this machine lacks: {HOW_TO_GET}")
    node = _ask(program)
    node.require(f">={OLDEST}", "checking it")
    return node


@functools.cache
def _ask(program: str) -> Node:
    """Only a version manager's shim knows which program it stands for."""
    command = [program, "-p", "process.versions.node + ' ' + process.execPath"]
    answer = subprocess.run(command, cwd="/", stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    version, _, path = answer.stdout.strip().partition(" ")
    if not re.fullmatch(r"\d+\.\d+\.\d+", version):
        raise MissingProgramError(f"{program} is not a working Node: {HOW_TO_GET}")
    return Node(Path(path), version)


def _numbers(version: str) -> list[int]:
    return [int(number) for number in version.split(".")]


def lacking_manager(outcome: Outcome) -> str | None:
    """What to say if a script failed for want of another package manager."""
    missing = re.search(r"(?m)\b(pnpm|yarn|bun): (?:command )?not found$", outcome.stderr)
    if not (missing and outcome.exit_code):
        return None
    return f"its scripts call {missing[1]}, which this machine lacks: `npm install -g {missing[1]}`"


def users_variables() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name.lower().startswith("npm_config_")}


async def users_registry(folder: Path = Path("/")) -> str:
    answer = await run_manager(["npm", "config", "get", "registry"], folder, {})
    return answer.stdout.strip().rstrip("/")


async def run_manager(command: Sequence[str], folder: Path, settings: Mapping[str, str]) -> Outcome:
    """With the user's own settings, such as `~/.npmrc`, but for those that would let code run."""
    ours = {f"npm_config_{name}": value for name, value in {**_SAFE_SETTINGS, **settings}.items()}
    theirs = {name: value for name, value in os.environ.items() if name.lower() not in ours and name != "NODE_ENV"}
    if command[0] == "npm":
        hook = json.dumps(f"--require={HOOKS / 'registry_only.cjs'}", ensure_ascii=False)
        ours["NODE_OPTIONS"] = f"{os.getenv('NODE_OPTIONS', '')} {hook}"
    async with scratch_folder() as scratch:
        launch = Launch([shutil.which(command[0]) or command[0], *command[1:]])
        return await supervise(launch, cwd=folder, scratch=scratch, variables=theirs | ours, seconds=INSTALL_SECONDS)
