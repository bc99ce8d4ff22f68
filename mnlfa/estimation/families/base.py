"""What the families have in common."""

from typing import NamedTuple, Protocol

import numpy as np

from mnlfa.arrays import FloatArray

BINARY, ORDINAL, CONTINUOUS, COUNT = range(4)
FAMILY_NUMBERS = {"binary": BINARY, "ordinal": ORDINAL, "continuous": CONTINUOUS, "count": COUNT}


class Curve(NamedTuple):
    """One answer's log-likelihood as a function of eta."""

    intercept: float
    loading: float
    answer: float
    constant: float
    shape: float
    shape_slope: float
    precision: float  # about the most that the answer can say of eta
    steepness: float  # the loading of a logistic curve that needs as fine a grid


class ItemSlots(NamedTuple):
    """An item's slots for some persons. Each has a row for each person, or one for all."""

    intercept: FloatArray
    loading: FloatArray
    extra: FloatArray  # (n, n_extra): an ordinal item's thresholds, or the log residual variance

    def predictor(self, eta: FloatArray) -> FloatArray:
        return self.intercept + self.loading * eta


class Family(Protocol):
    def linearised(self, answers: FloatArray) -> FloatArray:
        """Return the answers on a scale that is roughly linear in eta."""

    def start(self, answers: FloatArray, correlation: float) -> tuple[float, float, FloatArray]:
        """Guess the intercept, loading and extra slots from the answers' correlation with eta."""

    def expected(self, item: ItemSlots, eta: FloatArray) -> FloatArray:
        """Return the mean answer."""

    def information(self, item: ItemSlots, eta: FloatArray) -> FloatArray:
        """Return Fisher's information about eta."""

    def draw(self, item: ItemSlots, eta: FloatArray, generator: np.random.Generator) -> FloatArray:
        """Draw an answer for each value of eta."""
