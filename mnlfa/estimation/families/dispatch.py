"""Choose among the families. A new one is added here, and nowhere else in the likelihood."""

from mnlfa.compiled import helper
from mnlfa.estimation.families import continuous, count, graded
from mnlfa.estimation.families.base import BINARY, CONTINUOUS, COUNT, ORDINAL, Curve, Family
from mnlfa.estimation.lanes import Lanes

FAMILIES: dict[int, Family] = {
    BINARY: graded,
    ORDINAL: graded,
    CONTINUOUS: continuous,
    COUNT: count,
}


@helper
def extra_slots(family: int, answer: float, first: int, n_extra: int, none: int) -> tuple[int, int]:
    """Return the slot that an answer adds to u and takes from w, and the one that it adds to w."""
    if family == ORDINAL:
        category = int(answer)
        return first + max(category - 1, 0), first + category if 0 < category < n_extra else none
    return none, first if family == CONTINUOUS else none


@helper
def curve(
    family: int, intercept: float, loading: float, w: float, answer: float, has_w: bool
) -> Curve:
    if family == CONTINUOUS:
        return continuous.curve(intercept, loading, w, answer)
    if family == COUNT:
        return count.curve(intercept, loading, answer)
    return graded.curve(intercept, loading, w, answer, has_w)


@helper
def at(family: int, item: Curve, eta: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    if family == CONTINUOUS:
        return continuous.at(item, eta)
    if family == COUNT:
        return count.at(item, eta)
    return graded.at(item, eta)


@helper
def curvature(family: int, item: Curve, by_u: Lanes, by_w: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    if family == CONTINUOUS:
        return continuous.curvature(item)
    if family == COUNT:
        return count.curvature(item, by_u)
    return graded.curvature(item, by_u, by_w)
