"""Peak memory of an unverified batch and of one ten times its size, on a simulated server that answers at once.

python -m benchmarks.batch_memory [--jobs 1000]
"""

import argparse

from benchmarks.batch_simulation import measure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--jobs", type=int, default=1000, help="the smaller batch")
    options = parser.parse_args()
    peaks = []
    for jobs in (options.jobs, 10 * options.jobs):
        run = measure(jobs, ["--no-verify", "-j", "64"])
        peaks.append(run.peak_megabytes)
        print(f"{run.correct} of {jobs} jobs written in {run.seconds:.1f} s: {run.peak_megabytes:.0f} MB", flush=True)
    print(f"ratio {peaks[1] / peaks[0]:.2f} (target: at most 1.5)")


if __name__ == "__main__":
    main()
