"""What a model says, before it has met any data."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, model_validator

from mnlfa.data.coding import FamilyName
from mnlfa.data.columns import Code
from mnlfa.data.names import matching, once_each, plain
from mnlfa.data.recoding import Codes, Recode
from mnlfa.errors import InputError, suggest
from mnlfa.formulas import Factor, expand
from mnlfa.settings import (
    Key,
    LenientSection,
    Names,
    SettingError,
    as_list,
    at,
    lower_keys,
    text_keys,
)

MAX_ITEMS = 2_500


def _for_all(value: Any) -> Any:
    return text_keys(value) if isinstance(value, Mapping) else {"*": value}


def _dotted(table: Any) -> Any:
    """TOML reads y1.loading = 1 as a table within a table."""
    if not isinstance(table, Mapping):
        return table
    flat: dict[str, Any] = {}
    for name, value in table.items():
        inner = _dotted(value) if isinstance(value, Mapping) else {"": value}
        flat |= {f"{name}.{part}".removesuffix("."): number for part, number in inner.items()}
    return flat


def _check_formula(formula: str) -> str:
    expand(formula)
    return formula


def _sum_of(value: Any) -> Any:
    return " + ".join(map(str, value)) if isinstance(value, list | tuple) else value


Formula = Annotated[str, BeforeValidator(_sum_of), AfterValidator(_check_formula)]
Families = dict[str, Annotated[FamilyName, BeforeValidator(plain)]]
CodesByColumn = Annotated[dict[str, Codes], BeforeValidator(_for_all)]


class WithItems(LenientSection):
    """What a model and a plan share: the items, and how columns are read."""

    items: Families
    categorical: Names = []
    anchor: dict[str, Code] = {}
    codes: CodesByColumn = {}
    missing: CodesByColumn = {}
    not_missing: CodesByColumn = {}
    recode: list[Recode] = []

    def of(self, table: str, name: str, default: Any = None) -> Any:
        """Look a column up in one of the tables, in any letter case."""
        return self._tables[table].get(plain(name), default)

    def declared(self, table: Literal["missing", "not_missing"], name: str) -> list[Code]:
        return [*self.of(table, "*", ()), *self.of(table, name, ())]

    @cached_property
    def _tables(self) -> dict[str, dict[str, Any]]:
        tables = {name: value for name, value in self if isinstance(value, dict)}
        return {name: {plain(k): v for k, v in table.items()} for name, table in tables.items()}

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: Any) -> Any:
        lowered = lower_keys(table)
        if isinstance(lowered, dict) and isinstance(items := lowered.get("items"), dict):
            if len(items) > MAX_ITEMS:
                raise SettingError(
                    ("items",), f"{len(items):,} is over the limit of {MAX_ITEMS:,}. Use fewer."
                )
            for key in items.keys() & cls.model_fields.keys():
                if plain(items[key]) not in get_args(FamilyName):
                    raise SettingError(
                        ("items", key), "this is not an item. Move it above [items]."
                    )
        return super()._refuse_unknown_keys(lowered)  # type: ignore[operator]


class Definition(WithItems):
    """The keys of a model file, which are also the arguments of ``Model``."""

    mean: Formula = ""
    variance: Formula = ""
    intercept_dif: dict[str, Formula] = {}
    loading_dif: dict[str, Formula] = {}
    threshold_dif: dict[str, Annotated[dict[str, Formula], BeforeValidator(_for_all)]] = {}
    residual_dif: dict[str, Formula] = {}
    fixed: Annotated[dict[str, float], BeforeValidator(_dotted)] = {}
    equal: list[Names] = []
    free: Annotated[list[Literal["mean", "logvar"]], BeforeValidator(as_list)] = []
    groups: dict[str, Names] = {}
    marker: str | None = None
    id: Names = []

    @cached_property
    def covariates(self) -> dict[str, bool]:
        """Each covariate as it is first spelt, and whether the model makes it categorical."""
        spellings: dict[str, str] = {}
        categorical = set(map(plain, self.categorical))
        for _, factor in self._factors():
            spellings.setdefault(plain(factor.name), factor.name)
            categorical |= {plain(factor.name)} if factor.is_categorical else set()
        return {spelling: name in categorical for name, spelling in spellings.items()}

    @cached_property
    def group_of(self) -> dict[str, str]:
        """The subdomain of each item that has one."""
        found: dict[str, str] = {}
        for group, patterns in self.groups.items():
            with at("groups", group):
                for item in find_items(patterns, list(self.items)):
                    if found.setdefault(item, group) != group:
                        raise InputError(f'"{item}" is in {found[item]} too. Give it one group.')
        return found

    @cached_property
    def recode_columns(self) -> list[str]:
        """The columns that say which rows are recoded."""
        return once_each(name for rule in self.recode for name in rule.where)

    @property
    def other_columns(self) -> list[str]:
        """All that must be read beside the items."""
        return once_each([*self.recode_columns, *self.covariates])

    def _factors(self) -> Iterator[tuple[Key, Factor]]:
        formulas: list[tuple[Key, str]] = [(("mean",), self.mean), (("variance",), self.variance)]
        for table in "intercept_dif", "loading_dif", "residual_dif":
            formulas += [((table, item), text) for item, text in getattr(self, table).items()]
        for item, by_threshold in self.threshold_dif.items():
            formulas += [(("threshold_dif", item), text) for text in by_threshold.values()]
        return ((key, f) for key, text in formulas for term in expand(text) for f in term)

    @model_validator(mode="after")
    def _check_groups(self) -> Self:
        if not self.groups:
            return self
        for item, family in self.items.items():
            if family not in ("binary", "ordinal"):
                problem = f"a bifactor model cannot have a {family} item. Remove it, or [groups]."
                raise SettingError(("items", item), problem)
        if self.covariates or self.free:
            problem = (
                "a bifactor model has no covariates, and a fixed scale. Remove those or these."
            )
            raise SettingError(("groups",), problem)
        for group in self.groups.keys() - self.group_of.values():
            raise SettingError(("groups", group), "it has no items. Add some, or remove it.")
        return self

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        if not self.items:
            raise SettingError(("items",), 'there are none. Add some, as in y1 = "binary".')
        covariates, everything = list(self.covariates), [*self.items, *self.other_columns, "*"]

        def items_of(*families: str) -> list[str]:
            return [item for item, family in self.items.items() if family in families]

        for table, known, kind in [
            ("items", self.items, "an item"),
            ("intercept_dif", self.items, "an item"),
            ("loading_dif", self.items, "an item"),
            ("threshold_dif", items_of("ordinal"), "an ordinal item"),
            ("residual_dif", items_of("continuous"), "a continuous item"),
            ("codes", [*items_of("binary", "ordinal"), "*"], "a binary or ordinal item"),
            ("categorical", covariates, "in any formula"),
            ("anchor", covariates, "in any formula"),
            ("missing", everything, "in the model"),
            ("not_missing", everything, "in the model"),
        ]:
            if names := getattr(self, table):
                with at(table):
                    _check_each(names, known, kind)
        with at("marker"):
            _check_each(filter(None, [self.marker]), self.items, "an item")
        for number, rule in enumerate(self.recode):
            with at("recode", number):
                find_items(rule.items, list(self.items))
                for name in filter(lambda name: self.of("items", name), rule.where):
                    raise InputError(f'"{name}" is an item, so it cannot say where to recode.')
        for key, factor in self._factors():
            if self.of("items", factor.name):
                raise SettingError(key, f'"{factor.name}" is an item, so it cannot be a covariate.')
        return self


def find_items(patterns: Sequence[str], items: Sequence[str]) -> list[str]:
    """Return the items that some names or patterns mean, in their own order and spelling."""
    found, index = set[int](), {plain(item): [position] for position, item in enumerate(items)}
    for pattern in patterns:
        if not (positions := index.get(plain(pattern)) or matching(pattern, items)):
            raise InputError(f'"{pattern}" is not an item. {suggest(pattern, items)}')
        found.update(positions)
    return [items[position] for position in sorted(found)]


def _check_each(names: Any, known: Any, kind: str) -> None:
    plain_known, seen = set(map(plain, known)), set()
    for name in names:
        if plain(name) not in plain_known:
            raise InputError(f'"{name}" is not {kind}. {suggest(name, known)}')
        if plain(name) in seen:
            raise InputError(f'"{name}" is there twice, in different letter case. Keep one.')
        seen.add(plain(name))
