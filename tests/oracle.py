"""The MNLFA likelihood written plainly, on a dense grid. It shares no code with the product."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logsumexp
from scipy.stats import norm


class Dense(NamedTuple):
    loglik: float
    gradient: np.ndarray
    eap: np.ndarray
    eap_sd: np.ndarray


def dense(model, responses, design, parameters, reach=8.0, n_nodes=1201):
    values = iter(parameters)

    def take(columns):
        row = np.zeros(design.shape[1])
        row[list(columns)] = [next(values) for _ in columns]
        return row

    layout = [
        (0, *dif)
        for pair in zip(model.intercept_dif, model.loading_dif, strict=True)
        for dif in pair
    ]
    layout += [model.mean, model.variance]
    coefficients = np.array([take(columns) for columns in layout])

    z, width = np.linspace(-reach, reach, n_nodes, retstep=True)
    log_prior = norm.logpdf(z) + np.log(width)
    loglik, gradient = 0.0, np.zeros_like(coefficients)
    eap, eap_sd = np.empty(len(design)), np.empty(len(design))
    patterns, pattern_of = np.unique(design, axis=0, return_inverse=True)
    for index, x in enumerate(patterns):
        persons = pattern_of == index
        y = responses[persons].astype(float)
        *items, mean, logvar = coefficients @ x
        sd = np.exp(logvar / 2)
        eta = mean + sd * z
        logit = np.array(items[0::2])[:, None] + np.outer(items[1::2], eta)
        log_joint = y @ logit - np.logaddexp(0, logit).sum(axis=0) + log_prior
        marginal = logsumexp(log_joint, axis=1, keepdims=True)
        posterior = np.exp(log_joint - marginal)
        loglik += marginal.sum()
        eap[persons] = posterior @ eta
        eap_sd[persons] = np.sqrt(posterior @ eta**2 - eap[persons] ** 2)
        count = posterior.sum(axis=0)
        residual = y.T @ posterior - expit(logit) * count
        by_item = np.column_stack([residual.sum(axis=1), residual @ eta]).ravel()
        gradient += np.outer([*by_item, count @ z / sd, count @ (z * z - 1) / 2], x)
    flat = np.concatenate(
        [row[list(columns)] for row, columns in zip(gradient, layout, strict=True)]
    )
    return Dense(loglik, flat, eap, eap_sd)


def central_differences(function, point, step=1e-4):
    shifts = step * np.eye(point.size)
    return np.array([function(point + shift) - function(point - shift) for shift in shifts]) / (
        2 * step
    )
