"""Choose a figure's slice and draw it, and choose the figures that every report has."""

from collections.abc import Callable, Iterator
from typing import Any

from analysis.figures.bars import bars
from analysis.figures.lollipop import lollipop
from analysis.figures.nested_loop import nested_loop
from analysis.figures.type_i_error import type_i_error
from analysis.figures.view import View
from analysis.figures.zip_plot import zip_plot
from analysis.source import Source
from mnlfa.errors import InputError
from mnlfa.reporting.chart import Chart
from mnlfa.reporting.plot_style import plot_style
from simulation.report_plan.slices import FigureSpec
from simulation.study import Level, describe

_KINDS: dict[str, Callable[[View], Chart]] = {
    "bars": bars,
    "nested_loop": nested_loop,
    "type_i_error": type_i_error,
    "lollipop": lollipop,
    "zip": zip_plot,
}
_TERMS_ON_A_PAGE, _NULLS_ON_A_PAGE, _MOST_BAR_GROUPS = 5, 3, 12
NEAREST = " (the design's own slice has not been run)"


def draw(view: View) -> Chart:
    with plot_style():
        return _KINDS[view.spec.kind](view)


def view_of(
    source: Source, spec: FigureSpec, *, or_nearest: bool = False, remark: str = ""
) -> View:
    """Give the first stored level to each factor that needs one, and check that there are rows."""
    if source.summary.empty:
        raise InputError(f"{source.results.path} holds no rows yet. Run the study first.")
    single = spec.single_factors(source.scope)
    stored = source.summary[source.factors].drop_duplicates().to_dict("records") or [{}]

    def shared(levels: dict[Any, Level]) -> int:
        return sum(levels[factor] in wanted for factor, wanted in spec.where.items())

    nearest = max(stored, key=shared)
    unmet = [factor for factor, wanted in spec.where.items() if nearest[factor] not in wanted]
    if unmet and not or_nearest:
        asked = describe(
            {factor: ",".join(map(str, found)) for factor, found in spec.where.items()}
        )
        raise InputError(
            f"No cell with {asked} has been run. Run it, or choose another, such as "
            f"{describe({factor: nearest[factor] for factor in spec.where})}."
        )
    if spec.kind == "type_i_error" and not or_nearest and source.rows(spec)["truth"].all():
        raise InputError(
            "Type I error needs a term whose true value is 0, and the stored cells of this slice "
            "have none. Choose other levels."
        )
    where = spec.where | {factor: [nearest[factor]] for factor in (*single, *unmet)}
    where = {factor: where[factor] for factor in source.factors if factor in where}
    return View(source, spec.model_copy(update={"where": where}), NEAREST if unmet else remark)


def report_views(source: Source) -> dict[str, View]:
    """Return the design's own figures, and then the usual ones."""
    views = {n: view_of(source, spec, or_nearest=True) for n, spec in source.plan.figures.items()}
    for name, spec, remark in _usual_figures(source):
        if name.casefold() not in map(str.casefold, views):
            views[name] = view_of(source, spec.checked(source.scope), remark=remark)
    return views


def _usual_figures(source: Source) -> Iterator[tuple[str, FigureSpec, str]]:
    summary, scope = source.summary, source.scope
    stored_levels = {factor: summary[factor].nunique() for factor in source.factors}
    is_one_cell = max(stored_levels.values(), default=1) == 1
    has_bars = any(figure.kind == "bars" for figure in source.plan.figures.values())
    few = [f for f in source.factors if len(scope.factors[f]) <= _MOST_BAR_GROUPS]
    x = max(few, key=lambda factor: stored_levels[factor], default=None)
    nulls_run = summary[(summary["truth"] == 0) & summary["rejection_rate"].notna()]
    stored_nulls = set(zip(nulls_run["regression"], nulls_run["term"], strict=True))
    for regression, terms in scope.terms.items():
        for suffix, page in _pages(terms, _TERMS_ON_A_PAGE):
            kinds = ["lollipop" if is_one_cell else "nested_loop"]
            kinds += ["bars"] * (not has_bars and not is_one_cell and x is not None)
            for kind in kinds:
                keys = {"kind": kind, "regression": regression, "terms": page}
                spec = FigureSpec.model_validate(keys | ({"x": x} if kind == "bars" else {}))
                yield f"{kind}_{regression}{suffix}", spec, ""
        nulls = [term for term in terms if (regression, term) in stored_nulls]
        for suffix, page in _pages(nulls, _NULLS_ON_A_PAGE):
            spec = FigureSpec(kind="type_i_error", regression=regression, terms=page)
            yield f"type_i_error_{regression}{suffix}", spec, ""

    worst = summary.sort_values("coverage", kind="stable").iloc[0]
    cell = {"regression": worst["regression"], "where": {f: worst[f] for f in source.factors}}
    has_intervals = bool(summary["coverage"].notna().any())
    remark = " (where coverage is lowest)" * has_intervals
    if not is_one_cell:
        pages = _pages(scope.terms[worst["regression"]], 2 * _TERMS_ON_A_PAGE)
        terms = next(page for _, page in pages if worst["term"] in page)
        yield "lollipop", FigureSpec(kind="lollipop", terms=terms, **cell), remark
    if has_intervals:
        yield "zip", FigureSpec(kind="zip", terms=[worst["term"]], **cell), remark


def _pages(terms: list[str], size: int) -> Iterator[tuple[str, list[str]]]:
    for start in range(0, len(terms), size):
        yield f"_{start // size + 1}" if start else "", terms[start : start + size]
