"""Plots of two quantities that should agree."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from mnlfa.reporting.chart import Chart
from mnlfa.reporting.plot_style import DASHED, palette, plot_style

_MOST_NAMED = 15


class Cloud(NamedTuple):
    title: str
    x: pd.Series
    y: pd.Series
    named: Sequence[str] = ()  # the points to pick out, by their index
    limit: float | None = None  # of y


def scatter(clouds: Sequence[Cloud], x: str, y: str, numbers: pd.DataFrame, caption: str) -> Chart:
    """Draw each cloud in a panel, with its correlation and the line of equality."""
    with plot_style():
        chart, colours = Chart(3.7, numbers, caption), palette(9)
        panels = chart.subplots(1, len(clouds), squeeze=False, sharex=True, sharey=True)[0]
        for panel, cloud in zip(panels, clouds, strict=True):
            look = {"marker": "o", "linestyle": "", "markeredgewidth": 0}
            panel.plot(cloud.x, cloud.y, color=colours[0], ms=3, alpha=0.4, **look)
            named = list(cloud.named)
            panel.plot(cloud.x[named], cloud.y[named], color=colours[8], ms=5, **look)
            for name in named[:_MOST_NAMED]:
                place = cloud.x[name], cloud.y[name]
                panel.annotate(name, place, (4, -2), textcoords="offset points", fontsize=6)
            panel.axline((cloud.x.mean(),) * 2, slope=1, **DASHED)
            if cloud.limit is not None:
                panel.axhline(cloud.limit, color=colours[8], linewidth=0.7)
            varies = min(cloud.x.nunique(), cloud.y.nunique()) > 2
            title = [cloud.title, f"r = {cloud.x.corr(cloud.y):.3f}" if varies else ""]
            panel.set(
                title=", ".join(filter(None, title)),
                xlabel=x,
                box_aspect=1 if len(clouds) == 1 else None,
            )
        panels[0].set_ylabel(y)
        chart.add_note(caption)
    return chart
