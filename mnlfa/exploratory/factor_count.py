"""Choose the number of factors by parallel analysis."""

from dataclasses import dataclass

import numpy as np

from mnlfa.arrays import FloatArray
from mnlfa.exploratory.polychoric import Correlations
from mnlfa.exploratory.wlsmv import Solution, factor_analysis

MAX_FACTORS = 8
_DRAWS, _QUANTILE = 200, 0.95


@dataclass(frozen=True)
class Exploration:
    correlations: Correlations
    solutions: list[Solution]  # with 1, 2, ... factors: to one more than chosen, if there is one
    n_factors: int  # 0 if not even one can be fitted
    eigenvalues: FloatArray  # with absent correlations as the chosen solution implies them
    chance: FloatArray  # what independent items' eigenvalues seldom exceed

    @property
    def chosen(self) -> Solution:
        return self.solutions[self.n_factors - 1]


def explore(
    correlations: Correlations, n_factors: int | None = None, most: int = MAX_FACTORS
) -> Exploration:
    """Add factors while the next eigenvalue is beyond chance, or until there are ``n_factors``."""
    chance, eigenvalues = _by_chance(correlations), _eigenvalues(correlations.matrix(0.0))
    solutions: list[Solution] = []
    count, wants_more = 0, True
    while solution := factor_analysis(correlations, len(solutions) + 1):
        solutions.append(solution)
        if not wants_more:
            break
        count, eigenvalues = count + 1, _eigenvalues(correlations.matrix(solution.implied))
        is_large = count < most and eigenvalues[count] > chance[count]
        wants_more = is_large if n_factors is None else count < n_factors
    return Exploration(correlations, solutions, count, eigenvalues, chance)


def _by_chance(correlations: Correlations) -> FloatArray:
    draws = np.random.default_rng(0).normal(size=(_DRAWS, correlations.values.size))
    noise = [_eigenvalues(correlations.spread(z * correlations.null_errors)) for z in draws]
    return np.asarray(1 + np.quantile(noise, _QUANTILE, axis=0))


def _eigenvalues(matrix: FloatArray) -> FloatArray:
    return np.asarray(np.linalg.eigvalsh(matrix)[::-1], float)
