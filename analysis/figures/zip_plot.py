"""A zip plot of one cell (Morris, White and Crowther, 2019): intervals ranked by their miss."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from analysis.cell_rows import CellRows, parts_by_cell
from analysis.figures.view import PANELS_PER_ROW, View, grid_rows, panel_grid
from analysis.measures import ALPHA
from mnlfa.reporting.chart import Chart
from mnlfa.reporting.plot_style import DASHED, INK, QUIET, palette

# More lines than this cannot be told apart, so evenly spaced ranks stand for the rest.
_MOST_LINES = 1000
_COVERS, _MISSES = palette(7)[1], palette(7)[6]
_COLUMNS = ["scoring", "term", "rep", "centile", "estimate", "ci_low", "ci_high", "covers"]


def zip_plot(view: View) -> Chart:
    scorings, coverage = view.spec.scorings, view.numbers("coverage")
    intervals = _ranked_intervals(view)
    marks = (
        "Intervals are ranked by how far they are from holding the truth (the vertical line). "
        "The dashed line is the nominal 95%. Dotted lines are the 95% Monte Carlo interval of the "
        "coverage"
    )
    height = 1.0 + 1.9 * len(view.terms) * grid_rows(len(scorings))
    chart = view.start(height, coverage.merge(intervals), "Confidence intervals", marks)
    groups = panel_grid(chart, len(view.terms), len(scorings), sharey=True)
    for term, panels in zip(view.terms, groups, strict=True):
        for panel, scoring in zip(panels, scorings, strict=True):
            own, overall = (
                rows[(rows["term"] == term) & (rows["scoring"] == scoring)]
                for rows in (intervals, coverage)
            )
            if panel is not panels[0]:
                panel.sharex(panels[0])
            _draw_zip(panel, own, overall)
            panel.set(title=view.title(scoring), xlabel=view.title(term), ylim=(0, 101))
        for panel in panels[::PANELS_PER_ROW]:
            panel.set_ylabel("Centile")
    chart.add_key(
        [Patch(color=_COVERS, label="Holds the truth"), Patch(color=_MISSES, label="Misses")]
    )
    return chart


def _ranked_intervals(view: View) -> pd.DataFrame:
    (cell,) = view.source.cells(view.spec.where)
    (parts,) = (p for p in parts_by_cell(view.source.results) if p[0].cell.key == cell.key)
    rows = CellRows(view.source.results, parts)
    wanted = [e for e in cell.estimands if e[0] == view.regression and e[1] in view.terms]
    found = []
    for index, (_, term, truth) in enumerate(wanted):
        chosen = rows.estimates(wanted[index : index + 1]).chosen(view.source.usable)
        for method, scoring in enumerate(cell.methods):
            error, low, high = (v[method, 0] for v in (chosen.error, chosen.low, chosen.high))
            usable = np.flatnonzero(~np.isnan(low) & ~np.isnan(high))
            # The error over the interval's reach towards the truth, which is over 1 for a miss.
            with np.errstate(all="ignore"):
                miss = np.nan_to_num(abs(error / (error - np.where(error > 0, low, high))))
            ranks = np.linspace(0, usable.size - 1, min(usable.size, _MOST_LINES)).round()
            at = usable[miss[usable].argsort(kind="stable")[ranks.astype(int)]]
            values = scoring, term, rows.reps[at], 100 * (ranks + 1) / max(usable.size, 1)
            ends = (truth + v[at] for v in (error, low, high))
            covers = (low[at] <= 0) & (high[at] >= 0)
            found.append(pd.DataFrame(dict(zip(_COLUMNS, (*values, *ends, covers), strict=True))))
    return pd.concat(found, ignore_index=True) if found else pd.DataFrame(columns=_COLUMNS)


def _draw_zip(panel: Axes, intervals: pd.DataFrame, overall: pd.DataFrame) -> None:
    if intervals.empty:
        panel.text(0.5, 0.5, "no intervals", transform=panel.transAxes, ha="center", color=QUIET)
        return
    colours = np.where(intervals["covers"], _COVERS, _MISSES).tolist()
    width = np.clip(110 / len(intervals), 0.15, 1.5)
    ends = intervals["ci_low"], intervals["ci_high"]
    panel.hlines(intervals["centile"], *ends, colours, linewidth=width)
    panel.axvline(overall["truth"].item(), color=INK, linewidth=0.7)
    panel.axhline(100 * (1 - ALPHA), **DASHED)
    for end in "mc_low", "mc_high":
        panel.axhline(100 * overall[end].item(), color=INK, linewidth=0.7, linestyle=":")
    panel.locator_params(axis="x", nbins=4)
