"""Each scoring's main results over all stored cells: as a table, and in sentences."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd
import rich.table

from analysis.pooling import Pooled, pool, with_chance_band
from analysis.source import Source
from analysis.wording import LOOKS, NOTABLE_BIAS, count_of
from mnlfa.reporting.tables import UNDEFINED, Table
from simulation.display import plain_table
from simulation.storage.columns import ESTIMAND, with_errors


class _Line(NamedTuple):
    measure: str
    statistic: str
    regression: str | None
    term: str | None
    by_scoring: dict[str, Pooled]


_HEADINGS = {
    "fits": "Fits",
    "true_score_r": "True-score correlation",
    "relative_bias": "Worst relative bias",
    "coverage": "Mean coverage",
    "rejection_rate": "Type I error",
}


def headline(source: Source) -> Table:
    lines, label = list(_lines(source)), source.label
    shown = pd.DataFrame(
        [
            [_name(line, label.estimand(line.regression, line.term))]
            + [_spell(line.measure, *found) for found in line.by_scoring.values()]
            for line in lines
        ],
        pd.Index([_HEADINGS[line.measure] for line in lines], name="Finding"),
        ["", *map(label, source.scope.scorings)],
    )
    numbers = pd.DataFrame(
        [(*line[:4], name, *found) for line in lines for name, found in line.by_scoring.items()],
        columns=[*_Line._fields[:4], "scoring", "value", "mcse"],
    )
    caption = (
        "Main results over the stored cells, with Monte Carlo standard errors in brackets. The "
        "worst of many noisy values overstates."
    )
    return Table(caption + incomparable(source) + source.caveats, shown, 1, numbers)


def incomparable(source: Source) -> str:
    """Return a warning, after a space, if the scorings' results are not over the same cells."""
    is_usable = source.summary["reps_used"] > 0
    keys = [source.summary[name] for name in (*source.factors, "regression", "term")]
    is_uneven = (is_usable.groupby(keys).nunique() > 1).any()
    warning = " Some scorings have no estimate in some cells, so they are not over the same cells."
    return warning * bool(is_uneven)


def terminal_headline(numbers: pd.DataFrame) -> rich.table.Table:
    """Return the headline's numbers at the size of a terminal: no errors, and no coverage."""
    table = plain_table([""], list(numbers["scoring"].unique()))
    for measure, of_measure in numbers[numbers["measure"] != "coverage"].groupby(
        "measure", sort=False
    ):
        table.add_row(_HEADINGS[str(measure)])
        for (regression, term), rows in of_measure.fillna({"regression": "", "term": ""}).groupby(
            ["regression", "term"], sort=False
        ):
            estimand, has_rows_below = f"  {regression} {term}", measure == "rejection_rate"
            if has_rows_below:
                table.add_row(f"  {regression}\n  {term}")
            for statistic, values in rows.groupby("statistic", sort=False)["value"]:
                name = (
                    estimand
                    if statistic == "worst"
                    else "  " * (1 + has_rows_below) + str(statistic)
                )
                table.add_row(name, *(_in_ascii(_spell(str(measure), value)) for value in values))
    return table


def _lines(source: Source) -> Iterator[_Line]:
    shown = with_errors(name for name in _HEADINGS if name != "fits")
    summary = source.summary[[*source.factors, *ESTIMAND, "truth", *shown]]
    scorings = source.scope.scorings
    totals = source.failures.groupby("scoring")[["reps_run", "reps_failed"]].sum()
    for statistic, column in ("run", "reps_run"), ("failed", "reps_failed"):
        counts = {name: Pooled(totals[column].get(name, 0), math.nan) for name in scorings}
        yield _Line("fits", statistic, None, None, counts)

    usable = _cells_with_estimates(source)
    cells = {name: Pooled(usable.get(name, 0), math.nan) for name in scorings}
    yield _Line("fits", "cells with estimates", None, None, cells)

    def line(rows: pd.DataFrame, measure: str, statistic: str, *estimand: str | None) -> _Line:
        rows, found = rows.dropna(subset=measure), {}
        for name in scorings:
            own = rows[rows["scoring"] == name]
            if statistic == "worst":
                own = own.iloc[own[measure].abs().to_numpy().argsort()[-1:]]
            found[name] = pool(own, source.factors, measure, statistic.replace("worst", "highest"))
        return _Line(measure, statistic, estimand[0], estimand[1], found)

    if summary["true_score_r"].notna().any():
        for statistic in "lowest", "highest":
            yield line(summary, "true_score_r", statistic, None, None)
    is_null = summary["truth"] == 0
    for rows, measure, statistics in [
        (summary[~is_null], "relative_bias", ["worst"]),
        (summary, "coverage", ["mean"]),
        (summary[is_null], "rejection_rate", ["mean", "highest"]),
    ]:
        rows = rows if not source.manifest.runs_code else rows.dropna(subset=measure)
        for (regression, term), own in rows.groupby(["regression", "term"], sort=False):
            for statistic in statistics:
                yield line(own, measure, statistic, str(regression), str(term))


