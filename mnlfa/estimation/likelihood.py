"""The marginal log-likelihood of pooled data, and its derivatives with respect to parameters."""

from typing import NamedTuple

import numpy as np

from mnlfa.arrays import FloatArray, IntArray
from mnlfa.compiled import helper, kernel
from mnlfa.estimation.binary_derivatives import (
    fill_complete_information,
    fill_gradient,
    missing_information,
)
from mnlfa.estimation.binary_posterior import allocate_tables, integrate, tabulate
from mnlfa.estimation.lanes import WIDTH
from mnlfa.estimation.pooling import Pooled
from mnlfa.estimation.quadrature import EXACT, ROUGH
from mnlfa.estimation.specification import Specification

GRADIENT, COMPLETE, OBSERVED = range(3)


class Evaluation(NamedTuple):
    """The likelihood at one point. Matrices that were not asked for are empty."""

    loglik: float  # NaN where the parameters are too extreme to integrate
    gradient: FloatArray
    complete_information: FloatArray
    observed_information: FloatArray
    moments: FloatArray  # (2, n_rows + spare lanes): each row's posterior mean and variance


def evaluate(
    specification: Specification,
    data: Pooled,
    parameters: FloatArray,
    depth: int = GRADIENT,
    rough: bool = False,
) -> Evaluation:
    """Evaluate the likelihood as far as its gradient, or complete or observed information."""
    slot, column = specification.slot, specification.column
    # numba unpacks plain arrays several times as fast as a named tuple of them.
    return Evaluation(*_evaluate(parameters, slot, column, depth, rough, *data))


@kernel
def _evaluate(
    parameters: FloatArray,
    slot: IntArray,
    column: IntArray,
    depth: int,
    rough: bool,
    design: FloatArray,
    persons: FloatArray,
    bounds: IntArray,
    responses: FloatArray,
    frequency: FloatArray,
    row: IntArray,
) -> tuple[float, FloatArray, FloatArray, FloatArray, FloatArray]:
    data, rule = (
        Pooled(design, persons, bounds, responses, frequency, row),
        ROUGH if rough else EXACT,
    )
    n_parameters, n_items = parameters.size, data.responses.shape[0]
    n_slots = 2 * n_items + 2
    loglik, gradient = 0.0, np.zeros(n_parameters)
    complete = _square(n_parameters if depth >= COMPLETE else 0)
    observed = _square(n_parameters if depth >= OBSERVED else 0)
    moments = np.zeros((2, data.frequency.size))

    tables = allocate_tables(n_items)
    slots, slot_gradient, x = np.empty(n_slots), np.empty(n_slots), np.empty(n_parameters)
    slot_complete = _square(n_slots if depth >= COMPLETE else 0)
    weights = _square(0)
    for batch in range(data.design.shape[0]):
        start, stop = data.bounds[batch], data.bounds[batch + 1]
        slots[:] = 0.0
        for a in range(n_parameters):
            x[a] = data.design[batch, column[a]]
            slots[slot[a]] += x[a] * parameters[a]

        grid, first, last = tabulate(rule, slots, data, start, stop, tables)
        if first == last:
            return np.nan, gradient, complete, observed, moments
        if depth >= OBSERVED:
            weights = np.zeros((last - first, stop - start + WIDTH - 1))
        loglik += integrate(grid, first, last, data, start, stop, tables, moments, weights)
        loglik += fill_gradient(slots, grid, first, last, data, start, stop, tables, slot_gradient)
        for a in range(n_parameters):
            gradient[a] += x[a] * slot_gradient[slot[a]]

        if depth >= COMPLETE:
            fill_complete_information(grid, first, last, tables, slot_complete)
            for a in range(n_parameters):
                for b in range(a, n_parameters):
                    if slot[b] // 2 != slot[a] // 2:
                        break
                    complete[a, b] += x[a] * x[b] * slot_complete[slot[a], slot[b]]
        if depth >= OBSERVED:
            missing = missing_information(
                grid, first, last, data, start, stop, tables, moments, weights, slot_gradient
            )
            for a in range(n_parameters):
                source, target, x_a = missing[slot[a]], observed[a], x[a]
                for b in range(a + 1):
                    target[b] -= x_a * x[b] * source[np.uint64(slot[b])]

    for a in range(complete.shape[0]):
        for b in range(a, n_parameters):
            complete[b, a] = complete[a, b]
            if depth >= OBSERVED:
                observed[a, b] = observed[b, a] = observed[b, a] + complete[a, b]
    return loglik, gradient, complete, observed, moments


@helper
def _square(size: int) -> FloatArray:
    return np.zeros((size, size))
