"""The test runners that report single tests, and the command that makes each run chosen files."""

import json
import re
import shlex
from collections.abc import Sequence
from enum import Enum

from graphwright.checks.tree import Files
from graphwright.toolchains.node import roles
from graphwright.toolchains.node.manifest import Manifest, read_manifest
from graphwright.toolchains.node.programs import HOOKS


class Runner(Enum):
    """Each value is the module that the runner's tests import."""

    VITEST = "vitest"
    JEST = "@jest/globals"
    MOCHA = "mocha"
    NODE = "node:test"


_CALLS = {
    Runner.VITEST: r"\bvitest(?![\w.-])",
    Runner.JEST: r"\bjest(?:\.js)?(?![\w.-])|\breact-scripts test\b",
    Runner.MOCHA: r"(?:\b|_)mocha(?![\w.-])",
    Runner.NODE: r" --test(?![\w-])",
}
_PACKAGES = {Runner.VITEST: "vitest", Runner.JEST: "jest", Runner.MOCHA: "mocha"}
_COVERAGE_TOOL = re.compile(r"\b(?:nyc|c8|istanbul)\b.*?(?=\b(?:node|tsx|_?mocha|jest|vitest)\b)")
_TAKES_A_WORD = re.compile(
    r"-[rc]|--(?:require|import|loader|config|file|root|dir|project|env-file|rootDir|setup\w*)|react-scripts"
)
_OUR_CONFIG = "guarded.vitest.config.mjs"
_ONLY_THESE = {Runner.VITEST: " --coverage.enabled=false", Runner.JEST: " --coverage=false --runTestsByPath"}


def runner_of(files: Files, tests: Sequence[str]) -> Runner | None:
    """By what these tests import, else by the test script, else by the packages."""
    manifest = read_manifest(files)
    imported = {name for path in tests for name in roles.imports(files.get(path, ""))}
    found = [
        *(runner for runner in Runner if runner.value in imported),
        *(runner for runner, call in _CALLS.items() if manifest.runs("test", call)),
        *(runner for runner, name in _PACKAGES.items() if name in manifest.packages),
    ]
    return found[0] if found else None


def is_scripted(manifest: Manifest) -> bool:
    """Whether the test script calls one of these runners."""
    return any(manifest.runs("test", call) for call in _CALLS.values())


def plain_command(runner: Runner, manifest: Manifest, tests: Sequence[str]) -> str:
    needs_tsx = "tsx" in manifest.packages and any(path.endswith(roles.TYPESCRIPT) for path in tests)
    loader = " --import tsx" if needs_tsx else ""
    return {
        Runner.VITEST: "npx vitest run",
        Runner.JEST: "npx jest",
        Runner.MOCHA: f"npx mocha{loader}",
        Runner.NODE: f"node{loader} --test",
    }[runner]


def command_for(runner: Runner, files: Files, tests: Sequence[str], users_files: Files | None = None) -> str:
    """Runs only these files. With `users_files`, only the user's script and settings have a say."""
    manifest = read_manifest(files)
    scripted = manifest if users_files is None else read_manifest(users_files)
    steps = (step for command in scripted.commands("test") for step in re.split(r"&&|\|\||[;|]", command))
    if call := next((step for step in steps if re.search(_CALLS[runner], step)), None):
        call = _without_tests(call, files)
    elif users_files is None or _PACKAGES.get(runner) in scripted.packages:
        call = plain_command(runner, manifest, tests).removeprefix("npx ")
    else:
        call = _with_our_settings(runner, manifest, tests)
    paths = shlex.join(f"./{path}" for path in tests)
    return f"{call}{_ONLY_THESE.get(runner, '')} {paths}"


def _with_our_settings(runner: Runner, manifest: Manifest, tests: Sequence[str]) -> str:
    """Those that the project's packages imply."""
    call = plain_command(runner, manifest, tests).removeprefix("npx ")
    if runner is Runner.VITEST:  # Vite writes beside its settings, so they must lie in the draft
        return f"cp {shlex.quote(str(HOOKS / 'vitest.config.mjs'))} {_OUR_CONFIG}; {call} --config {_OUR_CONFIG}"
    if runner is Runner.JEST:
        settings: dict[str, object] = {"testMatch": ["**/*.?(c|m)[jt]s?(x)"]}
        settings |= {"preset": "ts-jest"} if "ts-jest" in manifest.packages else {}
        settings |= {"testEnvironment": "jsdom"} if "jest-environment-jsdom" in manifest.packages else {}
        if manifest.data.get("type") == "module" and "ts-jest" not in manifest.packages:
            call = "node --experimental-vm-modules node_modules/jest/bin/jest.js"
        return f"{call} --config {shlex.quote(json.dumps(settings))}"
    return f"{call} --no-config --no-package" if runner is Runner.MOCHA else call


def _without_tests(call: str, files: Files) -> str:
    """A script's call of its runner, with its options but not its files or its measure of coverage."""
    words = re.findall(r"""(?:[^\s"']|"[^"]*"|'[^']*')+""", _COVERAGE_TOOL.sub("", call))
    return " ".join(
        word
        for before, word in zip(["", *words], words, strict=False)
        if word != "--coverage" and (_TAKES_A_WORD.fullmatch(before) or not _names_tests(word.strip("\"'"), files))
    )


def _names_tests(word: str, files: Files) -> bool:
    if word.startswith("-") or "=" in word:
        return False
    path = word.removeprefix("./").rstrip("/")
    return "*" in word or path in files or any(each.startswith(f"{path}/") for each in files)
