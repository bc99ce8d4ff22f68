"""Summarise a results folder: one row for each estimand of each method in each cell."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from analysis.measures import INPUTS, SUMS, measures, sums_by_group
from mnlfa.arrays import FloatArray, IntArray
from mnlfa.atomic import atomic_writer, write_text
from simulation.status import status_of
from simulation.storage import columns
from simulation.storage.folder import Results
from simulation.study import CONVERGED, Cell


def summarise(results: Results) -> pd.DataFrame:
    """Return the performance measures of every cell that has stored replications."""
    sums: dict[str, FloatArray] = {}
    tried: defaultdict[str, Counter[tuple[str, str]]] = defaultdict(Counter)
    for part, table, footer in results.read("estimates", [*columns.ESTIMAND, *INPUTS]):
        cell = part.cell
        rows = {name: table[name].to_numpy() for name in INPUTS}
        n_groups = len(cell.methods) * len(cell.estimands)
        sums[cell.key] = sums.get(cell.key, 0) + sums_by_group(rows, _groups(cell, table), n_groups)
        for method, masks in footer.held.items():
            tried[cell.key].update(
                {(method, name): mask.bit_count() for name, mask in masks.items()}
            )

    cells = [cell for cell in results.manifest.cells if cell.key in sums]
    factors = list(results.manifest.factors)
    labels = pd.DataFrame(
        [
            (
                *(cell.levels[f] for f in factors),
                method,
                *estimand,
                tried[cell.key][method, estimand[0]],
            )
            for cell in cells
            for method in cell.methods
            for estimand in cell.estimands
        ],
        columns=[*factors, *columns.ESTIMAND, "truth", "reps_failed"],
    )
    stacked = np.vstack([np.empty((0, len(SUMS))), *(sums[cell.key] for cell in cells)])
    totals = pd.DataFrame(stacked, columns=SUMS)
    labels["reps_used"] = totals["n"].astype("int64")
    labels["reps_failed"] -= labels["reps_used"]
    summary = labels.join(measures(totals, labels["truth"].astype(float)))
    summary["partial"] = status_of(results, results.survey()).missing > 0
    return summary[[*factors, *columns.SUMMARY]]


def _groups(cell: Cell, table: pa.Table) -> IntArray:
    """Number each row by its method and estimand, in the cell's order."""

    def positions(column: str, names: Sequence[str]) -> IntArray:
        return np.asarray(pc.index_in(table[column], pa.array(names, pa.string())), dtype=np.int64)

    analyses, terms = list(cell.truths), sorted({term for _, term, _ in cell.estimands})
    estimand = np.zeros((len(analyses), len(terms)), dtype=np.int64)
    for index, (analysis, term, _) in enumerate(cell.estimands):
        estimand[analyses.index(analysis), terms.index(term)] = index
    within_method = estimand[positions("regression", analyses), positions("term", terms)]
    return np.asarray(positions("scoring", cell.methods) * len(cell.estimands) + within_method)


def summarise_fits(results: Results) -> pd.DataFrame:
    """Return, for each cell and scoring, its ``fits``, how many ``converged``, and their mean r."""
    sums: defaultdict[tuple[str, str], FloatArray] = defaultdict(lambda: np.zeros(4))
    for part, table, _ in results.read("fits", ["scoring", "status", "true_score_r"]):
        scoring, status, r = (column.to_numpy() for column in table.columns)
        terms = np.array([np.ones(r.size), status == CONVERGED, ~np.isnan(r), np.nan_to_num(r)])
        for method in part.cell.methods:
            sums[part.cell.key, method] += terms[:, scoring == method].sum(axis=1)
    fits = pd.DataFrame(
        [(*key, *values) for key, values in sums.items()],
        columns=["cell", "scoring", "fits", "converged", "n_r", "true_score_r"],
    )
    fits["true_score_r"] /= fits.pop("n_r")
    return fits.astype({"fits": "int64", "converged": "int64"})


def write_summary(summary: pd.DataFrame, folder: Path) -> list[Path]:
    parquet, csv = folder / "summary.parquet", folder / "summary.csv"
    with atomic_writer(parquet) as file:
        summary.to_parquet(file, index=False)
    write_text(csv, summary.to_csv(index=False, lineterminator="\n"))
    return [parquet, csv]
