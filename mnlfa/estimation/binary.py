"""Binary items: logit P(y = 1 | eta) = intercept + loading * eta."""

import numpy as np

from mnlfa.arrays import ByteArray, FloatArray

# The logistic curve is close to the normal ogive with this slope.
_LOGIT_PER_PROBIT = 1.702


def draw_responses(linear_predictor: FloatArray, generator: np.random.Generator) -> ByteArray:
    """Draw a 0 or 1 for each entry of ``linear_predictor``."""
    with np.errstate(over="ignore"):
        inverse_probability = 1 + np.exp(-linear_predictor)
    return (generator.random(linear_predictor.shape) * inverse_probability < 1).view(np.uint8)


def starting_values(responses: FloatArray, frequency: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Guess intercepts and loadings from (n_items, n_rows) responses and (n_rows,) frequencies.

    The guess is a one-factor analysis of the items' covariances, turned into logits. It gives
    reverse-keyed items negative loadings from the start.
    """
    n_persons = frequency.sum()
    weighted = responses * (frequency / (n_persons + 1))
    # Half a person added to either answer keeps constant items finite.
    rate = weighted.sum(axis=1) + 0.5 / (n_persons + 1)
    variance = rate * (1 - rate)
    covariance = weighted @ responses.T - rate[:, None] * rate
    slope = covariance[np.argmax((covariance * covariance).sum(axis=1))]
    np.fill_diagonal(covariance, 0)
    for _ in range(4):
        product = covariance @ slope + slope**3
        slope = product / np.sqrt(abs(product @ slope) + 1e-12)
    correlation = np.clip(slope / (_LOGIT_PER_PROBIT * variance), -0.85, 0.85)
    inflation = 1 / np.sqrt(1 - correlation**2)
    return np.log(rate / (1 - rate)) * inflation, _LOGIT_PER_PROBIT * correlation * inflation
