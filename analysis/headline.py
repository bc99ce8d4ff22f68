"""The one table that a run prints: each scoring's main results over all stored cells."""

import pandas as pd
from rich.table import Table

from simulation.display import plain_table


def headline(summary: pd.DataFrame, fits: pd.DataFrame) -> Table:
    scorings = list(dict.fromkeys(summary["scoring"]))
    table = plain_table([""], scorings)

    def add_row(label: str, values: list[str]) -> None:
        table.add_row(label, *("-" if "nan" in value else value for value in values))

    by_scoring = [fits[fits["scoring"] == scoring] for scoring in scorings]
    add_row("Fits", [f"{rows['fits'].sum():,}" for rows in by_scoring])
    add_row(
        "  failed, left out",
        [f"{(rows['fits'] - rows['converged']).sum():,}" for rows in by_scoring],
    )
    correlations = [rows["true_score_r"] for rows in by_scoring]
    add_row("r(score, eta), range", [f"{r.min():.2f} to {r.max():.2f}" for r in correlations])

    is_null = summary["truth"] == 0
    if not is_null.all():
        table.add_row("Worst relative bias")
    for (regression, term), rows in summary[~is_null].groupby(["regression", "term"], sort=False):
        biases = [rows.loc[rows["scoring"] == scoring, "relative_bias"] for scoring in scorings]
        add_row(
            f"  {regression} {term}", [f"{max(b.max(), b.min(), key=abs):+z.0%}" for b in biases]
        )
    if is_null.any():
        table.add_row("Type I error")
    for (regression, term), rows in summary[is_null].groupby(["regression", "term"], sort=False):
        table.add_row(f"  {regression}\n  {term}")
        rates = [rows.loc[rows["scoring"] == scoring, "rejection_rate"] for scoring in scorings]
        add_row("    mean", [f"{rate.mean():.3f}" for rate in rates])
        add_row("    highest cell", [f"{rate.max():.3f}" for rate in rates])
    return table
