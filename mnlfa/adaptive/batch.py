"""Give the adaptive test to many persons, whose answers are simulated or on record."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mnlfa.adaptive.bank_file import Source, read_bank
from mnlfa.adaptive.choosing import REASONS, Chooser, Rules, sd_in_hundred, to_hundred
from mnlfa.arrays import FloatArray
from mnlfa.modelling.bank import Bank

_VALUES_AT_ONCE = 1_000_000

Columns = tuple[np.ndarray, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Batch:
    persons: pd.DataFrame  # a result for each row of the data, and its score from every answer
    steps: pd.DataFrame  # each item given: row (from 1), position, item, and the score after it
    exposure: pd.DataFrame  # by item: the share of tests that gave it

    @property
    def summary(self) -> pd.Series:
        persons = self.persons[self.persons["n_answered"] > 0]
        lengths, shares = persons["n_answered"], self.exposure["exposure"]
        values = {"persons": len(persons), "mean length": lengths.mean()}
        values |= {
            "shortest": lengths.min(),
            "longest": lengths.max(),
            "mean sd": persons["sd"].mean(),
        }
        for name, label in [("full_score", "full-bank scores"), ("true_score", "true scores")]:
            if name in persons and persons["score"].nunique() > 1:
                values[f"r with {label}"] = persons["score"].corr(persons[name])
        values |= {"items used": (shares > 0).sum(), "highest exposure": shares.max()}
        stops = persons["reason"].value_counts()
        return pd.Series(values | {f"stopped by {r}": n for r, n in stops.items()}, dtype=object)

    def __repr__(self) -> str:
        return self.summary.map(
            lambda v: f"{v:.3f}" if isinstance(v, float) else f"{v:,}"
        ).to_string()


def run_batch(bank: Source, persons: pd.DataFrame | int, seed: int = 0, **rules: Any) -> Batch:
    """Take a number of persons to simulate, or recorded answers, where a gap is never asked."""
    bank = read_bank(bank)
    chooser, (for_answers, for_luck) = (
        Chooser(bank, Rules.of(rules)),
        np.random.default_rng(seed).spawn(2),
    )
    is_simulated = isinstance(persons, int | np.integer)
    data = (
        persons
        if isinstance(persons, pd.DataFrame) or not is_simulated
        else bank.simulate(persons, for_answers)
    )
    assert not isinstance(data, int)
    responses, size = bank.responses(data), max(_VALUES_AT_ONCE // len(bank.items), 1)
    parts = [
        _administer(bank, chooser, responses[start : start + size], start, for_luck)
        for start in range(0, len(responses), size)
    ]
    by_person, by_step = (
        map(np.concatenate, zip(*p, strict=True)) for p in zip(*parts, strict=True)
    )
    score, sd, full, full_sd, lengths, reasons = by_person
    results = {
        "score": score,
        "sd": sd,
        "scaled": to_hundred(score),
        "scaled_sd": sd_in_hundred(sd),
    }
    results |= {"n_answered": lengths, "reason": pd.Index(REASONS).take(reasons)}
    results |= {"full_score": full, "full_sd": full_sd}
    if is_simulated:
        results["true_score"] = data.iloc[:, -1].to_numpy()
    steps = dict(zip(("row", "position", "item", "score", "sd"), by_step, strict=True))
    counts = np.bincount(steps["item"], minlength=len(bank.items))
    exposure = bank.loadings[["group"]].assign(exposure=counts / ((lengths > 0).sum() or 1))
    names = {"item": exposure.index.take(steps["item"])}
    return Batch(pd.DataFrame(results, data.index), pd.DataFrame(steps | names), exposure)


def _administer(
    bank: Bank, chooser: Chooser, recorded: FloatArray, first_row: int, rng: np.random.Generator
) -> tuple[Columns, Columns]:
    """Return columns by person, and by item given."""
    recorded = np.ascontiguousarray(recorded)
    given, is_available = np.full_like(recorded, np.nan), ~np.isnan(recorded)
    luck = rng.random((len(recorded), len(bank.items) + 1))
    final, reasons = np.empty((2, len(recorded))), np.empty(len(recorded), int)
    active, items, steps = np.arange(len(recorded)), np.zeros(len(recorded), int), list[Any]()
    while active.size:
        step = chooser.step(given[active], is_available[active], luck[active, len(steps)])
        steps.append((active, np.full(active.size, len(steps)), items, step.score, step.sd))
        final[:, active], reasons[active] = (step.score, step.sd), step.reason
        active, items = active[step.reason == 0], step.item[step.reason == 0]
        given[active, items], is_available[active, items] = recorded[active, items], False
    lengths = (~np.isnan(given)).sum(axis=1)
    scores = np.where(lengths > 0, [*final, *bank.moments(recorded)], np.nan)
    rows, *others = (np.concatenate(column) for column in zip(*steps, strict=True))
    order = np.argsort(rows, kind="stable")
    order = order[order >= len(recorded)]  # without the start of each test
    return (*scores, lengths, reasons), (first_row + rows[order] + 1, *(c[order] for c in others))
