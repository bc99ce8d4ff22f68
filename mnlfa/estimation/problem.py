"""One model on one data set, in the form that the optimiser takes."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from mnlfa.arrays import FloatArray, IntArray
from mnlfa.estimation.bifactor import likelihood as bifactor
from mnlfa.estimation.bifactor.units import item_table
from mnlfa.estimation.binary_pooled.likelihood import evaluate
from mnlfa.estimation.binary_pooled.pooling import Pooled, pool
from mnlfa.estimation.binary_pooled.responses import starting_values
from mnlfa.estimation.evaluation import Objective
from mnlfa.estimation.families.base import BINARY, ORDINAL
from mnlfa.estimation.general.answers import ROOM_FOR_CATEGORIES, Arranged, in_batches, one_by_one
from mnlfa.estimation.general.likelihood import Likelihood
from mnlfa.estimation.general.starts import Guess, guess
from mnlfa.estimation.specification import Columns, Specification

# The shortcut pays while patterns are few or well filled.
_FEW_BATCHES, _PERSONS_IN_A_BATCH, _MOST_ITEMS = 64, 6, 100


@dataclass(frozen=True)
class Problem:
    objective: Objective
    row: IntArray  # (n_persons,): each person's place in the objective's moments
    design: FloatArray  # the covariates of groups of persons
    persons: FloatArray  # the size of each of those groups
    is_shortcut: bool = False


class Data:
    """Answers and covariates, arranged as each model needs them."""

    def __init__(self, responses: NDArray[np.generic], design: FloatArray) -> None:
        self._responses, self.design = responses, design
        is_binary = (
            responses.shape[1] <= _MOST_ITEMS and ((responses == 0) | (responses == 1)).all()
        )
        self._bytes = np.ascontiguousarray(responses, np.uint8) if is_binary else None
        self._pooled: dict[Columns, Pooled] = {}
        self._arranged: dict[tuple[Specification, Columns], Arranged] = {}
        self._guesses: dict[Specification, Guess] = {}

    def problem(self, specification: Specification) -> Problem:
        if specification.groups:
            whole = bifactor.Likelihood(item_table(specification), self.floats)
            return Problem(whole, whole.row, self.design[:1], np.ones(1))
        if self._suits_shortcut(specification):
            data = self._pool(specification.columns_used)
            n_batches = data.persons.size
            if n_batches <= max(_FEW_BATCHES, len(self.design) / _PERSONS_IN_A_BATCH):
                objective = partial(evaluate, specification, data)
                return Problem(objective, data.row, data.batches.design, data.persons, True)
        answers, row = self.arranged(specification)
        return Problem(Likelihood(specification, answers), row, answers.design, answers.frequency)

    def gradients(
        self, specification: Specification, parameters: FloatArray
    ) -> tuple[FloatArray, IntArray]:
        """Return (n_parameters, n_rows) gradients of distinct rows, and each person's row."""
        if specification.groups:
            whole = bifactor.Likelihood(item_table(specification), self.floats)
            return whole.row_gradients(parameters), whole.row
        answers, row = self.arranged(specification)
        return Likelihood(specification, answers).row_gradients(parameters), row

    def arranged(self, specification: Specification) -> Arranged:
        key = specification.items_alone, specification.dif_columns
        if key not in self._arranged:
            eta = self._guess(specification).eta
            self._arranged[key] = (
                in_batches(self.floats, self.design, specification.dif_columns, eta)
                if specification.is_categorical
                else one_by_one(self.floats, self.design, eta)
            )
        return self._arranged[key]

    def first_guess(self, specification: Specification) -> FloatArray:
        """Return a value for each slot, from the answers alone."""
        if not self._suits_shortcut(specification):
            return self._guess(specification).slots
        data, slots = self._pool((0,)).batches, np.zeros(specification.n_slots)
        slots[specification.intercepts], slots[specification.loadings] = starting_values(
            data.responses, data.frequency
        )
        return slots

    def units(self, specification: Specification) -> FloatArray:
        """Return what counts as a change of 1 in each slot, for a standard eta."""
        is_plain = specification.is_categorical
        return np.ones(specification.n_slots) if is_plain else self._guess(specification).units

    def _suits_shortcut(self, specification: Specification) -> bool:
        return self._bytes is not None and specification.is_binary

    def _pool(self, columns: Columns) -> Pooled:
        if columns not in self._pooled:
            assert self._bytes is not None
            self._pooled[columns] = pool(self._bytes, self.design, columns)
        return self._pooled[columns]

    @cached_property
    def floats(self) -> FloatArray:
        return np.ascontiguousarray(self._responses, float)

    def _guess(self, specification: Specification) -> Guess:
        if (items := specification.items_alone) not in self._guesses:
            _check_answers(items, self.floats)
            self._guesses[items] = guess(items, self.floats)
        return self._guesses[items]


def _check_answers(specification: Specification, responses: FloatArray) -> None:
    """Kernels index by category and check no bounds."""
    families = np.array(specification.item_families)
    highest = np.where(families == BINARY, 1, np.diff(specification.extra_starts))
    graded = np.isin(families, (BINARY, ORDINAL))
    answers = responses if graded.all() else responses[:, graded]
    if ((answers < 0) | (answers > highest[graded]) | (answers > np.floor(answers))).any():
        raise ValueError("Every response must be 0 or 1, or an ordinal item's category, or NaN.")
    if highest.max() >= ROOM_FOR_CATEGORIES or np.isnan(responses).all(axis=0).any():
        raise ValueError(f"Every item needs answers, in at most {ROOM_FOR_CATEGORIES} categories.")
