"""Fit MNLFA models to one data set, and score its persons."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from mnlfa.arrays import FloatArray
from mnlfa.estimation.bifactor.signs import oriented, with_subdomains
from mnlfa.estimation.constrained_start import nearest_free, on_own_scale
from mnlfa.estimation.evaluation import OBSERVED, Evaluation
from mnlfa.estimation.extremes import overview
from mnlfa.estimation.optimiser import Optimum, Status, maximise
from mnlfa.estimation.problem import Data, Problem
from mnlfa.estimation.quadrature import FINE
from mnlfa.estimation.specification import LOGVAR, MEAN, Specification


@dataclass(frozen=True)
class Fit:
    """A fitted model. Unless it converged, the numbers only show where the search stopped."""

    status: Status
    loglik: float
    iterations: int
    parameters: FloatArray  # in the order of the specification
    marginal_mean: float  # of eta over the whole sample, as the model implies
    marginal_variance: float
    eap: FloatArray  # (n_persons,): the posterior mean of eta
    eap_sd: FloatArray  # (n_persons,)

    def reversed(self, specification: Specification) -> "Fit":
        """Return the same fit with eta pointing the other way."""
        parameters = np.where(specification.changes_sign, -self.parameters, self.parameters)
        return replace(
            self, parameters=parameters, marginal_mean=-self.marginal_mean, eap=-self.eap
        )


class Estimator:
    """Fits models to one data set, sharing the work that they have in common.

    A model starts from the fit of a simpler one, and that from the data alone. A fit is therefore
    the same whichever other models were asked for.
    """

    def __init__(
        self, responses: NDArray[np.generic], design: FloatArray, anchor: FloatArray | None = None
    ) -> None:
        """Take (n_persons, n_items) answers, and a design whose column 0 is all ones.

        Categories count from 0, and NaN is a missing answer.

        Eta has mean 0 and variance 1 where the other columns have the values in ``anchor``. By
        default ``choose_anchor`` picks one for each.
        """
        _check_data(responses, design)
        self._n_items = responses.shape[1]
        if anchor is None:
            anchor = np.array([choose_anchor(column) for column in design.T[1:]])
        self.anchor, self._origin = anchor, np.concatenate([[0.0], anchor])
        self._is_moved = bool(anchor.any())
        design = np.ascontiguousarray(design - self._origin if self._is_moved else design, float)
        self.data, self._mean_products = Data(responses, design), design.T @ design / len(design)
        self._problems: dict[Specification, Problem] = {}
        self._optima: dict[tuple[Specification, bool], Optimum] = {}

    def fit(self, specification: Specification, near: FloatArray | None = None) -> Fit:
        """Fit a model by marginal maximum likelihood.

        ``near`` has the coefficients of a similar model to start from, at the anchor.
        """
        self._check_fits_data(specification)
        optimum, problem = self._maximise(specification, near), self.problem(specification)
        parameters = optimum.parameters
        if self._is_moved:  # give items' constants for the design as it came
            coefficients = specification.coefficients(parameters, self._origin.size)
            coefficients[0] -= self._origin @ coefficients
            parameters = specification.parameters(coefficients)
        eap, variance = optimum.evaluation.moments.take(problem.row, axis=1)
        mean_loading, _, mean, marginal_variance = overview(
            specification, problem, optimum.parameters
        )
        fit = Fit(
            status=optimum.status,
            loglik=optimum.evaluation.loglik,
            iterations=optimum.iterations,
            parameters=parameters,
            marginal_mean=mean,
            marginal_variance=marginal_variance,
            eap=eap,
            eap_sd=np.sqrt(variance),
        )
        is_reversed = mean_loading < 0 and specification.can_be_reversed
        fit = fit.reversed(specification) if is_reversed else fit
        if specification.groups:
            return replace(fit, parameters=oriented(specification, fit.parameters))
        return fit

    def problem(self, specification: Specification) -> Problem:
        if specification not in self._problems:
            self._problems[specification] = self.data.problem(specification)
        return self._problems[specification]

    def information(self, specification: Specification, parameters: FloatArray) -> FloatArray:
        """Return the observed information about the free parameters. The anchor must be 0."""
        objective, free = self.problem(specification).objective, specification.free
        own = free.leaders if free else slice(None)
        # A search may have ended by computing it, before any factor was turned round.
        if (optimum := self._optima.get((specification, False))) and (
            len(known := optimum.evaluation.information) == OBSERVED
            and np.array_equal(abs(parameters), abs(optimum.parameters))
        ):
            signs = np.where(parameters == optimum.parameters, 1.0, -1.0)[own]
            return np.asarray(known[1] * signs * signs[:, None])
        objective = free.restrict(objective) if free else objective
        return np.asarray(objective(parameters[own], OBSERVED, FINE).information[1])

    def metric(self, specification: Specification) -> FloatArray:
        """Return what measures the length of a step in the free parameters."""
        metric, free = specification.metric(self._mean_products), specification.free
        if specification.constraints or not specification.is_categorical:
            units = self.data.units(specification).copy()
            sd = 1 if specification.groups else np.exp(self._first_guess(specification)[LOGVAR] / 2)
            units[specification.loadings] /= sd
            units[MEAN] = sd
            metric /= units[specification.slot[free.leaders if free else slice(None)], None] ** 2
        return metric

    def _maximise(
        self,
        specification: Specification,
        near: FloatArray | None = None,
        *,
        is_a_start: bool = False,
    ) -> Optimum:
        if (key := (specification, is_a_start)) not in self._optima:
            problem, free = self.problem(specification), specification.free
            start = specification.parameters(self._start(specification) if near is None else near)

            def expand(parameters: FloatArray) -> FloatArray:
                return free.expand(parameters) if free else parameters

            def precision(parameters: FloatArray, point: Evaluation) -> float:
                variance = overview(specification, problem, expand(parameters)).marginal_variance
                return variance / float(np.median(point.moments[1]))

            optimum = maximise(
                free.restrict(problem.objective) if free else problem.objective,
                nearest_free(specification, start) if free else start,
                self.metric(specification),
                lambda parameters: overview(specification, problem, expand(parameters)).extremity,
                None if problem.is_shortcut else precision,
                is_a_start=is_a_start,
            )
            self._optima[key] = optimum._replace(parameters=expand(optimum.parameters))
        return self._optima[key]

    def _start(self, specification: Specification) -> FloatArray:
        """Return starting coefficients: those of the nearest simpler model that converged."""
        simpler = specification.simpler
        if simpler is None:
            start = np.zeros((self._origin.size, specification.n_slots))
            start[0] = self._first_guess(specification)
            return start
        if specification.groups:
            found = self._maximise(simpler)
            near = simpler.coefficients(found.parameters, 1)
            is_usable = found.status is Status.CONVERGED
            return with_subdomains(specification, near if is_usable else self._start(simpler))
        # The shortcut's fits are cheap, and a study wants each of them in full anyway.
        optimum = self._maximise(simpler, is_a_start=not self.problem(simpler).is_shortcut)
        if optimum.status is not Status.CONVERGED:
            return self._start(simpler)
        return simpler.coefficients(optimum.parameters, self._origin.size)

    def _first_guess(self, specification: Specification) -> FloatArray:
        slots = self.data.first_guess(specification)
        if not specification.constraints:
            return slots
        return on_own_scale(specification, slots, self.data.units(specification))

    def _check_fits_data(self, specification: Specification) -> None:
        n_items, n_columns = self._n_items, self._origin.size
        if specification.n_items != n_items:
            raise ValueError(f"The model has {specification.n_items} items, the data {n_items}.")
        if self._is_moved and (specification.extra_dif or specification.constraints):
            raise ValueError("For this model, subtract the anchor from the design, and give zeros.")
        for column in specification.columns_used:
            if not 0 <= column < n_columns:
                raise ValueError(f"The model uses column {column} of a design with {n_columns}.")


def choose_anchor(values: FloatArray, weights: FloatArray | None = None) -> float:
    """Return 0 if it is within a covariate's range, and else the covariate's mean.

    A scale that is set far from the data, as at age 0, rests on extrapolation.
    """
    return 0.0 if values.min() <= 0 <= values.max() else float(np.average(values, weights=weights))


def _check_data(responses: NDArray[np.generic], design: FloatArray) -> None:
    if (
        responses.ndim != 2
        or design.ndim != 2
        or len(responses) != len(design)
        or not responses.size
    ):
        raise ValueError(
            f"Responses have shape {responses.shape} and the design {design.shape}. "
            "Give two matrices with one row per person."
        )
    if not np.isfinite(design).all() or not (design[:, 0] == 1).all():
        raise ValueError("The design must be finite, with ones in its first column.")
