"""To compare Student's and Welch's t-tests when the smaller group has another variance."""

import numpy as np
from scipy.stats import ttest_ind

from simulation import Estimate, Levels

name = "welch"
replications = 2000
seed = 1
factors = {"n_small": [10, 30], "sd_ratio": [0.5, 1, 2], "shift": [0, 0.5]}
methods = ["student", "welch"]


def truth(cell: Levels) -> dict[str, float]:
    """The difference between the two means."""
    return {"difference": cell["shift"]}


def generate(cell: Levels, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Two normal samples. The second has 30 persons and an SD of 1."""
    return rng.normal(cell["shift"], cell["sd_ratio"], (cell["n_small"],)), rng.normal(size=30)


def analyse(cell: Levels, data: tuple[np.ndarray, np.ndarray], method: str) -> dict[str, Estimate]:
    """A two-sided t-test, with its 95% interval."""
    test = ttest_ind(*data, equal_var=method == "student")
    difference, (low, high) = data[0].mean() - data[1].mean(), test.confidence_interval()
    se = difference / test.statistic
    return {"difference": Estimate(difference, se, low, high, test.pvalue)}
