"""Step 0: put the studies' answers on one scale, and draw one record for each person."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from mnlfa.arrays import BoolArray, FloatArray, IntArray
from mnlfa.data.coding import learn_covariate
from mnlfa.data.columns import Code, Column, as_code, key, read_column, spell
from mnlfa.data.missing_codes import check_for_missing_codes
from mnlfa.data.names import find_columns
from mnlfa.errors import InputError, closest
from mnlfa.ida.plan import Plan, spell_term
from mnlfa.modelling.definition import Definition, find_items
from mnlfa.modelling.fit import Fit
from mnlfa.modelling.identification import check_linked
from mnlfa.modelling.sample import Sample, learn_sample, number_labels, read_columns
from mnlfa.modelling.scoring import score
from mnlfa.modelling.structure import Structure

MAX_RECORDS = 1_000_000
_RARE_LEVEL = 0.1  # of the largest


@dataclass(frozen=True, eq=False, repr=False)
class Pooled:
    """The pooled data. Arrays cover the records that have an answer and every covariate."""

    plan: Plan
    frame: pd.DataFrame  # every record, as it came
    sample: Sample
    studies: list[str]
    study: IntArray
    person: IntArray  # numbered in an order that the order of the rows cannot change
    time: FloatArray
    criteria: pd.DataFrame
    anchor: dict[str, Code]
    levels: list[FloatArray]  # for each categorical covariate, the place of each record's level
    all_studies: "pd.Series[str]"  # for each row of ``frame``
    n_shared_ids: int  # which stand in several studies, and count as several persons
    is_drawn: BoolArray

    @property
    def items(self) -> list[str]:
        return list(self.sample.structure.items)

    @property
    def n_persons(self) -> int:
        return int(self.person.max()) + 1

    @property
    def answers(self) -> pd.DataFrame:
        """The harmonised answers, with categories counted from 0."""
        index = self.frame.index[self.sample.is_used]
        return pd.DataFrame(self.sample.responses, index, self.items)

    @cached_property
    def in_calibration(self) -> BoolArray:
        """Whether each row of ``frame`` is in the calibration sample."""
        rows = self.sample.is_used.copy()
        rows[rows] = self.is_drawn
        return rows

    @property
    def calibration(self) -> pd.DataFrame:
        return self.frame[self.in_calibration]

    def redrawn(self, number: int) -> Self:
        """Return the data with another calibration sample. The plan's own is number 0."""
        sizes = np.bincount(self.person)
        picks = np.random.default_rng([self.plan.seed, number]).integers(sizes)
        contents = [*self.sample.design.T, *self.sample.responses.T[np.argsort(self.items)]]
        order = np.lexsort([*contents, self.time, self.person])
        is_drawn = np.zeros(order.size, bool)
        is_drawn[order[sizes.cumsum() - sizes + picks]] = True
        # A level that the fit has not seen could not be scored.
        for places in self.levels:
            for level in np.setdiff1d(places, places[is_drawn]):
                record = order[places[order] == level][0]
                is_drawn[self.person == self.person[record]], is_drawn[record] = False, True
        return replace(self, is_drawn=is_drawn)

    def scores(self, fit: Fit, method: str | None = None) -> pd.DataFrame:
        """Step 4: score every record with a fit's frozen parameters."""
        # Values were checked over all the records, of which the fit saw only some.
        method, structure = method or self.plan.scores, fit.structure
        fit.check_converged()
        return score(structure, fit.estimates, self.frame, method, (), True, ~self.sample.is_used)

    def definition(self, items: Sequence[str], **formulas: Any) -> Definition:
        """Return a model that can be fitted to the calibration sample and score every record."""
        structure, codes = self.sample.structure, {}
        for item in items:
            answers = self.sample.responses[self.is_drawn, self.items.index(item)]
            if np.unique(answers[~np.isnan(answers)]).size < len(structure.items[item].codes):
                codes[item] = structure.items[item].codes  # so that those not drawn can be scored
        categorical = [name for name, found in structure.covariates.items() if found.levels]
        keys = {"codes": codes, "anchor": self.anchor, "categorical": categorical}
        return self.plan.definition(items, **keys | formulas)

    def find(self, items: Sequence[str] | str) -> list[str]:
        return find_items([items] if isinstance(items, str) else items, self.items)

    def __repr__(self) -> str:
        left_out = len(self.frame) - self.person.size
        return (
            f"{self.person.size:,} records of {self.n_persons:,} persons in {len(self.studies)} "
            f"{'study' if len(self.studies) == 1 else 'studies'}, with {len(self.items)} items"
            + f"; {left_out:,} more lack a covariate or have no answers"
            * bool(left_out)
        )