def _cells_with_estimates(source: Source) -> dict[Any, int]:
    rows = source.summary[source.summary["reps_used"] > 0]
    return rows[[*source.factors, "scoring"]].drop_duplicates()["scoring"].value_counts().to_dict()


def _name(line: _Line, estimand: str) -> str:
    if line.regression is None:
        return line.statistic
    return f"{estimand}, {line.statistic}" if line.measure == "rejection_rate" else estimand


def _spell(measure: str, value: float, mcse: float = math.nan) -> str:
    return f"{value:,.0f}" if measure == "fits" else LOOKS[measure].phrase(value, mcse)


def _in_ascii(number: str) -> str:
    return number.replace("\N{MINUS SIGN}", "-").replace(UNDEFINED, "-")


def findings(source: Source) -> dict[str, str]:
    """Return a short paragraph on each scoring, by its name."""
    by_scoring = source.summary.groupby("scoring", sort=False)
    return {str(name): " ".join(_sentences(source, rows)) for name, rows in by_scoring}


def _sentences(source: Source, rows: pd.DataFrame) -> Iterator[str]:
    def extreme(measure: str, key: "pd.Series[float]") -> str:
        row = rows.loc[key.index].iloc[int(key.argmax())]
        value = LOOKS[measure].phrase(row[measure], row[f"{measure}_mcse"])
        estimand = source.label.estimand(row["regression"], row["term"])
        return f"{value}, for {estimand}{source.cell_of(row)}"

    def mean(measure: str, of: pd.DataFrame) -> str:
        return LOOKS[measure].phrase(*pool(of, source.factors, measure, "mean"))

    fits = source.failures[source.failures["scoring"] == rows["scoring"].iloc[0]]
    if failed := fits["reps_failed"].sum():
        yield f"It failed in {failed:,} of {count_of(fits['reps_run'].sum(), 'replication')}."
    if lacking := len(fits) - _cells_with_estimates(source).get(rows["scoring"].iloc[0], 0):
        yield f"It has no estimate in {lacking:,} of {count_of(len(fits), 'stored cell')}."
    if len(size := rows["relative_bias"].abs().dropna()):
        yield (
            f"Relative bias is over {NOTABLE_BIAS:.0%} for {(size > NOTABLE_BIAS).sum():,} of "
            f"{count_of(len(size), 'coefficient')}, counting each in each cell."
        )
        yield f"The worst is {extreme('relative_bias', size)}."
    if len(covered := rows.dropna(subset="coverage")):
        lowest = LOOKS["coverage"].phrase(*pool(covered, source.factors, "coverage", "lowest"))
        yield f"Coverage averages {mean('coverage', covered)}, and is {lowest} at its lowest."
    if len(nulls := with_chance_band(rows[rows["truth"] == 0].dropna(subset="rejection_rate"))):
        above = (nulls["rejection_rate"] > nulls["chance_high"]).sum()
        yield (
            f"Type I error averages {mean('rejection_rate', nulls)}, and is above its chance band "
            f"in {above:,} of {count_of(len(nulls), 'case')}."
        )


def tally(verdicts: "pd.Series[str]") -> str:
    return ", ".join(f'{count} "{name}"' for name, count in Counter(verdicts).most_common())
