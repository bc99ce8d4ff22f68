"""Each row's complete-data score, projected on polynomials in eta.

The polynomials are orthonormal under the row's posterior. The projection on the constant is the
row's gradient. The outer products of the others add up to the score's posterior covariance, which
is the missing information. Scores are smooth in eta, so a few polynomials do the work of all the
nodes, and the narrower the posterior the fewer.
"""

import math

import numpy as np

from mnlfa.arrays import FloatArray
from mnlfa.compiled import helper, routine
from mnlfa.estimation import lanes
from mnlfa.estimation.general.answers import Answers
from mnlfa.estimation.general.workspace import (
    BY_U,
    BY_W,
    MAX_DEGREE,
    N_KINDS,
    PRIOR_MEAN,
    PRIOR_PRECISION,
    Layout,
    Workspace,
    curve_of,
)
from mnlfa.estimation.lanes import WIDTH
from mnlfa.estimation.quadrature import Rule

# A row that touches under this share of the parameters is cheaper to subtract by itself.
_SPARSE = 1 / 8
_WEIGHT, _NODE, _LATEST, _EARLIER = range(4)


@routine
def project_batch(
    rule: Rule,
    layout: Layout,
    data: Answers,
    batch: int,
    n_blocks: int,
    work: Workspace,
    moments: FloatArray,
    information: FloatArray,
    projections: FloatArray,
    n_used: int,
    first_two: bool,
) -> int:
    """Fill columns of (n_parameters, room) ``projections`` from ``n_used`` on, and return the next.

    With no ``information`` each row has one, its gradient, or else its ``first_two``. Otherwise
    they are to be multiplied out and taken from ``information[1]``, as sparse rows' are here.
    """
    first_row = data.batch_row_starts[batch]
    prior = data.batch_entry_starts[batch + 1] - data.batch_entry_starts[batch]
    for index in range(data.batch_row_starts[batch + 1] - first_row):
        row = first_row + index
        n_nodes = _list_nodes(rule, index, n_blocks, prior, work)
        degree = 1
        if len(information):
            steepest, sd = 0.0, math.sqrt(moments[1, row])
            for answer in range(data.row_starts[row], data.row_starts[row + 1]):
                steepest = max(steepest, curve_of(work, int(data.row_entries[answer])).steepness)
            degree = int(min(3 + 5 * steepest * sd / rule.step_in_error_sds**2, MAX_DEGREE))
            degree = min(degree, max(n_nodes - 2, 1))
            _fill_basis(n_nodes, degree, moments[0, row], sd, data.frequency[row], work)
        elif first_two:
            degree = 2
            _fill_basis(n_nodes, degree, moments[0, row], math.sqrt(moments[1, row]), 1.0, work)
        else:
            for node in range(n_nodes):
                constant = lanes.above(0.5, lanes.positions()) * work.polynomials[_WEIGHT, node]
                lanes.store(work.basis, (node, 0), constant)

        for lane in range(0, degree, WIDTH):
            n_touched = _project_row(layout, data, row, prior, n_nodes, lane, work)
            if len(information) and n_touched < _SPARSE * len(projections):
                for i in range(n_touched):
                    vector, a = lanes.load(work.vectors, (i, 0)), work.parameters[i]
                    for j in range(n_touched):
                        product = lanes.total(vector * lanes.load(work.vectors, (j, 0)))
                        information[1, a, work.parameters[j]] -= product
            else:
                for i in range(n_touched):
                    vector = lanes.load(work.vectors, (i, 0))
                    lanes.store(projections, (np.int64(work.parameters[i]), n_used), vector)
                n_used += min(degree - lane, WIDTH)
    return n_used


