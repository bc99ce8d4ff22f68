"""With the items frozen, fit eta's mean and variance to other variables.

Both get a free constant. Holding them at 0 and 1 instead would shrink the scale with every
predictor added. An outcome enters by its own regression on eta, which makes it one more normal
prior, so the items' likelihood needs to know nothing of it.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag, qr

from mnlfa.arrays import BoolArray, FloatArray
from mnlfa.estimation.evaluation import GRADIENT, OBSERVED, Evaluation
from mnlfa.estimation.extremes import MAX_LOGVAR
from mnlfa.estimation.optimiser import Status, maximise
from mnlfa.two_step.equation import Equation
from mnlfa.two_step.measurement import Measurement, Prior, Shape

_DISTINCT = 1e-9  # of a column's length


class Scores(NamedTuple):
    """Each person's complete-data score is mean + by_d d + by_square (d ** 2 - its mean)."""

    mean: FloatArray  # (n_persons, n_parameters), like the next two
    by_d: FloatArray
    by_square: FloatArray
    complete: FloatArray  # information, in expectation
    surplus: FloatArray  # what the observed second derivatives add to that

    def observed(self, variance: FloatArray, third: FloatArray, fourth: FloatArray) -> FloatArray:
        with_d = self.by_d * variance[:, None] + self.by_square * third[:, None]
        with_square = self.by_d * third[:, None] + self.by_square * fourth[:, None]
        return self.complete + self.surplus - self.by_d.T @ with_d - self.by_square.T @ with_square


