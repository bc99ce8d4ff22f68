"""Posteriors of eta for one batch of persons who answered binary items.

With B = sum(y * loading), a person's log posterior at a node is B * eta + log_mass + a constant,
and ``log_mass`` is shared by the batch. On evenly spaced nodes the ratio between neighbours is
exp(B * step) times a shared number, so each node costs a person two multiplications.
"""

import math
from typing import NamedTuple

import numpy as np

from mnlfa.arrays import FloatArray
from mnlfa.compiled import helper
from mnlfa.estimation import lanes
from mnlfa.estimation.binary_pooled.pooling import Batches
from mnlfa.estimation.lanes import WIDTH, Lanes
from mnlfa.estimation.quadrature import (
    CENTRE,
    MAX_BATCH_ROWS,
    MAX_NODES,
    Grid,
    Rule,
    eta_at,
    eta_from,
    lay_grid,
    log_node_width,
    z_from,
)

# Under the log of the largest float, with room to add things up.
_MAX_EXPONENT = 600.0


class Tables(NamedTuple):
    """One batch's working arrays, which the next batch overwrites."""

    probability: FloatArray  # (MAX_NODES / WIDTH, n_items, WIDTH): P(y = 1) at each node
    log_mass: FloatArray  # (MAX_NODES,): -z ** 2 / 2 + sum(log P(y = 0))
    rise: FloatArray  # (MAX_NODES,): exp(log_mass[q + 1] - log_mass[q])
    fall: FloatArray  # (MAX_NODES,): 1 / rise
    density: FloatArray  # (MAX_NODES, WIDTH): a few rows' posteriors, not yet normalised
    persons_by_lane: FloatArray  # (MAX_NODES, WIDTH)
    persons: FloatArray  # (MAX_NODES,): the expected number of persons at each node
    statistic: FloatArray  # (MAX_BATCH_ROWS + WIDTH,): B
    row_sums: FloatArray  # (2, MAX_BATCH_ROWS + WIDTH): frequency, and that times the mean of eta
    odds: FloatArray  # (2, n_items, WIDTH): of y = 1, at the highest and at the lowest nodes so far
    odds_ratio: FloatArray  # (2, n_items + WIDTH): from those nodes to the next ones outward


