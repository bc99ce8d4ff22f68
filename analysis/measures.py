"""Performance measures and their Monte Carlo standard errors (Morris, White and Crowther, 2019).

Replications run along the last axis of every array. NaN marks one that gave no value, and a result
that is undefined.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from mnlfa.arrays import FloatArray

ALPHA = 0.05
Z_95 = float(ndtri(0.975))


class Replications(NamedTuple):
    """What methods gave. All fields have one shape."""

    error: FloatArray  # estimate - truth
    se: FloatArray
    low: FloatArray  # the interval's ends, less the truth
    high: FloatArray
    p_value: FloatArray
    true_score_r: FloatArray

    def each(self, change: Callable[[FloatArray], FloatArray]) -> Self:
        return type(self)(*map(change, self))

    def holds(self, value: FloatArray | float) -> FloatArray:
        """Return 1 where the interval holds the truth plus ``value``, and 0 where it misses."""
        inside = (self.low <= value) & (value <= self.high)
        return np.where(np.isnan(self.low) | np.isnan(self.high), np.nan, inside)

    def rejects(self) -> FloatArray:
        return np.where(np.isnan(self.p_value), np.nan, self.p_value < ALPHA)


class Measured(NamedTuple):
    value: FloatArray
    mcse: FloatArray


@np.errstate(all="ignore")
def measures(reps: Replications, truth: FloatArray) -> dict[str, Measured]:
    """Return each measure in ``columns.MEASURES``."""
    errors = _Moments(reps.error)
    bias, mse = errors.measured(), _mean(reps.error**2)
    empirical_se = _sd(errors)
    model_se = _root(_mean(reps.se**2))
    nonzero_truth, se_ratio = _nonzero(truth), model_se.value / _nonzero(empirical_se.value)
    return {
        "bias": bias,
        "relative_bias": Measured(bias.value / nonzero_truth, bias.mcse / abs(nonzero_truth)),
        "rmse": _root(mse),
        "coverage": _rate(reps.holds(0)),
        "rejection_rate": _rate(reps.rejects()),
        "median_bias": _median(reps.error),
        "mse": mse,
        "empirical_se": empirical_se,
        "model_se": model_se,
        "model_se_error": Measured(
            se_ratio - 1,
            np.hypot(model_se.mcse, se_ratio * empirical_se.mcse) / _nonzero(empirical_se.value),
        ),
        "median_se": _root(_median(reps.se**2)),
        "bias_eliminated_coverage": _rate(reps.holds(bias.value[..., None])),
        "interval_width": _mean(reps.high - reps.low),
        "true_score_r": _mean(reps.true_score_r),
        "mean_estimate": Measured(truth + bias.value, bias.mcse),
    }


@np.errstate(all="ignore")
def differences(reps: Replications, pairs: list[tuple[int, int]]) -> list[dict[str, Measured]]:
    """Compare pairs of methods, from the first axis, on the replications that both could use."""
    compared = {
        "bias_difference": reps.error,
        "coverage_difference": reps.holds(0),
        "rejection_rate_difference": reps.rejects(),
        "true_score_r_difference": reps.true_score_r,
    }
    results = []
    for one, other in pairs:
        result = {name: _mean(values[one] - values[other]) for name, values in compared.items()}
        errors = reps.error[[one, other]]
        np.copyto(errors, np.nan, where=np.isnan(errors).any(axis=0))
        result["rmse_difference"] = _rmse_difference(errors)
        result["relative_precision"] = _relative_precision(errors)
        results.append(result)
    return results


class _Moments:
    def __init__(self, values: FloatArray) -> None:
        self.n = np.full(values.shape[:-1], values.shape[-1])
        self.mean = values.sum(axis=-1) / self.n
        if np.isnan(self.mean).any():  # most cells have no gaps, and skip this
            present = ~np.isnan(values)
            self.n = np.count_nonzero(present, axis=-1)
            self.mean = np.where(present, values, 0).sum(axis=-1) / self.n
            self.deviations = np.where(present, values - self.mean[..., None], 0)
        else:
            self.deviations = values - self.mean[..., None]
        self.df = np.where(self.n > 1, self.n - 1, np.nan)
        self.variance = np.einsum("...r,...r", self.deviations, self.deviations) / self.df

    def measured(self) -> Measured:
        return Measured(self.mean, np.sqrt(self.variance / self.n))


def _mean(values: FloatArray) -> Measured:
    return _Moments(values).measured()


def _sd(moments: _Moments) -> Measured:
    sd = np.sqrt(moments.variance)
    return Measured(sd, sd / np.sqrt(2 * moments.df))


def _rate(hits: FloatArray) -> Measured:
    moments = _Moments(hits)
    rate, n = moments.mean, moments.n
    return Measured(rate, np.sqrt(rate * (1 - rate) / np.where(n > 1, n, np.nan)))


def _root(square: Measured) -> Measured:
    root = np.sqrt(square.value)
    return Measured(root, square.mcse / (2 * _or_one(root)))  # by the delta method


def _median(values: FloatArray) -> Measured:
    """The error is from the order statistics that bound a 95% interval, whatever the shape."""
    ordered, n = np.sort(values), np.count_nonzero(~np.isnan(values), axis=-1, keepdims=True)
    reach = np.minimum(Z_95 / (2 * np.sqrt(n)), 0.5)
    ranks = (0.5 + reach * [-1, 0, 1]) * np.maximum(n - 1, 0)
    below, above = (
        np.take_along_axis(ordered, nearest(ranks).astype(int), axis=-1)
        for nearest in (np.floor, np.ceil)
    )
    low, median, high = np.moveaxis(below + (ranks % 1) * (above - below), -1, 0)
    mcse = (high - low) / (4 * reach * np.sqrt(np.where(n > 1, n, np.nan)))[..., 0]
    return Measured(median, mcse)


def _rmse_difference(errors: FloatArray) -> Measured:
    squares = errors**2
    rmse = _root(_mean(squares)).value
    influence = squares / (2 * _or_one(rmse))[..., None]  # by the delta method
    return Measured(rmse[0] - rmse[1], _mean(influence[0] - influence[1]).mcse)


def _relative_precision(errors: FloatArray) -> Measured:
    both = _Moments(errors)
    ratio, df = both.variance[1] / _nonzero(both.variance[0]), both.df[0]
    covariance = np.einsum("...r,...r", *both.deviations) / df
    unshared = np.maximum(1 - covariance**2 / both.variance.prod(axis=0), 0)
    return Measured(ratio - 1, 2 * ratio * np.sqrt(unshared / df))


def _nonzero(values: FloatArray) -> FloatArray:
    return np.where(values == 0, np.nan, values)


def _or_one(values: FloatArray) -> FloatArray:
    return np.where(values == 0, 1, values)
