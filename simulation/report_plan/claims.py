"""Published findings, as data that a report can check."""

import math
import re
from dataclasses import replace
from decimal import Decimal
from typing import Any, Literal, NamedTuple, Self

from pydantic import Field

from mnlfa.errors import InputError, closest
from mnlfa.settings import SettingError, at
from simulation.grid import find_level
from simulation.report_plan.slices import Measure, Scope, Slice, check_names
from simulation.storage.columns import SHARES
from simulation.study import Factors

_NUMBER = re.compile(r"(?P<digits>[+-]?(?:\d+\.?\d*|\.\d+)) ?(?P<percent>%?)")


class Published(NamedTuple):
    """A published value or range, and the values that it allows."""

    text: str
    low: float
    high: float


class Claim(Slice):
    """What a paper says of one measure over some cells."""

    text: str
    measure: Measure
    statistic: Literal["mean", "highest", "lowest", "largest", "count"] = "mean"
    beyond: float | None = Field(None, ge=0)  # what a count counts
    change: dict[str, list[Any]] = Field({}, max_length=1)  # a factor, from a level to another
    published: Any  # one value, or a table with one for each scoring
    rounding: float | None = Field(None, ge=0)

    def published_for(self, scoring: str) -> Published:
        by_scoring = isinstance(self.published, dict)
        with at("published", *([scoring] if by_scoring else [])):
            return _read(self.published[scoring] if by_scoring else self.published, self.rounding)

    def is_within(self, factors: Factors) -> bool:
        """Say whether the design has the claim's levels. A changed copy of one may lack some."""
        named = self.where | self.change
        return all(set(levels) <= set(factors[factor]) for factor, levels in named.items())

    def checked(self, scope: Scope) -> Self:
        scope = replace(scope, factors=self._with_own_levels(scope.factors))
        claim = super().checked(scope)
        if (self.statistic == "count") != (self.beyond is not None):
            raise SettingError(
                ("beyond",), 'it goes with statistic = "count". Give both or neither.'
            )
        if isinstance(self.published, dict):
            with at("published"):
                check_names(self.published, scope.scorings)
                if not self.published or self.scorings:
                    raise InputError("name the scorings either here or in `scorings`.")
            claim = claim.model_copy(update={"scorings": list(self.published)})
        for scoring in claim.scorings:
            text, low, high = self.published_for(scoring)
            size = max((abs(end) for end in (low, high) if math.isfinite(end)), default=0)
            if self.measure in (*SHARES, "true_score_r") and self.beyond is None and size > 1.5:
                problem = f'{text} is over 1. For a percentage, write it like "92.5%".'
                raise SettingError(("published",), problem)
        for factor, spellings in self.change.items():
            with at("change", factor):
                levels = [find_level(scope.factors, factor, str(level)) for level in spellings]
                if len(levels) != 2 or levels[0] == levels[1] or factor in self.where:
                    raise InputError("give two levels, [FROM, TO], and leave it out of `where`.")
            claim = claim.model_copy(update={"change": {factor: levels}})
        return claim

    def _with_own_levels(self, factors: Factors) -> Factors:
        """Add the levels that the claim names and the design lacks, unless they look mistyped."""
        extended = {factor: list(levels) for factor, levels in factors.items()}
        for factor, named in [*self.where.items(), *self.change.items()]:
            known = factors.get(factor, ())
            for level in named if known else ():
                if isinstance(known[0], str):
                    is_new = isinstance(level, str) and not closest(level, known)
                else:
                    is_new = type(level) in (int, float)
                extended[factor] += [level] * is_new
        return extended


def _read(value: Any, rounding: float | None) -> Published:
    """Read a number, "A to B", "under A" or "over A"."""
    text = " to ".join(map(str, value)) if isinstance(value, list) else str(value)
    if type(value) in (int, float) and math.isfinite(value):
        low, high, last_digit = value, value, 0.0
    else:
        match text.replace("\N{MINUS SIGN}", "-").replace(" %", "%").lower().split():
            case ["under", bound]:
                low, high, last_digit = -math.inf, _number(bound, text)[0], 0.0
            case ["over", bound]:
                low, high, last_digit = _number(bound, text)[0], math.inf, 0.0
            case [first, "to", second]:
                if first.endswith("%") != second.endswith("%"):
                    raise InputError(f'"{text}" has % at one end only. Put it at both.')
                low, high = sorted(_number(end, text)[0] for end in (first, second))
                last_digit = 0.0
            case words:
                low, last_digit = _number(" ".join(words), text)
                high = low
    slack = last_digit / 2 if rounding is None else rounding
    return Published(text, low - slack, high + slack)


def _number(word: str, text: str) -> tuple[float, float]:
    """Return a printed number's value, and the value of one in its last digit."""
    if not (found := _NUMBER.fullmatch(word)):
        raise InputError(
            f'"{text}" is not a value or a range. Write it like ".19", "15%", "-30% to -20%", '
            '"under 10%" or "over 0".'
        )
    number = Decimal(found["digits"]).scaleb(-2 if found["percent"] else 0)
    return float(number), 10.0 ** int(number.as_tuple().exponent)
