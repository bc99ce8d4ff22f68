"""Turn replications' results into rows of the two stored tables, without the factor columns."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from simulation.storage import columns
from simulation.study import Cell, MethodResult

SCHEMAS = {table: pa.schema(types.items()) for table, types in columns.TABLES.items()}


class Rows(NamedTuple):
    estimates: pa.Table
    fits: pa.Table
    seconds: float = 0.0  # that they took


def tabulate(cell: Cell, methods: Sequence[str], by_rep: Mapping[int, list[MethodResult]]) -> Rows:
    results = [result for results in by_rep.values() for result in results]
    rep = np.repeat(list(by_rep), len(methods))
    method = np.tile(np.arange(len(methods)), len(by_rep))
    scoring = pa.array(methods, pa.string())
    fits = {"rep": rep, "scoring": scoring.take(method)}
    for name in columns.FITS.keys() - fits.keys():
        values = [getattr(result, name) for result in results]
        fits[name] = pa.array(values, columns.FITS[name], from_pandas=True)  # NaN becomes null

    analyses, terms, truths = zip(*cell.estimands, strict=True)
    nothing = np.full((len(columns.INFERENCE), len(terms)), np.nan)
    found = [nothing if result.estimates is None else result.estimates for result in results]
    inference = np.concatenate(found).reshape(len(results), *nothing.shape).swapaxes(0, 1)
    fit, estimand = np.nonzero(np.isfinite(inference[0]))
    estimates = {
        "rep": rep[fit],
        "scoring": scoring.take(method[fit]),
        "regression": pa.array(analyses, pa.string()).take(estimand),
        "term": pa.array(terms, pa.string()).take(estimand),
        "truth": np.array(truths)[estimand],
    }
    for name, values_by_fit in zip(columns.INFERENCE, inference, strict=True):
        estimates[name] = pa.array(values_by_fit[fit, estimand], from_pandas=True)
    statuses = pa.table(fits, SCHEMAS["fits"])
    if cell.runs_code:
        messages = pa.array([result.message for result in results], pa.string())
        statuses = statuses.append_column(columns.MESSAGE, messages)
    return Rows(pa.table(estimates, SCHEMAS["estimates"]), statuses)
