"""What a reader should know before using the workflow's scores."""

from collections.abc import Iterator

import pandas as pd

from mnlfa.ida.building import explain_unbounded
from mnlfa.ida.search import ITEM_DROPPED
from mnlfa.ida.workflow import Result

_POOR_RMSEA, _POOR_CFI, _UNSTABLE = 0.08, 0.90, 0.98
_MANY_UNSCORED, _FEW_ANCHORS = 0.25, 2
_REMEDIES = {
    "trend": "has a trend unlike the other items'. Keep it only if theory expects that",
    "reversed": "seems to be keyed the other way. If so, recode it",
    "other codes": "seems to have another response scale. If so, recode it",
}


def cautions(result: Result) -> Iterator[str]:
    data, dimensions, built, plan = result.data, result.dimensions, result.built, result.data.plan
    flags = result.description.flags
    for flag, remedy in _REMEDIES.items():
        own = flags[flags["flag"] == flag]
        own = own[own["item"].isin(dimensions.kept)] if flag == "trend" else own
        where = own.groupby("item", sort=False)["study"].agg(" and ".join)
        for studies, items in where.groupby(where, sort=False):
            subject = "each of " * (len(items) > 1) + ", ".join(items.index)
            yield f"In {plan.study} {studies}, {subject} {remedy}."
    if data.n_shared_ids:
        yield f"{data.n_shared_ids:,} IDs stand in several studies, and count as several persons."
    if len(data.studies) > 1 and not any(map(plan.is_study, built.fit.structure.covariates)):
        yield f"{plan.study} is not a covariate, so the studies are assumed to be alike."
    if dimensions.refit:
        indices = dimensions.refit.found.chosen.indices
        if indices.rmsea > _POOR_RMSEA or indices.cfi < _POOR_CFI:
            yield "One factor fits the kept items poorly. Try more `factors`, or drop items."
    for name, has_dif in built.dif.items():
        if has_dif.any() and has_dif.mean() >= 0.5:
            yield (
                f"{has_dif.sum():.0f} of {has_dif.count()} items have DIF by {name}. With so few "
                "anchors the data cannot tell DIF from impact, so name trusted ones in drop_terms."
            )
    yield from _weak_links(result)
    decisions = built.decisions
    for effect in decisions["effect"][decisions["decision"] == ITEM_DROPPED]:
        yield f"{explain_unbounded(effect)} The item was dropped."
    if failed := decisions["effect"][decisions["decision"].str.endswith(" fit")].tolist():
        yield f"No model could be fitted with {', '.join(failed)}, which may still be real."
    unscored = pd.Series(result.scores["note"].to_numpy() != "").groupby(data.all_studies).mean()
    for study, share in unscored[unscored > _MANY_UNSCORED].items():
        yield (
            f"{share:.0%} of the records of {plan.study} {study} have no score, as they lack a "
            "covariate or answered no item of the model."
        )
    stability = result.checks.stability
    if n_failed := (stability["problem"] != "").sum():
        yield f"A fit failed in {n_failed} of the {len(stability)} fresh calibration samples."
    if (lowest := stability[["refit r", "rebuilt r"]].min().min()) < _UNSTABLE:
        yield f"Scores from another calibration sample correlate only {lowest:.3f} with these."


def _weak_links(result: Result) -> Iterator[str]:
    plan, dif = result.data.plan, result.built.dif
    is_asked = result.description.asked.loc[dif.index] > 0
    has_dif = (dif[[name for name in dif.columns if plan.is_study(name)]] == 1).any(axis=1)
    is_anchor = (is_asked.sum(axis=1) > 1) & ~has_dif
    for study, own in is_asked.items() if is_asked.shape[1] > 1 else ():
        if 0 < len(anchors := dif.index[own & is_anchor]) <= _FEW_ANCHORS:
            yield (
                f"Only {' and '.join(anchors)} can tie {plan.study} {study} to the others. Any DIF "
                "there would pass for a difference between the studies."
            )
