"""Run the study at one and at ten times its replications, and time what a long run needs."""

import argparse
import tempfile
from pathlib import Path

from common import describe_machine, measure, warm_up


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reps", nargs="*", default=["500", "5000"])
    parser.add_argument("--keep", type=Path, help="a folder for the results, to use again")
    options = parser.parse_args()
    warm_up()
    print(describe_machine())
    with tempfile.TemporaryDirectory() as scratch:
        for reps in options.reps:
            folder = str((options.keep or Path(scratch)) / reps)
            run = "run", "curran2018", "--out", folder, "--reps", reps, "--jobs", "2"
            for step, arguments in {
                "run, --no-report": (*run, "--no-report"),
                "report": ("report", folder),
                "status": ("status", folder),
                "resume, with nothing left": run,
            }.items():
                cost = measure(*arguments)
                memory = f"parent {cost.peak_mb:.0f} MB, worker {cost.worker_peak_mb:.0f} MB"
                print(f"--reps {reps}, {step}: {cost.seconds:.2f} s, {memory}", flush=True)


if __name__ == "__main__":
    main()
