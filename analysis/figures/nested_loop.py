"""A nested-loop plot (Rücker and Schwarzer, 2014): every cell in turn, with a line per scoring."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from analysis.figures.view import View, draw_references
from analysis.wording import LOOKS
from mnlfa.reporting.chart import Chart
from mnlfa.reporting.plot_style import INK, QUIET, SHADE
from simulation.study import Level

_PANEL_INCHES, _RUNG_INCHES = 1.2, 0.3


def nested_loop(view: View) -> Chart:
    source, measure, look = view.source, view.measure, LOOKS[view.measure]
    cells = pd.DataFrame([c.levels for c in source.cells(view.spec.where)], columns=source.factors)
    varied = [factor for factor in source.factors if cells[factor].nunique() > 1]
    numbers = view.numbers(measure)
    places = {tuple(levels): place for place, levels in enumerate(cells.to_numpy(object))}
    place = np.array([places[tuple(levels)] for levels in numbers[source.factors].to_numpy(object)])

    def along_cells(column: str, chosen: np.ndarray) -> np.ndarray:
        """Return a step for each cell, with a gap where no chosen row is."""
        steps = np.full(len(cells), np.nan)
        steps[place[chosen]] = numbers[column].to_numpy()[chosen]
        return steps.repeat(2)

    x = np.arange(len(cells) + 1).repeat(2)[1:-1]
    is_missing = np.isnan(along_cells("reps_used", np.arange(len(numbers))))
    marks = "Grey cells have not been run. " * bool(is_missing.any())
    marks += "Bands are 95% Monte Carlo intervals"
    heights = [max(_PANEL_INCHES, 2.6 / len(view.terms))] * len(view.terms)
    heights += [_RUNG_INCHES * len(varied)] * bool(varied)
    chart = view.start(0.9 + sum(heights), numbers, f"{look.name} in each cell", marks)
    panels = chart.subplots(len(heights), squeeze=False, height_ratios=heights)[:, 0]
    for panel, term in zip(panels, view.terms, strict=False):
        for scoring, own in view.scoring_looks().items():
            rows = np.flatnonzero((numbers["term"] == term) & (numbers["scoring"] == scoring))
            value, low, high = (
                look.scale * along_cells(c, rows) for c in (measure, "mc_low", "mc_high")
            )
            panel.fill_between(x, low, high, color=own["color"], alpha=0.22, linewidth=0)
            panel.plot(x, value, color=own["color"], linewidth=0.9)
        whole = panel.get_xaxis_transform()
        panel.fill_between(
            x, 0, 1, is_missing, transform=whole, color=SHADE, alpha=0.5, linewidth=0
        )
        draw_references(panel, measure)
        if measure.endswith(("bias", "error")):
            panel.axhline(0, color=INK, linewidth=0.5, zorder=0.5)
        panel.set_title(view.title(term, 80), loc="left", pad=2, fontsize=8.5)
        panel.set(xlim=(0, len(cells)), xticks=[], ylabel=textwrap.fill(look.heading, 18))
    if varied:
        _draw_ladder(view, panels[-1], x, {factor: cells[factor].tolist() for factor in varied})
    chart.add_key(view.scoring_key(marker="", linewidth=2))
    return chart


def _draw_ladder(view: View, panel: Axes, x: np.ndarray, levels: dict[str, list[Level]]) -> None:
    """Draw a staircase for each factor, which climbs through its levels."""
    label = view.source.label
    for rung, (factor, by_cell) in enumerate(levels.items()):
        steps, names = pd.factorize(pd.Series(by_cell))
        panel.plot(x, (0.33 * steps / steps.max()).repeat(2) - rung, color=QUIET, linewidth=0.7)
        text = f"{label(factor)}: {', '.join(map(label, names))}"
        panel.text(0, 0.48 - rung, textwrap.shorten(text, 110, placeholder=" …"), fontsize=7)
    panel.set(xlim=(0, x[-1]), ylim=(0.9 - len(levels), 0.9))
    panel.set_axis_off()
