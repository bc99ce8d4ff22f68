"""Time the summary and the whole report of stored runs, and the same measures in plain pandas."""

import argparse
import time

import numpy as np
import pandas as pd
from common import describe_machine, measure

import analysis


def summarise_with_pandas(folder: str) -> pd.DataFrame:
    """Most of the summary as one would write it by hand: no paired differences or failures."""
    rows = pd.read_parquet(f"{folder}/estimates")
    keys = [name for name in rows.columns[: rows.columns.get_loc("truth")] if name != "rep"]
    error = rows.estimate - rows.truth
    values = pd.DataFrame(
        {
            "error": error,
            "squared_error": error**2,
            "variance": rows.se**2,
            "width": rows.ci_high - rows.ci_low,
            "covered": rows.truth.between(rows.ci_low, rows.ci_high),
            "rejected": rows.p_value < 0.05,
        }
    )
    return values.groupby([rows[key] for key in keys]).agg(["mean", "sem", "median"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", help="such as those that long_runs.py --keep left")
    print(describe_machine("pandas", "matplotlib"))
    analysis.load(parser.parse_args().folders[0])  # imports are timed in the report alone
    for folder in parser.parse_args().folders:
        for jobs in "2", "1":
            cost = measure("report", folder, "--jobs", jobs)
            memory = f"{cost.peak_mb:.0f} + {cost.worker_peak_mb:.0f} MB"
            print(f"{folder}: report --jobs {jobs}: {cost.seconds:.1f} s, {memory}")
        started = time.perf_counter()
        ours = analysis.load(folder).summary
        middle = time.perf_counter()
        theirs = summarise_with_pandas(folder)
        print(f"  summary {middle - started:.1f} s, pandas {time.perf_counter() - middle:.1f} s")
        np.testing.assert_allclose(np.sort(ours.bias), np.sort(theirs["error", "mean"]), atol=1e-12)


if __name__ == "__main__":
    main()
