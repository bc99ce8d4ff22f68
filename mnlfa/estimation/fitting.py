"""Fit MNLFA models to one data set, and score its persons."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from mnlfa.arrays import ByteArray, FloatArray
from mnlfa.compiled import kernel
from mnlfa.estimation import binary
from mnlfa.estimation.likelihood import evaluate
from mnlfa.estimation.optimiser import Optimum, Status, maximise
from mnlfa.estimation.pooling import Pooled, pool
from mnlfa.estimation.specification import (
    INTERCEPTS,
    LOADINGS,
    LOGVAR,
    MEAN,
    Columns,
    Indices,
    Specification,
)

# A loading this steep, in logits per typical SD of eta, is a standardised loading of .996: the
# item has become a step function, and the likelihood no longer tells one slope from another.
MAX_LOADING = 20.0
# A variance this far from the typical one, on the log scale, has gone to zero or to infinity.
MAX_LOGVAR = 12.0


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


class Estimator:
    """Fits models to one data set, sharing the work that they have in common.

    A model starts from the fit of a simpler one, and that from the data alone. A fit is therefore
    the same whichever other models were asked for.
    """

    def __init__(
        self, responses: ByteArray, design: FloatArray, anchor: FloatArray | None = None
    ) -> None:
        """Take (n_persons, n_items) answers of 0 or 1, and a design whose column 0 is all ones.

        Eta has mean 0 and variance 1 where the other columns have the values in ``anchor``. By
        default ``choose_anchor`` picks one for each.
        """
        _check_data(responses, design)
        self._responses = np.ascontiguousarray(responses, dtype=np.uint8)
        if anchor is None:
            anchor = np.array([choose_anchor(column) for column in design.T[1:]])
        self.anchor, self._origin = anchor, np.concatenate([[0.0], anchor])
        self._is_moved = bool(anchor.any())
        self._design = np.ascontiguousarray(
            design - self._origin if self._is_moved else design, dtype=float
        )
        self._mean_products = self._design.T @ self._design / len(design)
        self._pooled: dict[Columns, Pooled] = {}
        self._optima: dict[Specification, Optimum] = {}

    def fit(self, specification: Specification) -> Fit:
        """Fit a model by marginal maximum likelihood."""
        self._check_fits_data(specification)
        optimum, data = self._maximise(specification), self._pool(specification.columns_used)
        parameters = optimum.parameters
        if self._is_moved:  # give items' constants for the design as it came
            coefficients = specification.coefficients(parameters, self._origin.size)
            coefficients[0] -= self._origin @ coefficients
            parameters = specification.parameters(coefficients)
        eap, variance = optimum.evaluation.moments.take(data.row, axis=1)
        mean_loading, _, _, mean, marginal_variance = _describe(
            specification, data, optimum.parameters
        )
        if mean_loading < 0:
            parameters = np.where(specification.changes_sign, -parameters, parameters)
            eap, mean = -eap, -mean
        return Fit(
            status=optimum.status,
            loglik=optimum.evaluation.loglik,
            iterations=optimum.iterations,
            parameters=parameters,
            marginal_mean=mean,
            marginal_variance=marginal_variance,
            eap=eap,
            eap_sd=np.sqrt(variance),
        )

    def _maximise(self, specification: Specification) -> Optimum:
        if specification not in self._optima:
            data = self._pool(specification.columns_used)
            self._optima[specification] = maximise(
                partial(evaluate, specification, data),
                specification.parameters(self._start(specification)),
                specification.metric(self._mean_products),
                partial(_extremity, specification, data),
            )
        return self._optima[specification]

    def _start(self, specification: Specification) -> FloatArray:
        """Return starting coefficients: those of the nearest simpler model that converged."""
        simpler = specification.simpler
        if simpler is None:
            data = self._pool((0,))
            start = np.zeros((self._origin.size, specification.n_slots))
            guess = binary.starting_values(data.batches.responses, data.batches.frequency)
            start[0, INTERCEPTS], start[0, LOADINGS] = guess
            return start
        optimum = self._maximise(simpler)
        if optimum.status is not Status.CONVERGED:
            return self._start(simpler)
        return simpler.coefficients(optimum.parameters, self._origin.size)

    def _pool(self, columns: Columns) -> Pooled:
        if columns not in self._pooled:
            self._pooled[columns] = pool(self._responses, self._design, columns)
        return self._pooled[columns]

    def _check_fits_data(self, specification: Specification) -> None:
        n_items, n_columns = self._responses.shape[1], self._design.shape[1]
        if specification.n_items != n_items:
            raise ValueError(f"The model has {specification.n_items} items, the data {n_items}.")
        for column in specification.columns_used:
            if not 0 <= column < n_columns:
                raise ValueError(f"The model uses column {column} of a design with {n_columns}.")


def choose_anchor(values: FloatArray, weights: FloatArray | None = None) -> float:
    """Return 0 if it is within a covariate's range, and else the covariate's mean.

    A scale that is set far from the data, as at age 0, rests on extrapolation.
    """
    return 0.0 if values.min() <= 0 <= values.max() else float(np.average(values, weights=weights))


def _check_data(responses: ByteArray, design: FloatArray) -> None:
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
    if not ((responses == 0) | (responses == 1)).all():
        raise ValueError("Every response must be 0 or 1.")
    if not np.isfinite(design).all() or not (design[:, 0] == 1).all():
        raise ValueError("The design must be finite, with ones in its first column.")


def _extremity(specification: Specification, data: Pooled, parameters: FloatArray) -> float:
    _, steepest, logvar_range, _, _ = _describe(specification, data, parameters)
    return max(steepest / MAX_LOADING, logvar_range / MAX_LOGVAR)


def _describe(
    specification: Specification, data: Pooled, parameters: FloatArray
) -> tuple[float, float, float, float, float]:
    slot, column = specification.slot, specification.column
    return _describe_slots(
        parameters, slot, column, specification.n_slots, data.batches.design, data.persons
    )


@kernel
def _describe_slots(
    parameters: FloatArray,
    slot: Indices,
    column: Indices,
    n_slots: int,
    design: FloatArray,
    persons: FloatArray,
) -> tuple[float, float, float, float, float]:
    """Describe a model over the whole sample.

    Returns the mean sum of loadings, the steepest loading per typical SD, the farthest log variance
    from the typical one, and eta's marginal mean and variance.
    """
    slots = np.zeros((persons.size, n_slots))
    for batch in range(persons.size):
        for a in range(parameters.size):
            slots[batch, slot[a]] += design[batch, column[a]] * parameters[a]
    n_persons = loadings = steepest = mean = typical_logvar = 0.0
    for batch in range(persons.size):
        n_persons += persons[batch]
        mean += persons[batch] * slots[batch, MEAN]
        typical_logvar += persons[batch] * slots[batch, LOGVAR]
        for loading in slots[batch, 1:-2:2]:
            loadings += persons[batch] * loading
            steepest = max(steepest, abs(loading))
    mean, typical_logvar = mean / n_persons, typical_logvar / n_persons
    variance = logvar_range = 0.0
    for batch in range(persons.size):
        variance += persons[batch] * (
            math.exp(slots[batch, LOGVAR]) + (slots[batch, MEAN] - mean) ** 2
        )
        logvar_range = max(logvar_range, abs(slots[batch, LOGVAR] - typical_logvar))
    steepest *= math.exp(typical_logvar / 2)
    return loadings / n_persons, steepest, logvar_range, mean, variance / n_persons
