"""Starts a Python project's entry points: its console scripts and the recipe's start command. Nothing else is run."""

import json
import re
import shlex
from dataclasses import dataclass, field, replace
from pathlib import Path

from graphwright.checks.results import SMOKE, result, skipped, with_addresses
from graphwright.checks.starting import SERVER_SECONDS, Started, start_program
from graphwright.concurrency import gather, in_thread
from graphwright.phrases import name_some
from graphwright.sandbox import Loopback, clip
from graphwright.state import Check, Finding
from graphwright.toolchains.base import Site
from graphwright.toolchains.python import roles
from graphwright.toolchains.python.entry import Entry, acts_on_import, find_entry, product_files
from graphwright.toolchains.python.environments import installed_names
from graphwright.toolchains.python.source import module_name
from graphwright.toolchains.python.tracebacks import Crash, last_crash
from graphwright.toolchains.settings import is_setting

_PROBE = Path(__file__).with_name("pages_probe.py")
_MOST_SCRIPTS = 8
_SERVES = re.compile(r"\b(?:uvicorn|gunicorn|hypercorn|runserver|fastapi (?:run|dev))\b|\bflask\b.* run\b")
_CANNOT_START = re.compile(
    r"(?m)^.*(?:: not found|: No module named \S+|can't open file .*|is a package and cannot.*)$"
)
# A Django view declares neither its method nor its query, so only its error shows that it needs one.
_WANTS_A_PARAMETER = re.compile(r"MultiValueDictKeyError|json\.loads\(request\.body")
_WEBSOCKET_ROUTE = re.compile(r"@\w+\.websocket\(|\bWebSocketRoute\(|\.add_api_websocket_route\(")


@dataclass
class _Seen:
    findings: list[Finding] = field(default_factory=list)
    unseen: list[str] = field(default_factory=list)  # why something could not be tried
    pages: list[str] = field(default_factory=list)
    addresses: dict[str, str] = field(default_factory=dict)


async def start(site: Site) -> Check | None:
    entry = await in_thread(find_entry, site.part.files)
    scripts = await in_thread(_console_scripts, site)
    main = site.part.recipe.start
    is_library = "-m pydoc " in main or not main
    if is_library and not scripts and (site.part.recipe.test or not entry):
        return None  # its tests import it
    seen = _Seen()
    await gather(_run(site, command, seen) for command in scripts if command != main)
    if is_library:
        await _import_library(site, seen)
    else:
        seen_first = await _prepare_and_start(site, entry)
        if seen_first.findings and site.part.recipe.suggested:
            await site.run_suggested()
            seen_first = await _prepare_and_start(site, entry)
        seen = replace(seen_first, findings=seen.findings + seen_first.findings, unseen=seen.unseen + seen_first.unseen)
    if seen.unseen and not seen.findings:
        return skipped(SMOKE, "; ".join(dict.fromkeys(seen.unseen)))
    summary = f"`{main}` answers on {name_some(seen.pages, 3)}" if seen.pages else ""
    return with_addresses(result(SMOKE, seen.findings, "" if seen.findings else summary), seen.addresses)


def _console_scripts(site: Site) -> list[str]:
    """Those of the project's own layer. Each is asked for its help, which any command line gives at no risk."""
    layer = site.environment.program.parent.parent
    if site.setup.python or not (layer / "lib").is_dir() or not any(layer.glob("lib/*/site-packages/~below.pth")):
        return []
    names = []
    for listing in layer.glob("lib/*/site-packages/*.dist-info/entry_points.txt"):
        section = listing.read_text(errors="replace").partition("[console_scripts]")[2].partition("\n[")[0]
        names += re.findall(r"(?m)^([^\s=]+)\s*=[^\[\n]*$", section)  # one that names an extra needs that extra
    return [shlex.join([name, "--help"]) for name in names[:_MOST_SCRIPTS]]


async def _launch(site: Site, command: str, entry: Entry | None = None) -> Started:
    return await start_program(
        site.setup.sandbox,
        site.environment,
        re.sub(r"\brunserver\b(?!.*--noreload)", "runserver --noreload", command),
        site.cwd,
        site.draft.root,
        variables=site.variables,
        is_server=entry is not None,
        list_pages=_probe_command(site, entry, "list") if entry else (),
    )


def _probe_command(site: Site, entry: Entry, task: str) -> list[str]:
    command = site.part.recipe.start
    as_main = task == "request" and f"python {entry.path}" in command and entry.kind in ("flask", "fastapi")
    job = {"kind": entry.kind, "path": entry.path, "module": entry.module, "app": entry.app, "as_main": as_main}
    return ["python", str(_PROBE), task, json.dumps(job)]


async def _run(site: Site, command: str, seen: _Seen) -> None:
    _note(site, f"`{command}`", await _launch(site, command), seen)


async def _import_library(site: Site, seen: _Seen) -> None:
    files = site.part.files
    if site.part.recipe.test:
        return
    paths = [path for path in product_files(files) if path.removeprefix("src/").count("/") < 2]
    modules = [module_name(path) for path in paths if not acts_on_import(path, files[path])]
    code = f"import sys; sys.path[:0] = ['src']; [*map(__import__, {modules[:50]!r})]; print('imported')"
    started = await _launch(site, shlex.join(["python", "-c", code]))
    if (
        not _note(site, "importing it", started, seen)
        and started.exit_code is not None
        and "imported" not in started.output
    ):
        seen.findings.append(
            Finding(path="", message=f"on import, it ended its own process with code {started.exit_code}")
        )


