"""Factor analysis by diagonally weighted least squares, with a scaled and shifted chi-square.

Pairs that have no correlation are left out of the fit and of its degrees of freedom.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import orth
from scipy.optimize import minimize
from scipy.special import chdtrc

from mnlfa.arrays import FloatArray
from mnlfa.exploratory.polychoric import Correlations
from mnlfa.exploratory.rotation import rotate

# A communality over 1 can be chance. One this large is running off.
_RUNAWAY, _GRADIENT_TOLERANCE = 2.0, 1e-5


@dataclass(frozen=True)
class FitIndices:
    unscaled: float
    chi_square: float
    df: int
    p_value: float
    rmsea: float
    cfi: float
    tli: float
    srmr: float


@dataclass(frozen=True)
class Solution:
    loadings: FloatArray  # (n_items, n_factors), rotated
    factor_correlations: FloatArray
    indices: FitIndices
    errors: FloatArray | None  # of the loadings, where there is one factor

    @property
    def implied(self) -> FloatArray:
        """The items' correlations, with communalities on the diagonal."""
        return self.loadings @ self.factor_correlations @ self.loadings.T


def factor_analysis(correlations: Correlations, n_factors: int) -> Solution | None:
    """Return None if the correlations do not determine so many factors."""
    n_free = correlations.n_items * n_factors - n_factors * (n_factors - 1) // 2
    if correlations.values.size < n_free or (loadings := _fit(correlations, n_factors)) is None:
        return None
    jacobian = _jacobian(correlations, loadings)
    basis = orth(jacobian, rcond=1e-7)
    if basis.shape[1] < n_free:
        return None
    errors = None
    if n_factors == 1:
        weights = np.linalg.pinv(jacobian)
        errors = np.sqrt((weights @ correlations.dependence * weights).sum(axis=1))
    residuals = correlations.values - (loadings @ loadings.T)[correlations.pairs]
    return Solution(*rotate(loadings), _indices(correlations, residuals, basis), errors)


def _fit(correlations: Correlations, n_factors: int) -> FloatArray | None:
    weights, target = correlations.spread(correlations.errors**-2), correlations.matrix(0.0)
    weights /= weights.sum(axis=1).mean()

    def loss(flat: FloatArray) -> tuple[float, FloatArray]:
        loadings = flat.reshape(-1, n_factors)
        residuals = loadings @ loadings.T - target
        weighted = weights * residuals
        return np.vdot(weighted, residuals) / 4, (weighted @ loadings).ravel()

    sizes, axes = np.linalg.eigh(target)
    start = axes[:, -n_factors:] * np.sqrt(sizes[-n_factors:].clip(0.01))
    options = {"gtol": 1e-9, "ftol": 0.0, "maxiter": 2000}
    found = minimize(loss, start.ravel(), jac=True, method="L-BFGS-B", options=options)  # type: ignore[call-overload]
    loadings: FloatArray = found.x.reshape(-1, n_factors)
    is_settled = abs(found.jac).max() < _GRADIENT_TOLERANCE
    return loadings if is_settled and (loadings**2).sum(axis=1).max() < _RUNAWAY else None


def _jacobian(correlations: Correlations, loadings: FloatArray) -> FloatArray:
    """Return the derivatives of each implied correlation, in its standard errors."""
    (first, second), rows = correlations.pairs, np.arange(correlations.values.size)
    jacobian = np.zeros((rows.size, *loadings.shape))
    jacobian[rows, first], jacobian[rows, second] = loadings[second], loadings[first]
    return jacobian.reshape(rows.size, -1) / correlations.errors[:, None]


def _indices(correlations: Correlations, residuals: FloatArray, basis: FloatArray) -> FitIndices:
    unscaled, chi_square, df = _test(correlations, residuals, basis)
    n_items, n_pairs = correlations.n_items, residuals.size
    srmr = math.sqrt(residuals @ residuals / (n_pairs + n_items))
    if df == 0:
        return FitIndices(unscaled, 0.0, 0, math.nan, math.nan, math.nan, math.nan, srmr)
    baseline = _test(correlations, correlations.values, basis[:, :0])[1]
    excess = max(chi_square - df, 0.0)
    return FitIndices(
        unscaled=unscaled,
        chi_square=chi_square,
        df=df,
        p_value=float(chdtrc(df, max(chi_square, 0))),
        rmsea=math.sqrt(excess / df / (correlations.n_persons - 1)),
        cfi=1 - excess / max(baseline - n_pairs, excess) if excess else 1.0,
        tli=(baseline / n_pairs - chi_square / df) / (baseline / n_pairs - 1),
        srmr=srmr,
    )


def _test(
    correlations: Correlations, residuals: FloatArray, basis: FloatArray
) -> tuple[float, float, int]:
    """Give the statistic a chi-square's mean and variance. ``basis`` spans what the model fits."""
    n, df, dependence = correlations.n_persons, len(basis) - basis.shape[1], correlations.dependence
    unscaled = float(((residuals / correlations.errors) ** 2).sum()) * (n - 1) / n
    if df == 0:
        return unscaled, 0.0, 0
    across = dependence @ basis
    within = basis.T @ across
    trace = len(basis) - within.trace()
    squares = np.vdot(dependence, dependence) - 2 * np.vdot(across, across) + (within**2).sum()
    return unscaled, df + float(unscaled - trace) * math.sqrt(df / squares), df
