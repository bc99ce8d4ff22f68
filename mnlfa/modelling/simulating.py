"""Draw data from a fit's parameters."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from mnlfa.arrays import FloatArray
from mnlfa.data.columns import Code, Column, as_code, read_column
from mnlfa.data.missing_codes import check_range
from mnlfa.data.names import plain, some
from mnlfa.data.recoding import Recode, recode
from mnlfa.errors import InputError
from mnlfa.estimation.families.base import ItemSlots
from mnlfa.estimation.families.dispatch import FAMILIES
from mnlfa.estimation.specification import LOGVAR, MEAN
from mnlfa.modelling.sample import check_size, encode_design, read_columns, read_recode_columns
from mnlfa.modelling.structure import Structure

ETA = "eta"


def simulate(
    structure: Structure,
    estimates: FloatArray,
    persons: pd.DataFrame | int,
    generator: np.random.Generator,
) -> pd.DataFrame:
    """Return the persons' columns, with new items and eta. Rows that lack a covariate get none."""
    if isinstance(persons, int | np.integer):
        if persons < 1:
            raise InputError(f"{persons} persons cannot be simulated. Give 1 or more.")
        if structure.covariates:
            raise InputError(
                f"this fit cannot simulate {persons} rows by number. Give a DataFrame with "
                f"{some(list(structure.covariates))}."
            )
        check_size(int(persons), len(structure.items))
        persons = pd.DataFrame(index=range(persons))
    columns = read_columns(persons, structure.covariates, structure.definition)
    check_size(len(persons), len(structure.items))
    for name, coding in structure.covariates.items():
        if coding.range:
            check_range(
                columns[name], *coding.range, structure.definition.declared("not_missing", name)
            )
    design, model = encode_design(structure, columns, len(persons)), structure.specification
    rows = np.flatnonzero(~np.isnan(design[:, 0]))
    mean, logvar = (
        design[rows] @ model.coefficients(estimates, design.shape[1])[:, [MEAN, LOGVAR]]
    ).T
    eta = generator.normal(mean, np.exp(logvar / 2))

    subdomains = generator.normal(size=(len(structure.definition.groups), rows.size))
    specific = model.coefficients(estimates, design.shape[1])[0, model.specific_slots]

    drawn: dict[str, Any] = {}
    for number, (name, slots) in enumerate(each_item(structure, estimates, design[rows])):
        family = model.item_families[number]
        if model.specific_slots[number]:
            shift = specific[number] * subdomains[model.groups[number]]
            slots = slots._replace(intercept=slots.intercept + shift)
        answers, item = FAMILIES[family].draw(slots, eta, generator), structure.items[name]
        drawn[name] = (
            _decode(answers, item.codes)
            if item.codes
            else answers.astype(int if item.family == "count" else float)
        )
        if rules := [rule for rule in structure.definition.recode if rule.applies_to(name)]:
            others = read_recode_columns(persons.iloc[rows], structure.definition)
            drawn[name] = _before_recoding(name, drawn[name], rules, others)
    drawn["true_eta" if plain(ETA) in map(plain, [*drawn, *columns]) else ETA] = eta
    new = pd.DataFrame(drawn, rows).reindex(range(len(persons))).set_axis(persons.index)
    replaced = set(map(plain, drawn))
    return pd.concat(
        [persons.loc[:, [plain(name) not in replaced for name in persons]], new], axis=1
    )


def each_item(
    structure: Structure, estimates: FloatArray, design: FloatArray
) -> Iterator[tuple[str, ItemSlots]]:
    """Yield each item's slots for the rows of a design, if its categories are in order there."""
    model = structure.specification
    coefficients = model.coefficients(estimates, design.shape[1])
    for item, name in enumerate(structure.items):
        slots = ItemSlots(*(design @ part for part in model.item(coefficients, item)))
        if (crossed := np.flatnonzero((np.diff(slots.extra) >= 0).any(axis=1))).size:
            raise InputError(
                f"the thresholds of {name} cross at {crossed.size:,} of these covariate values, "
                "which lie outside those of its fit. Use values nearer to them."
            )
        yield name, slots


def _before_recoding(
    name: str, answers: np.ndarray, rules: list[Recode], others: dict[str, Column]
) -> np.ndarray:
    """Write answers in codes that the rules turn back into them."""
    wanted = read_column(name, pd.Series(answers), ())
    written, is_left = answers.astype(object), np.ones(answers.size, bool)
    for code in [None, *(as_code(old) for rule in rules for old in rule.values)]:
        trial = wanted if code is None else Column(name, np.zeros(answers.size), [code])
        fits = is_left & (recode(trial, rules, others).keys() == wanted.keys())
        written[fits], is_left = answers[fits] if code is None else code, is_left & ~fits
    if is_left.any():
        raise InputError(
            f"after its recodes, {name} cannot be {written[is_left][0]} in some of these rows. "
            "Simulate from a fit to data that are recoded already."
        )
    return pd.Series(written).infer_objects().to_numpy()


def _decode(places: FloatArray, codes: list[Code]) -> np.ndarray:
    is_whole = all(not isinstance(code, str) and float(code).is_integer() for code in codes)
    kind = int if is_whole else object if any(isinstance(code, str) for code in codes) else float
    return np.array(codes, kind)[places.astype(np.intp)]
