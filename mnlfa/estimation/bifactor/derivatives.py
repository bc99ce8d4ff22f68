"""The gradient, complete-data information, and the information that the factors' absence costs.

That last is each person's posterior covariance of the complete-data score. It has a part within
each subdomain at each primary node, and a part between the primary nodes.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from mnlfa.arrays import FloatArray, IntArray
from mnlfa.compiled import helper, kernel_without_allocation, routine
from mnlfa.estimation import lanes
from mnlfa.estimation.bifactor.curves import N_KINDS, curve_at, places
from mnlfa.estimation.bifactor.grid import Nodes
from mnlfa.estimation.bifactor.integrals import BY_U, BY_W, LOGLIK, PERSONS, tabulate, unit_density
from mnlfa.estimation.bifactor.units import NONE, Units
from mnlfa.estimation.families import graded
from mnlfa.estimation.lanes import WIDTH


class Scores(NamedTuple):
    """Room for complete-data scores. It is empty if they are not wanted."""

    means: FloatArray  # (n_nodes, n_answers, N_KINDS): over the subdomain
    places: IntArray  # (n_answers, N_KINDS): their parameters
    vectors: FloatArray  # (n_nodes + 2, n_touched + spare): deviations for one unit or person
    touched: IntArray  # their parameters
    missing: FloatArray  # (n_parameters, n_parameters): each product once, in either triangle


@kernel_without_allocation
def add_unit_derivatives(
    items: IntArray,
    parameters: FloatArray,
    unit_arrays: tuple[Any, ...],
    node_arrays: tuple[Any, ...],
    tables: FloatArray,
    persons: FloatArray,
    negligible: float,
    gradient: FloatArray,
    information: FloatArray,
    score_arrays: tuple[Any, ...],
) -> None:
    """``persons`` is (n_units, n_nodes): the posterior count of each unit at each primary node."""
    units, nodes, scores = Units(*unit_arrays), Nodes(*node_arrays), Scores(*score_arrays)
    spare = tables.shape[1] - 1
    for group in range(nodes.counts.size):
        for node in range(nodes.primary.size):
            is_tabulated = False
            for unit in range(units.unit_starts[group], units.unit_starts[group + 1]):
                if persons[unit, node] <= negligible:
                    continue
                if not is_tabulated:
                    tabulate(items, parameters, units, nodes, group, node, tables)
                    is_tabulated = True
                weight = persons[unit, node] / unit_density(units, nodes, group, unit, tables)[1]
                for start in range(0, nodes.counts[group], WIDTH):
                    count = lanes.load(tables, (LOGLIK, spare, start)) * weight
                    lanes.store(tables, (PERSONS, spare, start), count)
                    if lanes.any_above(count, negligible):
                        for answer in range(
                            units.answer_starts[unit], units.answer_starts[unit + 1]
                        ):
                            place = PERSONS, units.answers[answer], start
                            lanes.store(tables, place, lanes.load(tables, place) + count)
                if scores.means.size:
                    _add_within(items, units, nodes, group, node, unit, tables, negligible, scores)
            if is_tabulated:
                _add_entries(
                    items, parameters, units, nodes, group, node, tables, gradient, information
                )


@kernel_without_allocation
def add_between(
    row_starts: IntArray,
    row_units: IntArray,
    answer_starts: IntArray,
    posterior: FloatArray,
    frequency: FloatArray,
    negligible: float,
    score_arrays: tuple[Any, ...],
    gradients: FloatArray,
) -> None:
    """Also write each row's gradient, if (n_rows, n_parameters) ``gradients`` has room."""
    scores = Scores(*score_arrays)
    for row in range(frequency.size):
        n_nodes = n_touched = 0
        for node in range(posterior.shape[1]):
            if posterior[row, node] > negligible:
                scores.vectors[n_nodes, -1], n_touched = posterior[row, node], 0
                for unit in row_units[row_starts[row] : row_starts[row + 1]]:
                    for answer in range(answer_starts[unit], answer_starts[unit + 1]):
                        for kind in range(N_KINDS):
                            if scores.places[answer, kind] != NONE:
                                scores.touched[n_touched] = scores.places[answer, kind]
                                scores.vectors[n_nodes, n_touched] = scores.means[
                                    node, answer, kind
                                ]
                                n_touched += 1
                n_nodes += 1
        _add_covariance(scores, n_nodes, n_touched, frequency[row])
        for index in range(n_touched if gradients.size else 0):
            gradients[row, scores.touched[index]] = scores.vectors[-1, index]


