"""What a design file says about a test's items."""

import math
from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from mnlfa.settings import Section, SettingError, as_list

MAX_ITEMS, MAX_THRESHOLDS = 500, 49

# TOML reads 1e3 as a decimal.
Count = Annotated[
    int, BeforeValidator(lambda v: int(v) if isinstance(v, float) and v.is_integer() else v)
]
Coefficients = dict[str, float]


class Dif(Section):
    loading: Coefficients = {}
    intercept: Coefficients = {}
    residual: Coefficients = {}  # on the log of its variance
    thresholds: list[Coefficients] = []

    def tables(self) -> dict[str, Coefficients]:
        by_threshold = {f"threshold {k}": table for k, table in enumerate(self.thresholds, 1)}
        return {
            "loading": self.loading,
            "intercept": self.intercept,
            "residual": self.residual,
        } | by_threshold


class Item(Section):
    loading: float
    intercept: float | None = None
    family: Literal["binary", "ordinal", "continuous", "count"] = "binary"
    thresholds: list[float] = Field([], max_length=MAX_THRESHOLDS)
    residual_variance: float | None = Field(None, gt=0)
    dif: Dif = Dif()
    group: str | None = None
    specific_loading: float | None = None
    missing: float = Field(0, ge=0, lt=1)
    asked: dict[str, Annotated[list[float | str], BeforeValidator(as_list)]] = {}

    @property
    def has_dif(self) -> bool:
        return any(vars(self.dif).values())

    @property
    def extra_dif(self) -> list[Coefficients]:
        """For each threshold, or for the residual variance."""
        if self.family == "continuous":
            return [self.dif.residual]
        return self.dif.thresholds or [{}] * len(self.thresholds)

    @model_validator(mode="after")
    def _check_keys_suit_family(self) -> Self:
        for key, is_needed in [
            ("intercept", self.family != "ordinal"),
            ("thresholds", self.family == "ordinal"),
            ("residual_variance", self.family == "continuous"),
            ("specific_loading", self.group is not None),
        ]:
            if is_needed == (getattr(self, key) in (None, [])):
                kind = f"this {self.family} item" + " with no group" * (key == "specific_loading")
                problem = (
                    "this key is missing. Add it." if is_needed else f"{kind} has none. Remove it."
                )
                raise SettingError((key,), problem)
        if any(later >= earlier for earlier, later in pairwise(self.thresholds)):
            raise SettingError(
                ("thresholds",),
                "they are the intercepts of P(y >= k), so each should be lower than the last.",
            )
        if self.dif.residual and self.family != "continuous":
            raise SettingError(("dif", "residual"), "only a continuous item has one. Remove it.")
        if len(self.dif.thresholds) not in (0, len(self.thresholds)):
            raise SettingError(
                ("dif", "thresholds"), "give one table for each threshold, with {} for none."
            )
        return self


class Items(Section):
    count: Count = Field(ge=3, le=MAX_ITEMS)
    dif_share: float | None = Field(None, ge=0, le=1)
    missing: float = Field(0, ge=0, lt=1)
    block: list[Item] = Field(min_length=1)

    def expand(self) -> list[Item]:
        """Return every item of the test, with DIF on those that carry it in this cell."""
        items = [self.block[index % len(self.block)] for index in range(self.count)]
        candidates = [index for index, item in enumerate(items) if item.has_dif]
        share = self.dif_share
        # Halves round up, whatever the last bit of the product.
        wanted = len(candidates) if share is None else math.floor(share * self.count + 0.5 + 1e-9)
        if wanted > len(candidates):
            raise SettingError(
                ("dif_share",),
                f"{share} of {self.count} items is {wanted}, but only {len(candidates)} have dif. "
                "Lower the share, or give dif to more items of the block.",
            )
        for index in candidates[wanted:]:
            items[index] = items[index].model_copy(update={"dif": Dif()})
        return items

    @property
    def names(self) -> list[str]:
        return [f"y{number}" for number in range(1, self.count + 1)]

    @property
    def groups(self) -> list[str]:
        return list(dict.fromkeys(item.group for item in self.block[: self.count] if item.group))

    @property
    def are_plain(self) -> bool:
        """Whether all are binary and answered, on one dimension."""
        odd = (
            i.family != "binary" or i.missing or i.asked or i.group
            for i in self.block[: self.count]
        )
        return not self.missing and not any(odd)
