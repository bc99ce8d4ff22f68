"""What a reader should know before using the workflow's scores."""

from collections.abc import Iterator

from mnlfa.ida.workflow import Result

_POOR_RMSEA, _POOR_CFI, _UNSTABLE = 0.08, 0.90, 0.98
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
    decisions = built.decisions[built.decisions["decision"].str.endswith(" fit")]
    if failed := [name for name in decisions["effect"].unique() if name not in built.effects]:
        yield (
            f"No model could be fitted with {', '.join(failed)}, as happens when nobody in a group "
            "gives some answer. These are left out, and may be real."
        )
    stability = result.checks.stability
    if n_failed := (stability["problem"] != "").sum():
        yield f"A fit failed in {n_failed} of the {len(stability)} fresh calibration samples."
    if (lowest := stability[["refit r", "rebuilt r"]].min().min()) < _UNSTABLE:
        yield f"Scores from another calibration sample correlate only {lowest:.3f} with these."
