"""Word the summaries as tables."""

import numpy as np
import pandas as pd

from analysis.meta_models import MAX_COLUMNS, REMAINDER
from analysis.pooling import average_cells
from analysis.source import Source
from analysis.wording import LOOKS, span_of
from mnlfa.reporting.tables import UNDEFINED, Table, spell_number
from simulation.report_plan.slices import TableSpec
from simulation.storage.columns import DIFFERENCES, ESTIMAND, MEASURES

_ERRORS = "with Monte Carlo standard errors in brackets"
_HEADINGS = {"scoring": "Scoring", "versus": "Versus", "regression": "Regression", "term": "Term"}
_RESPONSES = {"error": "Error", "squared_error": "Squared error"}
_ENOUGH = 0.9
# Cohen's bound for a small effect.
_NOTABLE_EFFECT, _EFFECTS_SHOWN = 0.01, 3


def usual_tables(source: Source) -> dict[str, TableSpec]:
    """Return the tables that every report has."""
    specs = {}
    for regression, terms in source.scope.terms.items():
        nulls = [term for term in terms if (regression, term) in source.scope.nulls]
        for measure in "bias" if nulls else "relative_bias", "rmse", "coverage":
            specs[f"{regression}_{measure}"] = TableSpec(measure=measure, regression=regression)
        if nulls:
            specs[f"{regression}_rejection_rate"] = TableSpec(
                measure="rejection_rate", regression=regression, terms=nulls
            )
    # A study in Python need not give intervals or p-values.
    absent = source.summary.isna().all() & source.manifest.runs_code
    return {
        name: spec.checked(source.scope) for name, spec in specs.items() if not absent[spec.measure]
    }


def measure_table(source: Source, spec: TableSpec) -> Table:
    """Tabulate one measure: a group of rows for each estimand, and a column for each scoring."""
    look, label, by = LOOKS[spec.measure], source.label, spec.by or []
    rows, keys = source.rows(spec), ["regression", "term", *by]
    if spec.measure == "rejection_rate":  # one term's can be both, and they are never averaged
        rows = rows.assign(measure=np.where(rows["truth"] == 0, "Type I error", "Power"))
        keys.append("measure")
    numbers = average_cells(rows, spec.measure, [*keys, "scoring"])
    lines = numbers[keys].drop_duplicates()
    is_thin = numbers["reps_used"] < _ENOUGH * numbers["reps_run"]
    counts = (" [" + numbers["reps_used"].astype(str) + "]").where(is_thin, "")
    spelt = numbers.assign(_text=look.column(numbers, spec.measure) + counts)
    shown = _labelled(source, lines, by)
    for scoring in spec.scorings:
        own = lines.merge(spelt[spelt["scoring"] == scoring], how="left")["_text"]
        shown.append((label(scoring), own.fillna(UNDEFINED).tolist()))
    estimands = list(map(label.estimand, lines["regression"], lines["term"]))
    if "measure" in keys:
        estimands = [f"{kind}: {e}" for kind, e in zip(lines["measure"], estimands, strict=True)]

    caption = look.heading + (f" at {label.where(spec.where)}" if spec.where else "")
    if averaged := [f for f in source.factors if f not in by and len(spec.where.get(f, ())) != 1]:
        caption += f", averaged over the stored cells of {', '.join(map(label, averaged))}"
    frame = _frame(shown if by else [("", estimands), *shown])
    if by:
        frame.index = pd.Index(estimands, name="Estimand")
    numbers = numbers.assign(usable=source.usable, partial=source.is_partial)
    caption += f", {_ERRORS}, from {span_of(rows['reps_used'].tolist(), 'usable replication')}"
    caption += " in a cell."
    if is_thin.any():
        caption += f" Square brackets count them where under {_ENOUGH:.0%} of those run are used."
    return Table(caption + source.caveats, frame, len(by) or 1, numbers)


def summary_table(source: Source, rows: pd.DataFrame) -> Table:
    keys = [*source.factors, *ESTIMAND]
    shown = _labelled(source, rows, keys)
    shown.append(("Truth", [f"{v:g}".replace("-", "\N{MINUS SIGN}") for v in rows["truth"]]))
    shown += [("Used", _counts(rows["reps_used"])), ("Failed", _counts(rows["reps_failed"]))]
    shown += [(LOOKS[name].heading, LOOKS[name].column(rows, name)) for name in MEASURES]
    caption = f"Every measure in every cell, {_ERRORS}.{source.caveats}"
    return Table(caption, _frame(shown), len(keys), rows)


