"""Parameters that are fixed or held equal, and the free ones that are left to estimate."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from mnlfa.arrays import FloatArray, IntArray
from mnlfa.estimation.evaluation import Evaluation, Objective

Place = tuple[int, int]  # a parameter's slot and column


@dataclass(frozen=True)
class Constraints:
    fixed: tuple[tuple[Place, float], ...] = ()
    equal: tuple[tuple[Place, ...], ...] = ()  # groups that do not overlap, with nothing fixed

    def __bool__(self) -> bool:
        return bool(self.fixed or self.equal)


class FreeParameters:
    """The map from free parameters to all of them. Constraints on absent places are ignored."""

    def __init__(self, places: list[Place], constraints: Constraints) -> None:
        index = {place: number for number, place in enumerate(places)}
        self.values, leader = np.zeros(len(places)), np.arange(len(places))
        for place, value in constraints.fixed:
            if place in index:
                self.values[index[place]], leader[index[place]] = value, -1
        for group in constraints.equal:
            members = [index[place] for place in group if place in index]
            leader[members] = min(members, default=0)
        moving = np.flatnonzero(leader >= 0)
        # The first parameter that each free one stands for.
        self.leaders: IntArray = np.unique(leader[moving])
        shape = self.leaders.size, len(places)
        ones = np.ones(moving.size), (self.leaders.searchsorted(leader[moving]), moving)
        self._sums = csr_array(ones, shape)
        self._spreads = self._sums.T.tocsr()

    def expand(self, free: FloatArray) -> FloatArray:
        return np.asarray(self.values + self._spreads @ free)

    def nearest(self, parameters: FloatArray) -> FloatArray:
        return np.asarray(self._sums @ parameters / self._sums.sum(axis=1))

    def collect(self, by_parameter: FloatArray) -> FloatArray:
        """Turn derivatives along the first axis into those by the free parameters."""
        return np.asarray(self._sums @ by_parameter)

    def scatter(self, by_free: FloatArray) -> FloatArray:
        """Turn changes along the first axis into those of all the parameters."""
        return np.asarray(self._spreads @ by_free)

    def spread(self, covariance: FloatArray) -> FloatArray:
        return self.scatter(self.scatter(covariance).T)

    def restrict(self, objective: Objective) -> Objective:
        def restricted(free: FloatArray, depth: int, rule: int) -> Evaluation:
            point = objective(self.expand(free), depth, rule)
            information = np.empty((depth, free.size, free.size))
            for target, matrix in zip(information, point.information, strict=True):
                target[:] = self.collect(self.collect(matrix).T)
            return point._replace(gradient=self.collect(point.gradient), information=information)

        return restricted
