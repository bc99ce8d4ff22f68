"""Items with frozen parameters, and each person's posterior under any normal prior."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from mnlfa.arrays import FloatArray, IntArray
from mnlfa.estimation.constraints import Constraints
from mnlfa.estimation.general.answers import in_batches, one_by_one
from mnlfa.estimation.general.likelihood import Likelihood
from mnlfa.estimation.quadrature import MEDIUM
from mnlfa.estimation.specification import LOGVAR, MEAN, Specification


class Prior(NamedTuple):
    mean: FloatArray
    logvar: FloatArray


class Shape(NamedTuple):
    """Posterior covariances, by person, of d = eta - its mean, of d ** 2, and of item scores."""

    d_with_square: FloatArray
    square_with_square: FloatArray
    d_with_items: FloatArray  # (n_persons, n_item_parameters)
    square_with_items: FloatArray


class Calibration(NamedTuple):
    """How the item parameters vary: each independent unit adds a row of ``influence`` to them."""

    influence: FloatArray  # (n_units, n_parameters), which may go on past the items'
    unit: IntArray | None = None  # of each person of the regression, unless that is their own row


class Measurement:
    def __init__(
        self,
        model: Specification,
        parameters: FloatArray,
        responses: FloatArray,
        design: FloatArray,
        calibration: Calibration,
        near: FloatArray,
    ) -> None:
        """``near`` is a score for each person, such as the fit's own EAP."""
        n_persons, width = design.shape
        self.model, self.design, self.near = model, design, near
        self.prior = Prior(*(design @ model.coefficients(parameters, width)[:, [MEAN, LOGVAR]]).T)
        self.items = parameters[model.slot < model.n_slots + MEAN]
        self._influence, self._unit = calibration.influence[:, : self.items.size], calibration.unit

        # Two more columns will hold the prior. Until then one keeps every person in a row apart.
        wide = np.column_stack([design, np.arange(n_persons), np.zeros(n_persons)])
        answers, self._row = (
            in_batches(responses, wide, model.dif_columns, near)
            if model.is_categorical
            else one_by_one(responses, wide, near)
        )
        own = replace(model, mean=(width,), variance=(0, width + 1), constraints=Constraints())
        self._likelihood, self._rows = Likelihood(own, answers), answers.design
        self._centres = answers.centre

    def forget(self) -> None:
        """Lay nodes from the same start again, so that no result depends on what came before."""
        self._centres[self._row] = self.near

    def moments(self, prior: Prior, rule: int) -> tuple[float, FloatArray]:
        """Return the answers' log-likelihood, and (2, n_persons) posterior means and variances."""
        loglik, moments = self._likelihood.moments(self._under(prior, self.items), rule)
        return loglik, moments[:, self._row]

    def draw(
        self, prior: Prior, items: FloatArray, rule: int, shares: FloatArray
    ) -> FloatArray | None:
        """Turn uniform ``shares`` into posterior draws, unless these parameters are impossible."""
        by_row = np.empty((shares.size, 1))
        by_row[self._row, 0] = shares
        loglik, _ = self._likelihood.draws(self._under(prior, items), rule, by_row)
        return by_row[self._row, 0] if np.isfinite(loglik) else None

    def shape(self, prior: Prior, eap: FloatArray, variance: FloatArray) -> Shape:
        """The posterior's own shape shows in the score of the prior's constant log variance."""
        self.forget()
        found = self._likelihood.row_projections(self._under(prior, self.items), MEDIUM)
        first, second = found.transpose(2, 1, 0)[:, self._row]
        with_d, doubled = first * np.sqrt(variance)[:, None], 2 * np.exp(prior.logvar)
        third = doubled * with_d[:, -2] - 2 * (eap - prior.mean) * variance
        with_square = (third / variance)[:, None] * with_d + (doubled * second[:, -2])[
            :, None
        ] * second
        fourth = third**2 / variance + (doubled * second[:, -2]) ** 2
        return Shape(third, fourth, with_d[:, : self.items.size], with_square[:, : self.items.size])

    def by_unit(self, own: FloatArray, by_items: FloatArray) -> FloatArray:
        """Return each unit's whole influence on some estimates.

        ``own`` is each person's with the items known, and ``by_items`` their derivative.
        """
        return self.totals(own) + self._influence @ by_items.T

    def joint_covariance(self, own: FloatArray, by_items: FloatArray) -> FloatArray:
        """Return that of the item parameters and some estimates, as for ``by_unit``."""
        both = np.hstack([self._influence, self.by_unit(own, by_items)])
        return both.T @ both

    def at_random(
        self, own: FloatArray, by_items: FloatArray, generator: np.random.Generator
    ) -> tuple[FloatArray, FloatArray]:
        """Draw the item parameters, and the error of some estimates that goes with them."""
        weights = generator.standard_normal(len(self._influence))
        error = weights @ self._influence
        return self.items + error, weights @ self.totals(own) + by_items @ error

    def totals(self, by_person: FloatArray) -> FloatArray:
        if self._unit is None:
            return by_person
        places = self._unit, np.arange(self._unit.size)
        shape = len(self._influence), self._unit.size
        return np.asarray(csr_array((np.ones(self._unit.size), places), shape) @ by_person)

    def degrees_of_freedom(self, n_coefficients: int) -> tuple[int, float]:
        """Return those of a regression, and the factor that its robust variances need."""
        n_persons = self._row.size
        n_units = n_persons if self._unit is None else np.unique(self._unit).size
        df = n_persons - n_coefficients if n_units == n_persons else n_units - 1
        return df, n_units / max(df, 1)

    def _under(self, prior: Prior, items: FloatArray) -> FloatArray:
        self._rows[self._row, -2], self._rows[self._row, -1] = prior
        return np.concatenate([items, [1.0, 0.0, 1.0]])
