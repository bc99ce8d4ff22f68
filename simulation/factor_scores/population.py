"""Generate one replication's data: covariates, true scores, items and outcomes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from mnlfa.arrays import ByteArray, FloatArray
from mnlfa.estimation.binary_pooled.responses import draw_responses
from mnlfa.terms import Term, term_values
from simulation.factor_scores.conditions import ETA, INTERCEPT, Conditions, Effects, effects
from simulation.factor_scores.covariates import Drawn, Normal, drawing_order, grouper
from simulation.factor_scores.moments import disturbance_correlations, linear_predictor
from simulation.streams import Streams


@dataclass(frozen=True)
class Sample:
    """One generated data set."""

    variables: dict[str, FloatArray]  # the covariates, eta and the outcomes, each (n_persons,)
    responses: ByteArray  # (n_persons, n_items)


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

        items = conditions.items.expand()
        self.intercept_dif = [_nonzero(item.dif.intercept, conditions) for item in items]
        self.loading_dif = [_nonzero(item.dif.loading, conditions) for item in items]
        self._dif_terms = sorted_terms([*self.intercept_dif, *self.loading_dif])
        # (2 * n_columns, n_items): for the design's columns, and then for each of them times eta.
        self._item_coefficients = np.array(
            [
                [item.intercept for item in items],
                *([dif.get(term, 0.0) for dif in self.intercept_dif] for term in self._dif_terms),
                [item.loading for item in items],
                *([dif.get(term, 0.0) for dif in self.loading_dif] for term in self._dif_terms),
            ]
        )

    def draw(self, streams: Streams) -> Sample:
        conditions, size = self._conditions, self._conditions.sample.size
        disturbance = streams(ETA).standard_normal(size)
        data: dict[str, FloatArray] = {}
        for name, group, draw in self._covariates:
            data[name] = draw(group(data), streams(f"covariates.{name}"))
        for name, rho in self._rhos.items():
            data[name] = cast("Normal", conditions.covariates[name]).correlate(
                data[name], disturbance, rho
            )

        mean = conditions.impact.intercept + linear_predictor(self._mean, data, size)
        variance = conditions.impact.baseline * np.exp(linear_predictor(self._logvar, data, size))
        data[ETA] = mean + np.sqrt(variance) * disturbance

        design = design_columns(self._dif_terms, data, size)
        logits = np.concatenate([design, design * data[ETA]]).T @ self._item_coefficients
        responses = draw_responses(logits, streams("items"))

        for name, outcome in conditions.outcomes.items():
            intercept, sd = outcome.mean.get(INTERCEPT, 0.0), outcome.residual_variance**0.5
            noise = streams(f"outcomes.{name}").normal(intercept, sd, size)
            data[name] = noise + linear_predictor(self._outcomes[name], data, size)
        return Sample(data, responses)


def design_columns(terms: Sequence[Term], data: Drawn, size: int) -> FloatArray:
    """Return (1 + n_terms, n_persons): the constant, and then the terms."""
    columns = np.ones((1 + len(terms), size))
    for row, term in enumerate(terms, start=1):
        columns[row] = term_values(term, data)
    return columns


def sorted_terms(groups: Iterable[Iterable[Term]]) -> list[Term]:
    return sorted({term for group in groups for term in group})


def _nonzero(table: dict[str, float], conditions: Conditions) -> Effects:
    return {term: value for term, value in effects(table, conditions.moderators).items() if value}
