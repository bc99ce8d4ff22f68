"""Which design factors, and which of their interactions, drive bias and error (Skrondal, 2000).

For each scoring and estimand, a factorial linear model is fitted to the replications' errors and
to their squared errors. Predictors are constant within a cell, so weighted least squares on the
cells' means, with the variance within them, gives exactly the fit to all the rows.
"""

import math
from collections.abc import Iterator
from functools import reduce
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import fdtrc
from statsmodels.regression.linear_model import WLS

from mnlfa.arrays import FloatArray

MAX_COLUMNS = 500
REMAINDER = "(all other interactions)"
# What each response is called, and the measure that is its mean.
RESPONSES = {"error": "bias", "squared_error": "mse"}
COLUMNS = [
    *("scoring", "regression", "term", "response", "effect"),
    *("df", "sum_sq", "f", "p_value", "eta_squared", "partial_eta_squared"),
]
_MODEL = ["scoring", "regression", "term"]


@np.errstate(all="ignore")
def fit_meta_models(summary: pd.DataFrame, factors: list[str], order: int = 3) -> pd.DataFrame:
    """Return a row for each effect, with interactions of up to ``order`` factors."""
    rows = summary[summary["reps_used"] > 0]
    rows = rows.assign(_cell=rows.groupby(factors).ngroup() if factors else 0)
    # Models with the same cells and counts, as a scoring's mostly have, share their algebra.
    alike: dict[bytes, list[tuple[int, Any, pd.DataFrame]]] = {}
    for position, (name, cells) in enumerate(rows.groupby(_MODEL, sort=False)):
        key = cells[["_cell", "reps_used"]].to_numpy().tobytes()
        alike.setdefault(key, []).append((position, name, cells))
    found = []
    for models in alike.values():
        first = models[0][2]
        if not (effects := _estimable_effects(first[factors], order)):
            continue
        responses = [(*model, *response) for model in models for response in RESPONSES.items()]
        means, errors = (
            np.column_stack([cells[measure + suffix] for _, _, cells, _, measure in responses])
            for suffix in ("", "_mcse")
        )
        by_effect = list(_analyse(effects, first["reps_used"].to_numpy(float), means, errors))
        for index, (position, name, _, response, _) in enumerate(responses):
            found += [
                (position, *name, response, effect, df, *values[:, index])
                for effect, df, values in by_effect
            ]
    return pd.DataFrame([row[1:] for row in sorted(found, key=lambda r: r[0])], columns=COLUMNS)


def _estimable_effects(cells: pd.DataFrame, order: int) -> dict[str, FloatArray]:
    """Return each effect's sum contrasts, up to the highest order that the cells can separate."""
    codes = {str(f): pd.factorize(cells[f])[0] for f in cells if cells[f].nunique() > 1}
    effects: dict[str, FloatArray] = {}
    for size in range(1, min(order, len(codes)) + 1):
        terms = [term for k in range(1, size + 1) for term in combinations(codes, k)]
        n_columns = 1 + sum(math.prod(codes[f].max() for f in term) for term in terms)
        if n_columns > min(len(cells), MAX_COLUMNS):
            break
        larger = {":".join(t): reduce(_interact, (_contrasts(codes[f]) for f in t)) for t in terms}
        if np.linalg.matrix_rank(_with_intercept(larger)) < n_columns:
            break
        effects = larger
    return effects


def _contrasts(codes: np.ndarray) -> FloatArray:
    return np.asarray(np.vstack([np.eye(codes.max()), -np.ones(codes.max())])[codes])


def _interact(a: FloatArray, b: FloatArray) -> FloatArray:
    return (a[:, :, None] * b[:, None, :]).reshape(len(a), -1)


def _with_intercept(effects: dict[str, FloatArray]) -> FloatArray:
    blocks = list(effects.values())
    return np.column_stack([np.ones(len(blocks[0])), *blocks])


def _analyse(
    effects: dict[str, FloatArray], n: FloatArray, means: FloatArray, errors: FloatArray
) -> Iterator[tuple[str, int, FloatArray]]:
    """Yield each effect's name, df, and the rest of ``COLUMNS`` as (5, responses)."""
    model = WLS(means, _with_intercept(effects), weights=n)
    fit = model.fit()
    within = np.nansum((n * (n - 1))[:, None] * errors**2, axis=0)
    total = within + n @ (means - n @ means / n.sum()) ** 2
    lack_of_fit = (fit.wresid**2).sum(axis=0)
    influence = model.pinv_wexog * np.sqrt(n)  # of each cell's mean on each coefficient

    def sizes(sum_sq: FloatArray, residual: FloatArray) -> list[FloatArray]:
        has_residual = n.sum() > len(n)
        return [sum_sq / total, sum_sq / (sum_sq + (residual if has_residual else np.nan))]

    start = 1
    for effect, contrasts in effects.items():
        df = contrasts.shape[1]
        span, start = slice(start, start + df), start + df
        slopes = fit.params[span]
        sum_sq = (slopes * np.linalg.solve(fit.normalized_cov_params[span, span], slopes)).sum(0)
        tests = [_wald(b, influence[span] * e, n) for b, e in zip(slopes.T, errors.T, strict=True)]
        yield (
            effect,
            df,
            np.array([sum_sq, *np.transpose(tests), *sizes(sum_sq, within + lack_of_fit)]),
        )
    if df := len(n) - start:
        untested = np.full((2, total.size), np.nan)
        yield REMAINDER, df, np.array([lack_of_fit, *untested, *sizes(lack_of_fit, within)])


def _wald(slopes: FloatArray, spread: FloatArray, n: FloatArray) -> tuple[float, float]:
    """Return F and p, with each cell's own variance, which differs widely with the sample size."""
    try:
        precision = np.linalg.inv(spread @ spread.T)
    except np.linalg.LinAlgError:  # the estimates do not vary
        return math.nan, math.nan
    df, leverage = slopes.size, (spread * (precision @ spread)).sum(axis=0)
    f = float(slopes @ precision @ slopes) / df
    # Satterthwaite's idea for several contrasts: take the covariance to be Wishart with this df.
    wishart_df = df * (df + 1) / (2 * (leverage**2 / (n - 1)).sum())
    return f, fdtrc(df, wishart_df - df + 1, f * (wishart_df - df + 1) / wishart_df)
