"""Data and models for the tests of mnlfa.Model."""

from functools import cache

import numpy as np
import pandas as pd

import mnlfa
from mnlfa.example import MODEL

ITEMS = {"b1": "binary", "b2": "binary", "o1": "ordinal", "o2": "ordinal"}
ITEMS |= {"c1": "continuous", "c2": "continuous", "k1": "count"}
KEYS = {
    "mean": "x + g",
    "variance": "x",
    "intercept_dif": {"b2": "g", "o1": "x", "k1": "g"},
    "loading_dif": {"o1": "x", "c1": "g"},
    "threshold_dif": {"o2": {2: "g"}},
    "residual_dif": {"c2": "x"},
}
TRUTH = {
    **{"mean:x": 0.4, "mean:g": 0.5, "logvar:x": 0.2, "b1.intercept": 0.3, "b1.loading": 1.5},
    **{"b2.intercept": -0.5, "b2.intercept:g": 0.6, "b2.loading": -1.1},
    **{"o1.intercept1": 1.5, "o1.intercept2": 0.2, "o1.intercept3": -1.4, "o1.intercept:x": 0.3},
    **{"o1.loading": 1.6, "o1.loading:x": 0.2, "o2.loading": 1.0, "o2.intercept1": 1.2},
    **{"o2.intercept2": -0.6, "o2.intercept2:g": -0.4, "c1.intercept": 50, "c1.loading": 6},
    **{"c1.loading:g": 1.5, "c1.logresvar": 4, "c2.intercept": 0, "c2.loading": 0.5},
    **{"c2.logresvar": -0.5, "c2.logresvar:x": 0.3, "k1.intercept": 0.7, "k1.loading": 0.4},
    "k1.intercept:g": -0.3,
}


def mixed_data(seed, n=400, missing=0.1):
    """Draw from TRUTH, without the product's help."""
    rng, p = np.random.default_rng(seed), TRUTH
    x, g = rng.uniform(-2, 2, n), rng.integers(0, 2, n)

    def slot(name):
        return p.get(name, 0) + p.get(f"{name}:x", 0) * x + p.get(f"{name}:g", 0) * g

    eta, data = rng.normal(slot("mean"), np.exp(slot("logvar") / 2)), {"x": x, "g": g}
    for item, family in ITEMS.items():
        u = slot(f"{item}.intercept") + slot(f"{item}.loading") * eta
        cuts = [slot(name) for k in (1, 2, 3) if (name := f"{item}.intercept{k}") in p] or [0]
        noise = rng.logistic(size=n)
        answers = (
            rng.normal(u, np.exp(slot(f"{item}.logresvar") / 2))
            if family == "continuous"
            else rng.poisson(np.exp(u))
            if family == "count"
            else sum(noise < u + cut for cut in cuts)
        )
        data[item] = np.where(rng.random(n) < missing, np.nan, answers)
    return pd.DataFrame(data)


def mixed_model(**changes):
    return mnlfa.Model(ITEMS, **KEYS | changes)


@cache
def example_fit():
    return mnlfa.Model.from_file(MODEL).fit(mnlfa.example_data())


def example_model(**changes):
    keys = mnlfa.Model.from_file(MODEL).definition.model_dump(exclude_defaults=True)
    return mnlfa.Model(**keys | changes)


def graded_data(seed, n, n_items, categories=2):
    rng = np.random.default_rng(seed)
    eta, loadings = rng.normal(size=(n, 1)), rng.uniform(0.8, 2.0, n_items)
    latent = loadings * eta + rng.uniform(-1, 1, n_items) + rng.logistic(size=(n, n_items))
    cuts = np.linspace(-2, 2, categories + 1)[1:-1]
    frame = pd.DataFrame(np.digitize(latent, cuts), columns=[f"y{k + 1}" for k in range(n_items)])
    return frame, eta[:, 0], loadings
