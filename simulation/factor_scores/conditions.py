"""What a design file says about one cell: its population, scoring models and regressions."""

import math
import re
from collections.abc import Collection, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from mnlfa.errors import InputError, suggest
from mnlfa.settings import Section, SettingError, at
from mnlfa.terms import Term, parse_formula, parse_terms
from simulation.design_file import Name
from simulation.factor_scores.covariates import AnyCovariate, drawing_order
from simulation.factor_scores.moments import disturbance_correlations

MAX_PERSONS = 1_000_000
MAX_ITEMS = 500
MAX_ANSWERS = 50_000_000

ETA, SCORE, INTERCEPT, BASELINE = "eta", "score", "intercept", "baseline"
# Each entry of these tables is a section of its own, so a stored study can gain more of them.
_OPEN_TABLES = ("covariates", "outcomes", "scorings", "regressions")

# TOML reads 1e3 as a decimal.
Count = Annotated[
    int, BeforeValidator(lambda v: int(v) if isinstance(v, float) and v.is_integer() else v)
]
Coefficients = dict[str, float]
# Spaced in one way, so that a change of spacing is no change to the design.
Formula = Annotated[
    str, AfterValidator(lambda text: re.sub(r"\s*([~+])\s*", r" \1 ", text).strip())
]
Effects = dict[Term, float]


def effects(table: Coefficients, variables: Collection[str], constant: str = "") -> Effects:
    """Return a table's coefficients by term, without its ``constant``, in a fixed order."""
    slopes = {text: value for text, value in table.items() if text != constant}
    terms = parse_terms(slopes, variables).values()
    return dict(sorted(zip(terms, slopes.values(), strict=True)))


class Sample(Section):
    size: Count = Field(ge=10, le=MAX_PERSONS)


class Impact(Section):
    mean: Coefficients = {}
    variance: Coefficients = {}

    @property
    def intercept(self) -> float:
        return self.mean.get(INTERCEPT, 0.0)

    @property
    def baseline(self) -> float:
        return self.variance.get(BASELINE, 1.0)

    @model_validator(mode="after")
    def _check_baseline(self) -> Self:
        if self.baseline <= 0:
            problem = f"{self.baseline} should be greater than 0, because it is a variance."
            raise SettingError(("variance", BASELINE), problem)
        return self


class Dif(Section):
    loading: Coefficients = {}
    intercept: Coefficients = {}


class Item(Section):
    loading: float
    intercept: float
    dif: Dif = Dif()


class Items(Section):
    count: Count = Field(ge=3, le=MAX_ITEMS)
    dif_share: float | None = Field(None, ge=0, le=1)
    block: list[Item] = Field(min_length=1)

    def expand(self) -> list[Item]:
        """Return every item of the test, with DIF on those that carry it in this cell."""
        items = [self.block[index % len(self.block)] for index in range(self.count)]
        candidates = [index for index, item in enumerate(items) if item.dif != Dif()]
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


class Outcome(Section):
    mean: Coefficients
    residual_variance: float = Field(gt=0)


class Scoring(Section):
    method: Literal["eap", "true_score"]
    mean: Formula = ""
    variance: Formula = ""
    dif: Literal["none", "population"] = "none"
    scale: Literal["marginal", "population", "population_marginal"] | None = None

    @model_validator(mode="after")
    def _check_keys_suit_method(self) -> Self:
        if self.method == "eap" and self.scale is None:
            raise SettingError(
                ("scale",),
                'this key is missing. Add "marginal", "population" or "population_marginal".',
            )
        if self.method == "true_score":
            for key in sorted(self.model_dump(exclude_defaults=True).keys() - {"method"}):
                raise SettingError((key,), "true scores have no model. Remove this key.")
        return self


