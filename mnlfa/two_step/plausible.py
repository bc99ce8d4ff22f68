"""Plausible values that condition on a regression's outcome, and their pooled regression."""

import numpy as np

from mnlfa.arrays import FloatArray
from mnlfa.estimation.quadrature import MEDIUM
from mnlfa.regression import inference
from mnlfa.rubin import pool
from mnlfa.two_step.conditioning import Conditioning
from mnlfa.two_step.equation import Equation
from mnlfa.two_step.measurement import Measurement

_TRIES = 20  # for each draw, as parameters at random can put thresholds out of order


def condition_on_all(measurement: Measurement, equation: Equation) -> Conditioning:
    return Conditioning(
        measurement, *equation.to_condition_on, None if equation.outcome is None else equation
    )


def plausible_values(
    conditioning: Conditioning, n_draws: int, generator: np.random.Generator
) -> FloatArray | None:
    """Return (n_draws, n_persons), or None if too few draws of the parameters are possible.

    Each set has its own draw of every parameter, so Rubin's rules take in their uncertainty.
    """
    step, measurement = conditioning.linearised, conditioning.measurement
    values = []
    for _ in range(_TRIES * n_draws):
        items, others = measurement.at_random(step.own, step.by_items, generator)
        prior = conditioning.prior(conditioning.parameters + others)
        shares = generator.random(len(step.own))
        if (found := measurement.draw(prior, items, MEDIUM, shares)) is not None:
            values.append(found)
        if len(values) == n_draws:
            return np.array(values)
    return None


def pooled_regression(
    measurement: Measurement, equation: Equation, values: FloatArray
) -> FloatArray:
    """Return what ``inference`` does."""
    fits = [equation.least_squares(score) for score in values]
    df, correction = measurement.degrees_of_freedom(equation.has_score.size)
    totals = (measurement.totals(fit.weights * fit.residuals[:, None]) for fit in fits)
    variances = correction * np.array([(total**2).sum(axis=0) for total in totals])
    return inference(*pool(np.array([fit.estimates for fit in fits]), variances, df))
