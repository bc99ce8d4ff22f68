"""Starting values for any items, from a linear one-factor analysis of the answers."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from mnlfa.arrays import FloatArray
from mnlfa.estimation.families.base import CONTINUOUS, ORDINAL
from mnlfa.estimation.families.dispatch import FAMILIES
from mnlfa.estimation.specification import Specification

_EM_STEPS = 4
_MAX_CORRELATION = 0.95


class Guess(NamedTuple):
    slots: FloatArray  # (n_slots,)
    units: FloatArray  # (n_slots,): what counts as a change of 1 in each
    eta: FloatArray  # (n_persons,)
    correlation: FloatArray  # (n_items,): with eta


def guess(specification: Specification, responses: FloatArray) -> Guess:
    families, by_item = specification.item_families, np.ascontiguousarray(responses.T)
    is_answered, standard = ~np.isnan(by_item), np.empty_like(by_item)
    for item, family in enumerate(families):
        standard[item] = FAMILIES[family].linearised(by_item[item])
    n_answers = is_answered.sum(axis=1, keepdims=True)
    standard[~is_answered] = 0
    standard -= standard.sum(axis=1, keepdims=True) / n_answers
    standard *= is_answered
    sd = np.sqrt(np.einsum("ij,ij->i", standard, standard)[:, None] / n_answers)
    standard /= np.where(sd > 0, sd, 1)
    correlation, eta = _one_factor(standard, is_answered.astype(float))

    slots, units = np.zeros(specification.n_slots), np.ones(specification.n_slots)
    for item, family in enumerate(families):
        answers, extra = by_item[item, is_answered[item]], specification.extra_slots(item)
        intercept, slots[2 * item + 1], others = FAMILIES[family].start(answers, correlation[item])
        slots[2 * item], slots[extra] = (family != ORDINAL) * intercept, others[: len(slots[extra])]
        if family == CONTINUOUS:
            units[2 * item : 2 * item + 2] = answers.std()
    return Guess(slots, units, eta, correlation)


def _one_factor(standard: FloatArray, is_answered: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return each item's correlation with the factor, and each person's score."""
    # Signs from an exact eigenvector carry across studies that share few items.
    products, last = standard @ standard.T, len(standard) - 1
    np.fill_diagonal(products, 0)
    leading = eigh(products, subset_by_index=(last, last), check_finite=False)[1][:, 0]
    correlation = np.where(leading * np.copysign(1, leading.sum()) < 0, -0.6, 0.6)
    for _ in range(_EM_STEPS):
        weight = correlation / (1 - correlation**2)
        variance = 1 / (1 + (weight * correlation) @ is_answered)
        eta = variance * (weight @ standard)
        second_moment = is_answered @ (eta**2 + variance)
        # Over the root, so that eta keeps a variance of 1, to which plain EM is slow to return.
        correlation = standard @ eta / np.sqrt(second_moment * is_answered.sum(axis=1))
        correlation = correlation.clip(-_MAX_CORRELATION, _MAX_CORRELATION)
    return correlation, eta
