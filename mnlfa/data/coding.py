"""How a fit reads each column. It is learnt once, and saved, so that new data are read alike."""

import re
from collections.abc import Collection, Sequence
from typing import Literal

import numpy as np
from pydantic import BaseModel

from mnlfa.arrays import FloatArray
from mnlfa.data.columns import Code, Column, as_code, key, spell
from mnlfa.data.missing_codes import check_for_missing_codes
from mnlfa.data.names import some
from mnlfa.errors import InputError, suggest
from mnlfa.estimation.fitting import choose_anchor

MAX_CATEGORIES, MAX_LEVELS = 50, 100
_MAX_COUNT = 1e9
_FAR_IN_SDS = 5
_FEWEST_IN_A_LEVEL = 3
_NO_YES = (("no", "yes"), ("n", "y"))
_DATE_OR_NUMBER = re.compile(r"\d{1,4}([-/.])\w{1,3}\1\d{1,4}.*|[-+$€£]?[\d., ]*\d ?[%€]?")

FamilyName = Literal["binary", "ordinal", "continuous", "count"]


class ItemCoding(BaseModel, frozen=True):
    family: FamilyName
    codes: list[Code] = []  # the categories, from the lowest
    range: tuple[float, float] | None = None  # of answers that are not categories
    # If the model lists codes that nobody gave: all of them, each with its nearest category.
    with_unseen: list[tuple[Code, int]] = []

    @property
    def listed(self) -> list[tuple[Code, int]]:
        """Every code that can be scored, from the lowest, and its category."""
        return self.with_unseen or [(code, place) for place, code in enumerate(self.codes)]

    def encode(self, column: Column) -> FloatArray:
        if self.with_unseen:
            codes, places = zip(*self.with_unseen, strict=True)
            found = np.nan_to_num(column.places(codes, "codes"), nan=-1)
            return np.array([*places, np.nan])[found.astype(np.intp)]
        if self.codes:
            return column.places(self.codes, "codes")
        values = column.numbers()
        is_bad = (values < 0) | (values > np.floor(values)) | (values > _MAX_COUNT)
        if self.family == "count" and is_bad.any():
            code = values[is_bad][0]
            problem = f"and a count is a whole number from 0 to {_MAX_COUNT:,.0f}"
            raise column.refuse(code, problem, f"{column.if_missing(code)}Or make it continuous.")
        return values


class CovariateCoding(BaseModel, frozen=True):
    levels: list[Code] = []  # of a categorical covariate, the reference first
    anchor: float = 0.0  # a value, or the place of a level
    range: tuple[float, float] | None = None
    typical: list[float] = []  # a few values to draw curves at
    shares: list[float] = []  # of the levels, or of the typical values if they are all there are

    def encode(self, column: Column) -> FloatArray:
        return column.places(self.levels, "levels") if self.levels else column.numbers()


def learn_item(
    column: Column, family: FamilyName, order: Sequence[Code], allowed: Collection[Code]
) -> ItemCoding:
    """``order`` is the user's list of an item's codes, if there is one."""
    found = column.distinct()
    if len(found) < 2:
        problem = f"is {spell(found[0], quoted=True)} for everyone" if found else "has no answers"
        raise InputError(
            f"{column.name} {problem} among the rows that can be used, so it is constant and says "
            "nothing of the factor. Remove it from the model."
        )
    if family in ("continuous", "count"):
        column.numbers()
        values = sorted(map(float, found))
        check_for_missing_codes(column, values, allowed)
        return ItemCoding(family=family, range=(values[0], values[-1]))

    codes = _ordered_codes(column, found, order, allowed)
    if len(codes) > (2 if family == "binary" else MAX_CATEGORIES):
        places = column.places(codes, "codes")
        rarest = codes[np.bincount(places[~np.isnan(places)].astype(int)).argmin()]
        other = "ordinal" if family == "binary" else "continuous or a count"
        problem = (
            f"and a {family} item cannot have its {len(codes)} codes ({some([*map(spell, codes)])})"
        )
        raise column.refuse(
            rarest, problem, f"{column.if_missing(rarest)}Or make the item {other}."
        )
    listed = list(map(as_code, order))
    given = np.array([listed.index(code) for code in codes if order])
    nearest = [(code, int(abs(given - at).argmin())) for at, code in enumerate(listed)]
    return ItemCoding(family=family, codes=codes, with_unseen=nearest * (len(listed) > len(codes)))


