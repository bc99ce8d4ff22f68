"""Move starting values to where a model's constraints put the scale and the thresholds."""

import math

import numpy as np

from mnlfa.arrays import FloatArray
from mnlfa.estimation.families.base import ORDINAL
from mnlfa.estimation.specification import LOGVAR, MEAN, Specification


def on_own_scale(model: Specification, slots: FloatArray, units: FloatArray) -> FloatArray:
    """Re-express slots that were guessed for a standard eta, for a model that frees its scale."""
    fixed = np.full(model.n_slots, np.nan)
    for (slot, column), value in model.constraints.fixed:
        if column == 0:
            fixed[slot] = value
    slots, weights = slots.copy(), units[model.loadings] ** -2
    loadings, targets = slots[model.loadings], np.nan_to_num(fixed[model.loadings])
    agreement = (weights * targets) @ loadings
    sd = 1.0
    if not math.isnan(fixed[LOGVAR]):
        sd = math.exp(fixed[LOGVAR] / 2)
    elif 0 in model.variance and agreement:
        sd = abs(agreement) / ((weights * targets) @ targets)
    loadings /= math.copysign(sd, agreement or 1)

    # The slots that hold each item's location, and the item of each.
    is_ordinal = np.equal(model.item_families, ORDINAL)
    extra_owner = np.repeat(np.arange(model.n_items), np.diff(model.extra_starts))
    thresholds = np.flatnonzero(is_ordinal[extra_owner])
    owner = np.r_[np.flatnonzero(~is_ordinal), extra_owner[thresholds]]
    places = np.r_[2 * np.flatnonzero(~is_ordinal), 2 * model.n_items + thresholds]
    slopes = (weights * loadings)[owner] * ~np.isnan(fixed[places])
    mean = float(np.nan_to_num(fixed[MEAN]))
    if 0 in model.mean and math.isnan(fixed[MEAN]) and slopes.any():
        mean = slopes @ np.nan_to_num(slots - fixed)[places] / (slopes @ loadings[owner])
    slots[places] -= loadings[owner] * mean
    slots[MEAN], slots[LOGVAR] = mean, 2 * math.log(sd)
    return slots


def nearest_free(model: Specification, start: FloatArray) -> FloatArray:
    """Return the free parameters for a start, keeping thresholds in order around held ones."""
    assert model.free
    start, moves = start.copy(), model.free.expand(model.free.nearest(start)) - start
    for item in np.flatnonzero(np.equal(model.item_families, ORDINAL)).tolist():
        extra, slot = model.extra_slots(item), model.slot
        own = np.flatnonzero((extra.start <= slot) & (slot < extra.stop) & (model.column == 0))
        if (moved := own[moves[own] != 0][::-1]).size:
            loose = np.setdiff1d(own, moved)
            start[loose] += np.interp(start[loose], start[moved], moves[moved])
    return model.free.nearest(start)
