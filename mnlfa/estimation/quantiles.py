"""Quantiles of posteriors whose log densities are known on evenly spaced nodes."""

import numpy as np

from mnlfa.arrays import FloatArray, IntArray
from mnlfa.compiled import kernel_without_allocation, routine
from mnlfa.estimation import lanes
from mnlfa.estimation.lanes import WIDTH

_LOG_NEGLIGIBLE = -18.0


def quantiles(
    nodes: FloatArray, log_density: FloatArray, rows: IntArray, shares: FloatArray
) -> None:
    """Turn (n_persons, n) ``shares`` into quantiles, where ``log_density`` has the row."""
    room = room_for_quantiles(nodes.size)
    _of_rows(nodes[0], nodes[1] - nodes[0], log_density, rows, shares, room)


def room_for_quantiles(n_nodes: int) -> FloatArray:
    return np.empty((2, (n_nodes + 1) * WIDTH))


@kernel_without_allocation
def _of_rows(
    origin: float,
    step: float,
    log_density: FloatArray,
    rows: IntArray,
    shares: FloatArray,
    room: FloatArray,
) -> None:
    for person in range(rows.size):
        if 0 <= rows[person] < len(log_density):
            invert(origin, step, log_density[rows[person]], 0.0, shares[person], room)


@routine
def invert(
    origin: float,
    step: float,
    log_density: FloatArray,
    peak: float,
    shares: FloatArray,
    room: FloatArray,
) -> None:
    """Turn one person's ``shares`` into quantiles. Each gap is cut in eight, along a cubic."""
    f, first, last = log_density, 0, log_density.size - 1
    while f[first + 1] < peak + _LOG_NEGLIGIBLE:
        first += 1
    while f[last - 1] < peak + _LOG_NEGLIGIBLE:
        last -= 1
    below, ends, mass = room[0], room[1], 0.0
    below[0] = 0.0
    for gap in range(last - first):
        at = min(max(first + gap - 1, 0), f.size - 4)
        t = (lanes.positions() + 0.5) * (1 / WIDTH) + float(first + gap - at)
        bend = f[at + 2] - 2 * f[at + 1] + f[at]
        twist = f[at + 3] - 2 * f[at + 2] + f[at + 1] - bend
        rise = (f[at + 1] - f[at]) + (t - 1.0) * (bend / 2 + (t - 2.0) * (twist / 6))
        lanes.store(below, gap * WIDTH + 1, lanes.exp((f[at] - peak) + t * rise))
        for cell in range(gap * WIDTH + 1, (gap + 1) * WIDTH + 1):
            below[cell] = mass = mass + below[cell]
        ends[gap] = mass
    ends[last - first - 1] = np.inf
    lanes.store(ends, last - first, lanes.full(np.inf))
    # Counting what is passed has no branches to mispredict, as a binary search has.
    for number in range(shares.size):
        wanted, passed = shares[number] * mass, lanes.full(0.0)
        for gap in range(0, last - first, WIDTH):
            passed += lanes.above(wanted, lanes.load(ends, gap))
        cell = WIDTH * int(lanes.total(passed))
        cell += min(int(lanes.total(lanes.above(wanted, lanes.load(below, cell + 1)))), WIDTH - 1)
        within = (wanted - below[cell]) / max(below[cell + 1] - below[cell], 1e-300)
        shares[number] = origin + step * (first + (cell + within) / WIDTH)
