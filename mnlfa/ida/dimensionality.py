"""Step 2: find the factors in the calibration sample, and keep the items of one of them."""

from dataclasses import asdict, dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from mnlfa.arrays import BoolArray, FloatArray
from mnlfa.cores import suitable_threads
from mnlfa.errors import InputError
from mnlfa.exploratory import factor_count
from mnlfa.exploratory.factor_count import MAX_FACTORS, Exploration
from mnlfa.exploratory.polychoric import FEWEST_IN_A_PAIR, polychoric
from mnlfa.ida.harmonising import Pooled
from mnlfa.ida.plan import FEWEST_ITEMS, Plan

POOLED, REFIT = "pooled", "kept items"
_FEWEST_PERSONS = 100  # for a study to have a say


class Analysis(NamedTuple):
    items: list[str]  # those that have a correlation with some other
    found: Exploration

    @property
    def loadings(self) -> pd.DataFrame:
        values = self.found.chosen.loadings
        return pd.DataFrame(values, self.items, range(1, values.shape[1] + 1))

    @property
    def correlations(self) -> pd.DataFrame:
        """Tetrachoric or polychoric, with NaN for a pair that has none."""
        return pd.DataFrame(self.found.correlations.matrix(), self.items, self.items)

    @property
    def pairs(self) -> pd.DataFrame:
        found = self.found.correlations
        first, second = upper = np.triu_indices(len(self.items), 1)
        n, values, names = found.n_together[upper], found.matrix()[upper], np.array(self.items)
        notes = {
            "never asked together": n == 0,
            f"under {FEWEST_IN_A_PAIR} persons": n < FEWEST_IN_A_PAIR,
            "one is constant": np.isnan(values),
            "empty corner smoothed": found.spread(found.is_smoothed.astype(float))[upper] > 0,
        }
        note = np.select(list(notes.values()), list(notes), "")
        columns = {"item": names[first], "other": names[second], "note": note, "n": n}
        return pd.DataFrame(columns | {"correlation": values})


@dataclass(frozen=True, eq=False, repr=False)
class Dimensions:
    kept: list[str]
    items: pd.DataFrame  # each one's decision, reason and loadings
    target: int  # among the pooled factors, counted from 1
    pooled: Analysis
    by_study: dict[str, Analysis]
    refit: Analysis | None  # one factor for the kept items
    skipped: list[str]  # studies that are too small, or whose items determine no factor

    @property
    def n_factors(self) -> int:
        return self.pooled.found.n_factors

    @property
    def samples(self) -> dict[str, Analysis]:
        named = {f"study {name}": found for name, found in self.by_study.items()}
        return {POOLED: self.pooled} | named | ({REFIT: self.refit} if self.refit else {})

    @property
    def indices(self) -> pd.DataFrame:
        """Chi-square, RMSEA, CFI, TLI and SRMR, by sample and number of factors."""
        rows = [
            {"sample": name, "chosen": "yes" * (count == found.n_factors), "factors": count}
            | {"persons": found.correlations.n_persons, "items": len(items)}
            | asdict(solution.indices)
            | {"heywood": int((solution.implied.diagonal() > 1).sum())}
            for name, (items, found) in self.samples.items()
            for count, solution in enumerate(found.solutions, 1)
        ]
        return pd.DataFrame(rows).drop(columns="unscaled").rename(columns={"p_value": "p"})

    @property
    def eigenvalues(self) -> pd.DataFrame:
        return pd.concat(
            pd.DataFrame({"sample": name, "number": np.arange(len(items)) + 1}).assign(
                eigenvalue=found.eigenvalues, chance=found.chance
            )
            for name, (items, found) in self.samples.items()
        ).reset_index(drop=True)

    def __repr__(self) -> str:
        factors = f"{self.n_factors} factor{'s' * (self.n_factors > 1)}"
        return f"{factors}; {len(self.kept)} of {len(self.items)} items kept"


