"""Describe a model over a whole sample, and say how near it is to running off."""

import math
from typing import NamedTuple

import numpy as np

from mnlfa.arrays import FloatArray, IntArray
from mnlfa.compiled import kernel
from mnlfa.estimation.problem import Problem
from mnlfa.estimation.specification import LOGVAR, MEAN, Indices, Specification

# A loading this steep, in logits per typical SD of eta, is a standardised loading of .996: the
# item has become a step function, and the likelihood no longer tells one slope from another.
MAX_LOADING = 20.0
# The same in residual SDs, where a continuous item's residual is .0001 of its variance.
MAX_CONTINUOUS_LOADING = 100.0
# A variance this far from the typical one, on the log scale, has gone to zero or to infinity.
MAX_LOGVAR = 12.0


class Overview(NamedTuple):
    mean_loading: float  # summed over the items, with continuous ones' in residual SDs
    extremity: float  # passes 1 where an estimate has run off
    marginal_mean: float
    marginal_variance: float


def overview(specification: Specification, problem: Problem, parameters: FloatArray) -> Overview:
    model = specification.slot, specification.column, specification.residual_slots
    found = Overview._make(
        _overview(parameters, *model, specification.n_slots, problem.design, problem.persons)
    )
    if specification.groups:
        steepest = abs(parameters[specification.slot >= specification.extra_starts[-1]]).max()
        return found._replace(extremity=max(found.extremity, steepest / MAX_LOADING))
    return found


@kernel
def _overview(
    parameters: FloatArray,
    slot: Indices,
    column: Indices,
    residual_slot: IntArray,
    n_slots: int,
    design: FloatArray,
    persons: FloatArray,
) -> tuple[float, float, float, float]:
    slots, priors = np.empty(n_slots), np.empty((persons.size, 2))
    n_persons = loadings = steepest = mean = typical_logvar = 0.0
    for group in range(persons.size):
        for index in range(n_slots):
            slots[index] = 0.0
        for a in range(parameters.size):
            slots[slot[a]] += design[group, column[a]] * parameters[a]
        priors[group, MEAN], priors[group, LOGVAR] = slots[MEAN], slots[LOGVAR]
        n_persons += persons[group]
        mean += persons[group] * slots[MEAN]
        typical_logvar += persons[group] * slots[LOGVAR]
        for item in range(residual_slot.size):
            loading, limit = slots[2 * item + 1], MAX_LOADING
            if residual_slot[item]:
                loading, limit = (
                    loading / math.exp(slots[residual_slot[item]] / 2),
                    MAX_CONTINUOUS_LOADING,
                )
            loadings += persons[group] * loading
            steepest = max(steepest, abs(loading) / limit)
    mean, typical_logvar = mean / n_persons, typical_logvar / n_persons
    variance = logvar_range = 0.0
    for group in range(persons.size):
        variance += persons[group] * (
            math.exp(priors[group, LOGVAR]) + (priors[group, MEAN] - mean) ** 2
        )
        logvar_range = max(logvar_range, abs(priors[group, LOGVAR] - typical_logvar))
    extremity = max(steepest * math.exp(typical_logvar / 2), logvar_range / MAX_LOGVAR)
    return loadings / n_persons, extremity, mean, variance / n_persons
