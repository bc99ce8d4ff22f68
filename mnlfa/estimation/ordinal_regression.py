"""Proportional-odds regression of one answer, on each of many sets of predictors."""

from typing import NamedTuple

import numpy as np
from scipy.special import logit

from mnlfa.arrays import FloatArray, IntArray
from mnlfa.compiled import kernel_without_allocation
from mnlfa.estimation import lanes
from mnlfa.estimation.families import dispatch, graded
from mnlfa.estimation.families.base import ORDINAL
from mnlfa.estimation.lanes import WIDTH

_MAX_STEPS, _TOLERANCE = 40, 1e-7


class OrdinalFits(NamedTuple):
    """logit P(y >= k) = threshold_k + slopes . x. A set with no finite maximum has NaN."""

    loglik: FloatArray  # (n_sets,)
    estimates: FloatArray  # (n_sets, n_predictors + n_thresholds): the slopes first
    errors: FloatArray


def ordinal_regression(answers: FloatArray, predictors: FloatArray) -> OrdinalFits:
    """Take ordered ``answers``, and (n_sets, n_predictors, n_persons) ``predictors``."""
    counts = np.unique(answers, return_counts=True)[1]
    bounds = np.concatenate([[0], counts.cumsum()])
    ordered = np.ascontiguousarray(predictors[:, :, np.argsort(answers, kind="stable")], float)
    n_sets, n_slopes, _ = ordered.shape
    size, work = n_slopes + counts.size - 1, np.zeros((6, answers.size + WIDTH))
    best = np.tile(np.r_[np.zeros(n_slopes), logit(1 - bounds[1:-1] / answers.size)], (n_sets, 1))
    highest, step = np.full(n_sets, -np.inf), np.zeros_like(best)
    covariance = np.zeros((n_sets, size, size))
    for _ in range(_MAX_STEPS):
        # A last place takes what belongs to no threshold.
        loglik, gradient = np.zeros(n_sets), np.zeros((n_sets, size + 1))
        information = np.zeros((n_sets, size + 1, size + 1))
        _add_derivatives(bounds, ordered, best + step, work, loglik, gradient, information)
        up = loglik > highest - 1e-9
        best[up], highest[up] = (best + step)[up], loglik[up]
        covariance[up] = np.linalg.inv(information[up, :size, :size] + 1e-12 * np.eye(size))
        step[up] = np.einsum("sab,sb->sa", covariance[up], gradient[up, :size])
        step[~up] /= 2
        if (is_settled := up & (abs(step).max(axis=1) < _TOLERANCE)).all():
            break
    variances = covariance.diagonal(axis1=1, axis2=2)
    unless_lost = np.where(is_settled & (variances.max(axis=1) < 1e8), 1, np.nan)[:, None]
    return OrdinalFits(
        highest * unless_lost[:, 0], best * unless_lost, (variances * unless_lost) ** 0.5
    )


@kernel_without_allocation
def _add_derivatives(
    bounds: IntArray,
    x: FloatArray,
    parameters: FloatArray,
    work: FloatArray,
    loglik: FloatArray,
    gradient: FloatArray,
    information: FloatArray,
) -> None:
    n_slopes, none = x.shape[1], parameters.shape[1]
    for s in range(len(x)):
        g, h = gradient[s], information[s]
        for category in range(bounds.size - 1):
            own, following = dispatch.extra_slots(
                ORDINAL, category, n_slopes, bounds.size - 2, none
            )
            gap = parameters[s, min(following, none - 1)] - parameters[s, own]
            curve = graded.curve(parameters[s, own], 1.0, gap, float(category), following != none)
            persons = range(bounds[category], bounds[category + 1])
            for person in persons:
                work[0, person] = 0.0
                for a in range(n_slopes):
                    work[0, person] += parameters[s, a] * x[s, a, person]
            for start in range(bounds[category], bounds[category + 1], WIDTH):
                first = graded.at(curve, lanes.load(work, (0, start)))
                second = graded.curvature(curve, first[1], first[2])
                for kind in range(3):
                    lanes.store(work, (kind, start), first[kind])
                    lanes.store(work, (3 + kind, start), second[kind])
            for person in persons:
                by_u, by_w = work[1, person], work[2, person]
                uu, uw, ww = work[3, person], work[4, person], work[5, person]
                loglik[s] += work[0, person]
                g[own] += by_u - by_w
                g[following] += by_w
                h[own, own] += uu - 2 * uw + ww
                h[following, following] += ww
                h[own, following] += uw - ww
                for a in range(n_slopes):
                    g[a] += by_u * x[s, a, person]
                    h[a, own] += (uu - uw) * x[s, a, person]
                    h[a, following] += uw * x[s, a, person]
                    for b in range(a, n_slopes):
                        h[a, b] += uu * x[s, a, person] * x[s, b, person]
        for a in range(none):
            for b in range(a):
                h[a, b] = h[b, a]