@routine
def _add_entries(
    items: IntArray,
    parameters: FloatArray,
    units: Units,
    nodes: Nodes,
    group: int,
    node: int,
    tables: FloatArray,
    gradient: FloatArray,
    information: FloatArray,
) -> None:
    first, theta = units.entry_starts[group], nodes.primary[node]
    for entry in range(units.entry_starts[group + 1] - first):
        item, answer = units.entry_item[first + entry], units.entry_answer[first + entry]
        u = us = w = lanes.full(0.0)
        for start in range(0, nodes.counts[group], WIDTH):
            count = lanes.load(tables, (PERSONS, entry, start))
            by_u = count * lanes.load(tables, (BY_U, entry, start))
            u += by_u
            us += by_u * lanes.load(nodes.specific, (group, start))
            w += count * lanes.load(tables, (BY_W, entry, start))
        own = places(items, item, answer)
        sums = _by_kind(theta, lanes.total(u), lanes.total(us), lanes.total(w))
        for kind in range(N_KINDS):
            if own[kind] != NONE:
                gradient[own[kind]] += sums[kind]
        if not len(information):
            continue

        curve = curve_at(items, parameters, item, answer, theta)
        uu = uus = uuss = uw = uws = ww = lanes.full(0.0)
        for start in range(0, nodes.counts[group], WIDTH):
            count = lanes.load(tables, (PERSONS, entry, start))
            s = lanes.load(nodes.specific, (group, start))
            by_u_twice, mixed, by_w_twice = graded.curvature(
                curve,
                lanes.load(tables, (BY_U, entry, start)),
                lanes.load(tables, (BY_W, entry, start)),
            )
            uu += count * by_u_twice
            uus += count * by_u_twice * s
            uuss += count * by_u_twice * s * s
            uw += count * mixed
            uws += count * mixed * s
            ww += count * by_w_twice
        total = lanes.total
        with_u = _by_kind(theta, total(uu), total(uus), total(uw))
        with_us = _by_kind(theta, total(uus), total(uuss), total(uws))
        with_w = _by_kind(theta, total(uw), total(uws), total(ww))
        for kind in range(N_KINDS):
            sums = _by_kind(theta, with_u[kind], with_us[kind], with_w[kind])
            for other in range(N_KINDS):
                if own[kind] != NONE and own[other] != NONE:
                    information[0, own[kind], own[other]] += sums[other]


@routine
def _add_within(
    items: IntArray,
    units: Units,
    nodes: Nodes,
    group: int,
    node: int,
    unit: int,
    tables: FloatArray,
    negligible: float,
    scores: Scores,
) -> None:
    first, theta = units.entry_starts[group], nodes.primary[node]
    answers = range(units.answer_starts[unit], units.answer_starts[unit + 1])
    n_nodes = n_touched = 0
    for answer in answers:
        entry = first + units.answers[answer]
        own = places(items, units.entry_item[entry], units.entry_answer[entry])
        for kind in range(N_KINDS):
            scores.places[answer, kind] = scores.touched[n_touched] = own[kind]
            n_touched += own[kind] != NONE
    for place in range(nodes.counts[group]):
        # Over so many nodes, at least one is kept.
        if tables[PERSONS, -1, place] > negligible / nodes.counts[group]:
            scores.vectors[n_nodes, -1], index = tables[PERSONS, -1, place], 0
            for answer in answers:
                by_u = tables[BY_U, units.answers[answer], place]
                by_w = tables[BY_W, units.answers[answer], place]
                values = _by_kind(theta, by_u, by_u * nodes.specific[group, place], by_w)
                for kind in range(N_KINDS):
                    scores.vectors[n_nodes, index] = values[kind]
                    index += scores.places[answer, kind] != NONE
            n_nodes += 1
    _add_covariance(scores, n_nodes, n_touched, 1.0)
    index = 0
    for answer in answers:
        for kind in range(N_KINDS):
            scores.means[node, answer, kind] = scores.vectors[-1, index]
            index += scores.places[answer, kind] != NONE


@helper
def _by_kind(theta: float, u: float, us: float, w: float) -> tuple[float, float, float, float]:
    """Turn derivatives by u, by u times s, and by w into those by the four parameters."""
    return theta * u, us, u - w, w


@routine
def _add_covariance(scores: Scores, n_nodes: int, n_touched: int, frequency: float) -> None:
    """Each vector's weight is in its last place. Their mean is left in the last row."""
    vectors, last, total = scores.vectors, len(scores.vectors) - 1, 0.0
    for node in range(n_nodes):
        total += vectors[node, -1]
    for start in range(0, n_touched, WIDTH):
        mean = lanes.full(0.0)
        for node in range(n_nodes):
            mean += (vectors[node, -1] / total) * lanes.load(vectors, (node, start))
        lanes.store(vectors, (last, start), mean)
        for node in range(n_nodes):
            root = math.sqrt(frequency * vectors[node, -1])
            lanes.store(vectors, (node, start), root * (lanes.load(vectors, (node, start)) - mean))
    for index in range(n_touched if scores.missing.size else 0):
        for start in range(0, index + 1, 2 * WIDTH):
            low = high = lanes.full(0.0)
            for node in range(n_nodes):
                value = vectors[np.uint64(node), np.uint64(index)]
                low += value * lanes.load(vectors, (node, start))
                high += value * lanes.load(vectors, (node, start + WIDTH))
            lanes.store(vectors, (last - 1, start), low)
            lanes.store(vectors, (last - 1, start + WIDTH), high)
        target, products = scores.missing[scores.touched[index]], vectors[last - 1]
        for other in range(np.uint64(index + 1)):
            target[np.uint64(scores.touched[other])] += products[other]
