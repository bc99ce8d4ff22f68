"""Score persons from known parameters, in the quickest way that suits the model."""

from functools import cached_property

import numpy as np

from mnlfa.arrays import FloatArray
from mnlfa.estimation.bifactor import likelihood as bifactor
from mnlfa.estimation.bifactor.units import has_specific, item_table
from mnlfa.estimation.general.answers import one_by_one
from mnlfa.estimation.general.likelihood import Likelihood
from mnlfa.estimation.lattice import Lattice
from mnlfa.estimation.specification import LOGVAR, MEAN, Specification


class Scorer:
    """Methods take (n_persons, n_items) answers, and give NaN to a person outside the model."""

    def __init__(self, model: Specification, parameters: FloatArray) -> None:
        self._model, self._parameters = model, parameters

    def priors(self, design: FloatArray) -> FloatArray:
        """Return (2, n_persons) means and log variances."""
        coefficients = self._model.coefficients(self._parameters, design.shape[1])
        # Summed by element, so that no row can affect another's last bit.
        return np.array([(design * coefficients[:, slot]).sum(axis=1) for slot in (MEAN, LOGVAR)])

    def map(self, responses: FloatArray, design: FloatArray) -> FloatArray:
        """Return (2, n_persons) posterior modes, and the inverse curvature there."""
        return self._one_by_one(responses, design, modal=True)

    def eap(self, responses: FloatArray, design: FloatArray) -> FloatArray:
        """Return (2, n_persons) posterior means and variances."""
        if self._model.groups:
            return self.standard(responses)
        if self._lattice is None:
            return self._one_by_one(responses, design, modal=False)
        moments = self._lattice.scores(responses, self.priors(design))
        if (left := np.isnan(moments[0])).any():
            moments[:, left] = self._one_by_one(responses[left], design[left], modal=False)
        return moments

    def standard(self, responses: FloatArray, shares: FloatArray | None = None) -> FloatArray:
        """Do as ``eap`` for an item bank, and turn (n_persons, n) ``shares`` into quantiles."""
        moments = np.full((2, len(responses)), np.nan)
        if self._lattice is not None:
            moments = self._lattice.scores(responses, np.zeros_like(moments), shares)
        if (left := np.isnan(moments[0])).any():
            likelihood = bifactor.Likelihood(item_table(self._model), responses[left])
            rest = None if shares is None else shares[left]
            moments[:, left] = likelihood.scores(self._parameters, rest)
            if shares is not None:
                shares[left] = rest
        return moments

    @cached_property
    def _lattice(self) -> Lattice | None:
        if self._model.dif_columns or not self._model.is_categorical:
            return None
        items = item_table(self._model)
        return None if has_specific(items, self._parameters) else Lattice(items, self._parameters)

    def _one_by_one(self, responses: FloatArray, design: FloatArray, *, modal: bool) -> FloatArray:
        answers, row = one_by_one(np.ascontiguousarray(responses), design, np.zeros(len(design)))
        return Likelihood(self._model, answers).scores(self._parameters, modal=modal)[:, row]
