"""Seeded data and models for the benchmarks of fitting."""

from typing import Any

import numpy as np
import pandas as pd

import mnlfa


def item_names(n_items: int) -> list[str]:
    return [f"y{number}" for number in range(1, n_items + 1)]


def make_data(n: int, n_items: int, categories: int, *, impact: bool = False) -> pd.DataFrame:
    """Return graded answers, a group, and an age that differs for everyone."""
    rng = np.random.default_rng([n, n_items, categories])
    group, age = rng.integers(0, 2, n), rng.uniform(10, 18, n)
    eta = rng.normal(impact * (0.4 * group + 0.15 * (age - 14)), np.exp(impact * 0.1 * group))
    latent = eta[:, None] * rng.uniform(0.8, 2.2, n_items) + rng.uniform(-1.2, 1.2, n_items)
    latent += rng.logistic(size=latent.shape)
    answers = np.digitize(latent, np.linspace(-3, 3, categories + 1)[1:-1])
    return pd.DataFrame(answers, columns=item_names(n_items)).assign(group=group, age=age)


def model_of(frame: pd.DataFrame, **keys: Any) -> mnlfa.Model:
    items = [name for name in frame.columns if name.startswith("y")]
    return mnlfa.Model(
        dict.fromkeys(items, "ordinal" if frame["y1"].max() > 1 else "binary"), **keys
    )
