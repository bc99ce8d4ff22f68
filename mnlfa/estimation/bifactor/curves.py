"""One answer's log-likelihood along a subdomain, or along the primary dimension."""

from mnlfa.arrays import FloatArray, IntArray
from mnlfa.compiled import helper
from mnlfa.estimation.bifactor.units import FIRST_THRESHOLD, N_THRESHOLDS, NONE, PRIMARY, SPECIFIC
from mnlfa.estimation.families import dispatch, graded
from mnlfa.estimation.families.base import ORDINAL, Curve

N_KINDS = 4


@helper
def places(items: IntArray, item: int, answer: int) -> tuple[int, int, int, int]:
    """Return the two loadings, and the thresholds below and above the answer. Some may be NONE."""
    first, count = items[item, FIRST_THRESHOLD], items[item, N_THRESHOLDS]
    own, following = dispatch.extra_slots(ORDINAL, answer, first, count, NONE)
    return items[item, PRIMARY], items[item, SPECIFIC], own, following


@helper
def curve_at(
    items: IntArray, parameters: FloatArray, item: int, answer: int, theta: float
) -> Curve:
    primary, specific, own, following = places(items, item, answer)
    return graded.curve(
        parameters[own] + parameters[primary] * theta,
        0.0 if specific == NONE else parameters[specific],
        parameters[following] - parameters[own],
        float(answer),
        following != NONE,
    )


@helper
def curve_along_primary(items: IntArray, parameters: FloatArray, item: int, answer: int) -> Curve:
    """Return the curve of an item that has no specific loading."""
    primary, _, own, following = places(items, item, answer)
    gap = parameters[following] - parameters[own]
    return graded.curve(parameters[own], parameters[primary], gap, float(answer), following != NONE)
