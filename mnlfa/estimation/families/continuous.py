"""Continuous items: y is normal, with mean u and log variance w."""

import math

import numpy as np

from mnlfa.arrays import FloatArray
from mnlfa.compiled import helper
from mnlfa.estimation import lanes
from mnlfa.estimation.families.base import Curve, ItemSlots
from mnlfa.estimation.lanes import Lanes


@helper
def curve(intercept: float, loading: float, w: float, answer: float) -> Curve:
    weight, constant = math.exp(-w), -0.5 * (w + math.log(2 * math.pi))
    return Curve(intercept, loading, answer, constant, weight, 0.0, loading**2 * weight, 0.0)


@helper
def at(item: Curve, eta: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    residual = (item.answer - item.intercept) - item.loading * eta
    half_square = (0.5 * item.shape) * residual * residual
    return item.constant - half_square, item.shape * residual, half_square - 0.5


@helper
def curvature(item: Curve) -> tuple[Lanes, Lanes, Lanes]:
    """These are expectations, which are always definite. The observed ones add the derivatives."""
    return lanes.full(item.shape), lanes.full(0.0), lanes.full(0.5)


def linearised(answers: FloatArray) -> FloatArray:
    return answers


def start(answers: FloatArray, correlation: float) -> tuple[float, float, FloatArray]:
    sd = answers.std()
    return answers.mean(), correlation * sd, np.log([sd**2 * (1 - correlation**2)])


def expected(item: ItemSlots, eta: FloatArray) -> FloatArray:
    return item.predictor(eta)


def information(item: ItemSlots, eta: FloatArray) -> FloatArray:
    return item.loading**2 * np.exp(-item.extra[:, 0]) * np.ones_like(eta)


def draw(item: ItemSlots, eta: FloatArray, generator: np.random.Generator) -> FloatArray:
    return generator.normal(item.predictor(eta), np.exp(item.extra[:, 0] / 2))
