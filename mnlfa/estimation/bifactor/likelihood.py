"""The bifactor model's marginal likelihood, and posteriors of the primary dimension."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mnlfa.arrays import FloatArray, IntArray
from mnlfa.estimation.bifactor.curves import N_KINDS
from mnlfa.estimation.bifactor.derivatives import Scores, add_between, add_unit_derivatives
from mnlfa.estimation.bifactor.grid import Nodes, lay_nodes, log_prior
from mnlfa.estimation.bifactor.integrals import integrate_units, new_tables
from mnlfa.estimation.bifactor.units import NONE, Part, arrange
from mnlfa.estimation.evaluation import GRADIENT, OBSERVED, Evaluation
from mnlfa.estimation.lanes import WIDTH
from mnlfa.estimation.quadrature import FINE, RULES
from mnlfa.estimation.quantiles import quantiles

_EDGE_MASS = 30  # times a rule's negligible density: more than this at the ends widens the nodes


class _Posterior(NamedTuple):
    part: Part
    nodes: Nodes
    loglik: FloatArray  # (n_rows,)
    log_density: FloatArray  # (n_rows, n_nodes), over its peak
    probability: FloatArray
    persons: FloatArray  # (n_units, n_nodes)

    @property
    def moments(self) -> tuple[FloatArray, FloatArray]:
        mean = self.probability @ self.nodes.primary
        return mean, self.probability @ self.nodes.primary**2 - mean**2


class Likelihood:
    """``items`` is an ``item_table``. A row that cannot be integrated makes its results NaN."""

    def __init__(self, items: IntArray, responses: FloatArray) -> None:
        self._items = items
        self._parts, self._frequency, self.row = arrange(items, responses)
        self._margins = np.zeros((len(self._parts), 2))

    def __call__(
        self, parameters: FloatArray, depth: int = GRADIENT, rule: int = FINE
    ) -> Evaluation:
        return self._evaluate(parameters, depth, rule, np.empty((0, 0)))

    def row_gradients(self, parameters: FloatArray) -> FloatArray:
        """Return (n_parameters, n_rows): the gradient of one person in each row."""
        gradients = np.zeros((self._frequency.size, parameters.size))
        self._evaluate(parameters, GRADIENT, FINE, gradients)
        return gradients.T

    def scores(self, parameters: FloatArray, shares: FloatArray | None = None) -> FloatArray:
        """Return (2, n_persons) posterior means and variances. ``shares`` become quantiles."""
        moments = np.full((2, self._frequency.size), np.nan)
        for found in self._posteriors(parameters, FINE):
            moments[:, found.part.rows] = found.moments
            if shares is not None:
                rows = self.row - found.part.rows.start
                quantiles(found.nodes.primary, found.log_density, rows, shares)
        return moments[:, self.row]

    def _evaluate(
        self, parameters: FloatArray, depth: int, rule: int, gradients: FloatArray
    ) -> Evaluation:
        size, negligible = parameters.size, RULES[rule].negligible_density / 100
        gradient, information = np.zeros(size), np.zeros((depth, size, size))
        loglik, moments = np.full(self._frequency.size, np.nan), np.empty((2, self._frequency.size))
        missing = information[1] if depth == OBSERVED else np.empty((0, 0))
        for found in self._posteriors(parameters, rule):
            (rows, units, membership, _), nodes = found.part, found.nodes
            loglik[rows], moments[:, rows] = found.loglik, found.moments
            scores = tuple(_room(found, missing, is_wanted=bool(missing.size or gradients.size)))
            common = self._items, parameters, tuple(units), tuple(nodes), new_tables(units, nodes)
            add_unit_derivatives(*common, found.persons, negligible, gradient, information, scores)
            if missing.size or gradients.size:
                starts, own = (
                    membership.indptr.astype(np.int64),
                    membership.indices.astype(np.int64),
                )
                by_row = found.probability, self._frequency[rows], 2 * negligible
                add_between(starts, own, units.answer_starts, *by_row, scores, gradients[rows])
        if missing.size:
            missing += missing.T - np.diag(missing.diagonal())
            np.subtract(information[0], missing, out=missing)
        return Evaluation(float(loglik @ self._frequency), gradient, information, moments)

    def _posteriors(self, parameters: FloatArray, rule: int) -> Iterator[_Posterior]:
        limit = _EDGE_MASS * RULES[rule].negligible_density
        for part, kept in zip(self._parts, self._margins, strict=True):
            margins = kept.copy()
            while nodes := lay_nodes(RULES[rule], self._items, parameters, part, margins):
                units = part.units
                integrals = np.empty((2, units.answer_starts.size - 1, nodes.primary.size))
                arrays = tuple(units), tuple(nodes), new_tables(units, nodes)
                integrate_units(self._items, parameters, *arrays, integrals)
                density = part.membership @ integrals[0] + log_prior(nodes.primary)
                if not np.isfinite(peak := density.max(axis=1, keepdims=True)).all():
                    return  # thresholds are out of order
                density -= peak
                probability = np.exp(density.clip(-700))
                probability /= (mass := probability.sum(axis=1, keepdims=True))
                persons = part.members @ (probability * self._frequency[part.rows, None])
                at_ends = probability[:, [0, -1]], np.einsum("uq,uq->u", persons, integrals[1])
                if not any(is_cut := [found.max(initial=0) > limit for found in at_ends]):
                    kept[:] = margins
                    loglik = (peak + np.log(mass)).ravel()
                    yield _Posterior(part, nodes, loglik, density, probability, persons)
                    break
                margins += is_cut * (1 + margins / 2)


def _room(found: _Posterior, missing: FloatArray, *, is_wanted: bool) -> Scores:
    units, nodes = found.part.units, found.nodes
    n_answers = units.answers.size * is_wanted
    longest = (found.part.membership @ np.diff(units.answer_starts)).max() if is_wanted else 0
    width = N_KINDS * int(longest) + 2 * WIDTH + 1
    return Scores(
        np.empty((nodes.primary.size, n_answers, N_KINDS)),
        np.full((n_answers, N_KINDS), NONE),
        np.zeros((max(nodes.primary.size, nodes.specific.shape[1]) + 2, width)),
        np.empty(width, np.int64),
        missing,
    )
