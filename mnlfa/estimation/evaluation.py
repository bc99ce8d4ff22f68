"""What a likelihood gives the optimiser."""

from collections.abc import Callable
from typing import NamedTuple

from mnlfa.arrays import FloatArray

GRADIENT, COMPLETE, OBSERVED = range(3)


class Evaluation(NamedTuple):
    """The likelihood at one point."""

    loglik: float  # NaN where the parameters are too extreme to integrate
    gradient: FloatArray
    # (depth, n_parameters, n_parameters): complete-data, then observed. At depth COMPLETE it only
    # steers, so it may leave out some of what is known to be missing.
    information: FloatArray
    moments: FloatArray  # (2, n_rows + any spare lanes): each row's posterior mean and variance


# Takes the parameters, the depth to go to, and the number of a quadrature rule.
Objective = Callable[[FloatArray, int, int], Evaluation]
