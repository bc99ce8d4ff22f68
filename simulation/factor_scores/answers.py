"""Draw a population's answers, given its covariates and eta."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mnlfa.arrays import FloatArray
from mnlfa.errors import InputError
from mnlfa.estimation.binary_pooled.responses import draw_responses
from mnlfa.estimation.families.base import FAMILY_NUMBERS, ItemSlots
from mnlfa.estimation.families.dispatch import FAMILIES
from mnlfa.terms import design_columns, sorted_terms
from simulation.factor_scores.conditions import ETA, Conditions, Effects, effects
from simulation.factor_scores.covariates import Drawn
from simulation.factor_scores.items import Coefficients
from simulation.factor_scores.moments import linear_predictor
from simulation.streams import Streams

_HIGHEST_LOG_COUNT = 20


class Answers:
    def __init__(self, conditions: Conditions) -> None:
        def nonzero(table: Coefficients) -> Effects:
            return {t: value for t, value in effects(table, conditions.moderators).items() if value}

        self._test, self.items = conditions.items, (items := conditions.items.expand())
        self._are_plain, self._asked = (
            self._test.are_plain,
            list(map(conditions.asked_values, items)),
        )
        self.intercept_dif = [nonzero(item.dif.intercept) for item in items]
        self.loading_dif = [nonzero(item.dif.loading) for item in items]
        self.extra_dif = [list(map(nonzero, item.extra_dif)) for item in items]
        self._terms = sorted_terms([*self.intercept_dif, *self.loading_dif])
        # (2 * n_columns, n_items): for the design's columns, and then for each of them times eta.
        self._coefficients = np.array(
            [
                [item.intercept or 0.0 for item in items],
                *([dif.get(term, 0.0) for dif in self.intercept_dif] for term in self._terms),
                [item.loading for item in items],
                *([dif.get(term, 0.0) for dif in self.loading_dif] for term in self._terms),
            ]
        )

    def draw(self, data: Drawn, streams: Streams) -> NDArray[Any]:
        design = design_columns(self._terms, data, size := data[ETA].size)
        predictors = np.concatenate([design, design * data[ETA]]).T @ self._coefficients
        if self._are_plain:
            return draw_responses(predictors, streams("items"))
        subdomains = {g: streams(f"subdomains.{g}").normal(size=size) for g in self._test.groups}
        answers, for_answers, for_gaps = (
            np.empty_like(predictors),
            streams("items"),
            streams("missing"),
        )
        for number, item in enumerate(self.items):
            predictor = predictors[:, number]
            if item.group:
                predictor = predictor + (item.specific_loading or 0) * subdomains[item.group]
            slots = ItemSlots(predictor, np.zeros(1), self._extra_slots(number, data, size))
            if item.family == "count" and predictor.max() > _HIGHEST_LOG_COUNT:
                raise InputError(
                    f"y{number + 1} has a log mean of {predictor.max():.0f}. Lower its values."
                )
            drawn = FAMILIES[FAMILY_NUMBERS[item.family]].draw(slots, data[ETA], for_answers)
            is_given = for_gaps.random(size) < (1 - item.missing) * (1 - self._test.missing)
            for name, values in self._asked[number].items():
                is_given &= np.isin(data[name], values)
            answers[:, number] = np.where(is_given, drawn, np.nan)
        return np.asarray(answers)

    def _extra_slots(self, number: int, data: Drawn, size: int) -> FloatArray:
        item = self.items[number]
        constants = [np.log(item.residual_variance)] if item.residual_variance else item.thresholds
        shifts = [linear_predictor(dif, data, size) for dif in self.extra_dif[number]]
        slots = np.reshape(shifts, (-1, size)).T + constants
        if (np.diff(slots) >= 0).any():
            raise InputError(
                f"DIF puts the thresholds of y{number + 1} out of order for some. Use less."
            )
        return np.asarray(slots)
