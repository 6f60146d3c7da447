"""Many requirements, each into a folder of its own: concurrent, resumable, on one machine or a Dask cluster."""

from graphwright.batch.jobs import Batch, BatchJob, read_batch
from graphwright.batch.listing import ListedJob, list_jobs
from graphwright.batch.results import BatchResult, BatchStoppedError, JobResult, Progress
from graphwright.batch.run import arun_batch, run_batch
from graphwright.models.budget import Prices

__all__ = [
    "Batch",
    "BatchJob",
    "BatchResult",
    "BatchStoppedError",
    "JobResult",
    "ListedJob",
    "Prices",
    "Progress",
    "arun_batch",
    "list_jobs",
    "read_batch",
    "run_batch",
]
