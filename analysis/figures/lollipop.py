"""A lollipop plot of one cell: each scoring's distance from the ideal, on several measures."""

import textwrap

import numpy as np
import pandas as pd

from analysis.figures.view import View
from analysis.wording import LOOKS
from mnlfa.reporting.chart import Chart
from mnlfa.reporting.plot_style import DASHED, INK, QUIET

_USUAL_MEASURES = ("bias", "empirical_se", "model_se_error", "coverage")
_STEM_INCHES, _GROUP_HEIGHT = 0.16, 0.8


def lollipop(view: View) -> Chart:
    measures = [view.spec.measure] if view.spec.measure else _USUAL_MEASURES
    terms, looks = view.terms, view.scoring_looks()
    by_measure = {
        name: view.numbers(name).rename(columns={name: "value", f"{name}_mcse": "mcse"})
        for name in measures
    }
    numbers = pd.concat(rows.assign(measure=name) for name, rows in by_measure.items())
    height = 1.5 + _STEM_INCHES * len(terms) * (len(looks) + 1)
    marks = "Ticks bound 95% Monte Carlo intervals"
    chart = view.start(height, numbers, "Performance", marks)
    panels = chart.subplots(1, len(measures), sharey=True, squeeze=False)[0]
    for panel, (measure, of_measure) in zip(panels, by_measure.items(), strict=True):
        look = LOOKS[measure]
        origin = look.scale * look.origin
        for index, (scoring, own) in enumerate(looks.items()):
            rows = of_measure[of_measure["scoring"] == scoring].set_index("term").reindex(terms)
            y = np.arange(len(terms)) + _GROUP_HEIGHT * ((index + 0.5) / len(looks) - 0.5)
            value, low, high = (look.scale * rows[c] for c in ("value", "mc_low", "mc_high"))
            panel.hlines(y, origin, value, own["color"], linewidth=1.1)
            panel.plot([*low, *high], [*y, *y], "|", ms=5.5, color=INK, markeredgewidth=0.7)
            panel.plot(value, y, ls="", ms=3.8, markeredgecolor=INK, markeredgewidth=0.3, **own)
            for gap in y[value.isna()]:
                place = panel.get_yaxis_transform()
                panel.text(0.03, gap, "undefined", transform=place, va="center", size=6, c=QUIET)
        panel.axvline(origin, zorder=0, **DASHED)
        panel.set_xlabel(textwrap.fill(look.heading, 88 // len(measures)))
        panel.locator_params(axis="x", nbins=4)
        panel.margins(x=0.08)
    panels[0].set_yticks(range(len(terms)), [view.title(term, 14) for term in terms])
    panels[0].set_ylim(len(terms) - 0.5, -0.5)
    chart.add_key(view.scoring_key(markersize=4, markeredgecolor=INK, markeredgewidth=0.3))
    return chart
