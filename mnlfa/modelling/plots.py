"""Item curves and test information, by covariate value."""

import textwrap
from collections.abc import Collection, Iterator, Sequence
from itertools import cycle, product

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from mnlfa.arrays import FloatArray
from mnlfa.data.columns import Code, read_column, spell
from mnlfa.data.missing_codes import is_far
from mnlfa.data.names import plain
from mnlfa.errors import InputError, suggest
from mnlfa.estimation.bifactor.grid import log_prior
from mnlfa.estimation.families.dispatch import FAMILIES
from mnlfa.modelling.fit import By, Fit
from mnlfa.modelling.simulating import each_item
from mnlfa.reporting.chart import Chart
from mnlfa.reporting.plot_style import palette, plot_style

MAX_PANELS, MAX_CURVES, _PANELS_PER_ROW, _POINTS = 24, 12, 4, 121
_SUBDOMAIN = np.linspace(-5, 5, 41)
_AXIS_LABELS = {
    "binary": "Probability",
    "ordinal": "Mean category",
    "continuous": "Mean",
    "count": "Mean count",
}


def item_curves(fit: Fit, by: By, items: Sequence[str]) -> Chart:
    codings = fit.structure.items
    names = [_find(name, codings, "an item") for name in items] or list(codings)
    if len(names) > MAX_PANELS:
        raise InputError(
            f"a page holds {MAX_PANELS} items, and these are {len(names):,}. Name some in `items`."
        )
    numbers, others = _curves(fit, by, "expected", names)
    n_columns = min(len(names), _PANELS_PER_ROW)
    n_rows = -(-len(names) // n_columns)
    caption = f"Expected answers{others}. Categories are counted from 0."
    with plot_style():
        chart = Chart(0.8 + (1.45 if n_columns > 2 else 2.6) * n_rows, numbers, caption)
        panels = chart.subplots(n_rows, n_columns, squeeze=False).ravel()
        for panel, name in zip(panels, names, strict=False):
            lines = _draw(panel, numbers[numbers["item"] == name], "expected")
            panel.set(title=textwrap.fill(name, 22), ylabel=_AXIS_LABELS[codings[name].family])
            if codes := codings[name].codes:
                panel.set_ylim(0, len(codes) - 1)
        for unused in panels[len(names) :]:
            unused.remove()
        _finish(chart, lines)
    return chart


def information_curves(fit: Fit, by: By) -> Chart:
    if fit.structure.definition.groups:
        raise InputError(
            "the information of items that share a subdomain does not add up. Plot the items."
        )
    by_item, others = _curves(fit, by, "information", fit.structure.items)
    numbers = by_item.groupby(["at", "eta"], sort=False)["information"].sum().reset_index()
    with plot_style():
        chart = Chart(3.2, numbers, f"Test information{others}, if every item is answered.")
        panel = chart.subplots()
        lines = _draw(panel, numbers, "information")
        panel.set(ylabel="Information", ylim=(0, None))
        _finish(chart, lines)
    return chart


def _curves(fit: Fit, by: By, quantity: str, items: Collection[str]) -> tuple[pd.DataFrame, str]:
    """Return a quantity by item, value of ``by`` and eta, and words for the other covariates."""
    fit.check_converged()
    structure, outcome = fit.structure, fit.outcome
    eta = outcome.marginal_mean + outcome.marginal_variance**0.5 * np.linspace(-3, 3, _POINTS)
    chosen, frames = _values_to_draw(fit, by), []
    for label, values in _settings(fit, chosen):
        slots = each_item(structure, fit.estimates, structure.design(values, 1))
        for number, (name, item) in enumerate(slots):
            if name not in items:
                continue
            curve_of = getattr(FAMILIES[structure.specification.item_families[number]], quantity)
            if structure.specification.specific_slots[number]:  # average over the subdomain
                shifts = fit.bank.slopes[1][number] * _SUBDOMAIN
                curves = [
                    curve_of(item._replace(intercept=item.intercept + s), eta) for s in shifts
                ]
                curve = np.exp(log_prior(_SUBDOMAIN)) @ np.array(curves)
            else:
                curve = curve_of(item, eta)
            frames.append(pd.DataFrame({"item": name, "at": label, "eta": eta, quantity: curve}))
    others = [
        f"{name} = {_short(value)}" for name, value in fit.anchor.items() if name not in chosen
    ]
    return pd.concat(frames, ignore_index=True), f" at {', '.join(others)}" if others else ""


def _values_to_draw(fit: Fit, by: By) -> dict[str, list[Code]]:
    covariates, chosen = fit.structure.covariates, {}
    for name, values in ({by: ()} if isinstance(by, str) else by or {}).items():
        coding = covariates[found := _find(name, covariates, "a covariate of the fit")]
        chosen[found] = list(np.array(values, object, ndmin=1)) or [*coding.levels, *coding.typical]
    if np.prod([len(values) for values in chosen.values()]) > MAX_CURVES:
        raise InputError(f"that makes over {MAX_CURVES} curves. Name fewer values.")
    return chosen


def _settings(
    fit: Fit, chosen: dict[str, list[Code]]
) -> Iterator[tuple[str, dict[str, FloatArray]]]:
    covariates = fit.structure.covariates
    for combination in product(*chosen.values()):
        values = {name: np.array([coding.anchor]) for name, coding in covariates.items()}
        for name, value in zip(chosen, combination, strict=True):
            column, coding = read_column(name, pd.Series([value]), ()), covariates[name]
            values[name] = coding.encode(column)
            if coding.range and is_far(values[name].item(), *coding.range):
                low, high = coding.range
                raise InputError(
                    f"{name} ran from {low:g} to {high:g}. Give a value nearer than {value}."
                )
        yield (
            ", ".join(f"{n} = {_short(v)}" for n, v in zip(chosen, combination, strict=True)),
            values,
        )


def _find(name: str, known: Collection[str], kind: str) -> str:
    for candidate in known:
        if plain(candidate) == plain(name):
            return str(candidate)
    raise InputError(f'"{name}" is not {kind}. {suggest(name, known)}')


def _short(value: Code) -> str:
    return spell(value) if isinstance(value, str) else f"{value:.6g}"


def _draw(panel: Axes, rows: pd.DataFrame, quantity: str) -> list[Line2D]:
    curves, lines = rows.groupby("at", sort=False), []
    for (label, curve), colour, style in zip(
        curves, palette(len(curves)), cycle(["-", "--", ":", "-."])
    ):
        lines += panel.plot(
            curve["eta"], curve[quantity], style, color=colour, linewidth=1.3, label=label
        )
    panel.set_xlabel("η")
    panel.margins(x=0)
    return lines


def _finish(chart: Chart, lines: list[Line2D]) -> None:
    if chart.numbers["at"].iloc[0]:
        chart.add_key(lines)
    chart.add_note(chart.caption)
