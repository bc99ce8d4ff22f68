"""A simulated bank and two simulated samples, at the size of the CAT-MH's depression scale."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from mnlfa.adaptive.bank_file import read_bank
from mnlfa.adaptive.batch import run_batch
from mnlfa.adaptive.forms import make_forms
from mnlfa.estimation.families.graded import LOGIT_PER_PROBIT
from mnlfa.modelling.bank import Bank
from mnlfa.modelling.model import Model

GROUPS = {"mood": 120, "thought": 120, "behaviour": 90, "body": 70, "risk": 30, "": 22}
N_CALIBRATION, N_NEW, _NEW_MEAN = 798, 1276, -0.3
_CALIBRATION_LENGTH, _SELDOM = 113, 0.05  # a quarter of the bank; an exposure
_N_IN_FORMS = 300  # so each is in 3 of the 36 forms, and gets enough answers to be tested
_N_WEAK, _WEAK_LOADING = 6, 0.4
FALLEN_LOADINGS = 0.3, 0.35, 0.45, 0.5  # from about .8


class Example(NamedTuple):
    calibration: pd.DataFrame
    new_sample: pd.DataFrame
    dif_items: list[str]


def example_bank() -> Bank:
    """Return the true bank: 452 items with answers from 1 to 5, of which six are always weak."""
    return _bank(_population())


def example_model() -> Model:
    groups = {group: f"{group}*" for group in GROUPS if group}
    items = dict.fromkeys(_population().index, "ordinal")
    return Model(items, groups=groups, codes=[1, 2, 3, 4, 5], id="id")


def example_data(seed: int = 0) -> Example:
    """Draw persons who each answer a quarter of the bank, and others who take the test and a form.

    In the second sample the mean is lower, and four items have lost most of their primary loading.
    """
    (first, second), bank = np.random.default_rng(seed).spawn(2), example_bank()
    long_forms, short_forms, dif_items = _design()
    calibration = _as_given(bank.simulate(N_CALIBRATION, first), long_forms, "c")

    changed = _population()
    changed.loc[dif_items, "primary"] = FALLEN_LOADINGS
    answers = _bank(changed, _NEW_MEAN).simulate(N_NEW, second)
    answers["eta"] += _NEW_MEAN
    steps = run_batch(bank, answers).steps
    return Example(calibration, _as_given(answers, short_forms, "n", steps), dif_items)


def _population() -> pd.DataFrame:
    """Return standardised loadings, and the thresholds of a standard normal response."""
    rng, size = np.random.default_rng(452), sum(GROUPS.values())
    names = [
        f"{group or 'general'}{k + 1}" for group, count in GROUPS.items() for k in range(count)
    ]
    groups, primary = np.repeat(list(GROUPS), list(GROUPS.values())), rng.uniform(0.67, 0.88, size)
    primary[rng.choice(size, _N_WEAK, replace=False)] = _WEAK_LOADING
    specific = rng.uniform(0.4, 0.7, size) * np.sqrt(1 - primary**2) * (groups != "")
    cuts = rng.uniform(-0.6, 0.8, (size, 1)) + rng.uniform(0.5, 0.8, (size, 1)) * (
        np.arange(4) - 1.5
    )
    columns = {"group": groups, "primary": primary, "specific": specific}
    return pd.DataFrame(
        columns | {f"cut{k + 1}": cuts[:, k] for k in range(4)}, pd.Index(names, name="item")
    )


def _bank(population: pd.DataFrame, mean: float = 0.0) -> Bank:
    scale = LOGIT_PER_PROBIT / np.sqrt(1 - population["primary"] ** 2 - population["specific"] ** 2)
    table = population[["group"]].assign(
        loading=scale * population["primary"],
        specific_loading=scale * population["specific"],
        lowest=1,
    )
    for k in range(1, 5):
        table[f"intercept{k}"] = mean * table["loading"] - scale * population[f"cut{k}"]
    return read_bank(table)


@cache
def _design() -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    bank = example_bank()
    exposure = run_batch(bank, 1000).exposure["exposure"]
    seldom = exposure.index[exposure < _SELDOM]
    tested = np.random.default_rng(0).choice(seldom, _N_IN_FORMS, replace=False).tolist()
    short = make_forms(tested)
    dif_items = abs(bank.loadings["primary"][tested] - 0.8).nsmallest(len(FALLEN_LOADINGS))
    return make_forms(bank.items, length=_CALIBRATION_LENGTH), short, dif_items.index.tolist()


def _as_given(
    answers: pd.DataFrame, forms: pd.DataFrame, prefix: str, steps: pd.DataFrame | None = None
) -> pd.DataFrame:
    items = answers.columns.drop("eta")
    in_form = pd.crosstab(forms["form"], forms["item"]).reindex(columns=items, fill_value=0) > 0
    is_given = in_form.to_numpy()[np.arange(len(answers)) % len(in_form)]
    if steps is not None:
        is_given[steps["row"] - 1, items.get_indexer(pd.Index(steps["item"]))] = True
    given = pd.DataFrame(np.where(is_given, answers[items], np.nan), columns=items)
    ids = pd.Series([f"{prefix}{number + 1:04}" for number in answers.index], name="id")
    return pd.concat([ids, given, answers["eta"].round(4).rename("true_score")], axis=1)
