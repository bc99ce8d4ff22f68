"""Maximise a marginal likelihood, and say honestly how the search ended.

Observed information costs about ten gradients, so most steps are quasi-Newton (L-BFGS) steps.
They start from a bound on it, which makes the first an EM step. Observed information replaces
that when they slow down, and has the last word on convergence.

A step's length is its largest root mean square change in any slot, so the design's units and
correlations cannot matter.
"""

import math
from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from mnlfa.arrays import FloatArray
from mnlfa.estimation.evaluation import COMPLETE, GRADIENT, OBSERVED, Evaluation, Objective
from mnlfa.estimation.quadrature import FINE, MEDIUM, ROUGH
from mnlfa.estimation.quasi_newton import cholesky, new_memory, propose_step

MAX_ITERATIONS = 300
# Converged means that one more Newton step would be shorter than the first of these, and would
# have a decrement (twice its gain in log-likelihood) under the second.
STEP_TOLERANCE = 1e-4
DECREMENT_TOLERANCE = 1e-5
# Observed information must keep at least this share of complete-data information in every
# direction. Anything less is within the quadrature's error of nothing.
MIN_INFORMATION_SHARE = 1e-4
_PRECISE = 20.0

# From this close, two Newton steps usually reach the tolerances.
_NEAR = 0.014
# Three times the medium rule's largest error in the share of information, in the 2018 study.
_MEDIUM_SHARE_ERROR = 0.01
_MAX_MARGIN = 0.15
_STEPS_PER_INFORMATION = 22
_POLISHING_STEPS = 4
_MAX_RIDGE = 10.0
_MAX_STEP = 1.0
_MAX_HALVINGS = 12
# The nodes move with the parameters, so the log-likelihood wobbles by up to this share of itself.
_WOBBLE = 1e-8
_ROUGH_WOBBLE = 1e-5
# A step that gains less than this, and is still long, is on a slope that flattens without end.
_FLAT = 1e-4
_LONG_STEP = 0.3
# The share of a parameter's information that rounding alone can leave when columns are collinear.
_COLLINEAR = 1e-11
_NO_INFORMATION = 0.01


class Status(StrEnum):
    """How a fit ended. Only ``CONVERGED`` is usable."""

    CONVERGED = "converged"
    BOUNDARY = "boundary"  # an estimate runs off without bound
    SINGULAR = "singular"  # the data do not identify some combination of parameters
    ITERATION_LIMIT = "iteration_limit"
    STALLED = "stalled"  # no step improves the likelihood, although the gradient is not zero


class Optimum(NamedTuple):
    """Where the search ended."""

    parameters: FloatArray
    evaluation: Evaluation
    status: Status
    iterations: int


def maximise(
    objective: Objective,
    start: FloatArray,
    metric: FloatArray,
    extremity: Callable[[FloatArray], float],
    precision: Callable[[FloatArray, Evaluation], float] | None = None,
    *,
    is_a_start: bool = False,
) -> Optimum:
    """Maximise ``objective(parameters, depth, rule)``.

    ``extremity(parameters)`` passes 1 where an estimate has run off. Beyond half of that, the
    likelihood is so flat that any failure is put down to the same cause.

    ``precision`` gives eta's variance over a typical posterior's, for tests in which that can be
    large. A search that ``is_a_start`` for another ends once it is near, and proves nothing.
    """
    search = _Search(objective, start, metric)
    if not start.size or math.isnan(search.point.loglik):
        point = objective(start, GRADIENT, FINE)
        return Optimum(
            start, point, Status.BOUNDARY if math.isnan(point.loglik) else Status.CONVERGED, 0
        )
    complete = search.point.information[0]
    factor, status = cholesky(complete), None
    if factor is None or _is_rounding(factor, complete.diagonal()):
        status = Status.SINGULAR
    else:
        search.restart(factor, ROUGH)
    while status is None:
        search.approach()
        if is_a_start and extremity(search.parameters) < 0.5:
            return Optimum(search.parameters, search.point, Status.CONVERGED, search.iterations)
        # Only the prior sets the scale, so precise answers leave it a small share in any case.
        ratio = precision(search.parameters, search.point) if precision else 1.0
        least_share = MIN_INFORMATION_SHARE * _PRECISE / max(ratio, _PRECISE)
        status = (
            Status.BOUNDARY
            if extremity(search.parameters) > 1
            else _take_stock(search, least_share)
        )
        if status is None and search.iterations >= MAX_ITERATIONS:
            status = Status.ITERATION_LIMIT
    if status is not Status.CONVERGED:
        search.point = objective(search.parameters, GRADIENT, FINE)
        if extremity(search.parameters) > 0.5:
            status = Status.BOUNDARY
    return Optimum(search.parameters, search.point, status, search.iterations)


