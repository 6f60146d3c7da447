"""Every row's answers go through the template before any job starts, so that a bad one costs no model call."""

import json
import os
from collections.abc import Iterator, Sequence

from graphwright.batch.jobs import Batch, BatchJob
from graphwright.batch.renders import Renders
from graphwright.batch.rows import Remarks
from graphwright.concurrency import gather, in_thread
from graphwright.errors import UsageError
from graphwright.files import digest
from graphwright.templates import Order, Rendered, Template
from graphwright.templates.steadying import steadied

_MOST_ROWS_A_RUN = 25


def render_key(template: Template, job: BatchJob) -> str:
    """Changes when the template or the row's answers do."""
    return digest(json.dumps([template.digest, job.name, job.answers], sort_keys=True).encode())


async def render_rows(template: Template, batch: Batch, renders: Renders) -> None:
    """Store the render of each row that has none. One UsageError names every bad row."""
    jobs = await in_thread(lambda: [job for job in batch.jobs if not renders.has(render_key(template, job))])
    runs = os.cpu_count() or 1
    size = min(_MOST_ROWS_A_RUN, len(jobs) // runs + 1)
    parts = (jobs[start : start + size] for start in range(0, len(jobs), size))
    remarks = Remarks(batch.source)
    await gather(_render_parts(template, parts, renders, remarks) for _ in range(runs))
    remarks.raise_problems()


async def _render_parts(
    template: Template, parts: Iterator[Sequence[BatchJob]], renders: Renders, remarks: Remarks
) -> None:
    for jobs in parts:
        bases = await in_thread(_bases, jobs, renders)
        # A project that exists is rendered twice, to see which lines are random.
        twice = [job for job in jobs if job.name in bases]
        results = await template.arender_each([Order(job.answers, job.name) for job in (*jobs, *twice)])
        repeats = {job.name: result for job, result in zip(twice, results[len(jobs) :], strict=True)}
        for job, result in zip(jobs, results, strict=False):
            if isinstance(result, UsageError):
                remarks.problem(job.row, str(result))
                continue
            if isinstance(again := repeats.get(job.name), Rendered) and again != result:
                result = await in_thread(steadied, result, again, await in_thread(renders.load, bases[job.name]))
            await in_thread(renders.store, render_key(template, job), result)


def _bases(jobs: Sequence[BatchJob], renders: Renders) -> dict[str, str]:
    return {job.name: step.render for job in jobs if (step := renders.base(job.name))}
