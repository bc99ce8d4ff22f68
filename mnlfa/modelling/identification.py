"""Name what the data cannot identify, before any fitting."""

import json
from collections.abc import Sequence

import numpy as np
from scipy.sparse.csgraph import connected_components

from mnlfa.arrays import BoolArray, FloatArray
from mnlfa.data.columns import spell
from mnlfa.data.names import some
from mnlfa.errors import InputError
from mnlfa.estimation.families.base import ORDINAL
from mnlfa.estimation.general.starts import guess
from mnlfa.estimation.specification import LOGVAR, MEAN
from mnlfa.modelling.structure import Structure

# Of a column's length. A cube of the year of birth keeps about 1e-8 from its lower powers.
_NOTHING_LEFT = 1e-11
_CLEAR_KEYING = 0.3  # a correlation with the factor


def check_identified(structure: Structure, responses: FloatArray, design: FloatArray) -> None:
    is_answered, constraints = ~np.isnan(responses), structure.specification.constraints
    checker = _Checker(structure, is_answered, design)
    if not is_answered.all() and not constraints:
        check_linked(list(structure.items), is_answered)
    _check_groups(structure, is_answered)
    if constraints.equal:
        _check_keying(structure, responses)
    if design.shape[1] > 1 or structure.definition.free:
        checker.check_items()
        checker.check_categories(responses)
        checker.check_latent(MEAN)
        checker.check_latent(LOGVAR)


def check_linked(items: list[str], is_answered: BoolArray) -> None:
    answered = is_answered.astype(np.float32)
    n_sets, item_set = connected_components(answered.T @ answered, directed=False)
    if n_sets > 1:
        first, other = (some([items[i] for i in np.flatnonzero(item_set == k)]) for k in (0, 1))
        raise InputError(
            f"nobody answered both one of {first} and one of {other}, so no shared item links "
            "their scales and the model is not identified. Add an item that links them, or fit "
            "them apart."
        )


def _check_groups(structure: Structure, is_answered: BoolArray) -> None:
    model, names = structure.specification, list(structure.items)
    held = {place for place, _ in model.constraints.fixed}.union(*model.constraints.equal)
    for number, group in enumerate(structure.definition.groups):
        own = np.flatnonzero(np.equal(model.groups, number))
        if any((slot, 0) in held for slot in model.specific_slots[own].tolist()):
            continue
        if own.size < 3 or own.size == len(names):
            pair = [f"{names[item]}.specific_loading" for item in own]
            remedy = f"hold two loadings equal: equal = [{json.dumps(pair)}]" * (own.size == 2)
            raise InputError(
                f"the group {group} is not identified with {own.size} of the {len(names)} items. "
                f"It needs 3, and not all. Change it, or {remedy or 'remove it'}."
            )
        together = is_answered[:, own].sum(axis=1) > 1
        for item in own[~is_answered[together][:, own].any(axis=0)]:
            raise InputError(
                f"{names[item]}.specific_loading is not identified: nobody answered both it and "
                f"another item of {group}. Take it out of that group."
            )


