"""Score on fixed nodes, where every answer's log-likelihood is tabulated once for everyone.

It is a shortcut for known binary and ordinal items with no DIF or subdomains. The nodes depend on
the parameters alone, so no person affects another. Whoever they do not suit gets NaN.
"""

import math

import numpy as np

from mnlfa.arrays import FloatArray, IntArray
from mnlfa.compiled import kernel_without_allocation
from mnlfa.estimation import lanes
from mnlfa.estimation.bifactor.curves import curve_along_primary
from mnlfa.estimation.bifactor.units import N_THRESHOLDS, PRIMARY, check_categories
from mnlfa.estimation.families import graded
from mnlfa.estimation.lanes import WIDTH
from mnlfa.estimation.quadrature import FINE, RULES, step_for
from mnlfa.estimation.quantiles import invert, room_for_quantiles
from mnlfa.estimation.specification import Indices

_REACH, _LEAST_LOGVAR = 14.0, -1.5
_MOST_BLOCKS = 500_000  # over all the answers, which is 32 MB


class Lattice:
    def __init__(self, items: IntArray, parameters: FloatArray) -> None:
        """``items`` is an ``item_table``."""
        loadings, n_thresholds = parameters[items[:, PRIMARY]], items[:, N_THRESHOLDS]
        information = float(loadings**2 @ np.where(n_thresholds > 1, 0.5, 0.25))
        self._step = step_for(RULES[FINE], _LEAST_LOGVAR, information, abs(loadings).max())
        self._starts = np.concatenate([[0], np.cumsum(n_thresholds + 1)]).astype(np.uint64)
        n_blocks, n_entries = 2 * math.ceil(_REACH / (WIDTH * self._step)), int(self._starts[-1])
        n_blocks *= n_blocks * n_entries <= _MOST_BLOCKS
        self._items, self._tables = items, np.empty((n_blocks, n_entries, WIDTH))
        _tabulate(items, parameters, self._step, self._tables)

    def scores(
        self, responses: FloatArray, priors: FloatArray, shares: FloatArray | None = None
    ) -> FloatArray:
        """Return (2, n_persons) posterior means and variances, and turn ``shares`` into quantiles.

        ``priors`` has (2, n_persons) means and log variances.
        """
        n_nodes, (n_persons, n_items) = WIDTH * len(self._tables), responses.shape
        check_categories(self._items, responses)
        moments = np.full((2, n_persons), np.nan)
        shares = np.empty((n_persons, 0)) if shares is None else shares
        work = np.empty(n_items, np.uint64), np.empty(n_nodes), room_for_quantiles(n_nodes)
        # Answers are read as they lie, by person or by item, with no copy and no second kernel.
        strides = (1, n_persons) if np.isfortran(responses) else (n_items, 1)
        given = self._tables, self._starts, self._step, responses.ravel("A")
        _integrate(*given, strides, priors, moments, shares, *work)
        return moments


@kernel_without_allocation
def _tabulate(items: IntArray, parameters: FloatArray, step: float, tables: FloatArray) -> None:
    entry = 0
    for item in range(len(items)):
        for answer in range(items[item, N_THRESHOLDS] + 1):
            curve = curve_along_primary(items, parameters, item, answer)
            for block in range(len(tables)):
                eta = (lanes.positions() + (block - len(tables) / 2) * WIDTH) * step
                lanes.store(tables, (block, entry, 0), graded.at(curve, eta)[0])
            entry += 1


@kernel_without_allocation
def _integrate(
    tables: FloatArray,
    starts: Indices,
    step: float,
    answers: FloatArray,
    strides: tuple[int, int],
    priors: FloatArray,
    moments: FloatArray,
    shares: FloatArray,
    entries: Indices,
    log_density: FloatArray,
    room: FloatArray,
) -> None:
    negligible, origin = math.log(RULES[FINE].negligible_density), -step * log_density.size / 2
    for person in range(priors.shape[1]):
        mean, logvar, n_answers = priors[0, person], priors[1, person], 0
        if not (logvar >= _LEAST_LOGVAR and abs(mean) < -origin):
            continue
        for item in range(entries.size):
            category = answers[np.uint64(person * strides[0] + item * strides[1])]
            entries[np.uint64(n_answers)] = starts[item] + np.uint64(int(max(0.0, category)))
            n_answers += category >= 0
        bend, peak = -0.5 * math.exp(-logvar) if logvar else -0.5, -np.inf
        first = last = block = int((mean - origin) / (step * WIDTH))
        while 0 <= block < len(tables):
            deviation = (lanes.positions() + float(block * WIDTH)) * step + (origin - mean)
            density = bend * deviation * deviation
            for answer in range(n_answers):
                density += lanes.load(tables, (block, entries[np.uint64(answer)], 0))
            lanes.store(log_density, block * WIDTH, density)
            peak = max(peak, lanes.largest(density))
            first, last = min(first, block), max(last, block)
            low, high = log_density[first * WIDTH], log_density[(last + 1) * WIDTH - 1]
            if not max(low, high) > peak + negligible:
                break
            block = first - 1 if low > high else last + 1
        else:
            continue
        mass = total = square = lanes.full(0.0)
        for node in range(first * WIDTH, (last + 1) * WIDTH, WIDTH):
            density = lanes.exp(lanes.load(log_density, node) - peak)
            deviation = (lanes.positions() + float(node)) * step + (origin - mean)
            mass += density
            total += density * deviation
            square += density * deviation * deviation
        shift = lanes.total(total) / lanes.total(mass)
        moments[0, person] = mean + shift
        moments[1, person] = lanes.total(square) / lanes.total(mass) - shift**2
        if shares.size:
            used = log_density[first * WIDTH : (last + 1) * WIDTH]
            invert(origin + first * WIDTH * step, step, used, peak, shares[person], room)
