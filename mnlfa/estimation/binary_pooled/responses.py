"""Draw whole matrices of binary answers, and guess parameters from them."""

import math

import numpy as np

from mnlfa.arrays import ByteArray, FloatArray
from mnlfa.compiled import kernel
from mnlfa.estimation import lanes
from mnlfa.estimation.families.graded import LOGIT_PER_PROBIT, MAX_START_CORRELATION
from mnlfa.estimation.lanes import WIDTH


def draw_responses(linear_predictor: FloatArray, generator: np.random.Generator) -> ByteArray:
    """Draw a 0 or 1 for each entry of ``linear_predictor``."""
    uniform = generator.random(linear_predictor.size)
    return _is_endorsed(linear_predictor.ravel(), uniform).reshape(linear_predictor.shape)


@kernel
def _is_endorsed(logits: FloatArray, uniform: FloatArray) -> ByteArray:
    """Return whether each uniform draw is under its probability. Overwrites ``uniform``."""
    in_lanes = logits.size - logits.size % WIDTH
    for index in range(0, in_lanes, WIDTH):
        odds_against = lanes.exp(0.0 - lanes.maximum(lanes.load(logits, index), -700.0))
        lanes.store(uniform, index, lanes.load(uniform, index) * (1.0 + odds_against))
    for index in range(in_lanes, logits.size):
        uniform[index] *= 1 + math.exp(-logits[index])
    endorsed = np.empty(logits.size, dtype=np.uint8)
    for index in range(logits.size):
        endorsed[index] = uniform[index] < 1
    return endorsed


@kernel
def starting_values(responses: FloatArray, frequency: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Guess intercepts and loadings from (n_items, n_rows) responses and (n_rows,) frequencies.

    The guess is a one-factor analysis of the items' covariances, turned into logits. It gives
    reverse-keyed items negative loadings from the start.
    """
    n_items, n_rows = responses.shape
    # Half a person added to either answer keeps constant items finite.
    n_persons = frequency.sum() + 1
    weighted, rate = np.empty((n_items, n_rows)), np.empty(n_items)
    for item in range(n_items):
        for row in range(n_rows):
            weighted[item, row] = responses[item, row] * frequency[row]
        rate[item] = (np.dot(responses[item], frequency) + 0.5) / n_persons
    covariance = np.dot(weighted, responses.T)
    central, most_shared = 0, 0.0
    for a in range(n_items):
        for b in range(n_items):
            covariance[a, b] = covariance[a, b] / n_persons - rate[a] * rate[b]
        covariance[a, a] = abs(covariance[a, a])
        if np.dot(covariance[a], covariance[a]) > most_shared:
            central, most_shared = a, np.dot(covariance[a], covariance[a])

    # Power iterations, with communalities on the diagonal, from the most central item.
    slope = covariance[central].copy()
    for _ in range(4):
        for item in range(n_items):
            covariance[item, item] = slope[item] ** 2
        product = np.dot(covariance, slope)
        size = math.sqrt(abs(np.dot(product, slope)) + 1e-12)
        for item in range(n_items):
            slope[item] = product[item] / size

    intercepts, loadings = np.empty(n_items), np.empty(n_items)
    for item in range(n_items):
        p = rate[item]
        correlation = slope[item] / (LOGIT_PER_PROBIT * p * (1 - p))
        correlation = max(-MAX_START_CORRELATION, min(MAX_START_CORRELATION, correlation))
        inflation = 1 / math.sqrt(1 - correlation**2)
        intercepts[item] = math.log(p / (1 - p)) * inflation
        loadings[item] = LOGIT_PER_PROBIT * correlation * inflation
    return intercepts, loadings