def harmonise(data: pd.DataFrame, plan: Plan) -> Pooled:
    """Check the data, apply the plan's recodes, and draw the calibration sample."""
    formula = " + ".join(spell_term(term, quoted=True) for term in plan.terms)
    definition = plan.definition(plan.candidate_items, mean=formula)
    if len(data) > MAX_RECORDS:
        raise InputError(f"{len(data):,} records are over the limit of {MAX_RECORDS:,}. Use fewer.")
    sample = learn_sample(definition, data, "the plan")
    find_columns([plan.id, plan.study, plan.time, *plan.criteria], data.columns.tolist())

    check_linked(list(sample.structure.items), ~np.isnan(sample.responses))
    _check_recoded_words(data, plan)
    covariates = sample.structure.covariates
    values = {
        name: covariates[name].encode(column.only(sample.is_used))[sample.is_used]
        for name, column in read_columns(data, covariates, definition).items()
    }

    def read(name: str) -> Column:
        return _read(data, plan, name).only(sample.is_used)

    def numbers(name: str) -> FloatArray:
        values, allowed = (column := read(name)).numbers(), plan.declared("not_missing", name)
        check_for_missing_codes(column, sorted(map(float, column.distinct())), allowed)
        return values[sample.is_used]

    studies, study = _studies(read(plan.study), sample.is_used, plan)
    ids, labels = number_labels(data, plan.id, sample.is_used, definition, "person's ID")
    rank = np.argsort(sorted(range(len(labels)), key=lambda at: _id_order(labels[at])))
    persons, person = np.unique(study * len(labels) + rank[ids], return_inverse=True)
    return Pooled(
        plan=plan,
        frame=data,
        sample=sample,
        studies=studies,
        study=study,
        person=person,
        time=numbers(plan.time),
        criteria=pd.DataFrame({name: numbers(name) for name in plan.criteria}),
        anchor=_anchor(sample.structure, values),
        levels=[values[name] for name, coding in covariates.items() if coding.levels],
        all_studies=_labels(_read(data, plan, plan.study)),
        n_shared_ids=int((np.bincount(persons % len(labels)) > 1).sum()),
        is_drawn=np.empty(0, bool),
    ).redrawn(0)


def _studies(column: Column, is_used: BoolArray, plan: Plan) -> tuple[list[str], IntArray]:
    if (unknown := np.flatnonzero(np.isnan(column.values) & is_used)).size:
        raise InputError(
            f"{plan.study} is missing in {unknown.size:,} rows, first in data row "
            f"{unknown[0] + 1:,}. Give every row its study."
        )
    levels = column.distinct()
    if len(levels) > 1:
        allowed = plan.declared("not_missing", plan.study)
        levels = learn_covariate(column, column.labels is None, None, allowed).levels
    return list(map(spell, levels)), column.places(levels, "levels")[is_used].astype(np.int64)


def _id_order(label: str) -> tuple[float, str]:
    """Order IDs alike whether they were read as numbers or as text."""
    code = as_code(label)
    return np.inf if isinstance(code, str) else code, label


def _anchor(structure: Structure, values: dict[str, FloatArray]) -> dict[str, Code]:
    """Set the scale once, at values that are common, so that every calibration sample shares it."""
    anchor: dict[str, Code] = {}
    for name, coding in structure.covariates.items():
        found, counts = np.unique(values[name], return_counts=True)
        if structure.definition.of("anchor", name) is not None:
            anchor[name] = coding.levels[0] if coding.levels else coding.anchor
        elif coding.levels:
            anchor[name] = coding.levels[(counts > _RARE_LEVEL * counts.max()).argmax()]
        else:
            anchor[name] = coding.anchor and float(found[abs(found - coding.anchor).argmin()])
    return anchor


def _read(data: pd.DataFrame, plan: Plan, name: str) -> Column:
    series = data.iloc[:, find_columns([name], data.columns.tolist())[name]]
    declared = plan.declared("missing", name), plan.declared("not_missing", name)
    return read_column(name, series, *declared)


def _labels(column: Column) -> "pd.Series[str]":
    found = column.distinct()
    return pd.Series(column.places(found, "levels")).map(dict(enumerate(map(spell, found))))


def _check_recoded_words(data: pd.DataFrame, plan: Plan) -> None:
    """A misspelt answer would be left as it was."""
    targets: set[Code] = set()
    for number, rule in enumerate(plan.recode, 1):
        words = {key(code) for code in map(as_code, rule.values) if isinstance(code, str)}
        items = filter(rule.applies_to, plan.candidate_items) if words else ()
        found = targets.union(*(map(key, _read(data, plan, item).distinct()) for item in items))
        for word in words - found:
            if close := closest(word, found - words):
                raise InputError(
                    f'recode {number} of the plan lists "{word}", which nobody answered. Did you '
                    f'mean "{close}"? If not, remove it.'
                )
        targets |= {key(as_code(code)) for code in rule.values.values()}
