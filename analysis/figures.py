"""Bar charts of one measure, by scoring, by one factor and by coefficient."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from scipy.special import stdtrit

from analysis.measures import ALPHA
from mnlfa.plot_style import INK, PAGE_WIDTH_INCHES, palette, plot_style
from simulation.storage.manifest import Manifest
from simulation.study import Level, Levels

# For each measure: its axis label, the factor that it is shown in, and its reference lines.
_AXES: dict[str, tuple[str, float, tuple[float, ...]]] = {
    "bias": ("Bias", 1, ()),
    "relative_bias": ("Relative bias (%)", 100, (-10, 10)),
    "rmse": ("Root mean squared error", 1, ()),
    "coverage": ("Coverage (%)", 100, (95,)),
    "rejection_rate": ("Rejection rate", 1, (ALPHA,)),
}
_GROUP_WIDTH = 0.8
_PANELS_PER_ROW = 4


def nearest_slice(summary: pd.DataFrame, where: Levels) -> dict[str, Level]:
    """Return ``where`` if it has results, and else the stored slice that shares most levels."""
    slices = summary[list(where)].drop_duplicates().to_dict("records")
    best = max(slices, key=lambda found: sum(found[f] == where[f] for f in where), default={})
    return {factor: best[factor] for factor in where}


def bar_chart(summary: pd.DataFrame, manifest: Manifest, figure: Mapping[str, Any]) -> Figure:
    """Draw one of the design's ``figures``, from the nearest slice that ``summary`` has."""
    labels = manifest.report["labels"]

    def label(name: object) -> str:
        parts = (labels.get(part, part) for part in str(name).split(":"))
        return str(labels.get(str(name), " \N{MULTIPLICATION SIGN} ".join(parts)))

    measure, x, scorings = figure["measure"], figure["x"], figure["scorings"]
    where = nearest_slice(summary, figure["where"])
    rows = summary[summary["scoring"].isin(scorings)]
    for column, value in (where | {"regression": figure["regression"]}).items():
        rows = rows[rows[column] == value]
    axis_label, scale, references = _AXES[measure]
    rows = rows.assign(
        _value=scale * rows[measure],
        _margin=scale * stdtrit(rows["reps_used"] - 1, 0.975) * rows[f"{measure}_mcse"],
    )
    terms, levels = list(dict.fromkeys(rows["term"])), manifest.factors[x]
    colours = dict(zip(terms, palette(len(terms)), strict=True))

    n_rows, n_columns = -(-len(scorings) // _PANELS_PER_ROW), min(len(scorings), _PANELS_PER_ROW)
    with plot_style():
        canvas = Figure((PAGE_WIDTH_INCHES, 0.9 + 2.4 * n_rows), layout="constrained")
        chart, footer = canvas.subfigures(
            2, squeeze=False, height_ratios=[0.5 + 2.4 * n_rows, 0.4]
        ).flat
        panels = chart.subplots(n_rows, n_columns, sharey=True, squeeze=False).ravel()
        for panel, scoring in zip(panels, scorings, strict=False):
            _draw_bars(panel, rows[rows["scoring"] == scoring], x, levels, colours)
            for reference in references:
                panel.axhline(reference, color=INK, linewidth=0.7, linestyle=(0, (4, 3)), zorder=0)
            panel.set_xticks(range(len(levels)), [label(level) for level in levels])
            panel.set(title=label(scoring), xlabel=label(x), ylabel=axis_label)
        for unused in panels[len(scorings) :]:
            unused.remove()
        swatches = [
            Patch(facecolor=c, edgecolor=INK, linewidth=0.4, label=label(t))
            for t, c in colours.items()
        ]
        chart.legend(handles=swatches, loc="outside upper center", ncols=6)

        note = f"Regression {label(figure['regression'])}"
        note += "".join(f", {label(factor)} = {label(level)}" for factor, level in where.items())
        note += "." if where == figure["where"] else " (the design's own slice has not been run)."
        note += " The study is partial." if summary["partial"].any() else ""
        lines = *textwrap.wrap(note, 132), _describe_replications(rows, manifest.replications)
        footer.text(0.01, 0.9, "\n".join(lines), fontsize=7, va="top")
    return canvas


def _draw_bars(
    panel: Axes, rows: pd.DataFrame, x: str, levels: Sequence[Level], colours: Mapping[str, str]
) -> None:
    rows = rows.assign(_position=rows[x].map(list(levels).index))
    terms = list(colours)
    sns.barplot(
        rows,
        x="_position",
        y="_value",
        hue="term",
        order=range(len(levels)),
        hue_order=terms,
        palette=colours,
        dodge=True,
        width=_GROUP_WIDTH,
        saturation=1,
        edgecolor=INK,
        linewidth=0.4,
        errorbar=None,
        legend=False,
        ax=panel,
    )
    offsets = ((rows["term"].map(terms.index).to_numpy() + 0.5) / len(terms) - 0.5) * _GROUP_WIDTH
    whiskers = rows["_position"] + offsets, rows["_value"], rows["_margin"]
    # The white line underneath keeps a whisker visible on a dark bar.
    for colour, width in ("white", 1.3), (INK, 0.6):
        panel.errorbar(*whiskers, fmt="none", ecolor=colour, elinewidth=width)
    panel.axhline(0, color=INK, linewidth=0.6)
    panel.set_xlim(-0.5, len(levels) - 0.5)
    for position in np.setdiff1d(range(len(levels)), rows.dropna(subset="_value")["_position"]):
        reason = "undefined" if position in rows["_position"].to_numpy() else "not run"
        place = panel.get_xaxis_transform()
        panel.text(position, 0.6, reason, transform=place, rotation=90, ha="center", color="grey")


def _describe_replications(rows: pd.DataFrame, asked_for: int) -> str:
    fewest, most = rows["reps_used"].min(), rows["reps_used"].max()
    count = f"{most:,}" if fewest == most else f"{fewest:,} to {most:,}"
    is_short = (rows["reps_used"] + rows["reps_failed"] < asked_for).any()
    partial = f" {asked_for:,} were asked for." if is_short else ""
    return f"Whiskers are 95% Monte Carlo intervals, from {count} usable replications.{partial}"
