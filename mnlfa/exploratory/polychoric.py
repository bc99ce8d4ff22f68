"""Two-step polychoric correlations, and how they vary together from sample to sample.

Each pair has the thresholds of the persons who answered both items. Thresholds from everyone would
not suit a pair that only one of several unlike studies asked.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, owens_t
from scipy.stats import norm

from mnlfa.arrays import BoolArray, FloatArray, IntArray

MAX_CATEGORIES, FEWEST_IN_A_PAIR = 10, 20
_FAR, _HIGHEST, _LEAST_PROBABILITY = 9.0, 0.999, 1e-14
_TOLERANCE, _MAX_STEP, _MAX_ITERATIONS = 1e-10, 0.4, 100
_VALUES_AT_ONCE = 5_000_000


@dataclass(frozen=True)
class Correlations:
    """Arrays by pair hold only the pairs that could be estimated."""

    n_persons: int
    n_together: IntArray  # (n_items, n_items)
    pairs: tuple[IntArray, IntArray]
    values: FloatArray
    errors: FloatArray
    null_errors: FloatArray  # if the items were independent
    is_smoothed: BoolArray  # an empty corner of the table would have made it 1 or -1
    categories: IntArray  # (n_persons, n_items), with -1 for no answer
    influence: FloatArray  # (n_pairs, category, category): what one person adds to the value

    @property
    def n_items(self) -> int:
        return len(self.n_together)

    def spread(self, by_pair: FloatArray, elsewhere: float = 0.0) -> FloatArray:
        """Lay values by pair out as a symmetric matrix."""
        matrix = np.full((self.n_items, self.n_items), elsewhere)
        matrix[self.pairs] = matrix[self.pairs[::-1]] = by_pair
        return matrix

    def matrix(self, fill: FloatArray | float = np.nan) -> FloatArray:
        """Return the correlations, with ``fill`` for pairs that have none."""
        matrix = self.spread(self.values, np.nan)
        np.fill_diagonal(matrix, 1)
        return np.where(np.isnan(matrix), fill, matrix)

    @cached_property
    def dependence(self) -> FloatArray:
        """(n_pairs, n_pairs): the correlations among the estimates."""
        size, (first, second) = self.values.size, self.pairs
        # Category -1 picks the added zeros.
        influence = np.pad(self.influence / self.errors[:, None, None], [(0, 0), (0, 1), (0, 1)])
        total, step = np.zeros((size, size)), max(_VALUES_AT_ONCE // size, 1000)
        for start in range(0, self.n_persons, step):
            answers = self.categories[start : start + step]
            by_person = influence[np.arange(size), answers[:, first], answers[:, second]]
            total += by_person.T @ by_person
        np.fill_diagonal(total, 1)  # a smoothed table has more variance than its persons show
        return total


def polychoric(responses: FloatArray) -> Correlations:
    """Correlate (n_persons, n_items) ordered answers, where NaN is no answer."""
    responses = responses[~np.isnan(responses).all(axis=1)]
    categories = np.column_stack([_categorise(answers) for answers in responses.T])
    n_items, size = categories.shape[1], max(categories.max(initial=0) + 1, 2)
    counts, step = np.zeros((n_items * size,) * 2), _VALUES_AT_ONCE // (n_items * size)
    for start in range(0, len(categories), step):
        chosen = categories[start : start + step, :, None] == np.arange(size)
        indicators = chosen.reshape(len(chosen), -1).astype(np.float32)
        counts += indicators.T @ indicators
    tables = counts.reshape(n_items, size, n_items, size).transpose(0, 2, 1, 3)
    n_together = tables.sum(axis=(2, 3)).astype(np.int64)
    varies = np.count_nonzero(tables.sum(axis=3), axis=2) > 1
    first, second = np.nonzero(np.triu(varies & varies.T & (n_together >= FEWEST_IN_A_PAIR), 1))
    tables, is_smoothed = _smooth(tables[first, second])

    cuts = _Cuts(*(_thresholds(tables.sum(axis=axis)) for axis in (2, 1)))
    values = _solve(tables, cuts)
    influence = _influence(tables, cuts, values)
    probability, slope = _cells(cuts, np.zeros(values.size))
    null_information = tables.sum(axis=(1, 2)) * (slope**2 / probability).sum(axis=(1, 2))
    return Correlations(
        n_persons=len(categories),
        n_together=n_together,
        pairs=(first, second),
        values=values,
        errors=np.sqrt((tables * influence**2).sum(axis=(1, 2))),
        null_errors=null_information**-0.5,
        is_smoothed=is_smoothed,
        categories=categories,
        influence=influence,
    )


class _Cuts(NamedTuple):
    """Each is (n_pairs, n_categories + 1), from far below to far above."""

    rows: FloatArray
    columns: FloatArray


def _categorise(answers: FloatArray) -> IntArray:
    """Number the answers from 0. Grouping many values leaves their latent correlation as it is."""
    given = answers[~np.isnan(answers)]
    tops = np.unique(given)
    if tops.size > MAX_CATEGORIES:
        shares = np.linspace(0, 1, MAX_CATEGORIES + 1)[1:]
        tops = np.unique([tops[0], *np.quantile(given, shares[1:], method="lower")])
        if (given == tops[0]).mean() < shares[0]:
            tops = np.unique(np.quantile(given, shares, method="lower"))
    return np.where(np.isnan(answers), -1, tops.searchsorted(answers))


def _smooth(tables: FloatArray) -> tuple[FloatArray, BoolArray]:
    """Move up to half a person into an empty corner, and keep the margins."""
    n = tables.sum(axis=(1, 2), keepdims=True)
    independent = tables.sum(axis=2, keepdims=True) * tables.sum(axis=1, keepdims=True) / n
    is_perfect = np.zeros(len(tables), bool)
    for turned in tables, tables[:, :, ::-1]:
        below_both = turned.cumsum(axis=1).cumsum(axis=2)[:, :-1, :-1]
        is_perfect |= ~(turned[:, 1:, 1:] * below_both).any(axis=(1, 2))
    expected = np.where(tables == 0, independent, 0).max(axis=(1, 2), keepdims=True, initial=1)
    share = is_perfect[:, None, None] * 0.5 / expected
    return tables + share * (independent - tables), is_perfect


def _thresholds(margins: FloatArray) -> FloatArray:
    below = np.pad(margins.cumsum(axis=1), [(0, 0), (1, 0)])
    cuts = ndtri(below / below[:, -1:]).clip(-_FAR, _FAR)
    return np.where(cuts == 0, 1e-12, cuts)  # Owen's formula divides by them


def _cells(cuts: _Cuts, correlation: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return each cell's probability, and its derivative by the correlation."""
    h, k, r = cuts.rows[:, :, None], cuts.columns[:, None, :], correlation[:, None, None]
    sd = np.sqrt(1 - r**2)
    # Owen's bivariate distribution function, less the parts that cancel within a cell.
    cumulative = -0.5 * (h * k < 0) - owens_t(h, (k - r * h) / (h * sd))
    cumulative -= owens_t(k, (h - r * k) / (k * sd))
    density = np.exp(-(h**2 - 2 * r * h * k + k**2) / (2 * sd**2)) / (2 * np.pi * sd)
    probability, slope = (np.diff(np.diff(f, axis=1), axis=2) for f in (cumulative, density))
    return probability.clip(_LEAST_PROBABILITY), slope


