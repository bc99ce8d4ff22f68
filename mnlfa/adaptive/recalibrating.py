"""Fit some of a bank's items anew, and compare the two calibrations."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mnlfa.data.recoding import only_for
from mnlfa.errors import InputError
from mnlfa.modelling.bank import Bank
from mnlfa.modelling.fit import Fit
from mnlfa.modelling.model import Model

_ATTEMPTS, _FEWEST_ITEMS = 8, 3
# A specific loading rests on the persons who also answered another item of its subdomain. With
# fewer than this, its estimate often runs off.
FEWEST_FOR_SPECIFIC = 200


@dataclass(frozen=True, eq=False, repr=False)
class Recalibration:
    fit: Fit | None  # None if there is no usable one
    problem: str
    left_out: list[str]  # items with which no fit converged
    held: list[str]  # items that keep their original specific loading, in logits
    loadings: pd.DataFrame  # standardised, original and new
    scores: pd.DataFrame  # original and new, from the same items
    proportions: pd.DataFrame

    def __repr__(self) -> str:
        if self.fit is None:
            return f"failed. {self.problem}"
        agreement = self.scores["original"].corr(self.scores["new"])
        text = f"{len(self.loadings)} items; scores correlate {agreement:.3f} with the original's"
        return text + f"; no fit converged with {', '.join(self.left_out)}" * bool(self.left_out)


def recalibrate(bank: Bank, data: pd.DataFrame, items: list[str]) -> Recalibration:
    """Where an item's estimates run off, hold its specific loading, or else leave it out."""
    answers = pd.DataFrame(bank.responses(data), columns=bank.items)
    left_out, troubled, nothing = list[str](), set[str](), pd.DataFrame(index=data.index[:0])
    problem = f"There are under {_FEWEST_ITEMS} items"
    for _ in range(_ATTEMPTS):
        if len(used := [item for item in items if item not in left_out]) < _FEWEST_ITEMS:
            break
        free = _with_free_specific(bank, answers[used], troubled)
        grouped = [item for item in used if item in bank.structure.definition.group_of]
        held = [item for item in grouped if item not in free]
        try:
            fit = _model(bank, used, held).fit(data)
        except InputError as error:
            problem = str(error)
            break
        if fit.status == "converged":
            fit = _facing(fit, bank)
            return Recalibration(fit, "", left_out, held, *_compare(bank, fit, data, answers))
        problem = fit.summary().failure()
        suspects = dict.fromkeys(name.rpartition(".")[0] for name in fit.outcome.suspects)
        left_out += [item for item in suspects if not free.intersection(suspects)]
        troubled.update(suspects)
    return Recalibration(None, problem, left_out, [], nothing, nothing, nothing)


def _facing(fit: Fit, bank: Bank) -> Fit:
    """Point the new scores the way of the old, by all the items, as any one may have changed."""
    new = fit.bank.loadings["primary"]
    if new @ bank.loadings["primary"][new.index] >= 0:
        return fit
    assert fit.covariance_matrix is not None
    signs = np.where(fit.structure.specification.changes_sign, -1, 1)
    covariance = fit.covariance_matrix * np.outer(signs, signs)
    return replace(fit, estimates=signs * fit.estimates, covariance_matrix=covariance)


def _with_free_specific(bank: Bank, answers: pd.DataFrame, troubled: set[str]) -> set[str]:
    loadings, free = bank.loadings.loc[answers.columns], set[str]()
    for _, own in loadings[loadings["specific"] != 0].groupby("group"):
        given = answers[own.index].notna()
        counts = given[given.sum(axis=1) > 1].sum()
        if _FEWEST_ITEMS <= len(own) < len(loadings):
            free.update(own.index[counts >= FEWEST_FOR_SPECIFIC])
    return free - troubled


def _model(bank: Bank, items: list[str], held: list[str]) -> Model:
    original, groups = bank.structure.definition, dict[str, list[str]]()
    for item in filter(original.group_of.__contains__, items):
        groups.setdefault(original.group_of[item], []).append(item)
    specific = pd.Series(bank.slopes[1], bank.items)
    codes = {item: [code for code, _ in bank.structure.items[item].listed] for item in items}
    return Model(
        {item: "ordinal" if len(codes[item]) > 2 else "binary" for item in items},
        groups=groups,
        fixed={f"{item}.specific_loading": float(specific[item]) for item in held},
        codes=codes,
        recode=only_for(original.recode, items),
        missing={name: original.declared("missing", name) for name in items},
    )


def _compare(
    bank: Bank, fit: Fit, data: pd.DataFrame, answers: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    new = fit.bank.loadings
    old = bank.loadings.loc[new.index]
    loadings = old[["group"]].copy()
    for kind in "primary", "specific":
        loadings[f"{kind} original"], loadings[f"{kind} new"] = old[kind], new[kind]
    same_items = answers[new.index].reindex(columns=bank.items).to_numpy()
    score = fit.scores(data)["score"].to_numpy()
    original = np.where(np.isnan(score), np.nan, bank.moments(same_items)[0])
    scores = pd.DataFrame({"original": original, "new": score}, data.index)
    return loadings, scores, fit.bank.proportions(data)