def differences_table(source: Source, rows: pd.DataFrame) -> Table:
    keys = [*source.factors, "scoring", "versus", "regression", "term"]
    shown = [*_labelled(source, rows, keys), ("Pairs", _counts(rows["reps_used"]))]
    shown += [(LOOKS[name].heading, LOOKS[name].column(rows, name)) for name in DIFFERENCES]
    caption = f"Each scoring less the one it is set against, on the same data, {_ERRORS}."
    return Table(caption + source.caveats, _frame(shown), len(keys), rows)


def failures_table(source: Source, rows: pd.DataFrame, keys: list[str]) -> Table:
    """Tabulate the failures, summed within ``keys``."""
    statuses = [name for name in rows.columns.drop(source.factors) if name.startswith("failed_")]
    counts = ["reps_run", "reps_failed", *statuses]
    numbers = rows.groupby(keys, sort=False)[counts].sum().reset_index()
    headings = ["Run", "Failed", *(name.removeprefix("failed_") for name in statuses)]
    shown = _labelled(source, numbers, keys)
    shown += [(heading, _counts(numbers[n])) for heading, n in zip(headings, counts, strict=True)]
    caption = "Replications run and failed, and the failures by status."
    caption += " The study is partial." * source.is_partial
    return Table(caption, _frame(shown), len(keys), numbers.assign(partial=source.is_partial))


def largest_effects_table(source: Source, effects: pd.DataFrame) -> Table:
    """Tabulate the few effects that matter most in each meta-model."""
    notable = effects[
        (effects["partial_eta_squared"] >= _NOTABLE_EFFECT) & (effects["p_value"] < 0.01)
    ].sort_values("partial_eta_squared", ascending=False)
    largest: dict[tuple[str, ...], list[str]] = {}
    untested = effects.groupby([*ESTIMAND, "response"])["p_value"].count() == 0
    largest |= {key: [UNDEFINED] for key in untested.index[untested]}
    for row in notable.to_dict("records"):
        size = spell_number(row["partial_eta_squared"], 2)
        key = tuple(row[name] for name in (*ESTIMAND, "response"))
        largest.setdefault(key, []).append(f"{source.label(row['effect'])} {size}")
    models = effects[list(ESTIMAND)].drop_duplicates()
    shown = _labelled(source, models, ["scoring"])
    for response, heading in _RESPONSES.items():
        found = (largest.get((*model, response), []) for model in models.to_numpy())
        shown.append((heading, ["; ".join(texts[:_EFFECTS_SHOWN]) or "none" for texts in found]))
    frame = _frame(shown)
    estimands = map(source.label.estimand, models["regression"], models["term"])
    frame.index = pd.Index(list(estimands), name="Estimand")
    caption = (
        f"The largest effects on error and on squared error, with their partial η²: up to "
        f"{_EFFECTS_SHOWN} of those with partial η² of at least {_NOTABLE_EFFECT} and p < 0.01."
    )
    if effects.empty:
        caption = (
            "No meta-model was fitted. One needs usable cells that separate the main effects of "
            f"the factors that vary, and under {MAX_COLUMNS} levels in all."
        )
    numbers = effects.assign(usable=source.usable, partial=source.is_partial)
    return Table(caption + source.caveats, frame, 3, numbers)


def effects_table(source: Source, effects: pd.DataFrame) -> Table:
    shown = _labelled(source, effects, list(ESTIMAND))
    shown.append(("Response", effects["response"].map(_RESPONSES).tolist()))
    shown += [("Effect", source.label.column(effects["effect"])), ("df", _counts(effects["df"]))]
    for heading, name, decimals in [
        ("F", "f", 1),
        ("p", "p_value", 4),
        ("η²", "eta_squared", 4),
        ("Partial η²", "partial_eta_squared", 4),
    ]:
        shown.append((heading, [spell_number(value, decimals) for value in effects[name]]))
    caption = f"Every effect. {REMAINDER} is what the model leaves of the differences among cells."
    return Table(caption + source.caveats, _frame(shown), 5, effects)


def _labelled(source: Source, rows: pd.DataFrame, keys: list[str]) -> list[tuple[str, list[str]]]:
    return [(_HEADINGS.get(k) or source.label(k), source.label.column(rows[k])) for k in keys]


def _counts(values: "pd.Series[int]") -> list[str]:
    return [f"{count:,}" for count in values.tolist()]


def _frame(columns: list[tuple[str, list[str]]]) -> pd.DataFrame:
    # From pairs, because a design may give two columns one label.
    frame = pd.DataFrame(dict(enumerate(texts for _, texts in columns)), dtype=object)
    return frame.set_axis([name for name, _ in columns], axis=1)
