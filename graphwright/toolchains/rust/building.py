"""`cargo check`, and starting each binary."""

import posixpath
import re
import shlex
from collections.abc import Iterable
from typing import Any

from graphwright.checks.conventions import is_aside
from graphwright.checks.results import BUILD, SMOKE, result, skipped
from graphwright.checks.tree import Files
from graphwright.sandbox import clip
from graphwright.state import Check, Finding
from graphwright.toolchains import compiled
from graphwright.toolchains.base import Site
from graphwright.toolchains.compiled import Diagnostic
from graphwright.toolchains.rust.kept_builds import run_cargo
from graphwright.toolchains.rust.manifests import MANIFEST, declared_binaries, parsed, table
from graphwright.toolchains.rust.program import HOW_TO_GET

JSON = "--message-format=json"
_MACHINE_LACKS = {
    f"a newer Rust: {HOW_TO_GET}": r"requires rustc|rustc \S+ is not supported",
    "a nightly Rust: `rustup default nightly`": r"may not be used on the (?:stable|beta) release channel",
    "a C compiler and linker": r"linker `\S+` not found|failed to find tool",
    "a system library": r"pkg-config (?:exited|command could not)|directory of OpenSSL|Unable to find libclang",
}


def machine_lack(log: str) -> str:
    return next((f"it needs {need}" for need, sign in _MACHINE_LACKS.items() if re.search(sign, log)), "")


def compiler_errors(log: str, files: Files) -> list[Diagnostic]:
    """Never empty: where the compiler found nothing, Cargo's own words are the error."""
    records = list(compiled.records_in(log))
    messages = (
        each["message"] for each in records if isinstance(each, dict) and each.get("reason") == "compiler-message"
    )
    errors = [_diagnostic(each, files) for each in messages if each["level"] == "error"]
    said = "\n".join(each for each in records if isinstance(each, str))
    said = said[max(said.find("error"), 0) :].strip()
    frames = compiled.frames_in(said, files)
    path, line = frames[-1][:2] if frames else (MANIFEST if "manifest" in said else "", 0)
    return list(dict.fromkeys(errors)) or [Diagnostic(path, line, clip(said, 2000))]


def _diagnostic(message: dict[str, Any], files: Files) -> Diagnostic:
    span = next((span for span in message["spans"] if span["is_primary"]), None)
    while span and span["file_name"] not in files:  # in a macro, so take the place of its use
        span = (span["expansion"] or {}).get("span")
    text = clip((message["rendered"] or message["message"]).strip(), 2000)
    return Diagnostic(span["file_name"], span["line_start"], text) if span else Diagnostic("", 0, text)


def scope(files: Files) -> list[str]:
    """A workspace that names no default members is taken whole."""
    workspace = table(parsed(files.get(MANIFEST, "")), "workspace")
    return ["--workspace"] if workspace.get("members") and "default-members" not in workspace else []


async def build(site: Site) -> Check:
    outcome, log = await run_cargo(site, ["check", JSON, *scope(site.part.files)])
    if not outcome.exit_code:
        return result(BUILD, [])
    if lack := machine_lack(log):
        return skipped(BUILD, lack, "machine")
    return result(BUILD, [error.finding() for error in compiler_errors(log, site.part.files)])


def binaries(files: Files) -> list[str]:
    """Their names, by Cargo's conventions. One that needs a feature is left out."""
    names = []
    for path in (path for path in files if posixpath.basename(path) == MANIFEST and not is_aside(path)):
        manifest, folder = parsed(files[path]), path.removesuffix(MANIFEST)
        if (package := table(manifest, "package")) and (not folder or scope(files)) and "fuzz" not in folder:
            declared = declared_binaries(manifest)
            taken = {each.get("path") for each in declared}
            own = (each.removeprefix(folder) for each in files if each.startswith(folder))
            found = (
                re.fullmatch(r"src/(?:main|bin/([^/]+?)(?:/main)?)\.rs", each) for each in own if each not in taken
            )
            optional = [each.get("name") for each in declared if each.get("required-features")]
            named = [*(each[1] or package.get("name") for each in found if each), *(b.get("name") for b in declared)]
            names += [str(name) for name in named if name not in optional]
    return list(dict.fromkeys(names))


async def start(site: Site) -> Check | None:
    stated, files = site.part.recipe.start, site.part.files
    if not (stated or binaries(files)):
        return None
    words = compiled.arguments_after(stated, "cargo run")
    options, arguments = _split(words or [])
    outcome, log = await run_cargo(site, ["build", JSON, *(options or scope(files))])
    if outcome.exit_code:
        if lack := machine_lack(log):
            return skipped(SMOKE, lack, "machine")
        # The build tells of errors in the code. These are the linker's, or Cargo's own.
        findings = [error.finding() for error in compiler_errors(log, files) if not error.line]
        return result(SMOKE, findings) if findings else skipped(SMOKE, "it does not compile", "proof")
    built = dict(list(executables(log))[: compiled.MOST_BINARIES])
    if words is not None and not built:
        return result(SMOKE, [Finding(path=MANIFEST, message=f"`{stated}` finds no binary to run")])
    commands = {stated: stated} if stated and words is None else {}
    for path, target in built.items():
        is_stated = words is not None and len(built) == 1
        shown = stated if is_stated else shlex.join(["cargo", "run", "--bin", target["name"]])
        commands[shown] = shlex.join([str(site.cwd / path), *(arguments if is_stated else ())])
    return await compiled.start_binaries(site, commands)


def _split(words: list[str]) -> tuple[list[str], list[str]]:
    """Cargo's options, and the program's arguments. An optimised build would compile every dependency anew."""
    takes_value = ("--bin", "--example", "-p", "--package", "-F", "--features", "--profile")
    ends = (
        n
        for n, word in enumerate(words)
        if word == "--" or not (word[:1] == "-" or (n and words[n - 1] in takes_value))
    )
    end = next(ends, len(words))
    options = [word for word in words[:end] if word not in ("--release", "-r", "--quiet", "-q")]
    return options, words[end + 1 :] if words[end : end + 1] == ["--"] else words[end:]


def executables(log: str) -> Iterable[tuple[str, dict[str, Any]]]:
    """Each one's path, with Cargo's description of its target."""
    records = (each for each in compiled.records_in(log) if isinstance(each, dict))
    return ((each["executable"], each["target"]) for each in records if each.get("executable") and "target" in each)
