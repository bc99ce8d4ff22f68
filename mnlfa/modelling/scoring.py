"""Score the rows of a DataFrame from a fit's parameters."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from mnlfa.arrays import BoolArray, FloatArray
from mnlfa.data.coding import CovariateCoding, ItemCoding
from mnlfa.data.columns import Code
from mnlfa.data.missing_codes import check_range
from mnlfa.data.names import plain
from mnlfa.errors import InputError, suggest
from mnlfa.estimation.scorer import Scorer
from mnlfa.modelling.definition import Definition
from mnlfa.modelling.sample import encode_answers, encode_design, read_columns
from mnlfa.modelling.structure import Structure

COLUMNS = ("score", "sd", "n_answered", "prior_mean", "prior_variance", "note")
_METHODS = ("eap", "map")
_NOTES = pd.CategoricalDtype(["", "no answers", "missing covariate", "outside the model"])
_ANSWERS_AT_ONCE = 500_000


def check_method(method: str, definition: Definition) -> None:
    if definition.groups and str(method).lower() == "map":
        raise InputError("a bifactor model has EAP scores only. Leave the method out.")
    if str(method).lower() not in _METHODS:
        raise InputError(f'the method cannot be "{method}". {suggest(method, _METHODS)}')


def score(
    structure: Structure,
    estimates: FloatArray,
    frame: pd.DataFrame,
    method: str,
    missing: Collection[Code],
    extrapolate: bool,
    lacks_other: BoolArray | bool = False,
) -> pd.DataFrame:
    """``lacks_other`` marks rows that were left out for a covariate which this model lacks."""
    check_method(method, structure.definition)
    definition, scorer = structure.definition, Scorer(structure.specification, estimates)
    codings: dict[str, ItemCoding | CovariateCoding] = {**structure.items, **structure.covariates}
    columns = read_columns(frame, codings, definition, missing)
    # What cannot be scored anyway is not judged by its codes, as it was not in fitting.
    is_absent = {name: np.isnan(column.values) for name, column in columns.items()}
    n_absent = np.sum([is_absent[name] for name in structure.items], axis=0, dtype=np.int16)
    n_answered = len(structure.items) - n_absent.astype(np.int64)
    lacks_covariate = np.any([is_absent[name] for name in structure.covariates], axis=0)
    lacks_covariate = lacks_covariate | lacks_other
    is_scored = (n_answered > 0) & ~lacks_covariate
    if not is_scored.all():
        columns = {name: column.only(is_scored) for name, column in columns.items()}
    for name, coding in codings.items():
        if coding.range and not extrapolate:
            is_count, allowed = (
                definition.of("items", name) == "count",
                definition.declared("not_missing", name),
            )
            check_range(columns[name], *coding.range, allowed, is_count=is_count)
    responses, design = (
        encode_answers(structure, columns),
        encode_design(structure, columns, len(frame)),
    )

    moments, rows = np.full((2, len(frame)), np.nan), np.flatnonzero(is_scored)
    size = max(1, _ANSWERS_AT_ONCE // len(responses))
    find = scorer.map if method.lower() == "map" else scorer.eap
    for start in range(0, rows.size, size):
        part = slice(start, start + size) if rows.size == len(frame) else rows[start : start + size]
        moments[:, part] = find(np.array([item[part] for item in responses]).T, design[part])

    mean, logvar = scorer.priors(design)
    notes = np.where(n_answered == 0, 1, np.where(lacks_covariate, 2, 3 * np.isnan(moments[0])))
    note = pd.Categorical.from_codes(notes, dtype=_NOTES, validate=False)
    with np.errstate(over="ignore"):
        values = moments[0], np.sqrt(moments[1]), n_answered, mean, np.exp(logvar), note
    return pd.DataFrame(dict(zip(COLUMNS, values, strict=True)), frame.index, copy=False)


def beside_labels(labels: pd.DataFrame, scores: pd.DataFrame) -> pd.DataFrame:
    labels = labels.rename(columns=lambda name: f"data_{name}" if plain(name) in scores else name)
    return pd.concat([labels, scores], axis=1)
