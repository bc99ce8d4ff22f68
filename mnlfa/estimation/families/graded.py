"""Binary and ordinal items: logit P(y >= k) = intercept + threshold_k + loading * eta.

A binary item has no thresholds. In kernels, u takes in the threshold of the answer given, and w is
the next threshold less that one.
"""

import math

import numpy as np
from scipy.special import expit, logit, ndtri

from mnlfa.arrays import FloatArray
from mnlfa.compiled import helper
from mnlfa.estimation import lanes
from mnlfa.estimation.families.base import Curve, ItemSlots
from mnlfa.estimation.lanes import Lanes

# The logistic curve is close to the normal ogive with this slope.
LOGIT_PER_PROBIT = 1.702
MAX_START_CORRELATION = 0.85
# Two odds this large can still be multiplied.
_MAX_LOGIT = 300.0


@helper
def curve(intercept: float, loading: float, w: float, answer: float, is_inner: bool) -> Curve:
    if is_inner:
        ratio = math.exp(w)
        constant, slope = math.log(1 - ratio), ratio / (1 - ratio)
        return Curve(intercept, loading, 1.0, constant, ratio, slope, loading**2 / 2, abs(loading))
    # The lowest answer is the highest of the reversed item.
    side = 1.0 if answer else -1.0
    return Curve(intercept, loading, side, 0.0, 0.0, 0.0, loading**2 / 4, abs(loading))


@helper
def at(item: Curve, eta: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    u = lanes.clip(item.answer * item.intercept + (item.answer * item.loading) * eta, _MAX_LOGIT)
    odds_against = lanes.exp(0.0 - u)
    this, following = 1.0 + odds_against, item.shape + odds_against
    both = this * following
    inverse = 1.0 / both
    at_least, beyond = following * inverse, item.shape * this * inverse
    loglik = item.constant - u - lanes.log(both)
    return loglik, item.answer * (1.0 - at_least - beyond), (0.0 - item.shape_slope) - beyond


@helper
def curvature(item: Curve, by_u: Lanes, by_w: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    beyond = (0.0 - item.shape_slope) - by_w
    at_least, outer = 1.0 - beyond - item.answer * by_u, beyond * (1.0 - beyond)
    return (
        at_least * (1.0 - at_least) + outer,
        outer,
        outer + item.shape_slope * (1 + item.shape_slope),
    )


@helper
def information_share(item: Curve, eta: Lanes) -> Lanes:
    """Return the answer's part of Fisher's information about eta."""
    loglik, by_u, _ = at(item, eta)
    return lanes.exp(loglik) * by_u * by_u * item.loading**2


def linearised(answers: FloatArray) -> FloatArray:
    return answers


def start(answers: FloatArray, correlation: float) -> tuple[float, float, FloatArray]:
    counts = np.bincount(answers.astype(np.intp), minlength=2) + 0.25
    at_least = counts[::-1].cumsum()[-2::-1] / counts.sum()
    # A polyserial correlation, which undoes the coarseness of the categories.
    density = np.exp(-(ndtri(at_least) ** 2) / 2).sum() / math.sqrt(2 * math.pi)
    latent = max(
        -MAX_START_CORRELATION, min(correlation * answers.std() / density, MAX_START_CORRELATION)
    )
    inflation = 1 / math.sqrt(1 - latent**2)
    thresholds = logit(at_least) * inflation
    return thresholds[0], LOGIT_PER_PROBIT * latent * inflation, thresholds


def at_least(item: ItemSlots, eta: FloatArray) -> FloatArray:
    """Return P(y >= k) for k = 1, 2, ... along a new last axis."""
    thresholds = item.extra if item.extra.shape[-1] else 0
    return np.asarray(expit(item.predictor(eta)[..., None] + thresholds))


def expected(item: ItemSlots, eta: FloatArray) -> FloatArray:
    return np.asarray(at_least(item, eta).sum(axis=-1))


def information(item: ItemSlots, eta: FloatArray) -> FloatArray:
    edges = np.pad(at_least(item, eta), [(0, 0), (1, 1)], constant_values=(1, 0))
    this, following = edges[:, :-1], edges[:, 1:]
    return np.asarray(item.loading**2 * ((this - following) * (1 - this - following) ** 2).sum(1))


def draw(item: ItemSlots, eta: FloatArray, generator: np.random.Generator) -> FloatArray:
    return np.asarray((generator.random((eta.size, 1)) < at_least(item, eta)).sum(axis=1), float)
