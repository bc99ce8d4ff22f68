"""Choose each person's next item in an adaptive test."""

import numpy as np

from mnlfa.arrays import BoolArray, FloatArray, IntArray
from mnlfa.compiled import kernel

NOTHING_LEFT, NOTHING_INFORMATIVE = -1, -2


@kernel
def choose_items(
    worth: FloatArray,
    responses: FloatArray,
    is_available: BoolArray,
    least: FloatArray,
    groups: IntArray,
    targets: FloatArray,
    n_best: int,
    luck: FloatArray,
) -> IntArray:
    """Draw among the ``n_best`` in the groups that are furthest under their ``targets``, if any.

    The first three are (n_persons, n_items). An item that is worth under ``least`` is passed over.
    """
    n_persons, n_items = worth.shape
    chosen, owed = np.empty(n_persons, np.int64), np.zeros(max(targets.size, 1))
    best, values = np.empty(n_best + 1, np.int64), np.empty(n_best + 1)
    for person in range(n_persons):
        if targets.size:
            length, owed[:] = 0, 0.0
            for item in range(n_items):
                if responses[person, item] >= 0:
                    length, owed[groups[item]] = length + 1, owed[groups[item]] - 1
            for group in range(targets.size):
                owed[group] += (length + 1) * targets[group]
        count, most_owed, chosen[person] = 0, -np.inf, NOTHING_LEFT
        for item in range(n_items):
            if not is_available[person, item]:
                continue
            value, debt = worth[person, item], owed[groups[item]] if targets.size else 0.0
            chosen[person] = NOTHING_INFORMATIVE
            if not value >= least[person] or debt < most_owed - 1e-9:
                continue
            if debt > most_owed + 1e-9:
                count, most_owed = 0, debt
            place = count
            while place and values[place - 1] < value:
                best[place], values[place] = best[place - 1], values[place - 1]
                place -= 1
            best[place], values[place], count = item, value, min(count + 1, n_best)
        if count:
            chosen[person] = best[int(luck[person] * count)]
    return chosen
