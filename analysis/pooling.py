"""Statistics of a measure over several rows of the summary, with their Monte Carlo errors."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import bdtr, ndtr, stdtrit

from analysis.measures import ALPHA, Z_95
from simulation.storage.columns import SHARES


class Pooled(NamedTuple):
    value: float
    mcse: float


def pool(
    rows: pd.DataFrame, factors: Sequence[str], measure: str, statistic: str, beyond: float = 0
) -> Pooled:
    """Return the "mean", "highest", "lowest", "largest" in size, or "count" beyond a size."""
    values, errors = rows[measure].to_numpy(float), rows[f"{measure}_mcse"].to_numpy(float)
    if not values.size or np.isnan(values).any():
        return Pooled(math.nan, math.nan)
    if statistic == "mean":
        return Pooled(values.mean(), _error_of_sum(rows, factors, errors) / values.size)
    if statistic == "count":
        with np.errstate(all="ignore"):
            chance = np.where(errors == 0, 0, ndtr((abs(values) - beyond) / errors))
        spread = np.sqrt(chance * (1 - chance))
        return Pooled(float((abs(values) > beyond).sum()), _error_of_sum(rows, factors, spread))
    values = abs(values) if statistic == "largest" else values
    extreme = values.argmin() if statistic == "lowest" else values.argmax()
    return Pooled(values[extreme], errors[extreme])


def _error_of_sum(rows: pd.DataFrame, factors: Sequence[str], errors: np.ndarray) -> float:
    # Cells are independent. Rows of one cell share their data, so at worst their errors add.
    cell = rows.groupby(list(factors)).ngroup() if factors else np.zeros(len(rows), int)
    return float(np.linalg.norm(np.bincount(cell, errors)))


def average_cells(rows: pd.DataFrame, measure: str, by: list[str]) -> pd.DataFrame:
    """Average a measure over the cells in each group. One undefined cell leaves it undefined."""
    mcse = f"{measure}_mcse"
    groups = rows.assign(**{mcse: rows[mcse] ** 2}).groupby(by, sort=False)
    size, totals = groups.size(), groups[[measure, mcse]]
    means = totals.sum().where(totals.count().eq(size, axis=0))
    means[mcse] **= 0.5
    counts = {"cells_used": size} | {n: groups[n].sum() for n in ("reps_used", "reps_run")}
    return means.div(size, axis=0).assign(**counts).reset_index()


def with_interval(rows: pd.DataFrame, measure: str) -> pd.DataFrame:
    """Add ``mc_low`` and ``mc_high``, a 95% Monte Carlo interval for the measure in each cell."""
    value, n = rows[measure], rows["reps_used"]
    centre, margin = value, stdtrit(n - 1, 0.975) * rows[f"{measure}_mcse"]
    if measure in SHARES:  # Wilson's, which stays within 0 and 1 and does not vanish at them
        shrink = Z_95**2 / n
        centre = (value + shrink / 2) / (1 + shrink)
        margin = np.sqrt(shrink * value * (1 - value) + shrink**2 / 4) / (1 + shrink)
    return rows.assign(mc_low=centre - margin, mc_high=centre + margin)


def with_chance_band(rows: pd.DataFrame) -> pd.DataFrame:
    """Add the range that holds at least 95% of a correct test's rejection rates."""
    bands = {
        n: np.searchsorted(bdtr(np.arange(n + 1), n, ALPHA), [0.025, 0.975]) / (n or math.nan)
        for n in rows["reps_used"].unique().tolist()
    }
    ends = np.array([bands[n] for n in rows["reps_used"]]).reshape(-1, 2)
    return rows.assign(chance_low=ends[:, 0], chance_high=ends[:, 1])