def explore(data: Pooled) -> Dimensions:
    """Analyse the pooled sample and each study, and apply the plan's rule for keeping items."""
    plan, answers, study = data.plan, data.answers[data.is_drawn], data.study[data.is_drawn]
    with suitable_threads(len(data.items) ** 2 // 10):
        pooled = _analyse(answers, plan.factors)
        if pooled is None or pooled.found.n_factors < (plan.factors or 1):
            raise InputError(
                f"the items' correlations do not determine {plan.factors or 1} factor(s). That "
                f"takes items which correlate, in pairs that {FEWEST_IN_A_PAIR} or more persons "
                "answered. Drop stray items, or lower `factors`."
            )
        by_study = {}
        for number, name in enumerate(data.studies if len(data.studies) > 1 else ()):
            if len(own := answers[study == number]) >= _FEWEST_PERSONS:
                by_study[name] = _analyse(own, None, pooled.found.n_factors)
        found = {name: analysis for name, analysis in by_study.items() if analysis}

        factors = range(1, pooled.found.n_factors + 1)
        if plan.marker:
            factors = range(first := _marked_factor(data, pooled), first + 1)
        tables = {factor: _decide(data, pooled, found, factor) for factor in factors}
        target = max(tables, key=lambda factor: (tables[factor]["decision"] == "kept").sum())
        items = tables[target]
        kept = items.index[items["decision"] != "dropped"].tolist()
        refit = _analyse(answers[kept], 1) if len(kept) >= FEWEST_ITEMS else None
    if refit:
        del refit.found.solutions[1:]
        items["refit loading"] = refit.loadings[1]
        items["refit se"] = pd.Series(refit.found.chosen.errors, refit.items)
    skipped = [name for name in data.studies if name not in found and len(data.studies) > 1]
    return Dimensions(kept, items, target, pooled, found, refit, skipped)


def _analyse(
    answers: pd.DataFrame, n_factors: int | None, most: int = MAX_FACTORS
) -> Analysis | None:
    correlations = polychoric(answers.to_numpy())
    linked = np.unique(correlations.pairs)
    if linked.size < FEWEST_ITEMS:
        return None
    if linked.size < answers.shape[1]:
        return _analyse(answers.iloc[:, linked], n_factors, most)
    found = factor_count.explore(correlations, n_factors, most)
    correlations.__dict__.pop("dependence", None)  # it can take a gigabyte
    return Analysis(answers.columns.tolist(), found) if found.n_factors else None


def _marked_factor(data: Pooled, pooled: Analysis) -> int:
    if (marker := data.find(data.plan.marker or "")[0]) not in pooled.items:
        raise InputError(f"the marker {marker} has no correlation with any item. Name another.")
    return int(abs(pooled.loadings.loc[marker].to_numpy()).argmax()) + 1


def _decide(
    data: Pooled, pooled: Analysis, studies: dict[str, Analysis], factor: int
) -> pd.DataFrame:
    plan, target = data.plan, pooled.loadings[factor]
    votes = pd.DataFrame(index=data.items)
    for name, analysis in studies.items():
        own, reference = analysis.loadings.to_numpy(), target.reindex(analysis.items).fillna(0)
        congruence = abs(reference.to_numpy() @ own) / np.linalg.norm(own, axis=0)
        votes[name] = pd.Series(_loads_uniquely(own, congruence.argmax(), plan), analysis.items)
    n_for, n_votes = (votes == True).sum(axis=1), votes.count(axis=1)  # noqa: E712 (it has NaN)
    in_pool = _loads_uniquely(pooled.loadings.to_numpy(), factor - 1, plan)
    reasons = {
        "no correlations": ~votes.index.isin(pooled.items),
        "low loading": ~(abs(target.reindex(data.items)) > plan.min_loading),
        "cross-loading": ~pd.Series(in_pool, pooled.items).reindex(data.items, fill_value=False),
        "too few studies": 2 * n_for < n_votes,
    }
    reason = np.select([np.asarray(fails) for fails in reasons.values()], list(reasons), "")
    is_forced = votes.index.isin(data.find(plan.force_items))
    table = {
        "decision": np.select([reason == "", is_forced], ["kept", "forced"], "dropped"),
        "reason": reason,
        "studies": [f"{a} of {b}" if b else "" for a, b in zip(n_for, n_votes, strict=True)],
    }
    loadings = pooled.loadings.add_prefix("factor ")
    return pd.DataFrame(table, data.items).join(loadings).rename_axis("item")


def _loads_uniquely(loadings: FloatArray, factor: int, plan: Plan) -> BoolArray:
    others = abs(np.delete(loadings, factor, axis=1)).max(axis=1, initial=0)
    return np.asarray(
        (abs(loadings[:, factor]) > plan.min_loading) & (others < plan.max_cross_loading)
    )