def learn_covariate(
    column: Column,
    is_categorical: bool,
    anchor: Code | None,
    allowed: Collection[Code],
) -> CovariateCoding:
    found = column.distinct()
    numbers = sorted(code for code in found if not isinstance(code, str))
    if len(found) < 2:
        raise InputError(
            f"{column.name} is the same for everyone who can be used, so it can have no effect. "
            "Remove it from the model."
        )
    is_categorical |= column.is_categorical
    if column.labels is not None and not is_categorical:
        _check_is_text(column, found, has_numbers=bool(numbers))
    if column.labels is None and not is_categorical:
        check_for_missing_codes(column, numbers, allowed)
        values = column.values[~np.isnan(column.values)]
        if isinstance(anchor, str):
            raise InputError(f'{column.name} holds numbers, so its anchor cannot be "{anchor}".')
        typical = (
            numbers if len(numbers) <= 4 else np.percentile(values, [10, 50, 90], method="nearest")
        )
        return CovariateCoding(
            anchor=_anchor_within(values, len(numbers)) if anchor is None else anchor,
            range=(numbers[0], numbers[-1]),
            typical=sorted(set(typical)),
            shares=_shares(column, numbers) if len(numbers) <= 4 else [],
        )

    check_for_missing_codes(column, numbers, allowed)
    if len(found) > MAX_LEVELS:
        raise InputError(
            f"{column.name} has {len(found):,} levels, and the limit is {MAX_LEVELS}. Join some, "
            "or give it as numbers."
        )
    levels = (
        found
        if column.is_categorical
        else sorted(found, key=lambda c: (isinstance(c, str), key(c)))
    )
    if anchor is not None:
        if key(anchor) not in map(key, levels):
            problem = f'{column.name} has no level "{spell(anchor)}" for the anchor.'
            raise InputError(f"{problem} {suggest(anchor, map(spell, levels))}")
        levels = sorted(levels, key=lambda level: key(level) != key(anchor))
    return CovariateCoding(levels=levels, shares=_shares(column, levels))


def _shares(column: Column, codes: Sequence[Code]) -> list[float]:
    counts = np.bincount(column.places(codes, "levels")[~np.isnan(column.values)].astype(int))
    return [round(count / counts.sum(), 4) for count in counts.tolist()]


def _anchor_within(values: FloatArray, n_distinct: int) -> float:
    """A stray 0 does not bring 0 into a covariate's range."""
    is_stray = n_distinct > 2 and abs(values.mean()) > _FAR_IN_SDS * values.std()
    return float(values.mean()) if is_stray else choose_anchor(values)


def _ordered_codes(
    column: Column, found: list[Code], order: Sequence[Code], allowed: Collection[Code]
) -> list[Code]:
    if order:
        order, used = [as_code(code) for code in order], set(map(key, found))
        column.places(order, "codes")
        return [code for code in order if key(code) in used]
    if column.is_ordered:
        return found
    if column.labels is not None and tuple(sorted(map(str, map(key, found)))) in _NO_YES:
        return sorted(found, key=key)
    remedy = (
        "If the answers are words, list them from the lowest: codes = "
        f'{{ "{column.name}" = [...] }}.'
    )
    if column.labels is not None:
        column.numbers(remedy)
    numbers = sorted(map(float, found))
    check_for_missing_codes(column, numbers, allowed, is_scale=True)
    for code in numbers:
        if not code.is_integer() and len(numbers) > 2:
            remedy = "Recode it, list the item's `codes`, or make the item continuous."
            raise column.refuse(code, "and categories are whole numbers", remedy)
    return list(numbers)


def _check_is_text(column: Column, found: list[Code], *, has_numbers: bool) -> None:
    """Keep a slip from making a column of numbers categorical, or a typo from making a level."""
    remedy = f'If it is a real level, say so: categorical = ["{column.name}"].'
    if has_numbers:
        column.numbers(remedy)
    for code in found:
        if _DATE_OR_NUMBER.fullmatch(str(code)):
            problem = "which is a date or a formatted number"
            raise column.refuse(code, problem, f"Give it as a plain number. {remedy}")
    counts = np.bincount(column.places(found, "levels")[~np.isnan(column.values)].astype(int))
    if counts.min() < _FEWEST_IN_A_LEVEL and len(found) <= MAX_LEVELS:
        rare, problem = found[counts.argmin()], "which is so rare that it looks like a slip"
        raise column.refuse(rare, problem, f"Mend it. {column.if_missing(rare)}{remedy}")
