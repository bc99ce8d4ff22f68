"""The names of the stored columns that follow the factors."""

from collections.abc import Iterable

ESTIMAND = ("scoring", "regression", "term")
INFERENCE = ("estimate", "se", "ci_low", "ci_high", "p_value")
MEASURES = (
    "bias",
    "relative_bias",
    "rmse",
    "coverage",
    "rejection_rate",
    "median_bias",
    "mse",
    "empirical_se",
    "model_se",
    "model_se_error",
    "median_se",
    "bias_eliminated_coverage",
    "interval_width",
    "true_score_r",
    "mean_estimate",
)
SHARES = ("coverage", "rejection_rate", "bias_eliminated_coverage")
DIFFERENCES = (
    "bias_difference",
    "rmse_difference",
    "coverage_difference",
    "rejection_rate_difference",
    "true_score_r_difference",
    "relative_precision",
)

ESTIMATES = {"rep": "int64"} | dict.fromkeys(ESTIMAND, "string")
ESTIMATES |= dict.fromkeys(("truth", *INFERENCE), "float64")
FITS = {
    "rep": "int64",
    "scoring": "string",
    "status": "string",
    "loglik": "float64",
    "iterations": "int64",
    "true_score_r": "float64",
}


def with_errors(measures: Iterable[str]) -> list[str]:
    return [name for measure in measures for name in (measure, f"{measure}_mcse")]


SUMMARY = (
    *ESTIMAND,
    "truth",
    "reps_used",
    "reps_failed",
    "reps_run",
    *with_errors(MEASURES),
    "usable",
    "partial",
)
PAIRED = ("scoring", "versus", *ESTIMAND[1:], "truth", "reps_used", *with_errors(DIFFERENCES))
FAILURES = ("scoring", "reps_run", "reps_failed")
# In the numbers behind figures and tables.
_SHOWN = (
    *("cells_used", "measure", "value", "mcse", "mc_low", "mc_high"),
    *("chance_low", "chance_high", "centile", "covers"),
)

TABLES = {"estimates": ESTIMATES, "fits": FITS}
MESSAGE = "message"  # a last column of fits, in a study in Python
RESERVED_COLUMNS = frozenset([MESSAGE, *ESTIMATES, *FITS, *SUMMARY, *PAIRED, *FAILURES, *_SHOWN])


def stored_columns(table: str, *, runs_code: bool) -> list[str]:
    return [*TABLES[table], *[MESSAGE] * (runs_code and table == "fits")]
