"""The marginal log-likelihood of pooled data, and its derivatives with respect to parameters."""

import numpy as np

from mnlfa.arrays import FloatArray, IntArray
from mnlfa.compiled import helper, kernel
from mnlfa.estimation.binary_pooled.derivatives import (
    fill_complete_information,
    fill_gradient,
    fill_lost_information,
    missing_information,
)
from mnlfa.estimation.binary_pooled.pooling import Batches, Pooled
from mnlfa.estimation.binary_pooled.posterior import allocate_tables, integrate, tabulate
from mnlfa.estimation.evaluation import COMPLETE, GRADIENT, OBSERVED, Evaluation
from mnlfa.estimation.lanes import WIDTH
from mnlfa.estimation.quadrature import FINE, RULES
from mnlfa.estimation.specification import Indices, Specification

_PAIR = np.uint64(2)  # slots go in pairs, one for each item and one for the prior


def evaluate(
    specification: Specification,
    data: Pooled,
    parameters: FloatArray,
    depth: int = GRADIENT,
    rule: int = FINE,
) -> Evaluation:
    """Evaluate the likelihood as far as its gradient, or complete or observed information."""
    slot, column = specification.slot, specification.column
    # numba unpacks plain arrays several times as fast as a named tuple of them.
    return Evaluation._make(_evaluate(parameters, slot, column, depth, rule, *data.batches))


@kernel
def _evaluate(
    parameters: FloatArray,
    slot: Indices,
    column: Indices,
    depth: int,
    rule: int,
    design: FloatArray,
    bounds: IntArray,
    responses: FloatArray,
    frequency: FloatArray,
) -> tuple[float, FloatArray, FloatArray, FloatArray]:
    data = Batches(design, bounds, responses, frequency)
    n_parameters, n_items = parameters.size, responses.shape[0]
    n_slots = 2 * n_items + 2
    loglik, gradient = 0.0, np.zeros(n_parameters)
    information = np.zeros((depth, n_parameters, n_parameters))
    moments = np.empty((2, frequency.size))

    tables = allocate_tables(n_items)
    slots, slot_gradient, x = np.empty(n_slots), np.empty(n_slots), np.empty(n_parameters)
    slot_complete, weights = np.zeros((n_slots, 2)), np.empty((0, 0))
    change, slot_lost = np.empty((2, n_slots)), np.empty((2, n_slots))
    lost = np.empty((n_parameters, 2 * len(design) * (depth == COMPLETE)))
    for batch in range(design.shape[0]):
        start, stop, covariates = bounds[batch], bounds[batch + 1], design[batch]
        slots[:] = 0.0
        for a in range(n_parameters):
            x[a] = covariates[column[a]]
            slots[slot[a]] += x[a] * parameters[a]

        grid, first, last = tabulate(RULES[rule], slots, data, start, stop, tables)
        if first == last:
            moments[:] = np.nan
            return np.nan, gradient, information, moments
        if depth >= OBSERVED:
            weights = np.zeros((last - first, stop - start + WIDTH - 1))
        loglik += integrate(grid, first, last, data, start, stop, tables, moments, weights)
        loglik += fill_gradient(slots, grid, first, last, data, start, stop, tables, slot_gradient)
        for a in range(n_parameters):
            gradient[a] += x[a] * slot_gradient[slot[a]]

        # Only the lower triangles are filled here.
        if depth >= COMPLETE:
            fill_complete_information(grid, first, last, tables, slot_complete)
            block_start = 0
            for a in range(n_parameters):
                if slot[a] // _PAIR != slot[block_start] // _PAIR:
                    block_start = a
                source, target = slot_complete[slot[a]], information[0, a]
                for b in range(np.uint64(block_start), np.uint64(a + 1)):
                    target[b] += x[a] * x[b] * source[slot[b] % _PAIR]
        if depth == COMPLETE:
            fill_lost_information(slots, slot_complete, change, slot_lost)
            for a in range(n_parameters):
                for k in range(2):
                    lost[a, 2 * batch + k] = x[a] * slot_lost[k, slot[a]]
        if depth >= OBSERVED:
            missing = missing_information(
                grid, first, last, data, start, stop, tables, moments, weights, slot_gradient
            )
            _subtract_expanded(missing, slot, x, information[1])

    all_lost = np.dot(lost, lost.T) if depth == COMPLETE else lost
    for matrix in range(depth):
        for a in range(n_parameters):
            for b in range(a + 1):
                if matrix:
                    information[matrix, a, b] += information[0, a, b]
                if depth == COMPLETE:
                    information[0, a, b] -= all_lost[a, b]
                information[matrix, b, a] = information[matrix, a, b]
    return loglik, gradient, information, moments


@helper
def _subtract_expanded(
    by_slot: FloatArray, slot: Indices, x: FloatArray, lower: FloatArray
) -> None:
    """Subtract x[a] * x[b] * by_slot[slot[a], slot[b]] from a lower triangle over parameters."""
    n_parameters = x.size
    by_parameter, a = np.empty(n_parameters), 0
    while a < n_parameters:
        stop, source = a, by_slot[slot[a]]
        while stop < n_parameters and slot[stop] == slot[a]:
            stop += 1
        for b in range(stop):
            by_parameter[b] = x[b] * source[slot[b]]
        while a < stop:
            target, x_a = lower[a], x[a]
            for b in range(a + 1):
                target[b] -= x_a * by_parameter[b]
            a += 1
