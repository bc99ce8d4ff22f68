"""The scorings that are made anew for each regression: corrected EAPs, and plausible values."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import compress

import numpy as np

from mnlfa.arrays import FloatArray
from mnlfa.estimation.fitting import Estimator
from mnlfa.estimation.inference import influence
from mnlfa.estimation.specification import Specification
from mnlfa.terms import Term, design_columns
from mnlfa.two_step.conditioning import Conditioning
from mnlfa.two_step.corrected import corrected
from mnlfa.two_step.equation import Equation
from mnlfa.two_step.measurement import Calibration, Measurement
from mnlfa.two_step.plausible import condition_on_all, plausible_values, pooled_regression
from simulation.factor_scores.conditions import SCORE, Conditions
from simulation.factor_scores.covariates import Drawn
from simulation.streams import Streams


@lru_cache(maxsize=1)  # for the next scoring of the same replication
def measure(estimator: Estimator, model: Specification) -> Measurement | None:
    fit, data = estimator.fit(model), estimator.data
    if (by_person := influence(estimator, model, fit.parameters)) is None:
        return None
    calibration = Calibration(by_person)
    return Measurement(model, fit.parameters, data.floats, data.design, calibration, fit.eap)


class TwoStep:
    """Both methods return (5, n_slopes), with NaN for a regression that could not be fitted."""

    def __init__(self, conditions: Conditions, terms: list[Term]) -> None:
        self._terms = terms  # of the models' design columns
        self._size, self._regressions = conditions.sample.size, {}
        for name in conditions.regressions:
            outcome, predictors = conditions.regression(name)
            others = [tuple(v for v in term if v != SCORE) for term in predictors.values()]
            has_score = np.array([False, *(SCORE in term for term in predictors.values())])
            self._regressions[name] = outcome, others, has_score

    def corrected(
        self, measurement: Measurement, data: Drawn, scale: tuple[float, float]
    ) -> FloatArray:
        results, shared = [], dict[tuple[tuple[Term, ...], ...], Conditioning]()
        in_variance = {self._terms[column - 1] for column in measurement.model.variance}
        for _, others, equation in self._equations(data):
            moderators = set(compress(others, equation.is_moderator[1:])) - in_variance
            # In one order, so that a result is the same whichever regression asked first.
            key = tuple(tuple(sorted(terms - {()})) for terms in (set(others), moderators))
            if key not in shared:
                of_mean, of_variance = (design_columns(terms, data, self._size).T for terms in key)
                shared[key] = Conditioning(measurement, of_mean, of_variance)
            is_usable = shared[key].converged and equation.is_determined(shared[key].eap)
            results.append(
                corrected(shared[key], equation, scale) if is_usable else _nothing(equation)
            )
        return np.hstack([found[:, 1:] for found in results])

    def plausible(
        self,
        measurement: Measurement,
        data: Drawn,
        scale: tuple[float, float],
        n_draws: int,
        streams: Streams,
    ) -> FloatArray:
        results = []
        for name, _, equation in self._equations(data):
            values = None
            if (
                equation.is_determined(measurement.near)
                and (found := condition_on_all(measurement, equation)).converged
            ):
                values = plausible_values(found, n_draws, streams(f"plausible.{name}"))
            results.append(
                _nothing(equation)
                if values is None
                else pooled_regression(measurement, equation, scale[0] + scale[1] * values)
            )
        return np.hstack([found[:, 1:] for found in results])

    def _equations(self, data: Drawn) -> Iterator[tuple[str, list[Term], Equation]]:
        for name, (outcome, others, has_score) in self._regressions.items():
            columns = design_columns(others, data, self._size).T
            yield name, others, Equation(data.get(outcome), columns, has_score)


def _nothing(equation: Equation) -> FloatArray:
    return np.full((5, equation.has_score.size), np.nan)
