"""What a design file says about a way of scoring."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from mnlfa.settings import Section, SettingError

# Spaced in one way, so that a change of spacing is no change to the design.
Formula = Annotated[
    str, AfterValidator(lambda text: re.sub(r"\s*([~+])\s*(?![^\[]*\])", r" \1 ", text).strip())
]

_MODEL = {"mean", "variance", "dif", "intercept_dif", "loading_dif"}
_ANY_SCALE = ("marginal", "population", "population_marginal")
# Each method's keys, and its scales. A scale that varies with the sample would escape the
# two-step standard errors.
_METHODS = {
    "eap": ({*_MODEL, "subdomains"}, _ANY_SCALE),
    "map": (_MODEL, _ANY_SCALE),
    "corrected": (_MODEL, ("population",)),
    "plausible": ({*_MODEL, "draws"}, ("population",)),
    "proportion": (set(), ("marginal", "population_marginal")),
    "true_score": (set(), (None,)),
}


class Scoring(Section):
    method: Literal["eap", "map", "corrected", "plausible", "proportion", "true_score"]
    mean: Formula = ""
    variance: Formula = ""
    dif: Literal["none", "population"] = "none"
    intercept_dif: dict[str, Formula] = {}
    loading_dif: dict[str, Formula] = {}
    subdomains: bool = False
    draws: int = Field(20, ge=2, le=1000)
    scale: Literal["marginal", "population", "population_marginal"] | None = None

    @property
    def has_model(self) -> bool:
        return self.method not in ("proportion", "true_score")

    @property
    def is_two_step(self) -> bool:
        return self.method in ("corrected", "plausible")

    @model_validator(mode="after")
    def _check_keys_suit_method(self) -> Self:
        (keys, scales), given = _METHODS[self.method], self.model_dump(exclude_defaults=True).keys()
        for key in sorted(given - keys - {"method", *["scale"] * any(scales)}):
            raise SettingError((key,), f'the method "{self.method}" has none. Remove this key.')
        if self.scale not in scales:
            problem = "this key is missing. Add" if self.scale is None else "for this method, use"
            raise SettingError(
                ("scale",), f"{problem} {' or '.join(map(repr, scales))}.".replace("'", '"')
            )
        if self.subdomains and given & _MODEL:
            raise SettingError(("subdomains",), "a bifactor model has no covariates. Remove them.")
        return self
