"""A model's design columns and parameters, once the data have shown its codes and levels."""

from collections import Counter
from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from functools import cached_property
from itertools import product

import numpy as np

from mnlfa.arrays import FloatArray
from mnlfa.data.coding import CovariateCoding, ItemCoding
from mnlfa.data.columns import as_code, key, spell
from mnlfa.data.names import plain
from mnlfa.errors import InputError, suggest
from mnlfa.estimation.families.base import FAMILY_NUMBERS
from mnlfa.estimation.specification import Columns, Specification
from mnlfa.formulas import Factor, expand
from mnlfa.modelling.definition import Definition
from mnlfa.modelling.parameter_names import ParameterNames
from mnlfa.settings import SettingError, at

MAX_COLUMNS, MAX_PARAMETERS = 500, 15_000

# A covariate, and the place of one of its levels or else -1. A column multiplies some of these.
Part = tuple[str, int]


class Structure:
    def __init__(
        self,
        definition: Definition,
        items: Mapping[str, ItemCoding],
        covariates: Mapping[str, CovariateCoding],
    ) -> None:
        self.definition, self.items, self.covariates = definition, items, covariates
        self._spelling = {plain(name): name for name in covariates}
        self._columns: dict[tuple[Part, ...], int] = {(): 0}
        self._by_formula: dict[str, Columns] = {}
        self.column_names = ["1"]

        mean, variance = (
            (0,) * (constant in definition.free) + self._use(getattr(definition, name), name)
            for name, constant in [("mean", "mean"), ("variance", "logvar")]
        )
        intercept_dif, loading_dif = (
            tuple(self._use(definition.of(table, item, ""), table, item) for item in items)
            for table in ("intercept_dif", "loading_dif")
        )
        families = tuple(FAMILY_NUMBERS[item.family] for item in items.values())
        extra_dif = tuple(map(self._extra_dif, items))
        model = Specification(intercept_dif, loading_dif, mean, variance, families, extra_dif)
        if definition.groups:
            numbers: dict[str | None, int] = {name: k for k, name in enumerate(definition.groups)}
            groups = tuple(numbers.get(definition.group_of.get(item), -1) for item in items)
            model = replace(model, groups=groups)
        if model.slot.size > MAX_PARAMETERS:
            raise InputError(
                f"the model has {model.slot.size:,} parameters, and the limit is "
                f"{MAX_PARAMETERS:,}. Use fewer items, categories or terms."
            )
        self.names = ParameterNames(model.names(list(items), self.column_names))
        if definition.fixed or definition.equal:
            model = replace(model, constraints=self.names.constraints(definition, model))
        self.specification = model

    @property
    def column_parts(self) -> list[tuple[Part, ...]]:
        return list(self._columns)

    def with_specification(self, model: Specification) -> "Structure":
        """Return these items and design columns under another model."""
        other = copy(self)
        other.specification = model
        other.names = ParameterNames(model.names(list(self.items), self.column_names))
        return other

    def design(self, values: Mapping[str, FloatArray], n_rows: int) -> FloatArray:
        """Return the constant, and each term less its value at the anchor."""
        return np.asarray(self.terms(values, n_rows) - self._origin)

    @cached_property
    def _origin(self) -> FloatArray:
        anchor = {name: np.array([found.anchor]) for name, found in self.covariates.items()}
        return np.asarray(np.r_[0, self.terms(anchor, 1)[0, 1:]])

    def terms(self, values: Mapping[str, FloatArray], n_rows: int) -> FloatArray:
        terms = np.ones((n_rows, len(self._columns)))
        for parts, column in self._columns.items():
            for name, level in parts:
                terms[:, column] *= values[name] if level < 0 else values[name] == level
        return terms

    def _extra_dif(self, item: str) -> tuple[Columns, ...]:
        definition, coding = self.definition, self.items[item]
        if coding.family == "continuous":
            return (self._use(definition.of("residual_dif", item, ""), "residual_dif", item),)
        if coding.family != "ordinal":
            return ()
        asked = definition.of("threshold_dif", item, {})
        numbers = [str(number) for number in range(1, len(coding.codes))]
        for number in asked.keys() - {"*", *numbers}:
            problem = f'it has no threshold "{number}". {suggest(number, numbers)}'
            raise SettingError(("threshold_dif", item), problem)
        return tuple(
            self._use(asked.get(number, asked.get("*", "")), "threshold_dif", item)
            for number in numbers
        )

    def _use(self, formula: str, *place: str) -> Columns:
        """Return a formula's columns, and add those that are new."""
        if formula not in self._by_formula:
            with at(*place):
                terms = [[self._part(factor) for factor in term] for term in expand(formula)]
                present = {tuple(sorted(term)) for term in terms} | {()}
                columns = [self._add(c) for term in terms for c in self._contrasts(term, present)]
            self._by_formula[formula] = tuple(dict.fromkeys(columns))
        return self._by_formula[formula]

    def _part(self, factor: Factor) -> Part:
        name = self._spelling[plain(factor.name)]
        if factor.level is None:
            return name, -1
        levels, level = self.covariates[name].levels, key(as_code(factor.level))
        if level not in (keys := list(map(key, levels))):
            problem = f'{name} has no level "{factor.level}".'
            raise InputError(f"{problem} {suggest(factor.level, map(spell, levels))}")
        return name, keys.index(level)

    def _contrasts(
        self, term: list[Part], present: set[tuple[Part, ...]]
    ) -> "product[tuple[Part, ...]]":
        """Spell out categorical covariates. As in R, "age:study" without "age" has every level."""
        choices = []
        for index, (name, level) in enumerate(term):
            n_levels = len(self.covariates[name].levels)
            if n_levels and sum(other == name for other, _ in term) > 1:
                raise InputError(f"{name} is categorical, so it cannot multiply itself.")
            margin = tuple(sorted(term[:index] + term[index + 1 :]))
            every = range(margin in present, n_levels) if n_levels and level < 0 else [level]
            choices.append([(name, place) for place in every])
        return product(*choices)

    def _add(self, parts: tuple[Part, ...]) -> int:
        if (content := tuple(sorted(parts))) not in self._columns:
            if len(self._columns) > MAX_COLUMNS:
                raise InputError(f"the model has over {MAX_COLUMNS} different terms. Use fewer.")
            self._columns[content] = len(self._columns)
            spelt = (
                name if level < 0 else f"{name}[{spell(self.covariates[name].levels[level])}]"
                for name, level in parts
            )
            powers = Counter(spelt).items()
            self.column_names.append(":".join(f"{n}^{k}" if k > 1 else n for n, k in powers))
        return self._columns[content]
