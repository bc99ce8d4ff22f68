"""Derivatives of one batch's log-likelihood with respect to its slots, for binary items.

The gradient is the posterior mean of the complete-data score. By Louis's identity, observed
information is complete-data information less the posterior covariance of that score, which is
called the missing information.
"""

import math

import numpy as np

from mnlfa.arrays import FloatArray
from mnlfa.compiled import helper
from mnlfa.estimation import lanes
from mnlfa.estimation.binary_pooled.pooling import Batches
from mnlfa.estimation.binary_pooled.posterior import Tables
from mnlfa.estimation.lanes import WIDTH
from mnlfa.estimation.quadrature import Grid, eta_at, eta_from, z_from

_LOST = 0.99  # of all, so that what is left is definite wherever complete-data information is


@helper
def fill_gradient(
    slots: FloatArray,
    grid: Grid,
    first: int,
    last: int,
    data: Batches,
    start: int,
    stop: int,
    tables: Tables,
    gradient: FloatArray,
) -> float:
    """Fill (n_slots,) ``gradient``, and return sum(y * intercept), which it passes on the way."""
    intercept_part = lanes.full(0.0)
    for item in range(data.responses.shape[0]):
        intercept = loading = lanes.full(0.0)
        for row in range(start, stop, WIDTH):
            answer = lanes.load(data.responses, (item, row))
            intercept += answer * lanes.load(tables.row_sums, (0, row - start))
            loading += answer * lanes.load(tables.row_sums, (1, row - start))
        intercept_part += intercept * slots[2 * item]
        eta = eta_from(grid, first)
        for node in range(first, last, WIDTH):
            expected = lanes.load(tables.probability, (node // WIDTH, item, 0))
            expected *= lanes.load(tables.persons, node)
            intercept -= expected
            loading -= expected * eta
            eta += WIDTH * grid.step
        gradient[2 * item] = lanes.total(intercept)
        gradient[2 * item + 1] = lanes.total(loading)

    mean = logvar = lanes.full(0.0)
    for node in range(first, last, WIDTH):
        count, z = lanes.load(tables.persons, node), z_from(grid, node)
        mean += count * z
        logvar += count * (z * z - 1.0)
    gradient[-2] = lanes.total(mean) / grid.sd
    gradient[-1] = lanes.total(logvar) / 2
    return float(lanes.total(intercept_part))


@helper
def fill_complete_information(
    grid: Grid, first: int, last: int, tables: Tables, information: FloatArray
) -> None:
    """Fill (n_slots, 2) ``information`` with the 2 x 2 blocks of its diagonal, stacked.

    The prior's block is its expectation, which unlike the observed one is always definite.
    """
    for item in range(tables.probability.shape[1]):
        intercept = cross = loading = lanes.full(0.0)
        for node in range(first, last, WIDTH):
            p, eta = lanes.load(tables.probability, (node // WIDTH, item, 0)), eta_from(grid, node)
            weight = lanes.load(tables.persons, node) * p * (1.0 - p)
            intercept += weight
            cross += weight * eta
            loading += weight * eta * eta
        slot = 2 * item
        information[slot, 0] = lanes.total(intercept)
        information[slot, 1] = information[slot + 1, 0] = lanes.total(cross)
        information[slot + 1, 1] = lanes.total(loading)
    n_persons = 0.0
    for node in range(first, last):
        n_persons += tables.persons[node]
    information[-2, 0] = n_persons / grid.sd**2
    information[-1, 1] = n_persons / 2


@helper
def fill_lost_information(
    slots: FloatArray, complete: FloatArray, change: FloatArray, lost: FloatArray
) -> None:
    """Fill (2, n_slots) ``lost``, whose outer products are most of the missing information.

    Moving or stretching eta in this batch, and the items against it, changes no likelihood. So the
    complete-data information in those two directions is missing, as in parameter-expanded EM.
    """
    for slot in range(0, slots.size - 2, 2):
        change[0, slot], change[0, slot + 1] = -slots[slot + 1], 0.0
        change[1, slot], change[1, slot + 1] = 0.0, -slots[slot + 1]
    change[0, -2], change[0, -1], change[1, -2], change[1, -1] = 1.0, 0.0, slots[-2], 2.0
    moved = mixed = stretched = 0.0
    for slot in range(slots.size):
        first, own = slot - slot % 2, complete[slot]
        for k in range(2):
            lost[k, slot] = own[0] * change[k, first] + own[1] * change[k, first + 1]
        moved += lost[0, slot] * change[0, slot]
        mixed += lost[0, slot] * change[1, slot]
        stretched += lost[1, slot] * change[1, slot]
    scales = math.sqrt(_LOST / moved), math.sqrt(_LOST / (stretched - mixed**2 / moved))
    for slot in range(slots.size):
        lost[1, slot] = (lost[1, slot] - lost[0, slot] * (mixed / moved)) * scales[1]
        lost[0, slot] *= scales[0]


@helper
def missing_information(
    grid: Grid,
    first: int,
    last: int,
    data: Batches,
    start: int,
    stop: int,
    tables: Tables,
    moments: FloatArray,
    weights: FloatArray,
    gradient: FloatArray,
) -> FloatArray:
    """Return, in a lower triangle, complete less observed information.

    At node q a person's complete-data score is y on the intercepts, plus y * eta on the loadings,
    less ``shared[q]``. The covariance of that is three products: shared with shared, shared with
    y * eta, and y * eta with itself.
    """
    n_items, n_slots = data.responses.shape[0], gradient.size
    # The work grows with the square of the nodes, and the outermost hold nobody.
    low, high, n_rows = first, last, stop - start
    while tables.persons[low] < grid.negligible_density:
        low += 1
    while tables.persons[high - 1] < grid.negligible_density:
        high -= 1
    n_nodes = high - low

    shared = np.empty((n_nodes, n_slots))
    posterior, deviations = np.empty((n_nodes, n_rows)), np.empty((n_nodes, n_rows))
    means, variances = moments[0, start:stop], moments[1, start:stop]
    for node in range(n_nodes):
        eta = eta_at(grid, low + node)
        z = (eta - grid.mean) / grid.sd
        curves, lane = tables.probability[(low + node) // WIDTH], (low + node) % WIDTH
        for item in range(n_items):
            shared[node, 2 * item] = curves[item, lane]
            shared[node, 2 * item + 1] = curves[item, lane] * eta
        shared[node, -2], shared[node, -1] = -z / grid.sd, 0.5 - 0.5 * z * z
        source = weights[low - first + node]
        for row in range(n_rows):
            posterior[node, row] = source[row]
            deviations[node, row] = source[row] * (means[row] - eta)
    answers, answers_by_variance = np.empty((n_items, n_rows)), np.empty((n_items, n_rows))
    root_frequency = np.empty(n_rows)
    for row in range(n_rows):
        root_frequency[row] = math.sqrt(tables.row_sums[0, row])
    for item in range(n_items):
        source = data.responses[item, start:stop]
        for row in range(n_rows):
            answers[item, row] = source[row] * root_frequency[row]
            answers_by_variance[item, row] = answers[item, row] * variances[row]

    between_nodes = np.dot(posterior, posterior.T)
    for node in range(n_nodes):
        between_nodes[node, node] -= tables.persons[low + node]
    half = np.dot(shared.T, between_nodes)
    with_eta = np.dot(answers, deviations.T)
    for item in range(n_items):
        for node in range(n_nodes):
            half[2 * item + 1, node] -= 2 * with_eta[item, node]
    lopsided = np.dot(half, shared)
    between_loadings = np.dot(answers, answers_by_variance.T)

    missing = np.empty((n_slots, n_slots))
    for a in range(n_slots):
        for b in range(a + 1):
            missing[a, b] = -0.5 * (lopsided[a, b] + lopsided[b, a])
    for a in range(n_items):
        for b in range(a + 1):
            missing[2 * a + 1, 2 * b + 1] += between_loadings[a, b]
    # The prior's observed block differs from its expectation by the gradient.
    missing[-1, -2] -= gradient[-2]
    missing[-1, -1] -= gradient[-1]
    return missing
