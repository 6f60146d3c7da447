"""Verified projects a second, on a simulated server that answers at once.

    python -m benchmarks.batch_verified [--jobs 200] [--sandbox auto] [--workers 0]

Each project's tests fail if they find another job's marks or can see the batch's folder. One job runs first, untimed,
so that the cached test environment exists.
"""

import argparse
import os

from benchmarks.batch_simulation import measure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--jobs", type=int, default=200)
    parser.add_argument("--sandbox", choices=["auto", "bubblewrap", "nono"], default="auto")
    parser.add_argument("--workers", type=int, default=0, help="run the jobs on a Dask cluster of this many processes")
    options = parser.parse_args()
    measure(1, ["--sandbox", options.sandbox])
    run = measure(options.jobs, ["--sandbox", options.sandbox], workers=options.workers)
    print(
        f"simulated server, {os.cpu_count()} cores: {run.counts['verified'] / run.seconds:.2f} verified a second "
        f"(target 10); {run.counts['verified']} of {options.jobs} verified in {run.seconds:.1f} s; "
        f"{run.cpu_seconds / options.jobs:.3f} s of CPU a project, start-up included and Dask workers not"
    )


if __name__ == "__main__":
    main()
