"""Time the whole study on one worker and on two, and watch the workers' memory."""

import argparse
from statistics import mean

from common import describe_machine, run_study, warm_up


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reps", default="500", help="replications per cell")
    options = parser.parse_args()
    warm_up()
    print(describe_machine())
    seconds: dict[int, list[float]] = {1: [], 2: []}
    # Two workers go first and last, so that a steady drift in the machine's speed cancels.
    for jobs in 2, 1, 2:
        cost = run_study("--reps", options.reps, "--jobs", str(jobs), "--no-report")
        seconds[jobs].append(cost.seconds)
        worker = f", largest worker {cost.worker_peak_mb:.0f} MB" if jobs > 1 else ""
        print(
            f"--jobs {jobs}: {cost.seconds:.1f} s, parent {cost.peak_mb:.0f} MB{worker}", flush=True
        )
    print(f"speed-up {mean(seconds[1]) / mean(seconds[2]):.2f}x")


if __name__ == "__main__":
    main()
