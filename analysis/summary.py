"""Summarise a results folder cell by cell: performance, paired differences and failures."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from analysis.cell_rows import CellRows, Estimates, parts_by_cell
from analysis.measures import Measured, differences, measures
from simulation.storage import columns
from simulation.storage.folder import Results
from simulation.storage.parts import Part
from simulation.study import CONVERGED

# The fit converged, and yet a regression gave nothing.
NO_ESTIMATE = "no_estimate"
# From this size a cell's time goes on reading and on arithmetic, which two threads can share.
_PARTS_FOR_THREADS = 4

Columns = dict[str, NDArray[Any]]


class Summaries(NamedTuple):
    summary: pd.DataFrame
    differences: pd.DataFrame
    failures: pd.DataFrame


def summarise(results: Results, usable: str, *, is_partial: bool) -> Summaries:
    """Summarise every cell that has stored replications."""
    parts = parts_by_cell(results)
    is_large = max(map(len, parts), default=0) >= _PARTS_FOR_THREADS
    with ThreadPoolExecutor(2 if is_large else 1) as pool:
        cells = list(pool.map(partial(_summarise_cell, results, usable), parts))
    factors = list(results.manifest.factors)
    summary = _stack([cell[0] for cell in cells], [*factors, *columns.SUMMARY[:-2]])
    paired = _stack([cell[1] for cell in cells], [*factors, *columns.PAIRED])
    failures = pd.DataFrame([row for cell in cells for row in cell[2]])
    by_status = sorted(set(failures.columns) - {*factors, *columns.FAILURES})
    failures = failures.reindex(columns=[*factors, *columns.FAILURES, *by_status])
    failures[by_status] = failures[by_status].fillna(0).astype("int64")
    return Summaries(
        summary.assign(usable=usable, partial=is_partial),
        paired.assign(usable=usable, partial=is_partial),
        failures.assign(partial=is_partial),
    )


def _summarise_cell(
    results: Results, usable: str, parts: Sequence[Part]
) -> tuple[Columns, Columns, list[dict[str, Any]]]:
    rows = CellRows(results, parts)
    cell, methods = rows.cell, np.array(rows.cell.methods, object)
    pairs = [(later, first) for first, later in combinations(range(len(methods)), 2)]
    performance, paired, lacks_estimate = [], [], np.zeros((len(methods), rows.reps.size), bool)
    for batch in rows.batches():
        chosen, failed = batch.chosen(usable), batch.was_run & ~batch.is_usable
        used, estimands = ~np.isnan(chosen.error), _name_estimands(batch)
        lacks_estimate |= failed.any(axis=1)
        counts = {"reps_used": used.sum(axis=-1), "reps_failed": failed.sum(axis=-1)}
        counts["reps_run"] = batch.was_run.sum(axis=-1)
        performance.append(estimands | counts | _flatten(measures(chosen, estimands["truth"])))
        paired.append(
            [
                estimands | {"reps_used": (used[a] & used[b]).sum(axis=-1)} | _flatten(found)
                for (a, b), found in zip(pairs, differences(chosen, pairs), strict=True)
            ]
        )
    n_estimands = len(cell.estimands)
    by_method = _join(performance) | {"scoring": methods[:, None]}
    by_pair = [
        _join(batches) | {"scoring": methods[a], "versus": methods[b]}
        for (a, b), *batches in zip(pairs, *paired, strict=True)
    ]
    return (
        _fill({**cell.levels, **by_method}, (len(methods), n_estimands)),
        _join([_fill({**cell.levels, **found}, (n_estimands,)) for found in by_pair]),
        _count_failures(rows, lacks_estimate),
    )


def _count_failures(rows: CellRows, lacks_estimate: NDArray[np.bool_]) -> list[dict[str, Any]]:
    fits = dict(rows.fits_by_status)
    was_run = sum(fits.values(), start=np.zeros_like(lacks_estimate))
    fits[NO_ESTIMATE] = fits.pop(CONVERGED, False) & lacks_estimate
    counts = []
    for index, method in enumerate(rows.cell.methods):
        failed = {f"failed_{s}": n for s, found in fits.items() if (n := found[index].sum())}
        totals = {"reps_run": was_run[index].sum(), "reps_failed": sum(failed.values())}
        counts.append({**rows.cell.levels, "scoring": method, **totals, **failed})
    return counts


def _name_estimands(batch: Estimates) -> Columns:
    analyses, terms, truths = zip(*batch.estimands, strict=True)
    names = {"regression": np.array(analyses, object), "term": np.array(terms, object)}
    return names | {"truth": np.array(truths, float)}


def _flatten(found: Mapping[str, Measured]) -> Columns:
    values = (array for measured in found.values() for array in measured)
    return dict(zip(columns.with_errors(found), values, strict=True))


def _fill(values: Mapping[str, Any], shape: tuple[int, ...]) -> Columns:
    return {name: _repeat(value, shape) for name, value in values.items()}


def _repeat(value: Any, shape: tuple[int, ...]) -> NDArray[Any]:
    array = np.asarray(value, object if isinstance(value, str) else None)
    return (array if array.shape == shape else np.full(shape, array)).ravel()


def _join(pieces: Iterable[Columns]) -> Columns:
    pieces = [piece for piece in pieces if piece]
    names = pieces[0] if pieces else {}
    return {name: np.concatenate([piece[name] for piece in pieces], axis=-1) for name in names}


def _stack(cells: Iterable[Columns], names: list[str]) -> pd.DataFrame:
    return pd.DataFrame(_join(cells)).reindex(columns=names)
