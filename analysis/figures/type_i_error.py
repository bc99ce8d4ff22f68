"""Each cell's rejection rate of a true null, against the band that chance allows."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from analysis.figures.view import (
    PANELS_PER_ROW,
    View,
    draw_references,
    grid_rows,
    mark_levels,
    panel_grid,
    positions,
)
from analysis.pooling import with_chance_band
from mnlfa.reporting.chart import Chart
from mnlfa.reporting.plot_style import INK, QUIET, SHADE

_RATE, _GROUP_WIDTH = "rejection_rate", 0.8


def type_i_error(view: View) -> Chart:
    source, spec = view.source, view.spec
    numbers = with_chance_band(view.numbers(_RATE).query("truth == 0"))
    nulls = [
        (regression, term)
        for regression, terms in source.scope.terms.items()
        for term in terms
        if (regression, term) in source.scope.nulls
        and spec.regression in (None, regression)
        and term in (spec.terms or terms)
    ]
    x = spec.x or _most_telling(numbers, source.factors)
    marks = (
        "Each point is a cell. A correct 5% test falls in the grey band at least 95% of the time. "
        "Whiskers are 95% Monte Carlo intervals"
    )
    height = 0.7 + 2.3 * len(nulls) * grid_rows(len(spec.scorings))
    chart = view.start(height, numbers, "Type I error", marks)
    groups = panel_grid(chart, len(nulls), len(spec.scorings), sharey=True)
    for (regression, term), panels in zip(nulls, groups, strict=True):
        of_null = numbers[(numbers["regression"] == regression) & (numbers["term"] == term)]
        for panel, (scoring, look) in zip(panels, view.scoring_looks().items(), strict=True):
            rows = of_null[of_null["scoring"] == scoring]
            _draw_cells(panel, rows, positions(view, x, rows), look["color"])
            draw_references(panel, _RATE)
            mark_levels(view, panel, x, scoring, rows.dropna(subset=_RATE))
            panel.set_title(view.title(scoring))
        estimand = (
            source.label(term) if spec.regression else source.label.estimand(regression, term)
        )
        for panel in panels[::PANELS_PER_ROW]:
            panel.set_ylabel(f"Type I error\n{textwrap.fill(estimand, 32)}", fontsize=8)
    groups[0][0].set_ylim(bottom=0)
    return chart


def _most_telling(rows: pd.DataFrame, factors: list[str]) -> str | None:
    """Return the factor whose levels differ most in their mean rate."""
    spreads = {f: rows.groupby(f)[_RATE].mean().dropna() for f in factors}
    varied = [factor for factor in factors if 1 < len(spreads[factor]) <= 12]
    return max(varied, key=lambda factor: np.ptp(spreads[factor]), default=None)


def _draw_cells(panel: Axes, rows: pd.DataFrame, places: np.ndarray, colour: str) -> None:
    for place in np.unique(places):
        cells = rows[places == place]
        edges = place + _GROUP_WIDTH * np.linspace(-0.5, 0.5, len(cells) + 1)
        steps = edges.repeat(2)[1:-1]
        low, high = (cells[end].to_numpy().repeat(2) for end in ("chance_low", "chance_high"))
        panel.fill_between(steps, low, high, color=SHADE, linewidth=0, zorder=0)
        panel.plot(steps, low, steps, high, color=QUIET, linewidth=0.5, zorder=4)
        x, is_crowded = (edges[1:] + edges[:-1]) / 2, len(rows) > 24
        width = 0.35 if is_crowded else 0.9
        panel.vlines(x, cells["mc_low"], cells["mc_high"], colour, linewidth=width, alpha=0.7)
        size = 4 if is_crowded else 16
        panel.scatter(x, cells[_RATE], size, colour, edgecolors=INK, linewidths=0.25, zorder=3)
