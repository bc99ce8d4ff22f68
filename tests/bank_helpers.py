"""A small bifactor bank, and its posterior by a full grid over every dimension."""

import numpy as np
import pandas as pd
from scipy.special import expit, logsumexp
from scipy.stats import norm

SMALL = pd.DataFrame(
    [
        ["y1", "a", 1.8, 1.2, 1.0, -1.0],
        ["y2", "a", 1.4, 1.5, 0.3, None],
        ["y3", "a", -1.5, -1.0, 1.5, -0.2],
        ["y4", "b", 2.0, 1.1, 0.2, -1.8],
        ["y5", "b", 1.2, 1.3, 1.2, -0.6],
        ["y6", "b", 1.6, 0.9, 2.0, 0.0],
        ["y7", None, 1.7, None, -0.5, None],
        ["y8", None, 1.1, None, 0.8, -0.8],
    ],
    columns=["item", "group", "loading", "specific_loading", "intercept1", "intercept2"],
)
NODES = np.linspace(-7, 7, 41)


def probabilities(item, theta, specific):
    u = item.loading * theta + np.nan_to_num(item.specific_loading) * specific
    cuts = [cut for cut in (item.intercept1, item.intercept2) if not np.isnan(cut)]
    return -np.diff([np.ones_like(u), *(expit(u + cut) for cut in cuts), 0 * u], axis=0)


def small_data(n, seed=1):
    rng = np.random.default_rng(seed)
    theta, a, b = rng.normal(size=(3, n))
    data = {"eta": theta}
    for item in SMALL.itertuples():
        below = probabilities(item, theta, a if item.group == "a" else b).cumsum(axis=0)[:-1]
        data[item.item] = np.where(
            rng.random(n) < 0.15, np.nan, (rng.random(n) > below).sum(axis=0)
        )
    return pd.DataFrame(data)


def brute_force(bank, answers, nodes=NODES, primary=NODES):
    """Return the log-likelihood, and theta's posterior mean and SD, for groups a and b."""
    theta, a, b = np.ix_(primary, nodes, nodes)
    density = sum(np.log(norm.pdf(x) * np.diff(x.ravel())[0]) for x in (theta, a, b))
    for item in bank.itertuples():
        if not np.isnan(answer := answers.get(item.item, np.nan)):
            found = probabilities(item, theta, a if item.group == "a" else b)[int(answer)]
            density = density + np.log(found.clip(1e-300))
    weights = np.exp(logsumexp(density, axis=(1, 2)) - logsumexp(density))
    mean = weights @ primary
    return logsumexp(density), mean, np.sqrt(weights @ (primary - mean) ** 2)