def _check_keying(structure: Structure, responses: FloatArray) -> None:
    """Equal loadings on items that point opposite ways would cancel, and still converge."""
    model, names = structure.specification, list(structure.items)
    correlation = guess(model, responses).correlation
    for group in model.constraints.equal:
        items = [s // 2 for s, column in group if s % 2 and s < 2 * model.n_items and not column]
        sides = [
            [names[i] for i in items if sign * correlation[i] > _CLEAR_KEYING] for sign in (1, -1)
        ]
        if all(sides):
            raise InputError(
                f"{some(sides[1])} and {some(sides[0])} are keyed in opposite ways, so their "
                "loadings cannot be equal. Reverse one set, as by listing its `codes` backwards."
            )


class _Checker:
    def __init__(self, structure: Structure, is_answered: BoolArray, design: FloatArray) -> None:
        self._structure, self._model = structure, structure.specification
        self._is_answered, self._design = is_answered, design
        self._factors: dict[bytes, FloatArray] = {}
        constraints = self._model.constraints
        self._fixed = {place for place, _ in constraints.fixed}
        self._tied = {place for group in constraints.equal for place in group}

    def check_items(self) -> None:
        """Each slot's terms must differ among those who answered the item."""
        model, names = self._model, self._structure.column_names
        for item, name in enumerate(self._structure.items):
            extra = range(*model.extra_starts[item : item + 2])
            checks = [(slot, self._free(slot)) for slot in (2 * item + 1, *extra)]
            for slot, columns in [(2 * item, self._shifts(item)), *checks]:
                if (
                    any(columns)
                    and (column := self._first_redundant(self._among(item), columns)) is not None
                ):
                    parameter = self._name(slot, column)
                    raise InputError(
                        f"{parameter} is not identified: among those who answered {name}, "
                        f"{names[column]} is constant or follows from the other terms. Remove that "
                        "DIF term. For some levels of a covariate, name them, as in study[B]."
                    )

    def check_categories(self, responses: FloatArray) -> None:
        """A threshold that differs between groups needs answers on both its sides in each."""
        model = self._model
        for item, (name, coding) in enumerate(self._structure.items.items()):
            slots = (
                range(*model.extra_starts[item : item + 2]) if coding.family == "ordinal" else ()
            )
            for below, slot in enumerate(slots):
                groups = [
                    c for c in self._free(slot) if c and np.unique(self._design[:, c]).size == 2
                ]
                for category in (below, below + 1) if groups else ():
                    among = self._factor(responses[:, item] == category)
                    if (column := self._first_redundant(among, [0, *groups])) is not None:
                        raise InputError(
                            f"{self._name(slot, column)} is not identified: in one group, nobody "
                            f"answered {spell(coding.codes[category])} to {name}. Join that "
                            "category to the next, or remove that threshold DIF."
                        )

    def check_latent(self, slot: int) -> None:
        """Some item must be unable to mimic each effect on the factor."""
        model, names = self._model, self._structure.column_names
        slot += model.n_slots
        if not (columns := self._free(slot)):
            return
        everyone = self._factor(np.ones(len(self._design), bool))
        if (column := self._first_redundant(everyone, [0, *filter(None, columns)])) is not None:
            raise InputError(
                f"{self._name(slot, column)} is not identified: {names[column]} is constant or "
                "follows from the other terms of its formula. Remove one, or write a * b for a:b."
            )
        is_mean, left_over = slot == model.n_slots + MEAN, {}
        for item in range(model.n_items):
            among, own = (
                self._among(item),
                self._shifts(item) if is_mean else self._free(2 * item + 1),
            )
            if (case := (id(among), tuple(own))) not in left_over:
                basis = np.linalg.qr(among[:, own])[0]
                left_over[case] = among[:, columns] - basis @ (basis.T @ among[:, columns])
        pivots = _pivots(np.vstack(list(left_over.values())))
        is_mimicked = pivots < _NOTHING_LEFT * np.linalg.norm(everyone[:, columns], axis=0)
        for column in np.array(columns)[is_mimicked].tolist():
            part = "intercept" if is_mean else "loading"
            problem = (
                f"every item that could show it has {part} DIF on {names[column]}, or was given at "
                "one value of it only. Leave at least one such item without that DIF, as an anchor"
                if column
                else f"it is free, and so is every {part}. Fix one {part}, or take it out of `free`"
            )
            raise InputError(f"{self._name(slot, column)} is not identified: {problem}.")

    def _free(self, slot: int) -> list[int]:
        taken = self._fixed, self._tied
        return [
            c for c in self._model.columns_by_slot[slot] if all((slot, c) not in t for t in taken)
        ]

    def _shifts(self, item: int) -> list[int]:
        """Return the columns by which the whole of an item can move."""
        model, own = self._model, self._free(2 * item)
        if model.item_families[item] != ORDINAL:
            return own
        first, *others = map(self._free, range(*model.extra_starts[item : item + 2]))
        return [c for c in first if all(c in other for other in others)] + own

    def _among(self, item: int) -> FloatArray:
        return self._factor(self._is_answered[:, item])

    def _factor(self, rows: BoolArray) -> FloatArray:
        """Return a small matrix whose columns relate as the design's do in these rows."""
        if (case := np.packbits(rows).tobytes()) not in self._factors:
            self._factors[case] = _triangle(self._design[rows])
        return self._factors[case]

    def _first_redundant(self, factor: FloatArray, columns: Sequence[int]) -> int | None:
        chosen = factor[:, columns]
        is_redundant = _pivots(chosen) <= _NOTHING_LEFT * np.linalg.norm(chosen, axis=0)
        return columns[int(is_redundant.argmax())] if is_redundant.any() else None

    def _name(self, slot: int, column: int) -> str:
        model = self._model
        found = np.flatnonzero((model.slot == slot) & (model.column == column))
        # An ordinal item's shift may be made of its thresholds' own terms.
        later = np.flatnonzero(
            (model.slot >= model.extra_starts[min(slot // 2, model.n_items)])
            & (model.column == column)
        )
        return self._structure.names.all[int((found if found.size else later)[0])]


def _triangle(matrix: FloatArray) -> FloatArray:
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def _pivots(matrix: FloatArray) -> FloatArray:
    """Return what is left of each column's length by the columns before it."""
    diagonal = abs(_triangle(matrix).diagonal())
    return np.pad(diagonal, (0, matrix.shape[1] - diagonal.size))
