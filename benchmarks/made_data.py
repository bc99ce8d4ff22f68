"""Seeded data and models for the benchmarks."""

from typing import Any

import numpy as np
import pandas as pd

import mnlfa
from mnlfa import adaptive, ida
from mnlfa.modelling.bank import Bank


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


def of_family(n: int, n_items: int, family: str) -> pd.DataFrame:
    if family in ("binary", "ordinal"):
        return make_data(n, n_items, 2 if family == "binary" else 5)
    rng = np.random.default_rng([n, n_items])
    u = rng.normal(size=(n, 1)) * rng.uniform(0.3, 0.7, n_items) + rng.uniform(0, 1, n_items)
    answers = rng.poisson(np.exp(u)) if family == "count" else rng.normal(u, 0.6)
    return pd.DataFrame(answers, columns=item_names(n_items))


def model_of(frame: pd.DataFrame, **keys: Any) -> mnlfa.Model:
    items = [name for name in frame.columns if name.startswith("y")]
    return mnlfa.Model(
        dict.fromkeys(items, "ordinal" if frame["y1"].max() > 1 else "binary"), **keys
    )


def make_bank(n_groups: int, size: int, categories: int) -> Bank:
    groups = np.repeat(np.arange(n_groups), size)
    rng = np.random.default_rng([n_groups, size, categories])
    table = pd.DataFrame({"item": item_names(groups.size), "group": groups})
    table[["loading", "specific_loading"]] = rng.uniform([1, 0.8], [2.2, 1.5], (groups.size, 2))
    shifts = rng.uniform(-1, 1, groups.size)
    for number, cut in enumerate(np.linspace(3, -3, categories + 1)[1:-1], 1):
        table[f"intercept{number}"] = cut + shifts
    return adaptive.read_bank(table)


def make_pooled(n_persons: int, n_records: int, n_items: int) -> tuple[pd.DataFrame, ida.Plan]:
    """Return two studies' records, of which one lacks two items and has DIF in a third."""
    frame = make_data(n_persons * n_records, n_items, 2, impact=True).sort_values("group")
    frame = frame.assign(id=np.arange(len(frame)) // n_records, age=frame["age"].round())
    is_second = frame["group"] == 1
    frame[["y1", "y2"]] = frame[["y1", "y2"]].mask(is_second, axis=0)
    frame["y3"] *= ~is_second | (np.random.default_rng(0).random(len(frame)) < 0.6)
    keys = {"id": "id", "study": "group", "time": "age", "covariates": "age * group"}
    items = dict.fromkeys(item_names(n_items), "binary")
    return frame, ida.Plan(items=items, stability_samples=2, **keys)
