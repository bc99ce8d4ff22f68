"""Simulated data in the shape of Curran et al. (2014). No value here was estimated from people."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from mnlfa.ida.plan import Plan

PLAN = Path(__file__).with_name("example_plan.toml")
# Persons, the range of their first ages, and the years to each wave.
STUDIES = {
    "A": (641, (11, 14), (0, 1, 2, 3, 4, 8, 16)),
    "B": (846, (11, 17), (0, 0.8, 2, 10, 18)),
    "C": (485, (17, 22), (0, 1, 2, 3, 7, 12)),
}
_ATTENDANCE, _STABILITY, _FACTOR_CORRELATION = 0.76, 0.5, 0.55
ABERRANT = "tired"

DEPRESSION = [f"dep{number}" for number in range(1, 18)]
ANXIETY = [f"anx{number}" for number in range(1, 16)]
ASKED_IN = dict(zip(DEPRESSION, ["ABC"] * 5 + ["AB"] * 6 + ["AC"] * 4 + ["B", "BC"], strict=True))
ASKED_IN |= dict(zip(ANXIETY, ["ABC"] * 2 + ["AC"] * 10 + ["A"] + ["C"] * 2, strict=True))
ASKED_IN[ABERRANT] = "AB"

# Effects are per 10 years from age 18.
IMPACT = {"mean:age": -0.45, "mean:age^2": 0.25, "mean:sex": -0.3, "mean:coa": 0.25}
IMPACT |= {"mean:study[B]": 0.3, "mean:study[C]": 0.1, "mean:age:study[B]": -0.25}
IMPACT |= {"logvar:age": 0.25}
DIF = {"dep2.intercept:sex": -1.2, "dep2.intercept:age": -0.6, "dep4.intercept:study[C]": 0.9}
DIF |= {"dep7.intercept:age": 0.8, "dep7.loading:age": 0.4, "dep9.intercept:study[B]": -0.9}
DIF |= {"dep13.intercept:coa": 0.8, "tired.intercept:age:study[B]": 4.0}


def example_plan() -> Plan:
    return Plan.from_file(PLAN)


def true_parameters(dif: Mapping[str, float] = DIF) -> dict[str, float]:
    """Return the population, under the names of a fit's parameters."""
    values = {**IMPACT, **dif, f"{ABERRANT}.intercept": -0.6, f"{ABERRANT}.loading": 0.9}
    for items in DEPRESSION, ANXIETY:
        for number, item in enumerate(items):
            values[f"{item}.loading"] = 1.2 + 0.2 * (3 * number % 7)
            values[f"{item}.intercept"] = 0.2 - 0.45 * (5 * number % 8)
    return values


def example_data(seed: int = 0, dif: Mapping[str, float] = DIF) -> pd.DataFrame:
    """Return about 9,300 simulated records of 1,972 persons in three studies, at ages 11 to 34.

    Study B answers from 0 to 2, where 1 and 2 both mean that a symptom is present. ``true_score``
    is the depression factor, and ``impairment`` a criterion. ``dif`` replaces the planted DIF.
    """
    rng, truth = np.random.default_rng(seed), true_parameters(dif)
    data = pd.concat([_records(rng, name) for name in STUDIES], ignore_index=True)
    person = pd.factorize(data["id"])[0]
    variables = {"age": (data["age"].to_numpy() - 18) / 10}
    variables |= {name: data[name].to_numpy() for name in ("sex", "coa")}
    variables |= {f"study[{name}]": (data["study"] == name).to_numpy() for name in STUDIES}
    variables["age^2"] = variables["age"] ** 2

    def slot(name: str) -> np.ndarray:
        total = np.zeros(len(data))
        for parameter, value in truth.items():
            first, *factors = parameter.split(":")
            if first == name:
                total += value * np.prod([variables[factor] for factor in factors], axis=0)
        return total

    def standard() -> np.ndarray:
        lasting, passing = rng.normal(size=person.max() + 1)[person], rng.normal(size=len(data))
        return np.asarray(_STABILITY**0.5 * lasting + (1 - _STABILITY) ** 0.5 * passing)

    shared, sd = standard(), np.exp(slot("logvar") / 2)
    other = _FACTOR_CORRELATION * shared + (1 - _FACTOR_CORRELATION**2) ** 0.5 * standard()
    depression, anxiety = slot("mean") + sd * shared, 0.6 * slot("mean") + other
    answers = {}
    for item, studies in ASKED_IN.items():
        eta = anxiety if item in ANXIETY else depression
        logit, luck = (
            slot(f"{item}.intercept") + slot(f"{item}.loading") * eta,
            rng.random(len(data)),
        )
        answer = (luck < expit(logit)) * (1 + variables["study[B]"] * (luck < expit(logit - 2)))
        is_asked = data["study"].isin(list(studies)) & (rng.random(len(data)) > 0.01)
        if item == ABERRANT:
            is_asked &= (data["study"] != "B") | (data["age"] <= 17)
        answers[item] = pd.Series(answer, dtype="Int64").where(is_asked)
    impairment = (10 + 2 * depression + rng.normal(0, 3, len(data))).round(1)
    return data.assign(**answers, impairment=impairment, true_score=depression.round(4))


def _records(rng: np.random.Generator, study: str) -> pd.DataFrame:
    n_persons, first_ages, years = STUDIES[study]
    ages = np.floor(rng.uniform(*first_ages, (n_persons, 1)) + years).astype(int)
    attends = rng.random(ages.shape) < _ATTENDANCE
    attends[:, 0] = True
    person, wave = np.nonzero(attends)
    return pd.DataFrame(
        {
            "id": [f"{study}{number + 1:03}" for number in person],
            "study": study,
            "age": ages[person, wave].clip(max=34),
            "sex": (rng.random(n_persons) < (0.7 if study == "A" else 0.5)).astype(int)[person],
            "coa": (rng.random(n_persons) < (0.75 if study == "A" else 0.5)).astype(int)[person],
        }
    )
