"""Intervals for a fit's parameters, and Wald and likelihood-ratio tests."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc, fdtrc

from mnlfa.arrays import FloatArray
from mnlfa.data.names import plain
from mnlfa.errors import InputError
from mnlfa.modelling.outcome import Outcome
from mnlfa.modelling.structure import Structure
from mnlfa.regression import inference

PARAMETER_COLUMNS = ("name", "estimate", "se", "z", "p_value", "ci_low", "ci_high", "constraint")
# Log-likelihoods are good to about this.
_SLACK = 0.01
_RANK_TOLERANCE = 1e-13


class Test(NamedTuple):
    statistic: float  # chi-square
    df: int
    p_value: float
    method: str

    def __str__(self) -> str:
        p = f"= {self.p_value:.3g}" if self.p_value > 1e-99 else "< 1e-99"
        return f"{self.method}: chi-square = {self.statistic:.3f}, df = {self.df}, p {p}"


def chi_square_test(statistic: float, df: int, method: str) -> Test:
    return Test(float(statistic), df, float(chdtrc(df, statistic)), method)


def parameter_table(
    structure: Structure, outcome: Outcome, estimates: FloatArray, errors: FloatArray
) -> pd.DataFrame:
    model, names = structure.specification, structure.names.all
    notes = {place: "fixed" for place, _ in model.constraints.fixed}
    for number, group in enumerate(model.constraints.equal, 1):
        notes |= dict.fromkeys(group, f"equal {number}")
    constraint = [notes.get(place, "") for place in model.position]
    se = np.where(np.equal(constraint, "fixed"), np.nan, errors)
    df = np.inf if outcome.n_clusters is None else outcome.n_clusters - 1
    with np.errstate(all="ignore"):
        _, _, low, high, p_values = inference(estimates, se, df)
        values = names, estimates, se, estimates / se, p_values, low, high
    columns = dict(zip(PARAMETER_COLUMNS, (*values, constraint), strict=True))
    return pd.DataFrame(columns).set_index("name")


def wald(
    structure: Structure,
    outcome: Outcome,
    estimates: FloatArray,
    covariance: FloatArray,
    patterns: Sequence[str],
    equal: bool,
) -> Test:
    chosen = sorted({number for pattern in patterns for number in structure.names.find(pattern)})
    contrasts = np.diff(np.eye(len(chosen)), axis=0) if equal else np.eye(len(chosen))
    values = contrasts @ estimates[chosen]
    variance = contrasts @ covariance[np.ix_(chosen, chosen)] @ contrasts.T
    if not (varies := variance.diagonal() > 0).any():
        raise InputError(
            "there is nothing to test. Name free parameters, and two or more for equal=True."
        )
    if values[~varies].any():
        raise InputError("fixed parameters rule this hypothesis out. Leave them out of the test.")
    sd = np.sqrt(variance.diagonal()[varies])
    # Parameters that are held equal count once.
    sizes, directions = np.linalg.eigh(variance[np.ix_(varies, varies)] / np.outer(sd, sd))
    kept = sizes > _RANK_TOLERANCE * sizes.max()
    statistic = float(((values[varies] / sd @ directions)[kept] ** 2 / sizes[kept]).sum())
    df, n_clusters = int(kept.sum()), outcome.n_clusters
    if n_clusters is None:
        return chi_square_test(statistic, df, "Wald test")
    if df >= n_clusters - 1:
        raise InputError(f"{n_clusters} clusters cannot test {len(chosen)} parameters. Test fewer.")
    # Hotelling's, as the covariance rests on the clusters alone.
    f = statistic * (n_clusters - df) / (df * (n_clusters - 1))
    return Test(statistic, df, float(fdtrc(df, n_clusters - df, f)), "Wald test, referred to F")


def check_nested(small: Structure, large: Structure) -> None:
    items = [{plain(name): item.family for name, item in s.items.items()} for s in (small, large)]
    if items[0] != items[1]:
        raise InputError("the fits have different items or families, so they cannot be compared.")
    model, in_large = small.specification, set(map(_without_levels, large.names.index))
    zeros = {place for place, value in model.constraints.fixed if value == 0}
    for name, number in small.names.index.items():
        slot, colon, term = _without_levels(name).partition(":")
        # DIF on each threshold takes in a shift of them all.
        forms = {slot + colon + term, f"{slot}1:{term}"}
        if not forms & in_large and (model.slot[number], model.column[number]) not in zeros:
            raise InputError(
                f"the fits are not nested: only the smaller has {small.names.all[number]}. "
                "Compare them by AIC or BIC."
            )


def _without_levels(name: str) -> str:
    return re.sub(r"\[[^\]]*\]", "", name)


def likelihood_ratio(small: Outcome, large: Outcome) -> Test:
    data = [(o.n_persons, o.n_answers, o.answers_checksum) for o in (small, large)]
    if not np.allclose(data[0], data[1], rtol=1e-10, atol=0):
        raise InputError(
            f"the fits used different data ({small.n_persons:,} and {large.n_persons:,} rows). "
            "Fit both to the rows that have every covariate of the larger model."
        )
    df, statistic = large.n_parameters - small.n_parameters, 2 * (large.loglik - small.loglik)
    if df == 0 or statistic < -_SLACK:
        problem = "as many parameters as" if df == 0 else "more parameters but fits worse than"
        raise InputError(
            f"one fit has {problem} the other, so they are not nested. Use AIC or BIC."
        )
    if (small.se, small.cluster) != (large.se, large.cluster):
        raise InputError("the fits have different kinds of standard error. Give both the same.")
    method, statistic = "Likelihood-ratio test", max(statistic, 0.0)
    if large.se != "observed":
        scale = ((large.effective_parameters or 0) - (small.effective_parameters or 0)) / df
        if scale <= 0:
            raise InputError(
                "the robust test's scale is not positive. Use wald_test on the larger fit."
            )
        method, statistic = "Scaled likelihood-ratio test", statistic / scale
    return chi_square_test(statistic, df, method)
