"""Take a model's answers and covariates from a DataFrame."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from mnlfa.arrays import BoolArray, FloatArray, IntArray
from mnlfa.data.coding import learn_covariate, learn_item
from mnlfa.data.columns import Code, Column, as_code, key, read_column, read_numbers
from mnlfa.data.names import find_columns, plain
from mnlfa.data.recoding import check_levels, recode
from mnlfa.data.text_numbers import MISSING_MARKS
from mnlfa.errors import InputError
from mnlfa.modelling.definition import Definition
from mnlfa.modelling.structure import Structure
from mnlfa.settings import as_list, naming_keys

MAX_CELLS = 100_000_000


class Sample(NamedTuple):
    """The rows that a fit can use."""

    structure: Structure
    responses: FloatArray
    design: FloatArray
    is_used: BoolArray  # for each row of the data
    n_without_answers: int
    missing_covariates: dict[str, int]  # among the other rows


def read_columns(
    frame: pd.DataFrame,
    names: Iterable[str],
    definition: Definition,
    missing: Collection[Code] = (),
) -> dict[str, Column]:
    if not isinstance(frame, pd.DataFrame):
        raise InputError(
            f"the data are a {type(frame).__name__}. Give a pandas DataFrame, as "
            "model.read(path) returns."
        )
    labels = frame.columns.tolist()
    positions = find_columns(names, labels)
    check_size(len(frame), len(positions))
    # pandas takes longer to hand over each column than all the plain numbers at once.
    is_plain = [
        isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in frame.dtypes.tolist()
    ]
    taken = [at for at in positions.values() if is_plain[at]]
    numbers = dict(zip(taken, frame.take(taken, axis=1).to_numpy(float).T, strict=True))
    missing = [] if missing is None else np.array(as_list(missing), object).ravel().tolist()
    columns = {}
    for name, at in positions.items():
        codes = [*missing, *definition.declared("missing", name)]
        columns[name] = (
            read_numbers(name, numbers[at], codes)
            if is_plain[at]
            else read_column(
                name, frame.iloc[:, at], codes, definition.declared("not_missing", name)
            )
        )
    if definition.recode and (items := [name for name in columns if name in definition.items]):
        others = read_recode_columns(frame, definition, missing)
        for name in items:
            rules = [rule for rule in definition.recode if rule.applies_to(name)]
            columns[name] = recode(columns[name], rules, others)
    return columns


def read_recode_columns(
    frame: pd.DataFrame, definition: Definition, missing: Collection[Code] = ()
) -> dict[str, Column]:
    columns = read_columns(frame, definition.recode_columns, definition, missing)
    return {plain(name): column for name, column in columns.items()}


def check_size(n_rows: int, n_columns: int) -> None:
    if n_rows * n_columns > MAX_CELLS:
        raise InputError(
            f"{n_rows:,} rows of {n_columns:,} columns are over the limit of {MAX_CELLS:,} values. "
            "Fit a sample, and score the rest in parts."
        )


def learn_sample(definition: Definition, frame: pd.DataFrame, place: object) -> Sample:
    """Learn the codes, levels and anchor from the rows that have covariates and some answer."""
    columns = read_columns(frame, [*definition.items, *definition.covariates], definition)
    if definition.recode:
        others = read_recode_columns(frame, definition)
        with naming_keys(place):
            check_levels(definition.recode, others)
    has_answer = ~np.logical_and.reduce([np.isnan(columns[i].values) for i in definition.items])
    lacks = {name: has_answer & np.isnan(columns[name].values) for name in definition.covariates}
    is_used = np.logical_and.reduce([has_answer, *(~rows for rows in lacks.values())])
    missing = {name: int(rows.sum()) for name, rows in lacks.items() if rows.any()}
    if not is_used.any():
        detail = "".join(f" {name} is missing in {count:,}." for name, count in missing.items())
        raise InputError(
            f"none of the {len(frame):,} rows has both an answer and every covariate.{detail}"
        )
    if not is_used.all():
        columns = {name: column.only(is_used) for name, column in columns.items()}

    items = {
        name: learn_item(
            columns[name],
            family,
            definition.of("codes", name, definition.of("codes", "*", ()) * (family == "ordinal")),
            definition.declared("not_missing", name),
        )
        for name, family in definition.items.items()
    }
    covariates = {}
    for name, is_categorical in definition.covariates.items():
        anchor, allowed = definition.of("anchor", name), definition.declared("not_missing", name)
        anchor = None if anchor is None else as_code(anchor)
        covariates[name] = learn_covariate(columns[name], is_categorical, anchor, allowed)
    with naming_keys(place):
        structure = Structure(definition, items, covariates)
    rows = slice(None) if is_used.all() else is_used
    responses = np.column_stack(encode_answers(structure, columns))[rows]
    design = encode_design(structure, columns, len(frame))[rows]
    return Sample(structure, responses, design, is_used, int((~has_answer).sum()), missing)


def number_labels(
    frame: pd.DataFrame, name: str, is_used: BoolArray, definition: Definition, kind: str
) -> tuple[IntArray, list[str]]:
    """Return a number for each used row's label, and the labels. 1.1 and 1.10 are different."""
    if not isinstance(name, str):
        raise InputError(f"the {kind} is a {type(name).__name__}. Give the name of its column.")
    labels = frame.iloc[:, find_columns([name], frame.columns.tolist())[name]][is_used]
    places, spellings = pd.factorize(labels)
    declared = definition.declared("missing", name)
    absent = {key(as_code(code)) for code in (*MISSING_MARKS, *declared)}
    names = [None if key(as_code(label)) in absent else plain(label) for label in spellings]
    numbers, distinct = pd.factorize(np.array([*names, None], object)[places])
    if (unknown := np.flatnonzero(numbers < 0)).size:
        raise InputError(
            f"{name} is missing in {unknown.size:,} of the rows to fit, first in data row "
            f"{np.flatnonzero(is_used)[unknown[0]] + 1:,}. Give every row its {kind}."
        )
    return numbers.astype(np.int64), distinct.tolist()


def encode_answers(structure: Structure, columns: Mapping[str, Column]) -> list[FloatArray]:
    return [item.encode(columns[name]) for name, item in structure.items.items()]


def encode_design(structure: Structure, columns: Mapping[str, Column], n_rows: int) -> FloatArray:
    """Return the design, with NaN throughout a row that lacks a covariate."""
    check_size(n_rows, len(structure.column_names))
    values = {name: found.encode(columns[name]) for name, found in structure.covariates.items()}
    design = structure.design(values, n_rows)
    for found in values.values():
        design[np.isnan(found)] = np.nan
    return design
