"""Models and fits on DataFrames: names, checks and output around the estimator."""
