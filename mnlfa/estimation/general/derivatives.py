"""One batch's gradient and complete-data information, with respect to the parameters."""

import numpy as np

from mnlfa.arrays import FloatArray
from mnlfa.compiled import helper, routine
from mnlfa.estimation import lanes
from mnlfa.estimation.families import dispatch
from mnlfa.estimation.families.base import CONTINUOUS
from mnlfa.estimation.general.answers import Answers
from mnlfa.estimation.general.workspace import (
    BY_U,
    BY_W,
    N_KINDS,
    PERSONS,
    PRIOR_MEAN,
    PRIOR_PRECISION,
    Layout,
    Workspace,
    curve_of,
    family_of,
)

# How each kind of slot enters u at eta = 0, the slope of u, and w.
_ENTERS = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (1.0, 0.0, -1.0), (0.0, 0.0, 1.0))


@routine
def add_derivatives(
    layout: Layout,
    data: Answers,
    batch: int,
    n_blocks: int,
    work: Workspace,
    moments: FloatArray,
    gradient: FloatArray,
    information: FloatArray,
) -> None:
    """Add to the gradient, and to as many matrices as ``information`` has.

    The first is complete-data information. The second gets what the observed second derivatives
    add to that, where it took their expectation.
    """
    first_row = data.batch_row_starts[batch]
    n_entries = data.batch_entry_starts[batch + 1] - data.batch_entry_starts[batch]
    set_prior_slots(layout, n_entries, work)
    # The entries come first, and then each row's prior, which is like a continuous answer of eta.
    for unit in range(n_entries + data.batch_row_starts[batch + 1] - first_row):
        entry, index = min(unit, n_entries), max(unit - n_entries, 0)
        row = first_row + index
        uu = ul = ll = uw = lw = ww = 0.0
        if unit < n_entries:
            by_u, by_loading, by_w = _first_derivatives(entry, n_blocks, work)
            if len(information):
                uu, ul, ll, uw, lw, ww = _second_derivatives(entry, n_blocks, work)
        else:
            precision, frequency = work.rows[index, PRIOR_PRECISION], data.frequency[row]
            deviation = moments[0, row] - work.rows[index, PRIOR_MEAN]
            by_u, by_loading = frequency * deviation * precision, 0.0
            by_w = 0.5 * frequency * ((deviation**2 + moments[1, row]) * precision - 1)
            uu, ww = frequency * precision, 0.5 * frequency

        by_kind, n_touched = (by_u, by_loading, by_u - by_w, by_w), 0
        for kind in range(N_KINDS):
            slot = work.slots[entry, kind]
            for a in range(layout.slot_starts[slot], layout.slot_starts[slot + np.uint64(1)]):
                x = data.design[row, layout.column[a]]
                gradient[a] += x * by_kind[kind]
                if len(information):
                    work.parameters[n_touched] = a
                    for part in range(3):
                        work.vectors[n_touched, part] = x * _ENTERS[kind][part]
                    n_touched += 1
        for matrix in range(min(len(information), 1 + (family_of(work, entry) == CONTINUOUS))):
            if matrix:
                uu, ul, ll, uw, lw, ww = 0.0, 0.0, 0.0, by_u, by_loading, by_w
            v = work.vectors
            for i in range(n_touched):
                with_u = uu * v[i, 0] + ul * v[i, 1] + uw * v[i, 2]
                with_loading = ul * v[i, 0] + ll * v[i, 1] + lw * v[i, 2]
                with_w = uw * v[i, 0] + lw * v[i, 1] + ww * v[i, 2]
                for j in range(n_touched):
                    product = with_u * v[j, 0] + with_loading * v[j, 1] + with_w * v[j, 2]
                    information[matrix, work.parameters[i], work.parameters[j]] += product


@helper
def set_prior_slots(layout: Layout, entry: int, work: Workspace) -> None:
    mean_slot = layout.extra_starts[-1]
    work.slots[entry, 0], work.slots[entry, 3] = mean_slot, mean_slot + 1
    work.slots[entry, 1] = work.slots[entry, 2] = mean_slot + 2
    work.slots[entry, N_KINDS] = CONTINUOUS


@helper
def _first_derivatives(entry: int, n_blocks: int, work: Workspace) -> tuple[float, float, float]:
    by_u = by_loading = by_w = lanes.full(0.0)
    for block in range(n_blocks):
        persons = lanes.load(work.tables, (block, PERSONS, entry, 0))
        part = persons * lanes.load(work.tables, (block, BY_U, entry, 0))
        by_u += part
        by_loading += part * lanes.load(work.eta, (block, 0))
        by_w += persons * lanes.load(work.tables, (block, BY_W, entry, 0))
    return lanes.total(by_u), lanes.total(by_loading), lanes.total(by_w)


@helper
def _second_derivatives(
    entry: int, n_blocks: int, work: Workspace
) -> tuple[float, float, float, float, float, float]:
    """Return minus the second derivatives, by pairs of u, the loading and w."""
    uu = ul = ll = uw = lw = ww = lanes.full(0.0)
    family, curve = family_of(work, entry), curve_of(work, entry)
    for block in range(n_blocks):
        persons = lanes.load(work.tables, (block, PERSONS, entry, 0))
        by_u = lanes.load(work.tables, (block, BY_U, entry, 0))
        by_w = lanes.load(work.tables, (block, BY_W, entry, 0))
        by_u_twice, mixed, by_w_twice = dispatch.curvature(family, curve, by_u, by_w)
        eta, by_u_twice, mixed = (
            lanes.load(work.eta, (block, 0)),
            persons * by_u_twice,
            persons * mixed,
        )
        uu += by_u_twice
        ul += by_u_twice * eta
        ll += by_u_twice * eta * eta
        uw += mixed
        lw += mixed * eta
        ww += persons * by_w_twice
    total = lanes.total
    return total(uu), total(ul), total(ll), total(uw), total(lw), total(ww)
