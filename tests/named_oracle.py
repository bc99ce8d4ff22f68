"""The likelihood of any items, from parameters by name. It shares no code with the product."""

import numpy as np
from scipy.special import expit, logsumexp
from scipy.stats import norm, poisson

Z, WIDTH = np.linspace(-9, 9, 721, retstep=True)


def slot(name, parameters, terms):
    """Return a slot for each person, as a column. ``terms`` are values less those at the anchor."""
    total = np.zeros(len(terms)) + parameters.get(name, 0.0)
    for term in terms:
        total = total + parameters.get(f"{name}:{term}", 0.0) * terms[term].to_numpy()
    return total[:, None]


def log_density(eta, items, frame, terms, parameters):
    mean, logvar = (slot(name, parameters, terms) for name in ("mean", "logvar"))
    total = norm.logpdf(eta, mean, np.exp(logvar / 2))
    for item, family in items.items():
        y = frame[item].to_numpy(float)[:, None]
        u = slot(f"{item}.intercept", parameters, terms)
        u = u + slot(f"{item}.loading", parameters, terms) * eta
        if family == "continuous":
            own = norm.logpdf(y, u, np.exp(slot(f"{item}.logresvar", parameters, terms) / 2))
        elif family == "count":
            own = poisson.logpmf(y, np.exp(u))
        else:
            names = [n for k in range(1, 20) if (n := f"{item}.intercept{k}") in parameters]
            cuts = [slot(name, parameters, terms) for name in names] or [0 * y]
            cuts = np.hstack([0 * y + np.inf, *cuts, 0 * y - np.inf])
            at = np.nan_to_num(y).astype(int)
            this, following = (np.take_along_axis(cuts, k, axis=1) for k in (at, at + 1))
            own = np.log(np.maximum(expit(u + this) - expit(u + following), 1e-300))
        total = total + np.where(np.isnan(y), 0, own)
    return total


def by_person(items, frame, terms, parameters):
    """Return each person's log-likelihood, EAP and posterior SD."""
    sd = np.exp(slot("logvar", parameters, terms) / 2)
    eta = slot("mean", parameters, terms) + sd * Z
    joint = log_density(eta, items, frame, terms, parameters) + np.log(WIDTH * sd)
    loglik = logsumexp(joint, axis=1)
    posterior = np.exp(joint - loglik[:, None])
    eap = (posterior * eta).sum(axis=1)
    return loglik, eap, np.sqrt((posterior * (eta - eap[:, None]) ** 2).sum(axis=1))
