"""Start the specific factors, and point them the way of their items."""

import numpy as np

from mnlfa.arrays import FloatArray
from mnlfa.estimation.specification import MEAN, Specification

_START_RATIO, _START_INFLATION = 0.5, 1.15


def with_subdomains(model: Specification, unidimensional: FloatArray) -> FloatArray:
    """Return starting coefficients, from those of the same items on one dimension."""
    start = np.zeros((1, model.n_slots))
    grouped = np.flatnonzero(model.specific_slots)
    start[:, : model.extra_starts[-1]] = unidimensional[:, :MEAN] * _START_INFLATION
    loadings = start[0, 2 * grouped + 1]
    sizes = (_START_RATIO * abs(loadings)).clip(0.5, 1.5)
    start[0, model.specific_slots[grouped]] = np.copysign(sizes, loadings)
    return start


def oriented(model: Specification, parameters: FloatArray) -> FloatArray:
    """Give each subdomain's loadings the primary ones' signs on balance, if constraints allow."""
    for group in range(max(model.groups) + 1):
        own, slots = np.equal(model.groups, group), model.coefficients(parameters, 1)
        if slots[0, model.specific_slots[own]] @ np.sign(slots[0, model.loadings][own]) < 0:
            slots[0, model.specific_slots[own]] *= -1
            if model.allows(turned := model.parameters(slots)):
                parameters = turned
    return parameters
