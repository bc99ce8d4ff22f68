"""The model as kernels take it, and one batch's working arrays."""

from typing import NamedTuple

import numpy as np

from mnlfa.arrays import FloatArray, IntArray
from mnlfa.compiled import helper
from mnlfa.estimation.families.base import Curve
from mnlfa.estimation.lanes import WIDTH
from mnlfa.estimation.quadrature import MAX_NODES
from mnlfa.estimation.specification import Indices, Specification

MAX_BLOCKS = MAX_NODES // WIDTH
MAX_DEGREE = 2 * WIDTH

# An entry has four slots. The third adds to u and takes from w, and the fourth adds to w.
N_KINDS = 4
LOGLIK, BY_U, BY_W, PERSONS = range(4)
PRIOR_MEAN, PRIOR_LOGVAR, PRIOR_PRECISION, PEAK = range(4)


class Layout(NamedTuple):
    family: IntArray  # (n_items,)
    extra_starts: IntArray  # (n_items + 1,): each item's first extra slot; then the mean's slot
    slot_starts: Indices  # (n_slots + 2,): each slot's first parameter. The last slot is empty
    column: Indices


class Workspace(NamedTuple):
    """Nodes are laid in blocks of ``WIDTH``, in no order. The last entry is a row's prior."""

    curves: FloatArray  # (n_entries, 8): a Curve
    slots: Indices  # (n_entries, N_KINDS + 1): the slots, and then the family
    eta: FloatArray  # (MAX_BLOCKS, WIDTH)
    tables: FloatArray  # (MAX_BLOCKS, 4, n_entries, WIDTH): by LOGLIK, BY_U, BY_W and PERSONS
    rows: FloatArray  # (n_rows, 4): by PRIOR_MEAN, PRIOR_LOGVAR, PRIOR_PRECISION and PEAK
    posterior: FloatArray  # (MAX_BLOCKS, n_rows, WIDTH): log densities, and later probabilities
    nodes: Indices  # (2, MAX_NODES): the block and lane of each node that matters to a row
    polynomials: FloatArray  # (4, MAX_NODES + WIDTH)
    basis: FloatArray  # (MAX_NODES, MAX_DEGREE)
    parameters: Indices  # (n_parameters,): those that one entry or row touches
    vectors: FloatArray  # (n_parameters, WIDTH): something for each of them


def layout_of(specification: Specification) -> Layout:
    starts = specification.slot.searchsorted(np.arange(specification.n_slots + 2, dtype=np.uint64))
    family = np.array(specification.item_families, np.int64)
    return Layout(
        family, specification.extra_starts, starts.astype(np.uint64), specification.column
    )


def allocate(n_rows: int, n_entries: int, n_parameters: int) -> Workspace:
    """Most of this is never touched, and so never takes memory."""
    return Workspace(
        np.empty((n_entries + 1, len(Curve._fields))),
        np.empty((n_entries + 1, N_KINDS + 1), np.uint64),
        np.empty((MAX_BLOCKS, WIDTH)),
        np.empty((MAX_BLOCKS, 4, n_entries + 1, WIDTH)),
        np.empty((n_rows, 4)),
        np.empty((MAX_BLOCKS, n_rows, WIDTH)),
        np.empty((2, MAX_NODES), np.uint64),
        np.empty((4, MAX_NODES + WIDTH)),
        np.empty((MAX_NODES, MAX_DEGREE)),
        np.empty(n_parameters, np.uint64),
        np.empty((n_parameters, WIDTH)),
    )


@helper
def slot_value(
    layout: Layout, parameters: FloatArray, design: FloatArray, row: int, slot: int
) -> float:
    value = 0.0
    for a in range(layout.slot_starts[slot], layout.slot_starts[slot + 1]):
        value += parameters[a] * design[row, layout.column[a]]
    return value


@helper
def curve_of(work: Workspace, e: int) -> Curve:
    c = work.curves
    return Curve(c[e, 0], c[e, 1], c[e, 2], c[e, 3], c[e, 4], c[e, 5], c[e, 6], c[e, 7])


@helper
def family_of(work: Workspace, entry: int) -> int:
    return int(np.int64(work.slots[entry, N_KINDS]))
