"""Pool estimates over draws from a posterior, by Rubin's rules."""

from typing import NamedTuple

import numpy as np

from mnlfa.arrays import FloatArray


class Pooled(NamedTuple):
    estimate: FloatArray
    se: FloatArray
    df: FloatArray


def pool(estimates: FloatArray, variances: FloatArray, complete_df: float = np.inf) -> Pooled:
    """The first axis counts the draws. The degrees of freedom are Barnard and Rubin's."""
    n_draws, within = len(estimates), variances.mean(axis=0)
    between = (1 + 1 / n_draws) * estimates.var(axis=0, ddof=1)
    share = between / (within + between)
    observed = (1 - 2 / (complete_df + 3)) * complete_df * (1 - share)
    df = 1 / (share**2 / (n_draws - 1) + 1 / observed + 1e-12)
    return Pooled(estimates.mean(axis=0), np.sqrt(within + between), df)
