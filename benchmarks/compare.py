"""Compare graphwright, the one-shot baseline and peers on the same tasks and the same server.

    python -m benchmarks.serve_model &
    python -m benchmarks.compare OUT --tier small --tool graphwright one-shot aider gpt-engineer --peers PEERS

PEERS holds one environment for each peer:

    uv venv -p 3.11 PEERS/aider && uv pip install -p PEERS/aider --compile-bytecode aider-chat==0.86.2
    uv venv -p 3.11 PEERS/gpt-engineer && uv pip install -p PEERS/gpt-engineer --compile-bytecode gpt-engineer==0.3.1

Any other peer is `--tool 'NAME=COMMAND'`. COMMAND runs in an empty folder, with {requirement}, {folder} and {model}
filled in and the server in OPENAI_BASE_URL. Peers run under bubblewrap, with no network but loopback.

OUT/TOOL/TASK keeps the project, the tool's output and every model call. A rerun does only what has no result yet.
"""

import argparse
import asyncio
import json
import math
import os
import shutil
import signal
import time
from dataclasses import asdict
from pathlib import Path

import httpx

from benchmarks import contenders, results, task_sets
from benchmarks.attempt import attempt
from benchmarks.contenders import Contender
from benchmarks.relay import Relay, connect
from benchmarks.results import Result
from benchmarks.score import score
from benchmarks.task_sets import Task
from graphwright.errors import GraphwrightError, ModelAccessError

CHECKOUT = Path(__file__).resolve().parent.parent


def claimed_status(stdout: str) -> str:
    try:
        report = json.loads(stdout)
        return str(report.get("jobs", [report])[0]["status"])  # a batch's report holds its jobs
    except (ValueError, KeyError):
        return "no report"


async def measure(
    tool: Contender, task: Task, folder: Path, server: httpx.AsyncClient, model: str, seconds: float
) -> Result:
    if folder.exists():
        shutil.rmtree(folder)
    relay = Relay(server)
    run = await attempt(tool, task.requirement, folder, relay.app, model, seconds)
    if relay.fault:
        raise ModelAccessError(f"the server failed, so {tool.name} on {task.id} is not recorded: {relay.fault!r}")
    (folder / "calls.json").write_text(json.dumps([asdict(call) for call in relay.calls], indent=2), encoding="utf-8")
    if refusals := [call.refusal for call in relay.calls if call.refusal]:
        print(f"note: the server refused {len(refusals)} calls of {tool.name}: {refusals[0][:200]!r}", flush=True)
    verdict = await score(task, run.project)
    return Result(
        tool=tool.name,
        task=task.id,
        tier=task.tier,
        works=verdict.works,
        reason=verdict.reason,
        status=claimed_status(run.stdout) if tool.reports_status else None,
        timed_out=run.exit_code is None,
        calls=len(relay.calls),
        input_tokens=sum(call.input_tokens for call in relay.calls),
        output_tokens=sum(call.output_tokens for call in relay.calls),
        seconds=round(run.seconds, 2),
    )


def describe(result: Result) -> str:
    notes = [result.status, "out of time" if result.timed_out else "", result.reason and repr(result.reason[:120])]
    cost = f"{result.calls} calls, {result.output_tokens} tokens, {result.seconds:.0f} s"
    return (
        f"{'pass' if result.works else 'FAIL'} {result.tool} {result.task}: {', '.join(filter(None, [cost, *notes]))}"
    )


async def compare(tools: list[Contender], tasks: list[Task], options: argparse.Namespace) -> None:
    runs = {options.out / tool.name / task.id: (tool, task) for tool in tools for task in tasks}
    if options.again:
        for folder in runs:
            (folder / results.FILE).unlink(missing_ok=True)
    done = {folder: result for folder in runs if (result := results.load(folder))}
    if done:
        print(f"{len(done)} of {len(runs)} results are from earlier runs", flush=True)
    last_start = time.monotonic() + options.stop_after
    async with connect(options.server, os.environ.get("OPENAI_API_KEY") or "unused") as server:
        for folder, (tool, task) in runs.items():
            if folder not in done and time.monotonic() < last_start:
                (await server.get("/v1/models")).raise_for_status()
                done[folder] = await measure(tool, task, folder, server, options.model, options.seconds)
                done[folder].save(folder)
                print(describe(done[folder]), flush=True)
    print(f"\n{results.summary(done.values())}")
    if left := len(runs) - len(done):
        print(f"\nIncomplete: {left} of {len(runs)} runs are left.")
        raise SystemExit(1)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path, metavar="OUT", help="a folder outside the checkout")
    task_sets.add_options(parser)
    parser.add_argument("--tool", nargs="+", action="extend", help="default: graphwright one-shot")
    parser.add_argument("--peers", type=Path, help="the folder of the peers' environments")
    parser.add_argument("--server", default="http://127.0.0.1:8102/v1", help="its key is read from OPENAI_API_KEY")
    parser.add_argument("--model", default="local", help="the name that the tools ask for")
    parser.add_argument("--seconds", type=float, default=240, help="the limit for one task (default 240)")
    parser.add_argument("--again", action="store_true", help="discard the selection's earlier results")
    parser.add_argument("--stop-after", type=float, default=math.inf, metavar="SECONDS", help="then start no more")
    options = parser.parse_args(arguments)
    tasks = task_sets.selected(parser, options)
    if options.out.resolve().is_relative_to(CHECKOUT):
        parser.error("OUT must be outside the checkout, away from the acceptance tests")
    try:
        tools = [contenders.find(tool, options.peers) for tool in options.tool or ["graphwright", "one-shot"]]
    except ValueError as error:
        parser.error(str(error))
    try:
        asyncio.run(compare(tools, tasks, options))
    except httpx.HTTPError as error:
        parser.exit(2, f"error: no model at {options.server}: {str(error).splitlines()[0]}\n")
    except (GraphwrightError, OSError) as error:
        parser.exit(2, f"error: {error}\n")
    except KeyboardInterrupt:
        parser.exit(130, "interrupted; the same command resumes\n")


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))  # end the running tool too
    main()
