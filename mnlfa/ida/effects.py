"""The effects that a model can be built from, and the models that sets of them make."""

import math
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from mnlfa.arrays import FloatArray
from mnlfa.data.columns import spell
from mnlfa.errors import InputError
from mnlfa.estimation.specification import LOGVAR, MEAN, Columns, Specification
from mnlfa.formulas import quote
from mnlfa.ida.harmonising import Pooled
from mnlfa.ida.plan import Term, spell_term
from mnlfa.modelling.definition import Definition
from mnlfa.modelling.identification import check_identified
from mnlfa.modelling.sample import learn_sample, read_columns

# Of a standardised column's length: what it must keep from the columns before it.
_DISTINCT = 1e-6


class Effect(NamedTuple):
    """One term in one formula. A categorical term has several columns, which go together."""

    slot: int
    term: Term
    columns: Columns
    name: str

    @property
    def item(self) -> int | None:
        return self.slot // 2 if self.slot >= 0 else None


Effects = frozenset[Effect]


class Candidates:
    """A calibration sample, and all the effects that it and the plan allow."""

    def __init__(self, data: Pooled, items: list[str]) -> None:
        plan, frame, self._data, self.items = data.plan, data.calibration, data, items
        definition = data.definition(items, mean=data.sample.structure.definition.mean)
        sample = learn_sample(definition, frame, "the plan")
        self.structure, self.responses = sample.structure, sample.responses
        self.design = self._standardised(sample.is_used)

        self._by_place: dict[tuple[int, Term], Effect] = {}
        self.impossible: list[str] = []  # constant, or confounded with other terms
        dropped = set().union(*plan.find_effects(plan.drop_terms))
        for slot, label, rows in self._slots():
            for term, columns in self._distinct_columns(self.design[rows]):
                effect = Effect(slot, term, columns, f"{label}:{spell_term(term)}")
                if not columns:
                    self.impossible.append(effect.name)
                elif effect.name not in dropped and all(
                    place in self._by_place for place in _under(effect)
                ):
                    self._by_place[slot, term] = effect
        self.all = list(self._by_place.values())
        self.forced = self._forced()

    def with_parents(self, effects: Collection[Effect]) -> Effects:
        """Add the main effects under interactions, and intercept DIF under loading DIF."""
        return frozenset({*effects, *(self._by_place[p] for e in effects for p in _under(e))})

    def removable(self, effects: Effects) -> list[Effect]:
        """Return those that nothing else rests on."""
        needed = {place for effect in effects for place in _under(effect)}
        # Without the impact, a term's DIF would have to stand in for it.
        needed |= {(LOGVAR if e.slot % 2 else MEAN, e.term) for e in effects if e.slot >= 0}
        return sorted(e for e in effects - self.forced if (e.slot, e.term) not in needed)

    def specification(self, effects: Collection[Effect]) -> Specification:
        columns: list[Columns] = [()] * (2 * len(self.items) + 2)
        for effect in sorted(effects, key=lambda effect: effect.columns):
            columns[effect.slot] += effect.columns
        return replace(
            self.structure.specification,
            intercept_dif=tuple(columns[0:MEAN:2]),
            loading_dif=tuple(columns[1:MEAN:2]),
            mean=columns[MEAN],
            variance=columns[LOGVAR],
        )

    def why_unidentified(self, effects: Effects) -> str:
        structure = self.structure.with_specification(self.specification(effects))
        try:
            check_identified(structure, self.responses, self.design)
        except InputError as error:
            return str(error)
        return ""

    def definition(self, effects: Effects, marker: str | None = None) -> Definition:
        """Return the same model in the data's own units."""
        formulas = {
            slot: self._formula([e for e in self.all if e in effects and e.slot == slot])
            for slot in sorted({effect.slot for effect in effects})
        }
        keys: dict[str, Any] = {
            "mean": formulas.get(MEAN, ""),
            "variance": formulas.get(LOGVAR, ""),
        }
        for kind, table in enumerate(["intercept_dif", "loading_dif"]):
            own = {slot: text for slot, text in formulas.items() if slot >= 0 and slot % 2 == kind}
            keys[table] = {self.items[slot // 2]: text for slot, text in own.items()}
        return self._data.definition(self.items, marker=marker, **keys)

    def _standardised(self, is_used: np.ndarray) -> FloatArray:
        """Every term comes with those that it contains, so origins and units change no model."""
        structure = self.structure
        columns = read_columns(self._data.calibration, structure.covariates, structure.definition)
        values = {}
        for name, coding in structure.covariates.items():
            found = coding.encode(columns[name].only(is_used))[is_used]
            values[name] = found if coding.levels else (found - found.mean()) / found.std()
        design = structure.terms(values, len(self.responses))
        design[:, 1:] -= design[:, 1:].mean(axis=0)
        return design

    def _slots(self) -> Iterator[tuple[int, str, Any]]:
        yield MEAN, "mean", slice(None)
        yield LOGVAR, "logvar", slice(None)
        for item, name in enumerate(self.items):
            rows = ~np.isnan(self.responses[:, item])
            yield 2 * item, f"{name}.intercept", rows
            yield 2 * item + 1, f"{name}.loading", rows

    def _distinct_columns(self, design: FloatArray) -> Iterator[tuple[Term, Columns]]:
        """Give each term the columns that add something among these rows.

        The last levels are tried first, so the first study that asked an item is its reference.
        """
        factor, parts = np.asarray(np.linalg.qr(design, mode="r")), self.structure.column_parts
        kept = [0]
        for term in self._data.plan.terms:
            own = [c for c, found in enumerate(parts) if [n for n, _ in found] == sorted(term)]
            for column in reversed(own):
                basis = np.linalg.qr(factor[:, kept])[0]
                left = factor[:, column] - basis @ (basis.T @ factor[:, column])
                if np.linalg.norm(left) > _DISTINCT * math.sqrt(len(design)):
                    kept.append(column)
            yield term, tuple(column for column in own if column in kept)

    def _formula(self, effects: list[Effect]) -> str:
        covariates, parts = self.structure.covariates, self.structure.column_parts

        def n_columns(term: Term) -> int:
            return math.prod(max(len(covariates[name].levels) - 1, 1) for name in term)

        if all(len(effect.columns) == n_columns(effect.term) for effect in effects):
            return " + ".join(spell_term(effect.term, quoted=True) for effect in effects)
        return " + ".join(
            ":".join(
                quote(name, None if level < 0 else spell(covariates[name].levels[level]))
                for name, level in sorted(parts[column], key=lambda p: effect.term.index(p[0]))
            )
            for effect in effects
            for column in effect.columns
        )

    def _forced(self) -> Effects:
        plan, forced = self._data.plan, set()
        found = plan.find_effects(plan.force_terms)
        for pattern, names in zip(plan.force_terms, found, strict=True):
            if not (effects := {effect for effect in self.all if effect.name in names}):
                reason = (
                    "it is constant, or follows from other terms, among those who answered"
                    if names & set(self.impossible)
                    else "it or a term under it is in drop_terms, or its item was not kept (see "
                    "force_items)"
                )
                raise InputError(f'force_terms has "{pattern}", but {reason}. Remove it there.')
            forced |= effects
        return self.with_parents(forced)


def _under(effect: Effect) -> set[tuple[int, Term]]:
    """Return the places of all that must be in a model with this effect."""
    sizes = range(1, len(effect.term) + 1)
    terms = {term for size in sizes for term in combinations(effect.term, size)}
    slots = {effect.slot, effect.slot - effect.slot % 2} if effect.slot >= 0 else {effect.slot}
    return {(slot, term) for slot in slots for term in terms} - {(effect.slot, effect.term)}
