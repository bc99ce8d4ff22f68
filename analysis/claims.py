"""Set our results beside the published ones that a design lists."""

import math
from typing import Any

import pandas as pd
from scipy.special import stdtrit

from analysis.pooling import Pooled, pool
from analysis.source import Source
from analysis.wording import LOOKS
from mnlfa.reporting.tables import UNDEFINED, Table, spell_number
from simulation.report_plan.claims import Claim
from simulation.storage.columns import SHARES

DIFFERS = "differs"
_COLUMNS = "claim scoring measure published_low published_high ours ours_mcse margin verdict"


def check_claims(source: Source) -> Table:
    numbers, shown = [], []
    for claim in source.plan.claims:
        for scoring in claim.scorings:
            found = _check(source, claim, scoring)
            numbers.append(found)
            published = "about " * bool(claim.rounding) + claim.published_for(scoring).text
            ours = _spell(claim, found["ours"], found["ours_mcse"])
            verdict = found["verdict"].upper() if found["verdict"] == DIFFERS else found["verdict"]
            shown.append((claim.text, source.label(scoring), published, ours, verdict))
    caption = (
        "Published findings and ours, with Monte Carlo standard errors in brackets. A gap is "
        "within error if it is inside the 95% limits of a difference between two runs."
    )
    return Table(
        caption + source.caveats,
        pd.DataFrame(shown, columns=["Finding", "Scoring", "Published", "This run", "Verdict"]),
        2,
        pd.DataFrame(numbers, columns=_COLUMNS.split()),
    )


def _check(source: Source, claim: Claim, scoring: str) -> dict[str, Any]:
    rows = source.rows(claim, scoring=[scoring], **claim.change)
    n_stored = len(rows[source.factors].drop_duplicates()) if source.factors else min(len(rows), 1)
    planned = source.design.get("replications", source.manifest.replications)
    theirs = source.plan.report.published_replications or planned
    fewest, n_cells = rows["reps_run"].min(), len(source.cells(claim.where | claim.change))
    if claim.measure == "relative_bias":
        rows = rows[rows["truth"] != 0]

    ours, margin = _statistic(source, claim, rows), _margin(source, claim, rows, theirs)
    published = claim.published_for(scoring)
    if not claim.is_within(source.scope.factors):
        verdict = "not in design"
    elif n_stored < n_cells:
        verdict = "cells missing" if n_stored else "not run"
    elif fewest < min(planned, theirs):
        verdict = "too few replications"
    elif math.isnan(margin):
        verdict = "undefined"
    elif published.low <= ours.value <= published.high:
        verdict = "agrees"
    elif published.low - margin <= ours.value <= published.high + margin:
        verdict = "within error"
    else:
        verdict = DIFFERS
    values = claim.text, scoring, claim.measure, *published[1:], *ours, margin, verdict
    return dict(zip(_COLUMNS.split(), values, strict=True))


def _margin(source: Source, claim: Claim, rows: pd.DataFrame, their_replications: int) -> float:
    """Return the gap that Monte Carlo error explains, theirs being ours at their replications."""
    name, n = f"{claim.measure}_mcse", rows["reps_used"]
    errors = rows[name]
    if claim.measure in SHARES:  # Agresti and Coull's, which does not vanish at 0 and 1
        share = (n * rows[claim.measure] + 2) / (n + 4)
        errors = (share * (1 - share) / (n + 4)) ** 0.5
    both = errors, errors * (rows["reps_run"] / their_replications) ** 0.5
    ours, theirs = (_statistic(source, claim, rows.assign(**{name: e})).mcse for e in both)
    return float(stdtrit(n.min() - 1, 0.975)) * math.hypot(ours, theirs)


def _statistic(source: Source, claim: Claim, rows: pd.DataFrame) -> Pooled:
    def of(part: pd.DataFrame) -> Pooled:
        return pool(part, source.factors, claim.measure, claim.statistic, claim.beyond or 0)

    for factor, levels in claim.change.items():
        before, after = (of(rows[rows[factor] == level]) for level in levels)
        return Pooled(after.value - before.value, math.hypot(after.mcse, before.mcse))
    return of(rows)


def _spell(claim: Claim, value: float, mcse: float) -> str:
    if claim.statistic != "count":
        return LOOKS[claim.measure].phrase(value, mcse)
    return UNDEFINED if math.isnan(value) else f"{value:.0f} ({spell_number(mcse, 1)})"
