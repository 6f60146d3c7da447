"""How busy a batch keeps a simulated server, with and without 429s.

    python -m benchmarks.batch_throughput [--jobs 1000] [--only open|throttled]

The ideal time is the calls that the jobs need, times the seconds a call takes, over the calls that the server takes at
once. The throttled run lasts over six minutes at full size.
"""

import argparse

from benchmarks.batch_simulation import PLAN, measure

IN_FLIGHT = 64
CALLS_A_JOB = 1 + len(PLAN["files"])
SERVERS = {"open": (None, 0.9), "throttled": (16, 0.8)}  # capacity and target


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--jobs", type=int, default=1000)
    parser.add_argument("--seconds", type=float, default=2, help="a call's time")
    parser.add_argument("--only", choices=SERVERS)
    options = parser.parse_args()
    for name in [options.only] if options.only else SERVERS:
        capacity, target = SERVERS[name]
        run = measure(options.jobs, ["--no-verify", "-j", str(IN_FLIGHT)], options.seconds, capacity)
        ideal = options.jobs * CALLS_A_JOB * options.seconds / (capacity or IN_FLIGHT)
        print(
            f"{name} server (simulated): {ideal / run.seconds:.1%} of the ideal throughput (target {target:.0%}); "
            f"{run.seconds:.1f} s against {ideal:.1f} s; {options.jobs - run.correct} of {options.jobs} jobs lost; "
            f"{run.calls} calls, {run.refusals} refused, at most {run.most_in_flight} in flight; "
            f"{run.cpu_seconds:.1f} s of CPU",
            flush=True,
        )


if __name__ == "__main__":
    main()
