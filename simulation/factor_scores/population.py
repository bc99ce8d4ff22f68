"""Generate one replication's data: covariates, true scores, items and outcomes."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from mnlfa.arrays import FloatArray
from simulation.factor_scores.answers import Answers
from simulation.factor_scores.conditions import ETA, INTERCEPT, Conditions
from simulation.factor_scores.covariates import Normal, drawing_order, grouper
from simulation.factor_scores.moments import disturbance_correlations, linear_predictor
from simulation.streams import Streams


@dataclass(frozen=True)
class Sample:
    """One generated data set."""

    variables: dict[str, FloatArray]  # the covariates, eta and the outcomes, each (n_persons,)
    responses: NDArray[Any]  # (n_persons, n_items): bytes, or floats with NaN for no answer


class Population:
    """A cell's population. Each variable has its own stream, so adding one changes no other."""

    def __init__(self, conditions: Conditions) -> None:
        self._conditions = conditions
        self._covariates = [
            (
                name,
                grouper(name, conditions.covariates),
                conditions.covariates[name].sampler(conditions.sample.size),
            )
            for name in drawing_order(conditions.covariates)
        ]
        self._mean, self._logvar = conditions.impact_effects()
        self._rhos = disturbance_correlations(
            conditions.covariates, self._mean, self._logvar, conditions.impact.baseline
        )
        self._outcomes = {name: conditions.outcome_effects(name) for name in conditions.outcomes}

        self.answers = Answers(conditions)

    def draw(self, streams: Streams) -> Sample:
        conditions, size = self._conditions, self._conditions.sample.size
        disturbance = streams(ETA).standard_normal(size)
        data: dict[str, FloatArray] = {}
        for name, group, draw in self._covariates:
            data[name] = draw(group(data), streams(f"covariates.{name}"))
            data |= conditions.covariates[name].indicators(name, data[name])
        for name, rho in self._rhos.items():
            data[name] = cast("Normal", conditions.covariates[name]).correlate(
                data[name], disturbance, rho
            )

        mean = conditions.impact.intercept + linear_predictor(self._mean, data, size)
        variance = conditions.impact.baseline * np.exp(linear_predictor(self._logvar, data, size))
        data[ETA] = mean + np.sqrt(variance) * disturbance

        responses = self.answers.draw(data, streams)

        for name, outcome in conditions.outcomes.items():
            intercept, sd = outcome.mean.get(INTERCEPT, 0.0), outcome.residual_variance**0.5
            noise = streams(f"outcomes.{name}").normal(intercept, sd, size)
            data[name] = noise + linear_predictor(self._outcomes[name], data, size)
        return Sample(data, responses)
