"""What every kind of figure starts from: its rows, its words and its colours."""

import textwrap
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from analysis.pooling import with_interval
from analysis.source import Source
from analysis.wording import LOOKS, span_of
from mnlfa.reporting.chart import Chart
from mnlfa.reporting.plot_style import DASHED, INK, MARKERS, QUIET, palette
from simulation.report_plan.slices import FigureSpec
from simulation.storage.columns import ESTIMAND, with_errors

PANELS_PER_ROW = 4


@dataclass(frozen=True)
class View:
    """A slice of a study to draw. ``spec.where`` names every level that the kind needs."""

    source: Source
    spec: FigureSpec
    remark: str = ""

    @cached_property
    def rows(self) -> pd.DataFrame:
        return self.source.rows(self.spec)

    @property
    def terms(self) -> list[str]:
        return list(dict.fromkeys(self.spec.terms)) or self.source.scope.terms[self.regression]

    @property
    def regression(self) -> str:
        return str(self.spec.regression)

    @property
    def measure(self) -> str:
        """The measure asked for, or else the kind of bias that is defined throughout."""
        has_null = any((self.regression, term) in self.source.scope.nulls for term in self.terms)
        return self.spec.measure or ("bias" if has_null else "relative_bias")

    def numbers(self, measure: str) -> pd.DataFrame:
        """Return what is drawn of a measure, with its Monte Carlo interval."""
        names = [*self.source.factors, *ESTIMAND, "truth", "reps_used", *with_errors([measure])]
        return with_interval(self.rows[names], measure)

    def title(self, name: object, width: int = 22) -> str:
        return textwrap.fill(self.source.label(name), width)

    def scoring_looks(self) -> dict[str, dict[str, Any]]:
        """Give each scoring the same colour and marker in every figure of a study."""
        scorings = self.source.scope.scorings
        looks = dict(zip(scorings, zip(palette(len(scorings)), cycle(MARKERS)), strict=True))
        return {
            name: {"color": looks[name][0], "marker": looks[name][1]} for name in self.spec.scorings
        }

    def scoring_key(self, **look: Any) -> list[Line2D]:
        return [
            Line2D([], [], label=self.source.label(name), **own | look)
            for name, own in self.scoring_looks().items()
        ]

    def start(self, height: float, numbers: pd.DataFrame, subject: str, marks: str) -> Chart:
        """Begin a chart, with a note that gives the slice, what the marks are, and any caveat."""
        source, label = self.source, self.source.label
        place = [f"regression {label(self.spec.regression)}"] if self.spec.regression else []
        place += [label.where(self.spec.where)] if self.spec.where else []
        used = span_of(self.rows["reps_used"].tolist(), "usable replication")
        note = f"{subject}{': ' if place else ''}{', '.join(place)}{self.remark}."
        note += f" {marks}, from {used} in a cell."
        if (self.rows["reps_run"] < source.manifest.replications).any():
            note += f" Not all {source.manifest.replications:,} have been run."
        numbers = numbers.assign(usable=source.usable, partial=source.is_partial)
        chart = Chart(height, numbers.reset_index(drop=True), note + source.caveats)
        chart.add_note(chart.caption)
        return chart


def panel_grid(chart: Chart, n_groups: int, n_panels: int, **sharing: Any) -> list[list[Axes]]:
    """Add groups of panels. Each group starts a row, and wraps if it is long."""
    n_rows, n_columns = grid_rows(n_panels), min(n_panels, PANELS_PER_ROW)
    grid = chart.subplots(n_groups * n_rows, n_columns, squeeze=False, **sharing)
    groups = grid.reshape(n_groups, -1)
    for unused in groups[:, n_panels:].flat:
        unused.remove()
    return [list(group[:n_panels]) for group in groups]


def grid_rows(n_panels: int) -> int:
    return -(-n_panels // PANELS_PER_ROW)


def draw_references(panel: Axes, measure: str) -> None:
    for reference in LOOKS[measure].references:
        panel.axhline(LOOKS[measure].scale * reference, zorder=0.5, **DASHED)


def draw_whiskers(panel: Axes, x: Any, low: Any, high: Any) -> None:
    # The white line underneath keeps a whisker visible on a dark bar.
    for colour, width in ("white", 1.3), (INK, 0.6):
        panel.vlines(x, low, high, colour, linewidth=width)


def mark_levels(view: View, panel: Axes, x: str | None, scoring: str, drawn: pd.DataFrame) -> None:
    """Set a factor's levels along the horizontal axis, and say why any has nothing to show."""
    levels = levels_on_axis(view, x)
    names = [view.source.label(level) if x else "" for level in levels]
    is_crowded = max(map(len, names)) * len(names) > 80 / min(
        len(view.spec.scorings), PANELS_PER_ROW
    )
    panel.set_xticks(range(len(levels)), names, rotation=90 if is_crowded else 0)
    panel.set(xlim=(-0.5, len(levels) - 0.5), xlabel=view.title(x) if x else "")
    run = view.rows[(view.rows["scoring"] == scoring) & (view.rows["reps_run"] > 0)]
    was_run = positions(view, x, run)
    for place in np.setdiff1d(range(len(levels)), positions(view, x, drawn)):
        reason, where = "undefined" if place in was_run else "not run", panel.get_xaxis_transform()
        panel.text(place, 0.6, reason, transform=where, rotation=90, ha="center", color=QUIET)


def levels_on_axis(view: View, x: str | None) -> list[Any]:
    return list(view.spec.where.get(x) or view.source.scope.factors[x]) if x else [None]


def positions(view: View, x: str | None, rows: pd.DataFrame) -> np.ndarray:
    places = {level: place for place, level in enumerate(levels_on_axis(view, x))}
    return rows[x].map(places).to_numpy(int) if x else np.zeros(len(rows), int)