async def _prepare_and_start(site: Site, entry: Entry | None) -> _Seen:
    """A step that only convention suggests may fail without being the project's fault."""
    seen, recipe = _Seen(), site.part.recipe
    for step in (step for step in recipe.prepare if not is_setting(step)):
        outcome = await site.run(step)
        if outcome.exit_code and recipe.is_declared:
            failed = Started(outcome.exit_code, outcome.stdout + outcome.stderr)
            _note(site, f"`{step}`", failed, seen, must_succeed=True)
            return seen
    server = (
        entry if entry and entry.is_server and (_SERVES.search(recipe.start) or entry.path in recipe.start) else None
    )
    if server and (server.kind == "streamlit" or site.setup.sandbox.loopback is not Loopback.PRIVATE):
        started = await _request_in_process(site, server)
    else:
        started = await _launch(site, recipe.start, server)
    doing = f"`{recipe.start}`"
    if server and server.kind == "streamlit" and started == Started():
        seen.unseen.append(f"{doing} was still drawing its page after {SERVER_SECONDS} s")
    elif (
        not any(started.pages.values()) and not _note(site, doing, started, seen, must_succeed=bool(server)) and server
    ):
        said = clip(started.output.strip(), 1000)
        ending = f"does not listen within {SERVER_SECONDS} s" if started.exit_code is None else "ends without serving"
        seen.findings.append(Finding(path=server.path, message=f"{doing} {ending}\n{said}".strip()))
    for page, output in started.errors.items():
        if _WANTS_A_PARAMETER.search(output):
            continue
        _note(site, f"GET {page}", Started(1, output), seen, must_succeed=True, symptom="gives 500")
    seen.pages, seen.addresses = started.found_pages, started.addresses(recipe.start)
    seen.findings += await in_thread(_lacks_websockets, site)
    return seen


async def _request_in_process(site: Site, entry: Entry) -> Started:
    """For a sandbox in which no server can be reached, and for Streamlit, whose server runs no code until a visit."""
    outcome = await site.setup.sandbox.run(
        _probe_command(site, entry, "request"),
        cwd=site.cwd,
        writable=[site.draft.root],
        environment=site.environment,
        readable=[_PROBE.parent],
        variables=site.variables,
        seconds=SERVER_SECONDS,
    )
    if outcome.timed_out:  # a dashboard may fairly redraw itself for ever
        return Started()
    try:
        return Started(**json.loads(outcome.stdout.replace(f"{site.draft.root}/", "")), refused_tcp=outcome.refused_tcp)
    except (ValueError, TypeError):
        return Started(outcome.exit_code or 1, outcome.stderr.replace(f"{site.draft.root}/", ""))


def _note(
    site: Site, doing: str, started: Started, seen: _Seen, *, must_succeed: bool = False, symptom: str = ""
) -> bool:
    """Record what went wrong, and say whether anything did. A program may fairly fail for want of input."""
    if not (started.exit_code or (must_succeed and started.exit_code is None)):
        return False
    output = started.output.replace(f"{site.cwd}/", "")
    if site.part.folder:
        output = output.replace(f"{site.part.folder}/", "")
    subject = f"{doing} {symptom}: it" if symptom else doing
    crash = last_crash(output, site.part.files)
    if need := site.absent_need(output, started.refused_tcp) or (crash and _setting_needed(site, crash)):
        seen.unseen.append(f"{doing} needs {need}")
    elif crash and (must_succeed or not crash.is_for_want_of_input(started.read_input)):
        seen.findings.append(
            Finding(path=crash.path, message=f"{subject} raises {crash.error}\n{crash.places}".strip())
        )
    elif not crash and started.exit_code and (must_succeed or started.exit_code > 125 or _CANNOT_START.search(output)):
        last = output.strip().rpartition("\n")[2][:300] or "with no word of why"
        seen.findings.append(Finding(path="", message=f"{subject} fails: {last}\n{clip(output, 1500)}".strip()))
    else:
        return False
    return True


def _setting_needed(site: Site, crash: Crash) -> str | None:
    """A declared recipe must bring its own settings. One that we only guessed cannot know them."""
    return (
        f"a setting ({crash.error[:80]})"
        if crash.is_for_want_of_a_setting and not site.part.recipe.is_declared
        else None
    )


def _lacks_websockets(site: Site) -> list[Finding]:
    """Without one of these libraries uvicorn starts and serves pages, and refuses every WebSocket."""
    files, environment = site.part.files, site.environment
    users = [path for path in roles.sources(files) if _WEBSOCKET_ROUTE.search(files[path])]
    if not users or {"websockets", "wsproto"} & (names := installed_names(environment)) or "uvicorn" not in names:
        return []
    return [
        Finding(path=users[0], message="it has a WebSocket route, and uvicorn needs the package websockets for that")
    ]