class Conditions(Section):
    """One cell of a study of factor scores."""

    sample: Sample
    covariates: dict[Name, AnyCovariate] = {}
    impact: Impact = Impact()
    items: Items
    outcomes: dict[Name, Outcome] = Field(min_length=1)
    scorings: dict[Name, Scoring] = Field(min_length=1)
    regressions: dict[Name, Formula] = Field(min_length=1)

    @property
    def moderators(self) -> list[str]:
        """The covariates that are drawn before eta, and so can shape it and the items."""
        return [name for name, found in self.covariates.items() if not found.eta_correlation]

    def impact_effects(self) -> tuple[Effects, Effects]:
        """Return the effects on eta's mean, and on its log variance."""
        with at("impact", "mean"):
            mean = effects(self.impact.mean, self.moderators, INTERCEPT)
        with at("impact", "variance"):
            return mean, effects(self.impact.variance, self.moderators, BASELINE)

    def outcome_effects(self, outcome: str) -> Effects:
        with at("outcomes", outcome, "mean"):
            return effects(self.outcomes[outcome].mean, [ETA, *self.covariates], INTERCEPT)

    def regression(self, name: str) -> tuple[str, dict[str, Term]]:
        """Return a regression's outcome, and its predictors by name."""
        outcome, tilde, formula = (part.strip() for part in self.regressions[name].partition("~"))
        with at("regressions", name):
            if not (tilde and formula):
                raise InputError(
                    f'"{self.regressions[name]}" should be like "outcome ~ score + x".'
                )
            if outcome not in self.outcomes:
                raise InputError(
                    f'"{outcome}" is not an outcome. {suggest(outcome, self.outcomes)}'
                )
            return outcome, parse_formula(formula, [SCORE, *self.covariates])

    def truths(self) -> dict[str, dict[str, float]]:
        """Return each predictor's coefficient in its outcome's population, with eta for score."""
        truths = {}
        for name in self.regressions:
            outcome, predictors = self.regression(name)
            population = self.outcome_effects(outcome)
            truths[name] = {
                label: population.get(tuple(sorted(ETA if v == SCORE else v for v in term)), 0.0)
                for label, term in predictors.items()
            }
        return truths

    def as_sections(self) -> dict[str, Any]:
        """Return the conditions as the settings of a ``Cell``."""
        # Without defaults, so that a later version's new optional keys change no stored section.
        sections: dict[str, Any] = {name: {} for name in type(self).model_fields} | self.model_dump(
            exclude_defaults=True
        )
        for table in _OPEN_TABLES:
            sections |= {f"{table}.{name}": entry for name, entry in sections.pop(table).items()}
        return sections

    @classmethod
    def from_sections(cls, sections: Mapping[str, Any]) -> Self:
        tables: dict[str, Any] = {table: {} for table in _OPEN_TABLES}
        for key, section in sections.items():
            table, _, name = key.partition(".")
            (tables[table] if name else tables)[name or table] = section
        return cls.model_validate(tables)

    @model_validator(mode="after")
    def _check_whole(self) -> Self:
        self._check_names()
        if self.sample.size * self.items.count > MAX_ANSWERS:
            raise SettingError(
                ("sample", "size"),
                f"{self.sample.size:,} persons with {self.items.count} items is over the limit of "
                f"{MAX_ANSWERS:,} answers in a replication. Use fewer of either.",
            )
        with at("covariates"):
            drawing_order(self.covariates)
        disturbance_correlations(self.covariates, *self.impact_effects(), self.impact.baseline)
        with at("items"):
            self.items.expand()
        for index, item in enumerate(self.items.block):
            for part, table in item.dif:
                with at("items", "block", index, "dif", part):
                    effects(table, self.moderators)
        for outcome in self.outcomes:
            self.outcome_effects(outcome)
        for name, scoring in self.scorings.items():
            for part in "mean", "variance":
                with at("scorings", name, part):
                    parse_formula(getattr(scoring, part), self.covariates)
        for name in self.regressions:
            self.regression(name)
        return self

    def _check_names(self) -> None:
        taken = {ETA, SCORE, INTERCEPT, BASELINE}
        for table in "covariates", "outcomes":
            for name in getattr(self, table):
                if name in taken or re.fullmatch(r"y\d+", name):
                    problem = "this name is taken, by the model or by another variable. Rename it."
                    raise SettingError((table, name), problem)
                taken.add(name)
