"""Rules that bring studies' different codes for an item onto one scale."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import BeforeValidator

from mnlfa.arrays import BoolArray
from mnlfa.data.columns import Code, Column, as_code, key, spell
from mnlfa.data.names import matching, plain
from mnlfa.data.text_numbers import MISSING_MARKS
from mnlfa.errors import suggest
from mnlfa.settings import LenientSection, Names, SettingError, as_list, text_keys

Codes = Annotated[list[Code], BeforeValidator(as_list)]


class Recode(LenientSection):
    items: Names = ["*"]
    where: dict[str, Codes] = {}  # the rows that have one of these values in each column
    values: Annotated[dict[str, Code], BeforeValidator(text_keys)]

    def applies_to(self, item: str) -> bool:
        return any(matching(pattern, [item]) for pattern in self.items)


def only_for(rules: Sequence[Recode], items: Sequence[str]) -> list[Recode]:
    """Return the rules as they apply to some of a model's items."""
    own = ((rule, list(filter(rule.applies_to, items))) for rule in rules)
    return [rule.model_copy(update={"items": names}) for rule, names in own if names]


def recode(column: Column, rules: Sequence[Recode], others: Mapping[str, Column]) -> Column:
    """Apply rules in turn. ``others`` has the columns that they depend on, by plain name."""
    for rule in rules:
        new = {key(as_code(old)): as_code(value) for old, value in rule.values.items()}
        found = column.distinct()
        wanted = [new.get(key(code), code) for code in found]
        spelling = {key(code): code for code in [*found, *wanted]}
        labels = [code for name, code in spelling.items() if name not in MISSING_MARKS]
        index = {key(code): place for place, code in enumerate(labels)}
        places = np.nan_to_num(column.places(found, "codes"), nan=-1).astype(np.intp)
        values, changed = (
            np.array([*(index.get(key(code), np.nan) for code in codes), np.nan])[places]
            for codes in (found, wanted)
        )
        is_chosen, is_unknown = np.ones(values.size, bool), np.zeros(values.size, bool)
        for name, levels in rule.where.items():
            is_chosen &= _is_among(others[plain(name)], levels)
            is_unknown |= np.isnan(others[plain(name)].values)
        values = np.where(is_unknown, np.nan, np.where(is_chosen, changed, values))
        keeps_order = column.is_categorical and len(labels) <= len(found)
        column = replace(
            column,
            values=values,
            labels=labels,
            is_categorical=keeps_order,
            is_ordered=keeps_order and column.is_ordered,
        ).simplified()
    return column


def check_levels(rules: Sequence[Recode], others: Mapping[str, Column]) -> None:
    """A misspelt study would leave its answers as they were."""
    for number, rule in enumerate(rules):
        for name, levels in rule.where.items():
            found = others[plain(name)].distinct()
            for level in levels:
                if key(as_code(level)) not in map(key, found):
                    problem = f'no row has "{spell(level)}". {suggest(level, map(spell, found))}'
                    raise SettingError(("recode", number, "where", name), problem)


def _is_among(column: Column, levels: Sequence[Code]) -> BoolArray:
    found, keys = column.distinct(), {key(as_code(level)) for level in levels}
    chosen = [place for place, code in enumerate(found) if key(code) in keys]
    return np.isin(column.places(found, "levels"), chosen)
