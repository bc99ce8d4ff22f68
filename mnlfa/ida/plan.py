"""What a researcher decides before the five steps."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pandas as pd
from pydantic import BeforeValidator, Field, model_validator

from mnlfa.data.files import DataFile, Options, read_file
from mnlfa.data.names import once_each, plain
from mnlfa.data.recoding import only_for
from mnlfa.errors import InputError
from mnlfa.exploratory.factor_count import MAX_FACTORS
from mnlfa.formulas import expand, quote
from mnlfa.modelling.definition import Definition, Formula, WithItems, find_items
from mnlfa.modelling.parameter_names import ParameterNames
from mnlfa.settings import Names, SettingError, at, naming_keys, read_toml

MAX_ITEMS, MAX_TERMS, FEWEST_ITEMS = 150, 40, 3
_DEFAULT_ALPHA = {"purified": 0.05, "paper": 0.01}

Term = tuple[str, ...]  # the covariates that it multiplies, in the plan's order
Share = Annotated[float, Field(gt=0, lt=1)]


class Plan(WithItems):
    """The keys of a plan file. docs/ida.md describes each."""

    id: str
    study: str
    time: str
    covariates: Formula
    title: str = "Integrative data analysis"
    seed: Annotated[int, Field(ge=0)] = 1
    drop_items: Names = []
    force_items: Names = []
    factors: Annotated[int, Field(ge=1, le=MAX_FACTORS)] | None = None
    marker: str | None = None
    min_loading: Share = 0.40
    max_cross_loading: Share = 0.35
    search: Annotated[Literal["purified", "paper"], BeforeValidator(plain)] = "purified"
    alpha: Share | None = None
    drop_terms: Names = []
    force_terms: Names = []
    scores: Annotated[Literal["eap", "map"], BeforeValidator(plain)] = "eap"
    stability_samples: Annotated[int, Field(ge=0, le=1000)] = 10
    criteria: Names = []

    def __init__(self, _place: object = "Plan", /, **keys: Any) -> None:
        with naming_keys(_place):
            super().__init__(**keys)

    @classmethod
    def from_file(cls, path: str | Path) -> Self:
        return cls(path, **read_toml(Path(path))[1])

    def changed(self, **keys: Any) -> Self:
        """Return the plan with other values for some keys."""
        return type(self)(**self.model_dump(exclude_unset=True) | keys)

    def read(self, path: str | Path, **options: Any) -> pd.DataFrame:
        """Read the plan's columns as the command does. ``options`` are those of ``Model.read``."""
        return self.read_file(Path(path), Options(**options)).frame

    def read_file(self, path: Path, options: Options, keep: Sequence[str] = ()) -> DataFile:
        others = once_each([self.study, self.time, *self.criteria, *self._whole.other_columns])
        ids = [self.id, self.study, self.time]
        return read_file(path, self.candidate_items, others, ids, options, keep, [self.id])

    def is_study(self, name: str) -> bool:
        return plain(name) == plain(self.study)

    @property
    def level(self) -> float:
        return self.alpha or _DEFAULT_ALPHA[self.search]

    @cached_property
    def candidate_items(self) -> list[str]:
        dropped = find_items(self.drop_items, list(self.items))
        return [item for item in self.items if item not in dropped]

    @cached_property
    def terms(self) -> list[Term]:
        """The candidates, and all that they contain. The simplest come first, the study's first."""
        order = {plain(name): name for name in self._whole.covariates}
        terms: dict[Term, None] = {}
        for product in expand(self.covariates):
            places = sorted(list(order).index(plain(factor.name)) for factor in product)
            names = [list(order.values())[place] for place in places]
            for size in range(1, len(names) + 1):
                terms |= dict.fromkeys(combinations(names, size))
        return sorted(terms, key=lambda term: (len(term), not self.is_study(term[0])))

    def find_effects(self, patterns: Sequence[str]) -> list[set[str]]:
        """Return the effects that each pattern means, such as y1.loading:age or mean:sex."""
        slots = [f"{item}.{part}" for item in self.items for part in ("intercept", "loading")]
        slots += ["mean", "logvar"]
        names = ParameterNames([f"{slot}:{spell_term(t)}" for slot in slots for t in self.terms])
        return [{names.all[number] for number in names.find(pattern)} for pattern in patterns]

    def definition(self, items: Sequence[str], **keys: Any) -> Definition:
        """Return a model of some items, which reads the data as the plan says."""
        bare = {key: value for key, value in keys.items() if key not in ("anchor", "categorical")}
        bare["items"] = {item: self.items[item] for item in items}
        bare["id"] = [self.id, self.study, self.time]
        bare["recode"] = only_for(self.recode, items)
        partial, whole = Definition.model_validate(bare), self._whole
        known = {*map(plain, [*items, *partial.other_columns]), "*"}
        covariates = set(map(plain, partial.covariates))
        for table in "codes", "missing", "not_missing", "anchor":
            names = covariates if table == "anchor" else known
            entries = getattr(self, table) | keys.get(table, {})
            latest = {plain(name): name for name in entries if plain(name) in names}
            bare[table] = {name: entries[name] for name in latest.values()}
        bare["categorical"] = [
            name
            for name, is_categorical in whole.covariates.items()
            if plain(name) in covariates
            and (is_categorical or self.is_study(name) or name in keys.get("categorical", ()))
        ]
        return Definition.model_validate(bare)

    @cached_property
    def _whole(self) -> Definition:
        keys = {"items", "recode", "categorical", "anchor", "codes"}
        return Definition.model_validate(self.model_dump(include=keys) | {"mean": self.covariates})

    @model_validator(mode="after")
    def _check(self) -> Self:
        with at("covariates"):
            self._check_covariates()
        roles = [self.id, self.study, self.time, *self.criteria, *self.items]
        for name, count in Counter(map(plain, roles)).items():
            if count > 1:
                raise InputError(f'"{name}" has two roles. Give each its own column.')
        columns = {*map(plain, [*roles, *self._whole.other_columns]), "*"}
        for table in "missing", "not_missing":
            for name in filter(lambda name: plain(name) not in columns, getattr(self, table)):
                raise SettingError((table,), f'"{name}" is not a column of the plan. Remove it.')
        if len(self.terms) > MAX_TERMS:
            problem = f"{len(self.terms)} terms are over the limit of {MAX_TERMS}. Use fewer."
            raise SettingError(("covariates",), problem)
        with at("drop_items"):
            items = self.candidate_items
        if not FEWEST_ITEMS <= len(items) <= MAX_ITEMS:
            problem = f"{len(items):,} are in use. Use {FEWEST_ITEMS} to {MAX_ITEMS}."
            raise SettingError(("items",), problem)
        with at("force_items"):
            find_items(self.force_items, items)
        with at("marker"):
            if self.marker and len(find_items([self.marker], items)) > 1:
                raise InputError("it means several items. Name one.")
        for key in "drop_terms", "force_terms":
            with at(key):
                self.find_effects(getattr(self, key))
        return self

    def _check_covariates(self) -> None:
        items = set(map(plain, self.items))
        for factor in (factor for product in expand(self.covariates) for factor in product):
            if factor.level is not None:
                raise InputError(f"name {factor.name} whole, and not one of its levels.")
            if plain(factor.name) in items:
                raise InputError(f'"{factor.name}" is an item, so it cannot be a covariate.')


def spell_term(term: Term, *, quoted: bool = False) -> str:
    powers = Counter(map(quote, term) if quoted else term).items()
    return ":".join(f"{name}^{power}" if power > 1 else name for name, power in powers)