class Conditioning:
    """``predictors`` join those of the fit's own mean, and ``moderators`` those of its variance.

    ``equation`` is given only to condition on its outcome.
    """

    def __init__(
        self,
        measurement: Measurement,
        predictors: FloatArray,
        moderators: FloatArray,
        equation: Equation | None = None,
    ) -> None:
        self.measurement, model, design = measurement, measurement.model, measurement.design
        self._means = _basis(design[:, [0, *model.mean]], predictors)
        sd = np.exp(measurement.prior.logvar / 2)[:, None]
        if np.ptp(sd) > 0:
            # A new predictor's effect on eta may well be in units of eta's own SD.
            known = _basis(design[:, [0, *model.columns_used]])
            new = predictors[:, _is_outside(known, predictors)]
            self._means = _basis(self._means, (new - new.mean(axis=0)) * sd)
        self._logvars = _basis(design[:, [0, *model.variance]], moderators)
        # Eta may be in an item's own units, and the optimiser wants steps of about 1.
        self._unit = math.exp(measurement.prior.logvar.mean() / 2)
        self._means *= self._unit
        self._equation = equation and _standardised(equation, self._unit)
        self._bounds = np.cumsum([self._means.shape[1], self._logvars.shape[1]])

        measurement.forget()
        start = self._start()
        optimum = maximise(
            self._objective,
            start,
            np.tile([1.0, np.nan], (start.size, 1)),
            lambda parameters: abs(parameters - start).max() / MAX_LOGVAR,
        )
        self.status, self.parameters = optimum.status, optimum.parameters
        self.eap, self.variance = optimum.evaluation.moments

    def prior(self, parameters: FloatArray) -> Prior:
        """Return eta's distribution given all but the answers."""
        return self._prior_and_loglik(parameters)[0]

    @cached_property
    def linearised(self) -> "Linearised":
        prior, scores = (
            self.prior(self.parameters),
            self._scores(self.parameters, self.eap, self.variance),
        )
        shape = self.measurement.shape(prior, self.eap, self.variance)
        inverse = np.linalg.inv(scores.observed(self.variance, *shape[:2]))
        cross = scores.by_d.T @ shape.d_with_items + scores.by_square.T @ shape.square_with_items
        moves = (
            scores.by_d * self.variance[:, None] + scores.by_square * shape.d_with_square[:, None]
        )
        return Linearised(scores.mean @ inverse, inverse @ cross, moves, shape)

    @cached_property
    def eap_noise(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The EAPs' derivatives by all parameters, their covariance, and each EAP's variance."""
        step = self.linearised
        slopes = np.hstack([step.shape.d_with_items, step.moves_eap])
        covariance = self.measurement.joint_covariance(step.own, step.by_items)
        return slopes, covariance, np.einsum("jp,jp->j", slopes @ covariance, slopes)

    @property
    def converged(self) -> bool:
        return self.status is Status.CONVERGED

    def _start(self) -> FloatArray:
        own, n_persons = self.measurement.prior, len(self._means)
        start = [
            own.mean @ self._means / (n_persons * self._unit**2),
            own.logvar @ self._logvars / n_persons,
        ]
        if self._equation:
            found = self._equation.least_squares(self.measurement.near)
            start += [found.estimates, np.log([found.residuals.var()])]
        return np.concatenate(start)

    def _prior_and_loglik(self, parameters: FloatArray) -> tuple[Prior, float]:
        on_mean, on_logvar, rest = np.split(parameters, self._bounds)
        mean, logvar = self._means @ on_mean, self._logvars @ on_logvar
        if not self._equation:
            return Prior(mean, logvar), 0.0
        variance, noise = np.exp(logvar), math.exp(rest[-1])
        slope, gap = _slope_and_residual(self._equation, rest[:-1], mean)
        total = noise + slope**2 * variance
        prior = Prior(mean + slope * variance * gap / total, logvar + np.log(noise / total))
        return prior, -0.5 * float(np.log(total).sum() + (gap**2 / total).sum())

    def _objective(self, parameters: FloatArray, depth: int, rule: int) -> Evaluation:
        prior, of_outcome = self._prior_and_loglik(parameters)
        loglik, moments = self.measurement.moments(prior, rule)
        eap, variance = moments
        if depth == GRADIENT:
            gradient, information = self._gradient(parameters, eap, variance), []
        else:
            scores = self._scores(parameters, eap, variance)
            gradient, information = scores.mean.sum(axis=0), [scores.complete]
            if depth == OBSERVED:  # as if each posterior were normal, which is enough to steer by
                information.append(scores.observed(variance, 0 * variance, 2 * variance**2))
        return Evaluation(loglik + of_outcome, gradient, np.array(information), moments)

    def _gradient(
        self, parameters: FloatArray, eap: FloatArray, variance: FloatArray
    ) -> FloatArray:
        on_mean, on_logvar, rest = np.split(parameters, self._bounds)
        gap, precision = eap - self._means @ on_mean, np.exp(-(self._logvars @ on_logvar))
        parts = [
            (gap * precision) @ self._means,
            ((gap**2 + variance) * precision - 1) @ self._logvars / 2,
        ]
        if equation := self._equation:
            (slope, residual), noise = (
                _slope_and_residual(equation, rest[:-1], eap),
                math.exp(rest[-1]),
            )
            with_score = (eap * residual - slope * variance) @ equation.columns
            parts.append(
                np.where(equation.has_score, with_score, residual @ equation.columns) / noise
            )
            parts.append(np.array([((residual**2 + slope**2 * variance) / noise - 1).sum() / 2]))
        return np.concatenate(parts)

    def _scores(self, parameters: FloatArray, eap: FloatArray, variance: FloatArray) -> Scores:
        on_mean, on_logvar, rest = np.split(parameters, self._bounds)
        m, v, variance = self._means, self._logvars, variance[:, None]
        gap, precision = (eap - m @ on_mean)[:, None], np.exp(-(v @ on_logvar))[:, None]
        excess = ((gap**2 + variance) * precision - 1) / 2
        blocks = [
            (m * (gap * precision), m * precision, 0 * m, m.T @ (m * precision)),
            (v * excess, v * (gap * precision), v * (precision / 2), v.T @ v / 2),
        ]
        if equation := self._equation:
            slope, residual = (a[:, None] for a in _slope_and_residual(equation, rest[:-1], eap))
            z, by_score = equation.predictors(eap), equation.columns * equation.has_score
            noise, square = math.exp(rest[-1]), residual**2 + slope**2 * variance
            complete = (z.T @ z + by_score.T @ (by_score * variance)) / noise
            mean, linear = (
                z * residual - by_score * slope * variance,
                by_score * residual - z * slope,
            )
            blocks.append((mean / noise, linear / noise, -by_score * slope / noise, complete))
            of_noise = (square / noise - 1) / 2, -residual * slope / noise, slope**2 / (2 * noise)
            blocks.append((*of_noise, np.array([[eap.size / 2]])))
        means, by_d, by_square, completes = zip(*blocks, strict=True)
        surplus, (a, b) = np.zeros((parameters.size,) * 2), self._bounds
        surplus[:a, a:b], surplus[a:b, a:b] = m.T @ by_d[1], v.T @ means[1]
        surplus[a:b, :a] = surplus[:a, a:b].T
        return Scores(
            np.hstack(means), np.hstack(by_d), np.hstack(by_square), block_diag(*completes), surplus
        )


class Linearised(NamedTuple):
    own: FloatArray  # (n_persons, n_parameters): each person's influence, with the items known
    by_items: FloatArray  # (n_parameters, n_item_parameters)
    moves_eap: FloatArray  # (n_persons, n_parameters)
    shape: Shape


def _slope_and_residual(
    equation: Equation, coefficients: FloatArray, eta: FloatArray
) -> tuple[FloatArray, FloatArray]:
    assert equation.outcome is not None
    slope = equation.columns @ (coefficients * equation.has_score)
    rest = equation.columns @ (coefficients * ~equation.has_score)
    return slope, equation.outcome - rest - slope * eta


def _standardised(equation: Equation, unit: float) -> Equation:
    """Return the same regression in units that suit the optimiser."""
    assert equation.outcome is not None
    plain, slopes = (
        _basis(equation.columns[:, equation.has_score == kind]) for kind in (False, True)
    )
    outcome = (equation.outcome - equation.outcome.mean()) / equation.outcome.std()
    has_score = np.arange(plain.shape[1] + slopes.shape[1]) >= plain.shape[1]
    return Equation(outcome, np.hstack([plain, slopes / unit]), has_score)


def _basis(*blocks: FloatArray) -> FloatArray:
    """Return uncorrelated columns with a mean square of 1, which span the given ones."""
    columns = np.hstack(blocks)
    columns = columns / np.linalg.norm(columns, axis=0).clip(1e-300)
    basis, triangle, _ = qr(columns, mode="economic", pivoting=True, check_finite=False)
    return np.asarray(basis[:, abs(triangle.diagonal()) > _DISTINCT] * math.sqrt(len(basis)))


def _is_outside(basis: FloatArray, columns: FloatArray) -> BoolArray:
    left = columns - basis @ (basis.T @ columns) / len(basis)
    return np.asarray(np.linalg.norm(left, axis=0) > _DISTINCT * np.linalg.norm(columns, axis=0))
