"""The oblique geomin rotation, which statsmodels does not offer."""

import numpy as np
from scipy.optimize import minimize

from mnlfa.arrays import FloatArray

_EPSILON = 0.001
_STARTS_PER_FACTOR = 8  # geomin has local minima


def rotate(loadings: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the loadings, with the largest factor first, and the factors' correlations."""
    n_factors, axes = loadings.shape[1], np.eye(1)
    if n_factors > 1:
        size = _STARTS_PER_FACTOR * n_factors, n_factors, n_factors
        found = (
            minimize(_geomin, start.ravel(), (loadings,), "BFGS", jac=True, tol=1e-7)
            for start in np.linalg.qr(np.random.default_rng(0).normal(size=size))[0]
        )
        axes = min(found, key=lambda result: result.fun).x.reshape(n_factors, n_factors)
        axes = axes / np.linalg.norm(axes, axis=0)
    pattern = loadings @ np.linalg.inv(axes).T
    order = np.argsort(-(pattern**2).sum(axis=0))
    change = np.diag(np.copysign(1, pattern.sum(axis=0)))[:, order]
    return pattern @ change, (axes @ change).T @ axes @ change


def _geomin(flat: FloatArray, loadings: FloatArray) -> tuple[float, FloatArray]:
    """Return the criterion and its gradient, for axes of any length."""
    n_factors = loadings.shape[1]
    lengths = np.linalg.norm(axes := flat.reshape(n_factors, n_factors), axis=0)
    axes = axes / lengths
    inverse = np.linalg.inv(axes)
    pattern = loadings @ inverse.T
    squares = pattern**2 + _EPSILON
    means = squares.prod(axis=1, keepdims=True) ** (1 / n_factors)
    by_axes = -(pattern.T @ (2 / n_factors * pattern / squares * means) @ inverse).T
    return means.sum(), ((by_axes - axes * (axes * by_axes).sum(axis=0)) / lengths).ravel()