def _solve(tables: FloatArray, cuts: _Cuts) -> FloatArray:
    """Maximise every pair's likelihood by Fisher scoring, within a shrinking bracket."""
    values, active = np.zeros(len(tables)), np.arange(len(tables))
    low, high = values - _HIGHEST, values + _HIGHEST
    for _ in range(_MAX_ITERATIONS):
        now, counts = values[active], tables[active]
        probability, slope = _cells(_Cuts(cuts.rows[active], cuts.columns[active]), now)
        score = (counts * slope / probability).sum(axis=(1, 2))
        information = counts.sum(axis=(1, 2)) * (slope**2 / probability).sum(axis=(1, 2))
        low[active[score > 0]], high[active[score < 0]] = now[score > 0], now[score < 0]
        trial = now + (score / information.clip(_LEAST_PROBABILITY)).clip(-_MAX_STEP, _MAX_STEP)
        is_inside = (low[active] <= trial) & (trial <= high[active])
        values[active] = np.where(is_inside, trial, (low + high)[active] / 2)
        if not (active := active[abs(values[active] - now) > _TOLERANCE]).size:
            break
    return values


def _influence(tables: FloatArray, cuts: _Cuts, correlation: FloatArray) -> FloatArray:
    """Follow Muthén (1984): outer products of scores, allowing for the estimated thresholds."""
    probability, slope = _cells(cuts, correlation)
    score, r = slope / probability, correlation[:, None, None]
    weighted, n = tables * score / probability, tables.sum(axis=(1, 2))[:, None]

    def through(own: FloatArray, other: FloatArray, weighted: FloatArray) -> FloatArray:
        """Return how far a person in each category moves the total score by moving ``own``."""
        inner = own[:, 1:-1]
        given = norm.cdf(other[:, None, :], r * inner[:, :, None], np.sqrt(1 - r**2))
        by_threshold = (-np.diff(weighted, axis=1) * np.diff(given, axis=2)).sum(axis=2)
        is_below = np.arange(own.shape[1] - 1)[:, None] <= np.arange(inner.shape[1])
        moves = is_below - ndtr(inner)[:, None, :]
        return np.asarray((moves * by_threshold[:, None, :]).sum(axis=2) / n)

    by_row = through(cuts.rows, cuts.columns, weighted)[:, :, None]
    by_column = through(cuts.columns, cuts.rows, weighted.transpose(0, 2, 1))[:, None, :]
    information = (tables * score**2).sum(axis=(1, 2), keepdims=True)
    return np.asarray((score - by_row - by_column) / information)
