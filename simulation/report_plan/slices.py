"""Name a part of a study's results, to draw or to tabulate."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator

from mnlfa.errors import InputError, suggest
from mnlfa.settings import Section, SettingError, at
from simulation.grid import find_level, levels_of
from simulation.storage.columns import MEASURES
from simulation.study import Cell, Factors


@dataclass(frozen=True)
class Scope:
    """Every name that a study's results can be looked up by."""

    factors: Factors
    scorings: list[str]
    terms: dict[str, list[str]]  # by regression
    nulls: set[tuple[str, str]]  # each regression and term whose truth is 0 in some cell

    @classmethod
    def of(cls, factors: Factors, cells: Sequence[Cell]) -> Self:
        terms: dict[str, dict[str, float]] = {}
        for cell in cells:
            for regression, truths in cell.truths.items():
                terms.setdefault(regression, {}).update(truths)
        scorings = _distinct(method for cell in cells for method in cell.methods)
        nulls = {(name, term) for c in cells for name, term, truth in c.estimands if truth == 0}
        return cls(factors, scorings, {name: list(found) for name, found in terms.items()}, nulls)


def check_names(names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise InputError(f'"{name}" is not in the design. {suggest(name, known)}')


def _check_measure(name: str) -> str:
    if name not in MEASURES:
        raise InputError(f'"{name}" is not a measure. {suggest(name, MEASURES)}')
    return name


def _as_list(value: Any) -> Any:
    is_many = isinstance(value, Iterable) and not isinstance(value, str | dict)
    return list(value) if is_many else [value]


def _distinct(values: Iterable[Any]) -> list[Any]:
    return list(dict.fromkeys(values))


Measure = Annotated[str, AfterValidator(_check_measure)]
Names = Annotated[list[str], BeforeValidator(_as_list)]


class Slice(Section):
    """Some rows of the summary. What is left out is not restricted."""

    regression: str | None = None
    terms: Names = []
    scorings: Names = []
    where: dict[str, Annotated[list[Any], BeforeValidator(_as_list)]] = {}

    def checked(self, scope: Scope) -> Self:
        """Return the slice with its names checked, and its levels and scorings spelt out."""
        regressions = list(scope.terms) if self.regression is None else [self.regression]
        with at("regression"):
            check_names(regressions, scope.terms)
        with at("terms"):
            check_names(self.terms, _distinct(t for name in regressions for t in scope.terms[name]))
        with at("scorings"):
            check_names(self.scorings, scope.scorings)
        where = {}
        for factor, spellings in self.where.items():
            with at("where", factor):
                if not spellings:
                    raise InputError("it has no levels. Give it at least one, or remove it.")
                where[factor] = _distinct(
                    find_level(scope.factors, factor, str(spelling)) for spelling in spellings
                )
        scorings = _distinct(self.scorings or scope.scorings)
        return self.model_copy(update={"where": where, "scorings": scorings})


class TableSpec(Slice):
    """One measure, with a column for each scoring. Factors not in ``by`` are averaged over."""

    measure: Measure
    by: Names | None = None

    def checked(self, scope: Scope) -> Self:
        by = _distinct(scope.factors if self.by is None else self.by)
        with at("by"):
            for factor in by:
                levels_of(scope.factors, factor)
        return super().checked(scope).model_copy(update={"by": by})


class FigureSpec(Slice):
    """A figure of some kind."""

    kind: Literal["bars", "nested_loop", "type_i_error", "lollipop", "zip"] = "bars"
    measure: Measure | None = None
    x: str | None = None

    def single_factors(self, scope: Scope) -> list[str]:
        """Return the factors of which this kind of figure shows one level."""
        shows_all = self.kind in ("nested_loop", "type_i_error")
        return [] if shows_all else [factor for factor in scope.factors if factor != self.x]

    def checked(self, scope: Scope) -> Self:
        for key, kinds in [
            ("x", ("bars", "type_i_error")),
            ("measure", ("bars", "nested_loop", "lollipop")),
        ]:
            if getattr(self, key) is not None and self.kind not in kinds:
                raise SettingError((key,), f"a {self.kind} figure has no {key}. Remove it.")
        x, regression = self.x, self.regression
        if x is not None:
            with at("x"):
                levels_of(scope.factors, x)
        elif self.kind == "bars":
            free = (factor for factor in scope.factors if len(self.where.get(factor, ())) != 1)
            x = max(free, key=lambda factor: len(scope.factors[factor]), default=None)
        if regression is None and self.kind != "type_i_error":
            holders = (name for name, terms in scope.terms.items() if set(self.terms) <= set(terms))
            regression = next(holders, next(iter(scope.terms)))
        spec = Slice.checked(self.model_copy(update={"x": x, "regression": regression}), scope)
        if self.kind == "type_i_error" and not any(
            regression in (None, name) and term in (self.terms or [term])
            for name, term in scope.nulls
        ):
            raise SettingError(
                ("kind",),
                "Type I error needs a term whose true value is 0, and this slice has none. For "
                'power, draw another kind with measure = "rejection_rate".',
            )
        for factor in spec.single_factors(scope):
            if len(spec.where.get(factor, ())) > 1:
                raise SettingError(
                    ("where", factor),
                    f"a {self.kind} figure shows one level of this factor. Give one, or draw a "
                    "nested_loop.",
                )
        return spec
