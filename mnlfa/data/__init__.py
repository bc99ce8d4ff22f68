"""Users' data: reading files, and turning columns into the numbers that the estimator takes."""
