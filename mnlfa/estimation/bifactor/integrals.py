"""Integrate each unit over its subdomain, at every node of the primary dimension."""

import math
from typing import Any

import numpy as np

from mnlfa.arrays import FloatArray, IntArray
from mnlfa.compiled import helper, kernel_without_allocation, routine
from mnlfa.estimation import lanes
from mnlfa.estimation.bifactor.curves import curve_at
from mnlfa.estimation.bifactor.grid import Nodes
from mnlfa.estimation.bifactor.units import Units
from mnlfa.estimation.families import graded
from mnlfa.estimation.lanes import WIDTH

LOGLIK, BY_U, BY_W, PERSONS = range(4)


def new_tables(units: Units, nodes: Nodes) -> FloatArray:
    """Room for one subdomain's entries, and after them for one unit's density."""
    return np.empty((4, np.diff(units.entry_starts).max() + 1, nodes.specific.shape[1]))


@kernel_without_allocation
def integrate_units(
    items: IntArray,
    parameters: FloatArray,
    unit_arrays: tuple[Any, ...],
    node_arrays: tuple[Any, ...],
    tables: FloatArray,
    result: FloatArray,
) -> None:
    """Write (2, n_units, n_nodes): each log-likelihood, and the share of it at the outer nodes."""
    units, nodes = Units(*unit_arrays), Nodes(*node_arrays)
    for group in range(nodes.counts.size):
        count = nodes.counts[group]
        for node in range(nodes.primary.size):
            tabulate(items, parameters, units, nodes, group, node, tables)
            for unit in range(units.unit_starts[group], units.unit_starts[group + 1]):
                peak, mass = unit_density(units, nodes, group, unit, tables)
                result[0, unit, node] = peak + math.log(mass)
                edge = max(tables[LOGLIK, -1, 0], tables[LOGLIK, -1, count - 1])
                result[1, unit, node] = (count > WIDTH) * edge / mass


@routine
def tabulate(
    items: IntArray,
    parameters: FloatArray,
    units: Units,
    nodes: Nodes,
    group: int,
    node: int,
    tables: FloatArray,
) -> None:
    first = units.entry_starts[group]
    for entry in range(units.entry_starts[group + 1] - first):
        item, answer = units.entry_item[first + entry], units.entry_answer[first + entry]
        curve = curve_at(items, parameters, item, answer, nodes.primary[node])
        for start in range(0, nodes.counts[group], WIDTH):
            loglik, by_u, by_w = graded.at(curve, lanes.load(nodes.specific, (group, start)))
            lanes.store(tables, (LOGLIK, entry, start), loglik)
            lanes.store(tables, (BY_U, entry, start), by_u)
            lanes.store(tables, (BY_W, entry, start), by_w)
            lanes.store(tables, (PERSONS, entry, start), lanes.full(0.0))


@helper
def unit_density(
    units: Units, nodes: Nodes, group: int, unit: int, tables: FloatArray
) -> tuple[float, float]:
    """Leave the density in the last row of LOGLIK, over its peak. Return the log peak and mass."""
    spare, highest, mass = tables.shape[1] - 1, lanes.full(-np.inf), lanes.full(0.0)
    for start in range(0, nodes.counts[group], WIDTH):
        density = lanes.load(nodes.log_weights, (group, start))
        for answer in range(units.answer_starts[unit], units.answer_starts[unit + 1]):
            density += lanes.load(tables, (LOGLIK, units.answers[np.uint64(answer)], start))
        lanes.store(tables, (LOGLIK, spare, start), density)
        highest = lanes.maximum(highest, density)
    peak = lanes.largest(highest)
    for start in range(0, nodes.counts[group], WIDTH):
        density = lanes.exp(lanes.load(tables, (LOGLIK, spare, start)) - peak)
        lanes.store(tables, (LOGLIK, spare, start), density)
        mass += density
    return peak, lanes.total(mass)
