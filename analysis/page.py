"""Gather what report.html says."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from analysis import tables
from analysis.claims import DIFFERS
from analysis.figures.saving import SavedFigure
from analysis.headline import findings, tally
from analysis.source import Source
from analysis.wording import LOOKS, count_of
from mnlfa.reporting.page import render_page
from mnlfa.reporting.tables import Table
from simulation.storage.columns import MEASURES
from simulation.storage.manifest import package_versions

# A browser opens a page with this many rows in each table at once.
MAX_ROWS = 50_000
_FIRST_SHOWN = ("relative_bias", "rmse", "coverage", "rejection_rate")


def prepare_page(
    source: Source, made: Mapping[str, Table], design_text: str | None
) -> Callable[[Sequence[SavedFigure]], str]:
    """Return a function that renders the page, once its figures are ready."""
    manifest, design_file = source.manifest, source.results.path / source.manifest.design_file
    if design_text is None:
        design_text = design_file.read_text(encoding="utf-8") if design_file.is_file() else ""
    claims = made.get("claims")
    effects = made["meta_models"].numbers
    render = partial(
        render_page,
        Path(__file__).with_name("report.html"),
        title=source.plan.report.title or manifest.name,
        source=source,
        label=source.label,
        extent=describe_extent(source),
        findings=findings(source),
        tables=made,
        verdicts=claims and tally(claims.numbers["verdict"]),
        differing=claims and _only(claims, claims.numbers["verdict"] == DIFFERS),
        estimands=_true_values(source),
        measures=[LOOKS[name] for name in MEASURES],
        failed=_first_rows(made["failures_by_cell"], "tables/failures_by_cell.csv"),
        effects=_first_rows(
            tables.effects_table(source, effects[:MAX_ROWS]), "tables/meta_models.csv", len(effects)
        ),
        summary=_first_rows(
            tables.summary_table(source, source.summary[:MAX_ROWS]),
            "summary.csv",
            len(source.summary),
        ),
        hidden=[LOOKS[name].heading for name in MEASURES if name not in _FIRST_SHOWN],
        differences=_first_rows(
            tables.differences_table(source, source.differences[:MAX_ROWS]),
            "tables/differences.csv",
            len(source.differences),
        ),
        commands=_commands(source),
        versions=package_versions(),
        design_text=design_text,
    )
    return lambda figures: render(figures=figures)


def describe_extent(source: Source) -> str:
    failures = source.failures
    by_cell = failures.groupby(source.factors or (lambda _: 0))["reps_run"].max()
    cells = f"{len(by_cell):,} of {count_of(len(source.manifest.cells), 'cell')}"
    return f"{cells}, {count_of(by_cell.sum(), 'replication')}"


def _only(table: Table, keep: "pd.Series[bool]") -> Table:
    return replace(table, shown=table.shown[keep.to_numpy()], numbers=table.numbers[keep])


def _first_rows(table: Table, file: str, n_rows: int | None = None) -> Table:
    n_rows = n_rows or len(table.shown)
    if n_rows <= MAX_ROWS:
        return table
    remark = f" Only the first {MAX_ROWS:,} of {n_rows:,} rows are here: {file} has them all."
    return replace(table, caption=table.caption + remark, shown=table.shown[:MAX_ROWS])


def _true_values(source: Source) -> dict[str, str]:
    """Spell each regression's terms and their true values."""
    values: dict[str, dict[str, set[float]]] = {}
    for cell in source.manifest.cells:
        for regression, term, truth in cell.estimands:
            values.setdefault(regression, {}).setdefault(term, set()).add(truth)

    def spell(truths: set[float]) -> str:
        ends = sorted({min(truths), max(truths)})
        return " to ".join(f"{end:g}" for end in ends).replace("-", "\N{MINUS SIGN}")

    return {
        regression: "; ".join(f"{source.label(t)} = {spell(found)}" for t, found in terms.items())
        for regression, terms in values.items()
    }


def _commands(source: Source) -> list[str]:
    """Return commands that repeat the run. They hold no path, as the page may be passed on."""
    manifest, out = source.manifest, f"results/{source.manifest.name}"
    run = [
        "run-sim",
        "run",
        manifest.design_file,
        "--out",
        out,
        "--reps",
        str(manifest.replications),
    ]
    for factor, levels in manifest.factors.items():
        if len(stored := source.summary[factor].unique()) < len(levels):
            run += ["--where", f"{factor}={','.join(map(str, stored))}"]
    return [shlex.join(run), shlex.join(["run-sim", "report", out, "--usable", source.usable])]
