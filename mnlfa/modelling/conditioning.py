"""Fit nearly collinear terms, such as a year and its square, as orthogonal ones."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.sparse import csr_array, lil_array

from mnlfa.arrays import FloatArray
from mnlfa.estimation.specification import LOGVAR, MEAN, Columns, Specification

# The least eigenvalue of a slot's cosines that the optimiser is given as it is.
_WELL_CONDITIONED = 1e-3


class Conditioned(NamedTuple):
    specification: Specification
    design: FloatArray
    to_original: csr_array | None  # turns these parameters into the model's own


def condition(model: Specification, design: FloatArray) -> Conditioned:
    """Return the same model on other columns. Each is still 0 at the anchor."""
    constraints, products = model.constraints, design.T @ design
    held = {place for place, _ in constraints.fixed}.union(*constraints.equal)
    columns, by_slot = list(design.T), list(model.columns_by_slot)
    replaced: dict[Columns, tuple[range, FloatArray] | None] = {}
    transform = None
    for slot, used in enumerate(model.columns_by_slot):
        loose = tuple(column for column in used if column and (slot, column) not in held)
        if len(loose) > 1 and loose not in replaced:
            replaced[loose] = None
            block = products[np.ix_(loose, loose)]
            lengths = np.sqrt(block.diagonal())
            if (
                lengths.all()
                and np.linalg.eigvalsh(block / np.outer(lengths, lengths))[0] < _WELL_CONDITIONED
            ):
                factor = np.linalg.qr(design[:, loose], "r") / np.sqrt(len(design))
                weights = solve_triangular(factor, np.eye(len(loose)))
                replaced[loose] = range(len(columns), len(columns) + len(loose)), weights
                # Summed by element, so that equal rows stay equal to the last bit.
                columns += [(design[:, loose] * by_term).sum(axis=1) for by_term in weights.T]
        if found := replaced.get(loose):
            if transform is None:
                transform = lil_array((model.slot.size,) * 2)
                transform.setdiag(1)
            own = np.flatnonzero((model.slot == slot) & np.isin(model.column, loose))
            transform[own[:, None], own[None]] = found[1]
            new = dict(zip(loose, found[0], strict=True))
            by_slot[slot] = tuple(new.get(column, column) for column in used)
    if transform is None:
        return Conditioned(model, design, None)

    dif = [tuple(filter(None, used)) for used in by_slot]
    conditioned = replace(
        model,
        intercept_dif=tuple(dif[model.intercepts]),
        loading_dif=tuple(dif[model.loadings]),
        extra_dif=tuple(tuple(dif[model.extra_slots(item)]) for item in range(model.n_items)),
        mean=by_slot[MEAN],
        variance=by_slot[LOGVAR],
    )
    return Conditioned(conditioned, np.column_stack(columns), csr_array(transform))
