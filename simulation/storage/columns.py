"""The names of the stored columns that follow the factors."""

ESTIMAND = ("scoring", "regression", "term")
INFERENCE = ("estimate", "se", "ci_low", "ci_high", "p_value")
MEASURES = ("bias", "relative_bias", "rmse", "coverage", "rejection_rate")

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
MEASURE_COLUMNS = tuple(name for measure in MEASURES for name in (measure, f"{measure}_mcse"))
SUMMARY = (*ESTIMAND, "truth", "reps_used", "reps_failed", *MEASURE_COLUMNS, "partial")

TABLES = {"estimates": ESTIMATES, "fits": FITS}
RESERVED_COLUMNS = frozenset([*ESTIMATES, *FITS, *SUMMARY])
