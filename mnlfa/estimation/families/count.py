"""Count items: y is Poisson, with log mean u."""

import math

import numpy as np

from mnlfa.arrays import FloatArray
from mnlfa.compiled import helper
from mnlfa.estimation import lanes
from mnlfa.estimation.families.base import Curve, ItemSlots
from mnlfa.estimation.lanes import Lanes

_MAX_LOG_MEAN = 300.0


@helper
def curve(intercept: float, loading: float, answer: float) -> Curve:
    # The precision has no bound, so the grid also heeds its value at the posterior's mode.
    precision, constant = loading**2 * (answer + 1), -math.lgamma(answer + 1)
    return Curve(intercept, loading, answer, constant, 0.0, 0.0, precision, 2 * abs(loading))


@helper
def at(item: Curve, eta: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    u = item.intercept + item.loading * eta
    mean = lanes.exp(lanes.clip(u, _MAX_LOG_MEAN))
    return item.answer * u - mean + item.constant, item.answer - mean, lanes.full(0.0)


@helper
def curvature(item: Curve, by_u: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    return item.answer - by_u, lanes.full(0.0), lanes.full(0.0)


def linearised(answers: FloatArray) -> FloatArray:
    return np.log(answers + 0.5)


def start(answers: FloatArray, correlation: float) -> tuple[float, float, FloatArray]:
    mean = answers.mean()
    # The variance of the log mean, from the dispersion that Poisson noise leaves unexplained.
    spread = math.log1p(max(answers.var() / mean**2 - 1 / mean, 0.01 / (1 + mean)))
    return math.log(mean) - spread / 2, math.copysign(math.sqrt(spread), correlation), np.empty(0)


def expected(item: ItemSlots, eta: FloatArray) -> FloatArray:
    return np.exp(item.predictor(eta))


def information(item: ItemSlots, eta: FloatArray) -> FloatArray:
    return item.loading**2 * expected(item, eta)


def draw(item: ItemSlots, eta: FloatArray, generator: np.random.Generator) -> FloatArray:
    return generator.poisson(expected(item, eta)).astype(float)
