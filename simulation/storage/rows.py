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
    inference = np.full((len(columns.INFERENCE), len(results), len(terms)), np.nan)
    for index, result in enumerate(results):
        if result.estimates is not None:
            inference[:, index] = result.estimates
    fit, estimand = np.nonzero(~np.isnan(inference[0]))
    estimates = {
        "rep": rep[fit],
        "scoring": scoring.take(method[fit]),
        "regression": pa.array(analyses, pa.string()).take(estimand),
        "term": pa.array(terms, pa.string()).take(estimand),
        "truth": np.array(truths)[estimand],
    }
    for name, values_by_fit in zip(columns.INFERENCE, inference, strict=True):
        estimates[name] = pa.array(values_by_fit[fit, estimand], from_pandas=True)
    return Rows(pa.table(estimates, SCHEMAS["estimates"]), pa.table(fits, SCHEMAS["fits"]))
