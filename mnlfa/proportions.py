"""The proportion score, which needs no model."""

import numpy as np
from numpy.typing import ArrayLike

from mnlfa.arrays import FloatArray


def proportion_scores(answers: FloatArray, is_reversed: ArrayLike) -> FloatArray:
    """Average the answers given, each over its range and in its keyed direction, or give NaN."""
    low, high = np.fmin.reduce(answers), np.fmax.reduce(answers)
    shares = np.where(is_reversed, high - answers, answers - low) / np.fmax(high - low, 1e-300)
    counts = (~np.isnan(answers)).sum(axis=1)
    return np.asarray(np.nansum(shares, axis=1) / np.where(counts, counts, np.nan))
