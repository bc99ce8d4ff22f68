"""Performance measures and their Monte Carlo standard errors (Morris, White and Crowther, 2019).

Every measure follows from a few sums, so a study of any size is summarised one part at a time.
"""

import numpy as np
import pandas as pd

from mnlfa.arrays import FloatArray, IntArray

ALPHA = 0.05
INPUTS = ["truth", "estimate", "ci_low", "ci_high", "p_value"]
SUMS = ["n", "error", "error2", "error4", "n_intervals", "covered", "n_tests", "rejected"]


def sums_by_group(rows: dict[str, FloatArray], group: IntArray, n_groups: int) -> FloatArray:
    """Return (n_groups, len(SUMS)) sums over estimates, whose ``INPUTS`` are in ``rows``."""
    truth, estimate, low, high, p_value = (rows[name] for name in INPUTS)
    error = estimate - truth
    squared = error * error
    has_interval, covered = ~np.isnan(low) & ~np.isnan(high), (low <= truth) & (truth <= high)
    terms = (
        None,
        error,
        squared,
        squared * squared,
        has_interval,
        covered,
        ~np.isnan(p_value),
        p_value < ALPHA,
    )
    return np.column_stack([np.bincount(group, term, n_groups) for term in terms]).astype(float)


def measures(sums: pd.DataFrame, truth: "pd.Series[float]") -> pd.DataFrame:
    """Turn ``SUMS`` into measures. Those that are undefined, as for too few estimates, are NaN."""
    bias, bias_mcse = _mean_with_mcse(sums["error"], sums["error2"], sums["n"])
    mse, mse_mcse = _mean_with_mcse(sums["error2"], sums["error4"], sums["n"])
    nonzero_truth, rmse = truth.where(truth != 0), mse**0.5
    result = {
        "bias": bias,
        "bias_mcse": bias_mcse,
        "relative_bias": bias / nonzero_truth,
        "relative_bias_mcse": bias_mcse / nonzero_truth.abs(),
        "rmse": rmse,
        "rmse_mcse": mse_mcse / (2 * rmse),  # by the delta method
    }
    for name, hits, trials in [
        ("coverage", sums["covered"], sums["n_intervals"]),
        ("rejection_rate", sums["rejected"], sums["n_tests"]),
    ]:
        rate = hits / trials
        result |= {
            name: rate,
            f"{name}_mcse": (rate * (1 - rate) / trials.where(trials > 1)) ** 0.5,
        }
    return pd.DataFrame(result)


def _mean_with_mcse(
    total: "pd.Series[float]", total_of_squares: "pd.Series[float]", n: "pd.Series[float]"
) -> tuple["pd.Series[float]", "pd.Series[float]"]:
    mean = total / n
    variance = (total_of_squares - total * mean).clip(lower=0) / (n - 1).where(n > 1)
    return mean, (variance / n) ** 0.5
