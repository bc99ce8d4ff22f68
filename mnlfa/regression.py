"""Ordinary least squares, for many small regressions that share their columns."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import stdtr, stdtrit

from mnlfa.arrays import FloatArray, IntArray
from mnlfa.compiled import summing_kernel

CONFIDENCE = 0.95
# A predictor with less than this share of its variance to itself is collinear with the others.
_MIN_TOLERANCE = 1e-10


def inference(estimates: FloatArray, errors: FloatArray, df: FloatArray | float) -> FloatArray:
    """Return (5, n): the estimate, its standard error, its interval's two ends and its p-value."""
    margin, p_values = (
        stdtrit(df, (1 + CONFIDENCE) / 2) * errors,
        2 * stdtr(df, -abs(estimates) / errors),
    )
    return np.array([estimates, errors, estimates - margin, estimates + margin, p_values])


class Regressions:
    """Regressions with an intercept, each given as column numbers: predictors, then the outcome."""

    def __init__(self, models: Sequence[Sequence[int]], n_persons: int) -> None:
        self._columns = np.array([column for model in models for column in model], dtype=np.int64)
        sizes = np.array([len(model) for model in models], dtype=np.int64)
        self._bounds = np.concatenate([[0], np.cumsum(sizes)])
        self._df = np.repeat(n_persons - sizes, sizes - 1).astype(np.float64)
        self._margins = np.outer([-1, 1], stdtrit(self._df, (1 + CONFIDENCE) / 2))

    def fit(self, data: FloatArray) -> FloatArray:
        """Fit every regression to (n_columns, n_persons) data.

        Returns (5, n_slopes): the estimate, its standard error, its interval's two ends and its
        p-value. All are NaN for a regression that the data do not determine.
        """
        result = _least_squares(data, self._columns, self._bounds, self._margins)
        result[4] = 2 * stdtr(self._df, result[4])
        return result


@summing_kernel
def _least_squares(
    data: FloatArray, columns: IntArray, bounds: IntArray, margins: FloatArray
) -> FloatArray:
    """Return what ``Regressions.fit`` does, with -|t| in place of the p-value."""
    n_columns, n_persons = data.shape
    centred = np.empty((n_columns, n_persons))
    for column in range(n_columns):
        # Measured from the first value, a constant column comes out as exact zeros.
        origin, total = data[column, 0], 0.0
        for person in range(n_persons):
            centred[column, person] = data[column, person] - origin
            total += centred[column, person]
        mean = total / n_persons
        for person in range(n_persons):
            centred[column, person] -= mean
    products = np.empty((n_columns, n_columns))
    for a in range(n_columns):
        for b in range(a + 1):
            total = 0.0
            for person in range(n_persons):
                total += centred[a, person] * centred[b, person]
            products[a, b] = products[b, a] = total

    result = np.full((5, margins.shape[1]), np.nan)
    for model in range(bounds.size - 1):
        used = columns[bounds[model] : bounds[model + 1]]
        n_slopes = used.size - 1
        swept = np.empty((used.size, used.size))
        for a in range(used.size):
            for b in range(used.size):
                swept[a, b] = products[used[a], used[b]]
        # The sweep operator leaves the slopes in the last column, the residual sum of squares in
        # the corner, and the inverse of the predictors' cross-products in the rest.
        determined = n_persons > used.size
        for k in range(n_slopes):
            pivot = swept[k, k]
            determined &= pivot > _MIN_TOLERANCE * products[used[k], used[k]]
            swept[k, k] = 1.0
            for b in range(used.size):
                swept[k, b] /= pivot
            for a in range(used.size):
                if a != k:
                    multiple, swept[a, k] = swept[a, k], 0.0
                    for b in range(used.size):
                        swept[a, b] -= multiple * swept[k, b]
        for k in range(n_slopes if determined else 0):
            slope, estimate = bounds[model] - model + k, swept[k, -1]
            se = math.sqrt(swept[k, k] * swept[-1, -1] / (n_persons - used.size))
            result[0, slope], result[1, slope] = estimate, se
            result[2, slope] = estimate + margins[0, slope] * se
            result[3, slope] = estimate + margins[1, slope] * se
            result[4, slope] = -abs(estimate) / se
    return result
