"""What a design file says about one cell: its population, scoring models and regressions."""

import re
from collections.abc import Collection, Mapping
from typing import Any, Self

from pydantic import Field, model_validator

from mnlfa.errors import InputError, suggest
from mnlfa.settings import Section, SettingError, at
from mnlfa.terms import Term, parse_formula, parse_terms
from simulation.design_file import Name
from simulation.factor_scores.covariates import (
    AnyCovariate,
    Categories,
    drawing_order,
    variables_of,
)
from simulation.factor_scores.items import Coefficients, Count, Item, Items
from simulation.factor_scores.moments import disturbance_correlations
from simulation.factor_scores.scorings import Formula, Scoring

MAX_PERSONS = 1_000_000
MAX_ANSWERS = 50_000_000

ETA, SCORE, INTERCEPT, BASELINE = "eta", "score", "intercept", "baseline"
# Each entry of these tables is a section of its own, so a stored study can gain more of them.
_OPEN_TABLES = ("covariates", "outcomes", "scorings", "regressions")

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


class Outcome(Section):
    mean: Coefficients
    residual_variance: float = Field(gt=0)


class Conditions(Section):
    """One cell of a study of factor scores."""

    sample: Sample
    covariates: dict[Name, AnyCovariate] = {}
    impact: Impact = Impact()
    items: Items
    outcomes: dict[Name, Outcome] = {}
    scorings: dict[Name, Scoring] = Field(min_length=1)
    regressions: dict[Name, Formula] = Field(min_length=1)

    @property
    def moderators(self) -> list[str]:
        """The covariates that are drawn before eta, and so can shape it and the items."""
        return variables_of({n: c for n, c in self.covariates.items() if not c.eta_correlation})

    @property
    def variables(self) -> list[str]:
        return variables_of(self.covariates)

    def impact_effects(self) -> tuple[Effects, Effects]:
        """Return the effects on eta's mean, and on its log variance."""
        with at("impact", "mean"):
            mean = effects(self.impact.mean, self.moderators, INTERCEPT)
        with at("impact", "variance"):
            return mean, effects(self.impact.variance, self.moderators, BASELINE)

    def outcome_effects(self, outcome: str) -> Effects:
        with at("outcomes", outcome, "mean"):
            return effects(self.outcomes[outcome].mean, [ETA, *self.variables], INTERCEPT)

    def regression(self, name: str) -> tuple[str, dict[str, Term]]:
        """Return a regression's outcome, and its predictors by name."""
        outcome, tilde, formula = (part.strip() for part in self.regressions[name].partition("~"))
        with at("regressions", name):
            if not (tilde and formula):
                raise InputError(
                    f'"{self.regressions[name]}" should be like "outcome ~ score + x".'
                )
            if outcome not in (known := [*self.outcomes, SCORE]):
                raise InputError(f'"{outcome}" is not an outcome. {suggest(outcome, known)}')
            # The score's true coefficients are known only for what [impact] can hold.
            usable = self.moderators if outcome == SCORE else [SCORE, *self.variables]
            if not (predictors := parse_formula(formula, usable)):
                raise InputError("it has no predictors. Add one.")
            return outcome, predictors

    def truths(self) -> dict[str, dict[str, float]]:
        """Return each predictor's coefficient in its outcome's population, with eta for score."""
        truths = {}
        for name in self.regressions:
            outcome, predictors = self.regression(name)
            population = (
                self.impact_effects()[0] if outcome == SCORE else self.outcome_effects(outcome)
            )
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
            for part, table in item.dif.tables().items():
                with at("items", "block", index, "dif", part):
                    effects(table, self.moderators)
            with at("items", "block", index, "asked"):
                self.asked_values(item)
        for outcome in self.outcomes:
            self.outcome_effects(outcome)
        terms = [term for name in self.regressions for term in self.regression(name)[1].values()]
        for name, scoring in self.scorings.items():
            with at("scorings", name):
                self._check_scoring(scoring, terms)
        return self

    def asked_values(self, item: Item) -> dict[str, list[float]]:
        """Return the values of each covariate at which an item is asked."""
        groups = {n: found for n, found in self.covariates.items() if isinstance(found, Categories)}
        asked = {}
        for name, wanted in item.asked.items():
            if name not in groups:
                raise InputError(
                    f'"{name}" is not a covariate with listed values. {suggest(name, groups)}'
                )
            known = dict(
                zip(groups[name].labels or groups[name].values, groups[name].values, strict=True)
            )
            for value in set(wanted) - known.keys():
                raise InputError(f"{name} has no level {value!r}. {suggest(value, known)}")
            asked[name] = [known[value] for value in wanted]
        return asked

    def _check_scoring(self, scoring: Scoring, predictors: list[Term]) -> None:
        for part, true in zip(("mean", "variance"), self.impact_effects(), strict=True):
            with at(part):
                fitted = parse_formula(getattr(scoring, part), self.variables).values()
                lacking = [":".join(term) for term in true if true[term] and term not in fitted]
                if scoring.is_two_step and lacking:
                    raise InputError(
                        f"it lacks {lacking[0]} of [impact], so its scale would not be the "
                        "population's, and that would show as bias. Add it. A predictor that is "
                        "left out of scoring can have a correlation_with_eta."
                    )
        for part in "intercept_dif", "loading_dif":
            for item, formula in getattr(scoring, part).items():
                with at(part, item):
                    parse_formula(formula, self.variables)
                    if item not in self.items.names:
                        raise InputError(f"there is no such item. Use y1 to y{self.items.count}.")
        if scoring.is_two_step and any(term.count(SCORE) > 1 for term in predictors):
            raise InputError("this method cannot take a power of the score. Remove one of the two.")
        families = {item.family for item in self.items.expand()}
        if scoring.subdomains and not (self.items.groups and families <= {"binary", "ordinal"}):
            raise InputError(
                "`subdomains` takes binary or ordinal items, of which some have a group."
            )

    def _check_names(self) -> None:
        taken = {ETA, SCORE, INTERCEPT, BASELINE}
        for table in "covariates", "outcomes":
            for name in getattr(self, table):
                if name in taken or re.fullmatch(r"y\d+", name):
                    problem = "this name is taken, by the model or by another variable. Rename it."
                    raise SettingError((table, name), problem)
                taken.add(name)
