"""Put factor scores on the scale that a design asks for."""

import math
from collections.abc import Sequence

import numpy as np

from mnlfa.arrays import FloatArray
from mnlfa.estimation.fitting import Fit, choose_anchor
from mnlfa.terms import Term, design_columns
from simulation.factor_scores.conditions import Conditions
from simulation.factor_scores.moments import eta_moments, joint_support, linear_predictor

# Values rarer than this do not count towards a covariate's range.
_RARE = 1e-3


class Scales:
    """A cell's scale rules. The anchor comes from the population, so all replications share it."""

    def __init__(self, conditions: Conditions, terms: Sequence[Term]) -> None:
        point = {}
        for name, covariate in conditions.covariates.items():
            support, mass = joint_support(conditions.covariates, [name])
            common = mass > _RARE * mass.max()
            point[name] = np.array([choose_anchor(support[name][common], mass[common])])
            point |= covariate.indicators(name, covariate.support(0)[0][:1])  # the first level
        self.anchor = design_columns(terms, point, 1)[1:, 0]

        impact, (mean, logvar) = conditions.impact, conditions.impact_effects()
        overall = eta_moments(conditions.covariates, mean, logvar, impact.baseline)
        self._targets = {
            "marginal": (0.0, 1.0),
            "population_marginal": (impact.intercept + overall.mean, overall.variance),
            "population": (
                impact.intercept + linear_predictor(mean, point, 1).item(),
                impact.baseline * math.exp(linear_predictor(logvar, point, 1).item()),
            ),
        }

    def of_fit(self, rule: str, fit: Fit, eta: FloatArray) -> tuple[float, float]:
        """Return the shift and unit that rescale a fit's scores, and point them the way of eta."""
        mean, variance = self._targets[rule]
        at_anchor = rule == "population"
        own_mean, own_variance = (0, 1) if at_anchor else (fit.marginal_mean, fit.marginal_variance)
        # With many reverse-keyed items, the data alone cannot say which way the factor points.
        covariance = fit.eap.dot(eta) - fit.eap.sum() * eta.sum() / eta.size
        unit = math.copysign(math.sqrt(variance / own_variance), covariance)
        return mean - unit * own_mean, unit

    def standardise(self, rule: str, scores: FloatArray) -> FloatArray:
        """Give scores that have no model the mean and variance themselves."""
        mean, variance = self._targets[rule]
        unit = math.sqrt(variance / max(scores.var(), 1e-300))
        return mean + unit * (scores - float(scores.mean()))