def _take_stock(search: "_Search", least_share: float) -> Status | None:
    """Restart from observed information, and return a status if the search is over."""
    # Most fits are so clearly definite that a cheaper rule can show it. The rest come back here.
    rule = MEDIUM if search.rule == ROUGH else FINE
    search.point = search.objective(search.parameters, OBSERVED, rule)
    if math.isnan(search.point.loglik):
        return Status.BOUNDARY
    complete, observed = search.point.information

    def keeps_share(share: float) -> bool:
        return cholesky(observed - share * complete) is not None

    factor = cholesky(observed) if rule == MEDIUM or keeps_share(least_share) else None
    is_definite, ridge = factor is not None, 2 * least_share
    while factor is None:
        if ridge > _MAX_RIDGE:
            return Status.BOUNDARY  # an item curve has become a step or a constant
        factor, ridge = cholesky(observed + ridge * complete), 4 * ridge
    search.restart(factor, rule)

    # In a rare group an estimate can run off by short steps, until its gradient rounds to 0.
    if is_definite and _is_rounding(factor, complete.diagonal() + search.metric[:, 0]):
        return Status.BOUNDARY
    if rule == FINE and is_definite and search.is_settled():
        return Status.CONVERGED
    if rule == FINE and not is_definite and search.decrement < DECREMENT_TOLERANCE:
        # Where a curve has flattened out, even complete data would say nothing about it.
        pivots = cholesky(complete)
        is_flat = (
            pivots is None or (pivots.diagonal() ** 2 < _NO_INFORMATION * search.metric[:, 0]).any()
        )
        return Status.BOUNDARY if is_flat else Status.SINGULAR
    if rule == FINE and is_definite and search.decrement < _FLAT and search.length > _LONG_STEP:
        return Status.BOUNDARY
    # Information changes about as fast as the parameters, so this margin shows that it is still
    # definite at the end of the step.
    margin = search.length + (least_share if rule == FINE else _MEDIUM_SHARE_ERROR)
    if not search.step():
        return Status.STALLED if rule == FINE else None
    if margin < _MAX_MARGIN and search.polish() and keeps_share(margin):
        return Status.CONVERGED
    return None


def _is_rounding(factor: FloatArray, sizes: FloatArray) -> bool:
    """Say whether the others leave some parameter no information, against these sizes."""
    return bool((factor.diagonal() ** 2 < _COLLINEAR * sizes).any())


class _Search:
    """The current point, and the curvature learnt since the last restart."""

    def __init__(self, objective: Objective, start: FloatArray, metric: FloatArray) -> None:
        self.objective, self.metric = objective, metric
        self.parameters = start
        self.point = objective(start, COMPLETE, ROUGH)
        self.iterations = 0
        self._direction = np.empty(start.size)
        self._memory = new_memory(1 + _POLISHING_STEPS + _STEPS_PER_INFORMATION, start.size)

    def restart(self, factor: FloatArray, rule: int) -> None:
        """Forget past steps, and take curvature from a Cholesky factor found with ``rule``."""
        self._factor, self.rule, self._n_steps = factor, rule, 0
        self._aim(0.0)

    def approach(self) -> None:
        """Take steps until the next is short or gains nothing, or curvature is due a refresh."""
        for _ in range(_STEPS_PER_INFORMATION):
            if self.length < _NEAR or self.decrement < _FLAT or not self.step():
                break

    def polish(self) -> bool:
        """Take the last few steps. Return whether they reached the tolerances."""
        for _ in range(_POLISHING_STEPS):
            if self.is_settled() or not self.step():
                break
        return self.is_settled()

    def step(self) -> bool:
        """Move along the direction as far as helps. Return whether any distance did."""
        self.iterations += 1
        size = _MAX_STEP / max(self.length, _MAX_STEP)
        rule = ROUGH if self.rule == ROUGH else FINE
        for _ in range(_MAX_HALVINGS):
            trial = self.parameters + (self._direction if size == 1.0 else size * self._direction)
            point = self.objective(trial, GRADIENT, rule)
            if point.loglik >= self.point.loglik or point.loglik >= self._floor():
                self.parameters, self.point = trial, point
                # Gradients from different rules must not be subtracted.
                self._n_steps, self.rule = self._n_steps + 1 if rule == self.rule else 0, rule
                self._aim(size)
                return True
            size /= 2
        return False

    def _floor(self) -> float:
        # With continuous items, the log-likelihood can be of either sign or near 0.
        magnitude = max(abs(self.point.loglik), 2 * self.point.moments.shape[1])
        return self.point.loglik - magnitude * (_WOBBLE if self.rule == FINE else _ROUGH_WOBBLE)

    def is_settled(self) -> bool:
        return self.length < STEP_TOLERANCE and self.decrement < DECREMENT_TOLERANCE

    def _aim(self, last_size: float) -> None:
        gradient, rescale = self.point.gradient, self.rule == ROUGH
        self.length, self.decrement = propose_step(
            self._factor,
            self._memory,
            self._n_steps,
            last_size,
            gradient,
            rescale,
            self._direction,
            self.metric,
        )
