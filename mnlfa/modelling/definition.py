"""What a model says, before it has met any data."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, model_validator

from mnlfa.data.coding import FamilyName
from mnlfa.data.columns import Code
from mnlfa.data.names import plain
from mnlfa.errors import InputError, suggest
from mnlfa.formulas import Factor, expand
from mnlfa.settings import Key, Section, SettingError, at

MAX_ITEMS = 2_500


def _as_list(value: Any) -> Any:
    return list(value) if isinstance(value, list | tuple | set | range) else [value]


def _for_all_columns(value: Any) -> Any:
    return value if isinstance(value, Mapping) else {"*": value}


def _dotted(table: Any) -> Any:
    """TOML reads y1.loading = 1 as a table within a table."""
    if not isinstance(table, Mapping):
        return table
    flat: dict[str, Any] = {}
    for name, value in table.items():
        inner = _dotted(value) if isinstance(value, Mapping) else {"": value}
        flat |= {f"{name}.{part}".removesuffix("."): number for part, number in inner.items()}
    return flat


def _text_keys(table: Any) -> Any:
    return {str(k): v for k, v in table.items()} if isinstance(table, Mapping) else {"*": table}


def _check_formula(formula: str) -> str:
    expand(formula)
    return formula


def _sum_of(value: Any) -> Any:
    return " + ".join(map(str, value)) if isinstance(value, list | tuple) else value


Formula = Annotated[str, BeforeValidator(_sum_of), AfterValidator(_check_formula)]
Names = Annotated[list[str], BeforeValidator(_as_list)]
Codes = Annotated[list[Code], BeforeValidator(_as_list)]
CodesByColumn = Annotated[dict[str, Codes], BeforeValidator(_for_all_columns)]


class Definition(Section):
    """The keys of a model file, which are also the arguments of ``Model``."""

    items: dict[str, Annotated[FamilyName, BeforeValidator(plain)]]
    mean: Formula = ""
    variance: Formula = ""
    intercept_dif: dict[str, Formula] = {}
    loading_dif: dict[str, Formula] = {}
    threshold_dif: dict[str, Annotated[dict[str, Formula], BeforeValidator(_text_keys)]] = {}
    residual_dif: dict[str, Formula] = {}
    fixed: Annotated[dict[str, float], BeforeValidator(_dotted)] = {}
    equal: list[Names] = []
    free: Annotated[list[Literal["mean", "logvar"]], BeforeValidator(_as_list)] = []
    categorical: Names = []
    anchor: dict[str, Code] = {}
    codes: dict[str, Codes] = {}
    missing: CodesByColumn = {}
    not_missing: CodesByColumn = {}
    id: Names = []

    def of(self, table: str, name: str, default: Any = None) -> Any:
        """Look a column up in one of the tables, in any letter case."""
        return self._tables[table].get(plain(name), default)

    def declared(self, table: Literal["missing", "not_missing"], name: str) -> list[Code]:
        return [*self.of(table, "*", ()), *self.of(table, name, ())]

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
    def _tables(self) -> dict[str, dict[str, Any]]:
        tables = {name: value for name, value in self if isinstance(value, dict)}
        return {name: {plain(k): v for k, v in table.items()} for name, table in tables.items()}

    def _factors(self) -> Iterator[tuple[Key, Factor]]:
        formulas: list[tuple[Key, str]] = [(("mean",), self.mean), (("variance",), self.variance)]
        for table in "intercept_dif", "loading_dif", "residual_dif":
            formulas += [((table, item), text) for item, text in getattr(self, table).items()]
        for item, by_threshold in self.threshold_dif.items():
            formulas += [(("threshold_dif", item), text) for text in by_threshold.values()]
        return ((key, f) for key, text in formulas for term in expand(text) for f in term)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        lowered = {plain(key): value for key, value in table.items()}
        if len(lowered) < len(table):
            raise InputError("a key is there twice, in different letter case. Keep one.")
        if isinstance(items := lowered.get("items"), dict):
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

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        if not self.items:
            raise SettingError(("items",), 'there are none. Add some, as in y1 = "binary".')
        covariates, everything = list(self.covariates), [*self.items, *self.covariates, "*"]

        def items_of(*families: str) -> list[str]:
            return [item for item, family in self.items.items() if family in families]

        for table, known, kind in [
            ("items", self.items, "an item"),
            ("intercept_dif", self.items, "an item"),
            ("loading_dif", self.items, "an item"),
            ("threshold_dif", items_of("ordinal"), "an ordinal item"),
            ("residual_dif", items_of("continuous"), "a continuous item"),
            ("codes", items_of("binary", "ordinal"), "a binary or ordinal item"),
            ("categorical", covariates, "in any formula"),
            ("anchor", covariates, "in any formula"),
            ("missing", everything, "in the model"),
            ("not_missing", everything, "in the model"),
        ]:
            if names := getattr(self, table):
                with at(table):
                    _check_each(names, known, kind)
        for key, factor in self._factors():
            if self.of("items", factor.name):
                raise SettingError(key, f'"{factor.name}" is an item, so it cannot be a covariate.')
        return self


def _check_each(names: Any, known: Any, kind: str) -> None:
    plain_known, seen = set(map(plain, known)), set()
    for name in names:
        if plain(name) not in plain_known:
            raise InputError(f'"{name}" is not {kind}. {suggest(name, known)}')
        if plain(name) in seen:
            raise InputError(f'"{name}" is there twice, in different letter case. Keep one.')
        seen.add(plain(name))
