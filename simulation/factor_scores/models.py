"""A cell's scoring models, as the estimator takes them."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from mnlfa.arrays import FloatArray
from mnlfa.estimation.families.base import BINARY, FAMILY_NUMBERS, ORDINAL
from mnlfa.estimation.specification import Columns, Specification
from mnlfa.terms import Term, parse_formula, sorted_terms
from simulation.factor_scores.answers import Answers
from simulation.factor_scores.conditions import Conditions
from simulation.factor_scores.scorings import Scoring

Models = dict[str, Specification]


def specify(conditions: Conditions, answers: Answers) -> tuple[list[Term], Models]:
    """Return the terms that the scoring models use, and each model in columns of those terms."""
    fitted = {name: scoring for name, scoring in conditions.scorings.items() if scoring.has_model}
    formulas = {
        formula: list(parse_formula(formula, conditions.variables).values())
        for s in fitted.values()
        for formula in ("", s.mean, s.variance, *s.intercept_dif.values(), *s.loading_dif.values())
    }
    extra = [dif for item in answers.extra_dif for dif in item]
    terms = sorted_terms([*formulas.values(), *answers.intercept_dif, *answers.loading_dif, *extra])

    def columns(used: Iterable[Term]) -> Columns:
        return tuple(sorted({1 + terms.index(term) for term in used}))

    def model_of(scoring: Scoring) -> Specification:
        def true(dif: Iterable[Term]) -> Iterable[Term]:
            return dif if scoring.dif == "population" else ()

        intercept_dif, loading_dif = (
            tuple(
                columns([*true(dif), *formulas[asked.get(name, "")]])
                for name, dif in zip(conditions.items.names, population, strict=True)
            )
            for population, asked in [
                (answers.intercept_dif, scoring.intercept_dif),
                (answers.loading_dif, scoring.loading_dif),
            ]
        )
        impact = columns(formulas[scoring.mean]), columns(formulas[scoring.variance])
        model = Specification(intercept_dif, loading_dif, *impact)
        if set(families := tuple(FAMILY_NUMBERS[item.family] for item in answers.items)) != {
            BINARY
        }:
            extra_dif = tuple(
                tuple(columns(true(dif)) for dif in item) for item in answers.extra_dif
            )
            model = replace(model, families=families, extra_dif=extra_dif)
        if scoring.subdomains:
            numbers = {group: number for number, group in enumerate(conditions.items.groups)}
            model = replace(
                model, groups=tuple(numbers.get(i.group or "", -1) for i in answers.items)
            )
        return model

    return terms, {name: model_of(scoring) for name, scoring in fitted.items()}


def as_observed(responses: FloatArray, models: Models) -> tuple[FloatArray, Models]:
    """Drop the categories that nobody chose, as ``Model`` does. A constant item leaves no model."""
    responses, kept = responses.copy(), {}
    for item, family in enumerate(next(iter(models.values())).item_families if models else ()):
        is_given = ~np.isnan(responses[:, item])
        seen, places = np.unique(responses[is_given, item], return_inverse=True)
        if seen.size < 2:
            return responses, {}
        if family == ORDINAL:
            responses[is_given, item], kept[item] = places, (seen[1:] - 1).astype(int).tolist()

    def reduced(model: Specification) -> Specification:
        extra_dif = (
            tuple(dif[k] for k in kept[item]) if item in kept else dif
            for item, dif in enumerate(model.extra_dif)
        )
        other = replace(model, extra_dif=tuple(extra_dif))
        return model if other == model else other  # the first has its layout worked out

    return responses, {name: reduced(model) for name, model in models.items()}
