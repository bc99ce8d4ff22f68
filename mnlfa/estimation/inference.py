"""The covariance of the estimates, and the parameters to blame when there is none."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh
from scipy.linalg.lapack import dpotri
from scipy.sparse import csr_array

from mnlfa.arrays import FloatArray, IntArray
from mnlfa.estimation.fitting import Estimator
from mnlfa.estimation.quasi_newton import cholesky
from mnlfa.estimation.specification import Specification

_SUSPECT_SHARE = 0.4


class Uncertainty(NamedTuple):
    covariance: FloatArray  # of all the parameters; zero for fixed ones
    # The trace of the robust covariance times the information. It scales likelihood-ratio tests.
    effective_parameters: float


def uncertainty(
    estimator: Estimator,
    specification: Specification,
    parameters: FloatArray,
    clusters: IntArray | None = None,
) -> Uncertainty | None:
    """Invert the observed information, or return None if it is not definite.

    With ``clusters``, which number the persons' groups from 0, return the sandwich. The estimator's
    anchor must be 0.
    """
    free = specification.free
    if (covariance := _inverse_information(estimator, specification, parameters)) is None:
        return None
    if not covariance.size:
        return Uncertainty(np.zeros((parameters.size,) * 2), 0.0)
    effective = float(len(covariance))
    if clusters is not None:
        gradients, row = estimator.data.gradients(specification, parameters)
        n_clusters = clusters.max() + 1
        membership = csr_array((np.ones(row.size), (clusters, row)))
        totals = np.asarray(membership @ (free.collect(gradients) if free else gradients).T)
        influence, correction = totals @ covariance, n_clusters / (n_clusters - 1)
        covariance = correction * influence.T @ influence
        effective = correction * np.vdot(influence, totals)
    return Uncertainty(free.spread(covariance) if free else covariance, effective)


def influence(
    estimator: Estimator, specification: Specification, parameters: FloatArray
) -> FloatArray | None:
    """Return (n_persons, n_parameters): how far each person moves the estimates."""
    if (inverse := _inverse_information(estimator, specification, parameters)) is None:
        return None
    free, (gradients, row) = specification.free, estimator.data.gradients(specification, parameters)
    if free:
        gradients, inverse = free.collect(gradients), free.scatter(inverse).T
    return (gradients.T @ inverse)[row]


def suspects(
    estimator: Estimator, specification: Specification, parameters: FloatArray
) -> IntArray:
    """Return the parameters that move most along the likelihood's flattest direction."""
    observed = estimator.information(specification, parameters)
    sizes = np.sqrt(estimator.metric(specification)[:, 0])
    scaled = np.nan_to_num(observed / np.outer(sizes, sizes), posinf=0, neginf=0)
    weights = abs(eigh(scaled, subset_by_index=(0, 0))[1][:, 0])
    order = np.argsort(-weights)[: np.count_nonzero(weights > _SUSPECT_SHARE * weights.max())]
    return specification.free.leaders[order] if specification.free else order


def _inverse_information(
    estimator: Estimator, specification: Specification, parameters: FloatArray
) -> FloatArray | None:
    information = estimator.information(specification, parameters)
    if not information.size:
        return np.asarray(information)
    if (factor := cholesky(information)) is None:
        return None
    inverse = np.tril(dpotri(factor.T, lower=1, overwrite_c=1)[0])
    inverse += np.tril(inverse, -1).T
    return np.asarray(inverse)
