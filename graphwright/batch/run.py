"""A batch from start to end: read and check the rows, run what is unfinished, publish the results."""

import functools
import tempfile
import time
from collections.abc import Callable, Coroutine, Iterable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, closing, nullcontext
from dataclasses import replace
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any, ParamSpec

from graphwright.batch import report
from graphwright.batch.allowance import Spent
from graphwright.batch.claims import place
from graphwright.batch.drafting import Drafter, GivenModel, NoDrafter, Recipe, local_drafter
from graphwright.batch.driver import Driver
from graphwright.batch.jobs import Batch, BatchJob, Source, read_batch
from graphwright.batch.ledger import Ledger, ledger_folder
from graphwright.batch.recheck import Recheck
from graphwright.batch.rendering import render_rows
from graphwright.batch.results import MEANINGS, BatchResult, BatchStoppedError, Progress
from graphwright.batch.rollout import Rollout
from graphwright.concurrency import held, in_thread, run_sync
from graphwright.errors import GraphwrightError, MachineError, UsageError
from graphwright.extras import require_extra
from graphwright.files import Workspace
from graphwright.models import Gateway, open_gateway
from graphwright.new.host_checks import HostCheck, listed_checks
from graphwright.new.services import Services
from graphwright.new.tariff import GivenPrices, Tariff, tariff_of
from graphwright.sandbox import choose_sandbox
from graphwright.settings import Settings
from graphwright.state import add_usage, no_usage
from graphwright.templates import Template, open_template

Arguments = ParamSpec("Arguments")


async def arun_batch(
    source: Source | Batch,
    workspace: str | Path = "workspace",
    *,
    model: GivenModel | None = None,
    planner: GivenModel | None = None,
    template: str | Path | Template | None = None,
    max_in_flight: int = 16,
    verify: bool = True,
    check: str | None = None,
    checks: HostCheck | Iterable[HostCheck] | None = None,
    sandbox: str = "auto",
    guidance: str = "",
    allow_packages: Sequence[str] = (),
    overwrite: bool = False,
    retry_failed: bool = False,
    max_tokens: int | None = None,
    prices: GivenPrices | None = None,
    planner_prices: GivenPrices | None = None,
    max_cost: float | None = None,
    scheduler: str | None = None,
    settings: Settings | None = None,
    interactive: bool = False,
    on_progress: Callable[[Progress], None] = lambda _: None,
    notify: Callable[[str], None] = lambda _: None,
) -> BatchResult:
    """Generate each job of `source` into `workspace/<name>/`, skipping those that an earlier call finished.

    source: the path of a batch file, or requirements as strings or as mappings of `requirement`, `name` and `tests`.
    model, planner, verify, check, checks, sandbox, guidance, allow_packages, overwrite, prices, planner_prices:
        as for `build_graph`.
    template: a Copier or Cookiecutter template. A row's other fields answer it, and a later call rolls changes out.
    max_in_flight: the limit on calls at once to each model.
    max_tokens, max_cost: caps on this call's jobs together. The jobs that are left are `pending`.
    retry_failed: generate `failing` jobs again. `aborted` ones always are.
    scheduler: the address of a Dask scheduler, whose workers then call the model and run the checks.
    interactive: as the command line does, use the embedded model where there is no key, and show its download.
    """
    began = time.monotonic()
    host_checks = tuple(listed_checks(checks, check, verify=verify))
    tariff = tariff_of(prices, planner_prices, max_cost, has_planner=planner is not None)
    _refuse_contradictions(model, max_in_flight, max_tokens)
    if scheduler:
        _refuse_on_a_cluster(host_checks, max_cost)
    folder = Workspace(workspace)

    def open_drafter(recipe: Recipe, group: str) -> AbstractAsyncContextManager[Drafter]:
        if scheduler:
            return _cluster_drafter(scheduler, recipe, model or (settings and settings.model), planner, folder, notify)
        open_model = functools.partial(
            open_gateway,
            settings=settings,
            embedded_by_default=interactive,
            progress_bar=interactive,
            max_in_flight=max_in_flight,
            max_tokens=max_tokens,
            stream=False,
            notify=notify,
        )
        return local_drafter(recipe, model, planner, open_model, folder, group)

    async with AsyncExitStack() as stack:
        if isinstance(template, str | Path):
            template = await stack.enter_async_context(held(functools.partial(_open_template, template, sandbox)))
        batch = await _read(source, template)
        for note in (*batch.notes, *(template.notes if template else ())):
            notify(note)
        has_tests = any(job.tests for job in batch.jobs)
        recipe = Recipe(
            verify,
            check,
            sandbox,
            guidance,
            overwrite,
            max_in_flight,
            max_tokens,
            has_tests,
            tuple([allow_packages] if isinstance(allow_packages, str) else allow_packages),
            host_checks,
            tariff,
        )
        ledger = await stack.enter_async_context(held(lambda: closing(_open_ledger(folder))))
        placed = await in_thread(lambda: place(batch, ledger.claims(), folder.root, overwrite))
        batch, rollout = placed.batch, None
        if template:
            rollout = Rollout(template, ledger, folder, Recheck(recipe, template.sandbox, folder))
            await render_rows(template, batch, rollout.renders)
        await in_thread(ledger.store_claims, placed.claims)
        services = Services(None, folder, None, overwrite, command="batch")
        driver = Driver(services, ledger, placed.conflicts, tariff, retry_failed, rollout)

        def publish(spent: Spent) -> BatchResult:
            summary = _summary(batch, folder.root, driver, spent, tariff, time.monotonic() - began)
            summary = replace(summary, template=rollout.source if rollout else "")
            _publish(summary, batch.jobs, driver, ledger.folder)
            return summary

        if not (jobs := await in_thread(driver.unfinished, batch.jobs)):
            on_progress(Progress(len(batch.jobs), len(batch.jobs)))
            return await in_thread(publish, Spent())
        group = await in_thread(folder.begin_group, "batch", batch.source)
        needs_model = not template or await in_thread(lambda: any(map(driver.needs_model, jobs)))
        async with open_drafter(recipe, group) if needs_model else nullcontext(NoDrafter()) as drafter:
            try:
                await _run(driver, jobs, drafter, group, len(batch.jobs), on_progress)
            finally:
                summary = await in_thread(publish, drafter.spent)
        return summary