@helper
def _list_nodes(rule: Rule, index: int, n_blocks: int, prior: int, work: Workspace) -> int:
    """List the nodes where a row's posterior has mass, and tabulate its prior's scores."""
    n_nodes = 0
    for block in range(n_blocks):
        deviation = lanes.load(work.eta, (block, 0)) - work.rows[index, PRIOR_MEAN]
        by_mean = deviation * work.rows[index, PRIOR_PRECISION]
        lanes.store(work.tables, (block, BY_U, prior, 0), by_mean)
        lanes.store(work.tables, (block, BY_W, prior, 0), 0.5 * by_mean * deviation - 0.5)
        for lane in range(WIDTH):
            weight = work.posterior[block, index, lane]
            work.nodes[0, n_nodes], work.nodes[1, n_nodes] = block, lane
            work.polynomials[_WEIGHT, n_nodes] = weight
            work.polynomials[_NODE, n_nodes] = work.eta[block, lane]
            n_nodes += weight > 1e-2 * rule.negligible_density
    for part in range(4):
        lanes.store(work.polynomials, (part, n_nodes), lanes.full(0.0))
    return n_nodes


@helper
def _fill_basis(
    n_nodes: int, degree: int, mean: float, sd: float, frequency: float, work: Workspace
) -> None:
    """Fill in each polynomial times the weights, by Stieltjes's recurrence. Spare lanes are 0."""
    p, root = work.polynomials, math.sqrt(frequency)
    for node in range(n_nodes):
        for lane in range(0, degree, WIDTH):
            lanes.store(work.basis, (node, lane), lanes.full(0.0))
    for node in range(0, n_nodes, WIDTH):
        lanes.store(p, (_LATEST, node), lanes.full(1.0))
        lanes.store(p, (_EARLIER, node), lanes.full(0.0))
    # Polynomials are kept monic, with these squared norms.
    middle, norm, earlier_norm = 0.0, 1.0, 1.0
    for order in range(degree):
        square = moment = lanes.full(0.0)
        for node in range(0, n_nodes, WIDTH):
            z, latest = (
                (lanes.load(p, (_NODE, node)) - mean) * (1 / sd),
                lanes.load(p, (_LATEST, node)),
            )
            following = (z - middle) * latest - (norm / earlier_norm) * lanes.load(
                p, (_EARLIER, node)
            )
            lanes.store(p, (_EARLIER, node), latest)
            lanes.store(p, (_LATEST, node), following)
            weighted = lanes.load(p, (_WEIGHT, node)) * following * following
            square += weighted
            moment += weighted * z
        earlier_norm, norm = norm, lanes.total(square)
        middle, scale = lanes.total(moment) / norm, root / math.sqrt(norm)
        for node in range(n_nodes):
            work.basis[node, order] = p[_WEIGHT, node] * p[_LATEST, node] * scale


@helper
def _project_row(
    layout: Layout, data: Answers, row: int, prior: int, n_nodes: int, lane: int, work: Workspace
) -> int:
    """List the parameters that a row touches with their projections, and return how many."""
    n_touched, stop = 0, data.row_starts[row + 1]
    for answer in range(data.row_starts[row], stop + 1):
        entry = data.row_entries[answer] if answer < stop else np.uint32(prior)
        by_u = by_loading = by_w = lanes.full(0.0)
        for node in range(n_nodes):
            block, place = work.nodes[0, node], work.nodes[1, node]
            basis = lanes.load(work.basis, (node, lane))
            score = work.tables[block, BY_U, entry, place]
            by_u += basis * score
            by_loading += basis * (score * work.polynomials[_NODE, node])
            by_w += basis * work.tables[block, BY_W, entry, place]
        for kind in range(N_KINDS):
            vector = (by_u, by_loading, by_u - by_w, by_w)[kind]
            slot = work.slots[entry, kind]
            for a in range(layout.slot_starts[slot], layout.slot_starts[slot + np.uint64(1)]):
                work.parameters[n_touched] = a
                lanes.store(
                    work.vectors, (n_touched, 0), vector * data.design[row, layout.column[a]]
                )
                n_touched += 1
    return n_touched
