"""The workflow's figures."""

from collections.abc import Iterator
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from scipy.special import logit

from mnlfa.ida.checking import Checks
from mnlfa.ida.description import Description
from mnlfa.ida.dimensionality import Dimensions
from mnlfa.ida.harmonising import Pooled
from mnlfa.ida.workflow import Result
from mnlfa.modelling.plots import MAX_CURVES, MAX_PANELS
from mnlfa.reporting.chart import Chart
from mnlfa.reporting.plot_style import DASHED, INK, MARKERS, palette, plot_style

_EIGENVALUES_SHOWN, _FEWEST_IN_A_POINT, _PANELS_PER_ROW = 8, 10, 3


def all_figures(result: Result) -> Iterator[tuple[str, Chart]]:
    data, fit = result.data, result.built.fit
    yield "trends", trends(data, result.description)
    yield "eigenvalues", eigenvalues(result.dimensions)
    for number, (name, has_dif) in enumerate(result.built.dif.items(), 1):
        if items := has_dif.index[has_dif == 1].tolist():
            coding = fit.structure.covariates[str(name)]
            by = {str(name): coding.levels[:MAX_CURVES]}
            stem = name if str(name).isascii() and str(name).isalnum() else number
            yield f"items_by_{stem}", fit.plot_items(by, items[:MAX_PANELS])
            yield f"information_by_{stem}", fit.plot_information(by)
    if not (result.built.dif == 1).any(axis=None):
        yield "items", fit.plot_items(None, list(fit.structure.items)[:MAX_PANELS])
        yield "information", fit.plot_information()
    yield "trajectories", trajectories(data, result.checks)
    yield "proportions", proportions(data, result.checks)


def trends(data: Pooled, description: Description) -> Chart:
    """Draw the paper's Figure 1: each item's smoothed logit over time, by study."""
    numbers, flags = description.trends.assign(smoothed=np.nan), description.flags
    flagged = flags[flags["flag"] == "trend"].groupby("study")["item"].agg(list)
    caption = (
        f"The logit of endorsing each item by {data.plan.time}, over all records, smoothed by a "
        "local line. Items whose trend is flagged are named, with their unsmoothed logits."
    )
    colours = dict(zip(flagged.explode().unique(), cycle(palette(9)[::2])))
    with plot_style():
        chart, panels = _panels(len(data.studies), numbers, caption, 2.7)
        for panel, study in zip(panels, data.studies, strict=False):
            named = {}
            for item, rows in numbers[numbers["study"] == study].groupby("item", sort=False):
                numbers.loc[rows.index, "smoothed"] = smoothed = _smooth(rows)
                marker = "_" if len(rows) == 1 else ""
                (line,) = panel.plot(rows["time"], smoothed, marker=marker, color="#AAA", lw=0.6)
                if item in flagged.get(study, ()):
                    line.set(color=colours[item], linewidth=1.6, zorder=3)
                    panel.plot(rows["time"], rows["logit"], "o", color=colours[item], ms=2.5)
                    named[str(item)] = line
            if named:
                panel.legend(named.values(), named.keys())
            panel.set(title=f"{data.plan.study} {study}", xlabel=data.plan.time, ylabel="Logit")
        _finish(chart)
    return chart


def eigenvalues(dimensions: Dimensions) -> Chart:
    numbers = dimensions.eigenvalues
    caption = "The largest eigenvalues. Dashes mark the 95th percentile for independent items."
    with plot_style():
        samples = numbers[numbers["number"] <= _EIGENVALUES_SHOWN].groupby("sample", sort=False)
        chart, panels = _panels(len(samples), numbers, caption, 1.7)
        for panel, (name, rows) in zip(panels, samples, strict=False):
            panel.plot(rows["number"], rows["eigenvalue"], "o-", color=palette(1)[0], ms=3, lw=1)
            panel.plot(rows["number"], rows["chance"], **DASHED)
            panel.set(title=name, xlabel="Factor", ylabel="Eigenvalue")
            panel.xaxis.set_major_locator(MaxNLocator(integer=True))
        _finish(chart)
    return chart


def trajectories(data: Pooled, checks: Checks) -> Chart:
    numbers = checks.trajectories
    caption = (
        f"The mean score by {data.plan.time} and {data.plan.study}, with 95% intervals that treat "
        f"scores as known and records as independent. Points need {_FEWEST_IN_A_POINT} records."
    )
    with plot_style():
        chart, (panel,) = _panels(1, numbers, caption, 2.8)
        handles, shown = [], numbers[numbers["n"] >= _FEWEST_IN_A_POINT]
        for study, colour, marker in zip(data.studies, palette(len(data.studies)), cycle(MARKERS)):
            rows, label = shown[shown["study"] == study], f"{data.plan.study} {study}"
            look = {"color": colour, "marker": marker, "ms": 3.5, "lw": 1}
            panel.errorbar(rows["time"], rows["mean"], 1.96 * rows["se"], elinewidth=0.6, **look)  # type: ignore[arg-type]
            handles.append(Line2D([], [], label=label, **look))  # type: ignore[arg-type]
        panel.set(xlabel=data.plan.time, ylabel="Mean score")
        chart.add_key(handles)
        _finish(chart)
    return chart


def proportions(data: Pooled, checks: Checks) -> Chart:
    numbers = checks.records[["study", "proportion", "score"]]
    caption = "Each record's score against its proportion score, the mean of the answers given."
    with plot_style():
        chart, panels = _panels(len(data.studies), numbers, caption, 2.3)
        for panel, study in zip(panels, data.studies, strict=False):
            rows = numbers[numbers["study"] == study]
            look = {"color": INK, "ms": 2, "mew": 0, "alpha": 0.25, "rasterized": True}
            panel.plot(rows["proportion"], rows["score"], "o", **look)  # type: ignore[arg-type]
            panel.set(title=f"{data.plan.study} {study}", xlabel="Proportion", ylabel="Score")
        _finish(chart)
    return chart


def _smooth(rows: pd.DataFrame) -> np.ndarray:
    """Fit a line around each time, to logits that are weighted by their precision."""
    time, share = rows["time"].to_numpy(), ((rows["endorsed"] + 0.5) / (rows["n"] + 1)).to_numpy()
    if time.size < 3:
        return np.asarray(logit(share))
    width, precision = np.ptp(time) / 5, rows["n"].to_numpy() * share * (1 - share)
    weights = (np.sqrt(precision) * np.exp(-(((time - at) / width) ** 2) / 4) for at in time)
    lines = (
        np.polyfit(time - at, logit(share), 1, w=w) for at, w in zip(time, weights, strict=True)
    )
    return np.array([line[1] for line in lines])


def _panels(
    count: int, numbers: pd.DataFrame, caption: str, height: float
) -> tuple[Chart, list[Axes]]:
    n_columns = min(count, _PANELS_PER_ROW + (count == 4 or count > 9))
    n_rows = -(-count // n_columns)
    chart = Chart(0.5 + height * n_rows, numbers, caption)
    panels = list(chart.subplots(n_rows, n_columns, squeeze=False, sharey=True).ravel())
    for unused in panels[count:]:
        unused.remove()
    return chart, panels[:count]


def _finish(chart: Chart) -> None:
    for panel in chart.axes:
        if not panel.get_subplotspec().is_first_col():  # type: ignore[union-attr]
            panel.set_ylabel("")
    chart.add_note(chart.caption)
