"""Put one cell's conditions into words, for the report's account of the design."""

from collections.abc import Iterator, Mapping

from simulation.factor_scores.conditions import (
    BASELINE,
    INTERCEPT,
    Conditions,
    Dif,
    Items,
    Scoring,
)
from simulation.factor_scores.covariates import Covariate
from simulation.report_plan.passages import Passages

_SCALES = {
    "marginal": "eta has mean 0 and variance 1 over the whole sample",
    "population_marginal": "eta has the population's mean and variance over the whole sample",
    "population": "eta has the population's mean and variance at the anchor, where each covariate "
    "is 0 (or at its mean, if 0 is outside its range)",
}


def passages(conditions: Conditions) -> Passages:
    return {
        **{("data", subject): text for subject, text in _population(conditions)},
        **{("methods", name): _scoring(found) for name, found in conditions.scorings.items()},
        **{
            ("estimands", name): f"{formula}, by ordinary least squares with an intercept"
            for name, formula in conditions.regressions.items()
        },
    }


def _population(conditions: Conditions) -> Iterator[tuple[str, str]]:
    yield "Sample", f"{conditions.sample.size:,} persons"
    for name, covariate in conditions.covariates.items():
        yield f"Covariate {name}", _covariate(covariate)
    impact = conditions.impact
    exponent = _linear({term: b for term, b in impact.variance.items() if term != BASELINE})
    variance = _number(impact.baseline) + ("" if exponent == "0" else f" exp({exponent})")
    yield "Factor eta", f"Normal, with mean {_linear(impact.mean)} and variance {variance}"
    yield from _items(conditions.items)
    for name, outcome in conditions.outcomes.items():
        residual = f"a normal residual of variance {_number(outcome.residual_variance)}"
        yield f"Outcome {name}", f"{_linear(outcome.mean)}, plus {residual}"


def _covariate(covariate: Covariate) -> str:
    settings = covariate.model_dump(exclude={"distribution", "given"})
    if not covariate.eta_correlation:
        settings.pop("correlation_with_eta", None)
    parts = []
    for key, value in settings.items():
        values = value if isinstance(value, list) else [value]
        by_parent = f" by {covariate.parent}" if len(covariate.lists().get(key, ())) > 1 else ""
        parts.append(f"{key.replace('_', ' ')} {', '.join(map(_number, values))}{by_parent}")
    return f"{covariate.FORM}: {'; '.join(parts)}"


def _items(items: Items) -> Iterator[tuple[str, str]]:
    repeats = f", in a repeating block of {len(items.block)}" * (items.count > len(items.block))
    yield "Test", f"{items.count} binary items{repeats}"
    with_dif = [str(n) for n, item in enumerate(items.expand(), 1) if item.dif != Dif()]
    yield "Items with DIF", ", ".join(with_dif) or "None"
    for number, item in enumerate(items.block[: items.count], 1):
        text = f"logit P(y = 1) = {_linear({INTERCEPT: item.intercept, 'eta': item.loading})}"
        shifts = [f"{_linear(table)} to the {part}" for part, table in item.dif if table]
        yield f"Item {number}", text + (f". DIF adds {', and '.join(shifts)}" if shifts else "")


def _scoring(scoring: Scoring) -> str:
    if scoring.scale is None:
        return "The true value of eta, as a control"
    moderated = [
        f"eta's {part} on {formula}"
        for part, formula in [("mean", scoring.mean), ("log variance", scoring.variance)]
        if formula
    ]
    moderated += ["the DIF terms that generated the data"] * (scoring.dif == "population")
    model = f"an MNLFA with {'; '.join(moderated)}" if moderated else "a 2PL model"
    return (
        f"EAP scores from {model}. It is fitted by marginal maximum likelihood, and scaled so "
        f"that {_SCALES[scoring.scale]}"
    )


def _linear(coefficients: Mapping[str, float]) -> str:
    terms = [
        _number(value) + ("" if term == INTERCEPT else f" {term.replace(':', '·')}")
        for term, value in coefficients.items()
    ]
    return " + ".join(terms).replace("+ \N{MINUS SIGN}", "\N{MINUS SIGN} ") or "0"


def _number(value: float) -> str:
    return f"{value:.12g}".replace("-", "\N{MINUS SIGN}")