def _blocking(
    function: Callable[Arguments, Coroutine[Any, Any, BatchResult]],
) -> Callable[Arguments, BatchResult]:
    @functools.wraps(function, assigned=("__doc__", "__annotations__"))
    def run_batch(*args: Arguments.args, **kwargs: Arguments.kwargs) -> BatchResult:
        return run_sync(function(*args, **kwargs))

    return run_batch


run_batch = _blocking(arun_batch)


def _open_template(source: str | Path, sandbox: str) -> Template:
    return open_template(source, choose_sandbox(sandbox))


async def _read(source: Source | Batch, template: Template | None) -> Batch:
    if not isinstance(source, Batch):
        return await in_thread(read_batch, source, None, await template.questions() if template else None)
    if template is None and source.questions is not None:
        raise UsageError("this batch was read for a template: give that as `template`")
    if template is None or source.questions is not None:
        return source
    if source.origin.kind != "file":
        raise UsageError("this batch was read without the template's answers: pass its rows in its place")
    return await in_thread(read_batch, source.origin.place, source.origin.sheet or None, await template.questions())


async def _run(
    driver: Driver,
    jobs: Sequence[BatchJob],
    drafter: Drafter,
    group: str,
    total: int,
    on_progress: Callable[[Progress], None],
) -> None:
    done = count(total - len(jobs))
    on_progress(Progress(next(done), total))
    try:
        await driver.run(jobs, drafter, group, lambda result: on_progress(Progress(next(done), total, result)))
    except BaseException as error:
        driver.stopped = str(error) if isinstance(error, GraphwrightError) else "it was interrupted"
        raise


def _publish(summary: BatchResult, jobs: Sequence[BatchJob], driver: Driver, staging: Path) -> None:
    """Write the results and the report. If the machine stopped the batch, or stops this, raise that."""
    fault = driver.fault
    try:
        report.publish(summary, lambda: map(driver.result, jobs), map(driver.files, jobs), staging)
    except MachineError as error:
        fault = fault or error
    if fault:
        results = report.results_text(replace(summary, stopped=str(fault)), lambda: map(driver.result, jobs))
        raise BatchStoppedError(str(fault), "".join(results)) from fault


def _refuse_on_a_cluster(checks: Sequence[HostCheck], max_cost: float | None) -> None:
    if checks:
        raise UsageError("`checks` run in this process, so not on a cluster: give a command as `check` (--check)")
    if max_cost is not None:
        raise UsageError("a cluster's workers cannot share a cap on the cost: use `max_tokens` (--max-tokens)")


def _refuse_contradictions(model: object, in_flight: int, tokens: int | None) -> None:
    if in_flight < 1 or (tokens is not None and tokens < 1):
        raise UsageError("max_in_flight and max_tokens must be at least 1")
    if tokens and isinstance(model, Gateway):
        raise UsageError("a Gateway keeps its own limits: give max_tokens to open_gateway")


def _open_ledger(workspace: Workspace) -> Ledger:
    report.refuse_foreign_files(workspace.root)
    workspace.prepare()
    try:
        tempfile.gettempdir()  # drafts go there
    except OSError as error:
        raise MachineError(error.strerror) from error
    return Ledger(ledger_folder(workspace))


def _cluster_drafter(
    address: str, recipe: Recipe, model: object, planner: object, workspace: Workspace, notify: Callable[[str], None]
) -> AbstractAsyncContextManager[Drafter]:
    if not isinstance(model, str | None) or not isinstance(planner, str | None):
        raise UsageError("on a cluster the model must be a name: a model object would carry its key to the workers")
    require_extra("dask", "A scheduler")
    from graphwright.batch.cluster import cluster_drafter

    return cluster_drafter(address, recipe, model, planner, workspace, notify)


def _summary(
    batch: Batch, folder: Path, driver: Driver, spent: Spent, tariff: Tariff | None, seconds: float
) -> BatchResult:
    counts, resumed, usage, cost = dict.fromkeys(MEANINGS, 0), 0, no_usage(), 0.0
    for result in map(driver.result, batch.jobs):
        counts[result["status"]] += 1
        resumed += result["resumed"]
        usage = add_usage(usage, result["usage"])
        cost += result["cost"] or 0
    return BatchResult(
        source=batch.source,
        folder=folder,
        counts=counts,
        resumed=resumed,
        usage=usage,
        cost=round(cost, 8) if tariff else None,
        spent=spent.usage,
        spent_cost=spent.cost(tariff),
        seconds=round(seconds, 2),
        ended=datetime.now().astimezone().isoformat(" ", "seconds"),
        stopped=driver.stopped,
    )
