"""A linear regression in which eta is a predictor, or the outcome."""

from typing import NamedTuple

import numpy as np

from mnlfa.arrays import BoolArray, FloatArray


class Equation(NamedTuple):
    """Predictor k is ``columns[:, k]``, times the score where ``has_score``."""

    outcome: FloatArray | None  # None if it is the score
    columns: FloatArray  # with the constant first
    has_score: BoolArray

    @property
    def is_moderator(self) -> BoolArray:
        """The columns by which a difference in eta's variance would pass for an effect."""
        return self.has_score | (self.outcome is None)

    @property
    def to_condition_on(self) -> tuple[FloatArray, FloatArray]:
        """What eta's mean and its variance must be allowed to depend on."""
        return self.columns, self.columns[:, self.is_moderator]

    def predictors(self, score: FloatArray) -> FloatArray:
        return np.where(self.has_score, self.columns * score[:, None], self.columns)

    def is_determined(self, score: FloatArray) -> bool:
        """Say whether the predictors are distinct, and leave something of the outcome."""
        columns = np.column_stack(
            [self.predictors(score), score if self.outcome is None else self.outcome]
        )
        left = abs(np.asarray(np.linalg.qr(columns, mode="r")).diagonal())
        return len(columns) > columns.shape[1] and bool(
            (left > 1e-10 * np.linalg.norm(columns, axis=0)).all()
        )

    def least_squares(self, score: FloatArray) -> "LeastSquares":
        predictors = self.predictors(score)
        outcome = score if self.outcome is None else self.outcome
        basis, triangle = np.linalg.qr(predictors)
        inverse = np.linalg.inv(triangle)
        estimates = inverse @ (basis.T @ outcome)
        return LeastSquares(estimates, outcome - predictors @ estimates, basis @ inverse.T)


class LeastSquares(NamedTuple):
    estimates: FloatArray
    residuals: FloatArray
    weights: FloatArray  # (n_persons, n_coefficients): of the outcome, in the estimates
