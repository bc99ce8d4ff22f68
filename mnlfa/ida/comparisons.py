"""Fit sets of effects to a calibration sample, and test the steps between them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from mnlfa.arrays import FloatArray, IntArray
from mnlfa.estimation.evaluation import OBSERVED
from mnlfa.estimation.fitting import Estimator
from mnlfa.estimation.optimiser import Status
from mnlfa.estimation.quadrature import FINE
from mnlfa.estimation.specification import Specification
from mnlfa.ida.effects import Candidates, Effects
from mnlfa.modelling.hypotheses import Test, chi_square_test

_PARAMETERS_AT_ONCE = 400
# Far from the fit, observed information need not be definite. This floor, as a share of the
# complete-data information, sends such effects on to a likelihood-ratio test.
_LEAST_SHARE = 0.02


@dataclass(frozen=True)
class Trial:
    effects: Effects
    status: Status
    loglik: float
    coefficients: FloatArray

    @property
    def converged(self) -> bool:
        return self.status is Status.CONVERGED


class Tester:
    def __init__(self, candidates: Candidates) -> None:
        self._candidates, self._trials = candidates, dict[Effects, Trial]()

    def fit(self, effects: Effects, near: Trial | None = None) -> Trial:
        if effects not in self._trials:
            model = self._candidates.specification(effects)
            found = self._estimator().fit(model, near.coefficients if near else None)
            coefficients = model.coefficients(found.parameters, self._candidates.design.shape[1])
            self._trials[effects] = Trial(effects, found.status, found.loglik, coefficients)
        return self._trials[effects]

    def score_tests(self, trial: Trial, additions: Sequence[Effects]) -> list[Test | None]:
        """Test each addition without fitting it. One that is not identified gets None."""
        tests: list[Test | None] = []
        estimator, start = self._estimator(), 0
        while start < len(additions):
            stop, together = start, Effects()
            while stop < len(additions) and _size(together) < _PARAMETERS_AT_ONCE:
                stop, together = stop + 1, together | additions[stop]
            model = self._candidates.specification(trial.effects | together)
            point = estimator.problem(model).objective(
                model.parameters(trial.coefficients), OBSERVED, FINE
            )
            complete, observed = point.information
            fitted = np.setdiff1d(np.arange(model.slot.size), _positions(model, together))
            weights = np.linalg.solve(observed[np.ix_(fitted, fitted)], observed[fitted])
            efficient = observed - observed[fitted].T @ weights
            gradient = point.gradient - point.gradient[fitted] @ weights
            for addition in additions[start:stop]:
                block = np.ix_(*[own := _positions(model, addition)] * 2)
                ridge = 1e-10 * complete[block].trace() * np.eye(own.size)
                shares, axes = eigh(efficient[block], complete[block] + ridge, check_finite=False)
                statistic = ((gradient[own] @ axes) ** 2 / shares.clip(_LEAST_SHARE)).sum()
                is_suspect = abs(shares).min() < _LEAST_SHARE / 10
                is_lost = is_suspect and self._candidates.why_unidentified(trial.effects | addition)
                tests.append(None if is_lost else chi_square_test(statistic, own.size, "score"))
            start = stop
        return tests

    def _estimator(self) -> Estimator:
        """Make a new one each time, as it keeps the data arranged for every model it has seen."""
        responses, design = self._candidates.responses, self._candidates.design
        return Estimator(responses, design, np.zeros(design.shape[1] - 1))


def likelihood_ratio(small: Trial, large: Trial) -> Test:
    statistic = max(2 * (large.loglik - small.loglik), 0.0)
    return chi_square_test(statistic, _size(large.effects - small.effects), "likelihood ratio")


def _size(effects: Effects) -> int:
    return sum(len(effect.columns) for effect in effects)


def _positions(model: Specification, effects: Effects) -> IntArray:
    places = ((effect.slot % model.n_slots, c) for effect in effects for c in effect.columns)
    return np.array(sorted(model.position[place] for place in places), np.int64)
