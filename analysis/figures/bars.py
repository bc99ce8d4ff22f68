"""Bar charts of one measure, by scoring, by one factor and by coefficient."""

from typing import Any

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from analysis.figures.view import (
    PANELS_PER_ROW,
    View,
    draw_references,
    draw_whiskers,
    grid_rows,
    levels_on_axis,
    mark_levels,
    panel_grid,
    positions,
)
from analysis.wording import LOOKS
from mnlfa.reporting.chart import Chart
from mnlfa.reporting.plot_style import INK, palette

_GROUP_WIDTH = 0.8
_OUTLINE: dict[str, Any] = {"edgecolor": INK, "linewidth": 0.4}


def bars(view: View) -> Chart:
    measure, scorings, look = view.measure, view.spec.scorings, LOOKS[view.measure]
    numbers = view.numbers(measure)
    colours = dict(zip(view.terms, palette(len(view.terms)), strict=True))
    marks = "Whiskers are 95% Monte Carlo intervals"
    chart = view.start(0.9 + 2.4 * grid_rows(len(scorings)), numbers, look.name, marks)
    (panels,) = panel_grid(chart, 1, len(scorings), sharey=True)
    for panel, scoring in zip(panels, scorings, strict=True):
        rows = numbers[numbers["scoring"] == scoring]
        _draw_bars(view, panel, rows, colours)
        draw_references(panel, measure)
        mark_levels(view, panel, view.spec.x, scoring, rows.dropna(subset=measure))
        panel.set(title=view.title(scoring), ylabel="")
    for panel in panels[::PANELS_PER_ROW]:
        panel.set_ylabel(look.heading)
    label = view.source.label
    chart.add_key([Patch(facecolor=c, label=label(t), **_OUTLINE) for t, c in colours.items()])
    return chart


def _draw_bars(view: View, panel: Axes, rows: pd.DataFrame, colours: dict[str, str]) -> None:
    terms, scale = list(colours), LOOKS[view.measure].scale
    places = positions(view, view.spec.x, rows)
    sns.barplot(
        x=places,
        y=scale * rows[view.measure].to_numpy(),
        hue=rows["term"].to_numpy(),
        order=range(len(levels_on_axis(view, view.spec.x))),
        hue_order=terms,
        palette=colours if len(rows) else None,
        orient="x",
        dodge=True,
        width=_GROUP_WIDTH,
        saturation=1,
        errorbar=None,
        legend=False,
        ax=panel,
        **_OUTLINE,
    )
    offsets = (rows["term"].map(terms.index).to_numpy(float) + 0.5) / len(terms) - 0.5
    ends = scale * rows["mc_low"], scale * rows["mc_high"]
    draw_whiskers(panel, places + _GROUP_WIDTH * offsets, *ends)
    panel.axhline(0, color=INK, linewidth=0.6)
