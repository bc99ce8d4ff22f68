"""Regress on an EAP that conditions on the other predictors, with two-step standard errors."""

import numpy as np

from mnlfa.arrays import FloatArray
from mnlfa.regression import inference
from mnlfa.two_step.conditioning import Conditioning
from mnlfa.two_step.equation import Equation, LeastSquares

# Past this share of a score's variance, a first-order correction means nothing.
_MOST_RESTORED = 0.5


def corrected(
    conditioning: Conditioning, equation: Equation, scale: tuple[float, float] = (0.0, 1.0)
) -> FloatArray:
    """Return what ``inference`` does. The score is scale[0] + scale[1] x the EAP.

    ``conditioning`` must have the equation's ``to_condition_on``, and no outcome.
    """
    shift, unit = scale
    found = equation.least_squares(shift + unit * conditioning.eap)
    # How each person's EAP moves the estimates. Its product with the residual is left out, as the
    # sandwich at the scores as they are has that already.
    slopes = equation.columns @ (equation.has_score * found.estimates)
    by_eap = unit * found.weights * (1 if equation.outcome is None else -slopes[:, None])

    step, measurement = conditioning.linearised, conditioning.measurement
    by_conditioning = by_eap.T @ step.moves_eap
    own = found.weights * found.residuals[:, None] + step.own @ by_conditioning.T
    by_items = by_eap.T @ step.shape.d_with_items + by_conditioning @ step.by_items
    influence, estimates = measurement.by_unit(own, by_items), found.estimates
    if equation.outcome is not None and equation.has_score.any():
        restore = _against_attenuation(conditioning, equation, found, scale)
        influence, estimates = influence @ restore.T, restore @ estimates
    df, correction = measurement.degrees_of_freedom(estimates.size)
    return inference(estimates, np.sqrt(correction * (influence**2).sum(axis=0)), df)


def _against_attenuation(
    conditioning: Conditioning, equation: Equation, found: LeastSquares, scale: tuple[float, float]
) -> FloatArray:
    """Estimated parameters put noise into the scores, and that of a known size can be undone.

    Only the noise that the predictors cannot absorb attenuates. A change of scale, say, does not.
    """
    slopes, covariance, variances = conditioning.eap_noise
    by_score, inverse = equation.columns[:, equation.has_score], found.weights.T @ found.weights
    predictors = equation.predictors(scale[0] + scale[1] * conditioning.eap)
    within = np.array([(predictors * column[:, None]).T @ slopes for column in by_score.T])
    absorbed = np.einsum("akp,bkp->ab", within @ covariance, inverse @ within)
    lost = np.zeros_like(inverse)
    lost[np.ix_(*[equation.has_score] * 2)] = (by_score.T * variances) @ by_score - absorbed
    shares = scale[1] ** 2 * inverse @ lost
    return np.eye(len(shares)) + shares * min(
        1, _MOST_RESTORED / max(abs(np.linalg.eigvals(shares)).max(), 1e-12)
    )