@helper
def allocate_tables(n_items: int) -> Tables:
    return Tables(
        np.empty((MAX_NODES // WIDTH, n_items, WIDTH)),
        np.empty(MAX_NODES + WIDTH),
        np.empty(MAX_NODES),
        np.empty(MAX_NODES),
        np.empty((MAX_NODES, WIDTH)),
        np.empty((MAX_NODES, WIDTH)),
        np.empty(MAX_NODES),
        np.zeros(MAX_BATCH_ROWS + WIDTH),
        np.empty((2, MAX_BATCH_ROWS + WIDTH)),
        np.empty((2, n_items, WIDTH)),
        np.zeros((2, n_items + WIDTH)),
    )


@helper
def tabulate(
    rule: Rule, slots: FloatArray, data: Batches, start: int, stop: int, tables: Tables
) -> tuple[Grid, int, int]:
    """Fill the tables for rows ``start`` to ``stop``.

    Returns the grid and the range of nodes in use, in whole lanes. The range is empty when the
    posteriors need more than ``MAX_NODES``, or reach odds that a float cannot hold.
    """
    n_items = data.responses.shape[0]
    max_information = max_loading = max_logit = 0.0
    for item in range(n_items):
        loading = slots[2 * item + 1]
        max_information += 0.25 * loading**2
        max_loading = max(max_loading, abs(loading))
        max_logit = max(max_logit, abs(slots[2 * item] + loading * slots[-2]))
    grid = lay_grid(rule, slots[-2], slots[-1], max_information, max_loading)
    _start_odds(slots, grid, tables)

    lowest, highest = np.inf, -np.inf
    for row in range(start, stop, WIDTH):
        statistic = lanes.full(0.0)
        for item in range(n_items):
            statistic += lanes.load(data.responses, (item, row)) * slots[2 * item + 1]
        lanes.store(tables.statistic, row - start, statistic)
        _, low, high = _take_rows(tables.statistic, row - start, stop - row, np.inf)
        lowest, highest = min(lowest, low), max(highest, high)

    first = last = CENTRE
    negligible = math.log(grid.negligible_density)
    for side in range(2):
        # Posteriors are log-concave and ordered by B, so the extreme person is the last to fade.
        extreme = lowest if side else highest
        peak, faded = -np.inf, False
        while not faded:
            node = first - WIDTH if side else last
            first, last = min(first, node), max(last, node + WIDTH)
            reach = CENTRE - first if side else last - CENTRE
            logit_bound = max_logit + max_loading * grid.step * reach
            if reach > CENTRE or not logit_bound < _MAX_EXPONENT:
                return grid, CENTRE, CENTRE
            log_mass = _tabulate_nodes(grid, node, side, logit_bound, tables)
            log_density = extreme * eta_from(grid, node) + log_mass
            peak = max(peak, lanes.largest(log_density))
            edge = first if side else last - 1
            faded = extreme * eta_at(grid, edge) + tables.log_mass[edge] < peak + negligible

    tables.log_mass[last] = tables.log_mass[last - 1]
    for node in range(first, last, WIDTH):
        rise = lanes.exp(lanes.load(tables.log_mass, node + 1) - lanes.load(tables.log_mass, node))
        lanes.store(tables.rise, node, rise)
        lanes.store(tables.fall, node, 1.0 / rise)
    return grid, first, last


@helper
def _start_odds(slots: FloatArray, grid: Grid, tables: Tables) -> None:
    """Set each item's odds just above and just below the centre. They are geometric from there."""
    n_items = tables.odds.shape[1]
    for item in range(n_items):
        tables.odds_ratio[0, item] = slots[2 * item + 1] * (grid.step * WIDTH)
    for item in range(0, n_items, WIDTH):
        in_use = lanes.above(float(n_items - item), lanes.positions())
        ratio = lanes.exp(lanes.load(tables.odds_ratio, (0, item)) * in_use)
        lanes.store(tables.odds_ratio, (0, item), ratio)
        lanes.store(tables.odds_ratio, (1, item), 1.0 / ratio)
    for item in range(n_items):
        odds = lanes.exp(slots[2 * item] + slots[2 * item + 1] * eta_from(grid, CENTRE))
        lanes.store(tables.odds, (0, item, 0), odds)
        lanes.store(tables.odds, (1, item, 0), odds * tables.odds_ratio[1, item])


@helper
def _tabulate_nodes(grid: Grid, node: int, side: int, logit_bound: float, tables: Tables) -> Lanes:
    """Fill the tables for the next nodes on one side, and return their log mass."""
    n_items = tables.odds.shape[1]
    z = z_from(grid, node)
    log_mass = -0.5 * z * z
    # One logarithm serves as many items as can be multiplied without overflow.
    items_per_log = int(_MAX_EXPONENT / (logit_bound + 1)) or 1
    item = 0
    while item < n_items:
        product = lanes.full(1.0)
        for _ in range(min(items_per_log, n_items - item)):
            odds = lanes.load(tables.odds, (side, item, 0))
            lanes.store(tables.odds, (side, item, 0), odds * tables.odds_ratio[side, item])
            lanes.store(tables.probability, (node // WIDTH, item, 0), odds / (1.0 + odds))
            product *= 1.0 + odds
            item += 1
        log_mass -= lanes.log(product)
    lanes.store(tables.log_mass, node, log_mass)
    return log_mass


@helper
def integrate(
    grid: Grid,
    first: int,
    last: int,
    data: Batches,
    start: int,
    stop: int,
    tables: Tables,
    moments: FloatArray,
    weights: FloatArray,
) -> float:
    """Find the posteriors of rows ``start`` to ``stop``, on the nodes that ``tabulate`` gave.

    Returns their log-likelihood less sum(y * intercept). Writes each row's posterior mean and
    variance into (2, n_rows) ``moments``, and fills the counts and row sums. Unless (n_nodes, rows)
    ``weights`` is empty, it receives each row's posterior times the root of its frequency.
    """
    for node in range(first, last):
        lanes.store(tables.persons_by_lane, (node, 0), lanes.full(0.0))
    # Rows share a starting node, and this bounds how far their densities can climb from it.
    max_spread = _MAX_EXPONENT / ((last - first) * grid.step)
    log_width = log_node_width(grid)
    loglik, mode, row = lanes.full(0.0), CENTRE, start
    while row < stop:
        size, lowest, highest = _take_rows(tables.statistic, row - start, stop - row, max_spread)
        in_use = lanes.above(float(size), lanes.positions())
        frequency = lanes.load(data.frequency, row) * in_use
        statistic = lowest + (lanes.load(tables.statistic, row - start) - lowest) * in_use
        mode = _climb(tables.log_mass, 0.5 * (lowest + highest) * grid.step, mode, first, last)

        tilt = lanes.exp(statistic * grid.step)
        lanes.store(tables.density, (mode, 0), lanes.full(1.0))
        top, mass_up, first_up, second_up = _walk(grid, tables, tilt, mode, last - 1, 1)
        bottom, mass_down, first_down, second_down = _walk(
            grid, tables, 1.0 / tilt, mode, first, -1
        )

        mass = 1.0 + mass_up + mass_down
        share = 1.0 / mass
        shift = (first_up - first_down) * share
        spread = (second_up + second_down) * share - shift * shift
        mean = eta_at(grid, mode) + shift * grid.step
        lanes.store(tables.row_sums, (0, row - start), frequency)
        lanes.store(tables.row_sums, (1, row - start), frequency * mean)
        lanes.store(moments, (0, row), mean)
        lanes.store(moments, (1, row), spread * grid.step**2)
        at_mode = statistic * eta_at(grid, mode) + tables.log_mass[mode] + log_width
        loglik += frequency * (at_mode + lanes.log(mass))

        for node in range(bottom, top + 1):
            count = lanes.load(tables.density, (node, 0)) * (frequency * share)
            lanes.store(
                tables.persons_by_lane,
                (node, 0),
                lanes.load(tables.persons_by_lane, (node, 0)) + count,
            )
        if weights.size:
            scale = lanes.sqrt(frequency) * share
            for node in range(bottom, top + 1):
                weight = lanes.load(tables.density, (node, 0)) * scale
                lanes.store(weights, (node - first, row - start), weight)
        row += size
    lanes.store(tables.row_sums, (0, stop - start), lanes.full(0.0))
    lanes.store(tables.row_sums, (1, stop - start), lanes.full(0.0))

    for node in range(first, last):
        tables.persons[node] = lanes.total(lanes.load(tables.persons_by_lane, (node, 0)))
    return float(lanes.total(loglik))


@helper
def _take_rows(
    statistic: FloatArray, first: int, available: int, max_spread: float
) -> tuple[int, float, float]:
    """Return how many of the next rows can go side by side, and the range of their B."""
    values, size = lanes.load(statistic, first), min(WIDTH, available)
    while True:
        values = statistic[first] + (values - statistic[first]) * lanes.above(
            float(size), lanes.positions()
        )
        lowest, highest = -lanes.largest(0.0 - values), lanes.largest(values)
        if size == 1 or highest - lowest <= max_spread:
            return size, lowest, highest
        size //= 2


@helper
def _climb(log_mass: FloatArray, gain_per_node: float, node: int, first: int, last: int) -> int:
    """Return the node with the highest posterior density, looking from ``node``."""
    node = min(node, last - 1)
    while node < last - 1 and log_mass[node + 1] + gain_per_node > log_mass[node]:
        node += 1
    while node > first and log_mass[node - 1] - gain_per_node > log_mass[node]:
        node -= 1
    return node


@helper
def _walk(
    grid: Grid, tables: Tables, tilt: Lanes, node: int, edge: int, direction: int
) -> tuple[int, Lanes, Lanes, Lanes]:
    """Fill in densities on one side of ``node``, relative to it, until all have faded.

    Returns the last node, and the densities' sums times 1, the distance in nodes, and its square.
    """
    density, distance = lanes.full(1.0), 0.0
    mass = first_moment = second_moment = lanes.full(0.0)
    while node != edge and lanes.any_above(density, mass * grid.negligible_density):
        density *= tilt * (tables.rise[node] if direction > 0 else tables.fall[node - 1])
        node += direction
        distance += 1.0
        lanes.store(tables.density, (node, 0), density)
        mass += density
        first_moment += density * distance
        second_moment += density * (distance * distance)
    return node, mass, first_moment, second_moment
