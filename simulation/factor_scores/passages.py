"""Put one cell's conditions into words, for the report's account of the design."""

from collections.abc import Iterator, Mapping

from simulation.factor_scores.conditions import BASELINE, INTERCEPT, Conditions
from simulation.factor_scores.covariates import Covariate
from simulation.factor_scores.items import Item, Items
from simulation.factor_scores.scorings import Scoring
from simulation.report_plan.passages import Passages

_SCALES = {
    "marginal": "eta has mean 0 and variance 1 over the whole sample",
    "population_marginal": "eta has the population's mean and variance over the whole sample",
    "population": "eta has the population's mean and variance at the anchor, where each covariate "
    "is 0 (or at its mean, if 0 is outside its range)",
}
_KINDS = {
    "eap": ("EAP scores", ""),
    "map": ("MAP scores", ""),
    "corrected": (
        "EAP scores",
        ". For each regression they then condition on its other predictors, with the items frozen, "
        "and get two-step standard errors",
    ),
    "plausible": (
        "Plausible values",
        ". For each regression, {} sets condition on its predictors and its outcome, and are "
        "pooled by Rubin's rules",
    ),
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
    if settings.pop("labels", None):
        settings["values"] = getattr(covariate, "labels")  # noqa: B009
    parts = []
    for key, value in settings.items():
        values = value if isinstance(value, list) else [value]
        by_parent = f" by {covariate.parent}" if len(covariate.lists().get(key, ())) > 1 else ""
        parts.append(f"{key.replace('_', ' ')} {', '.join(map(_number, values))}{by_parent}")
    return f"{covariate.FORM}: {'; '.join(parts)}"


def _items(items: Items) -> Iterator[tuple[str, str]]:
    repeats = f", in a repeating block of {len(items.block)}" * (items.count > len(items.block))
    families = " and ".join(dict.fromkeys(item.family for item in items.block[: items.count]))
    missing = f". Each answer is missing with probability {_number(items.missing)}" * bool(
        items.missing
    )
    yield "Test", f"{items.count} {families} items{repeats}{missing}"
    with_dif = [str(n) for n, item in enumerate(items.expand(), 1) if item.has_dif]
    yield "Items with DIF", ", ".join(with_dif) or "None"
    for number, item in enumerate(items.block[: items.count], 1):
        yield f"Item {number}", ". ".join(_item(item))


def _item(item: Item) -> Iterator[str]:
    constant = {} if item.intercept is None else {INTERCEPT: item.intercept}
    specific = {str(item.group): item.specific_loading} if item.specific_loading else {}
    predictor = _linear(constant | {"eta": item.loading} | specific)
    yield {
        "binary": f"logit P(y = 1) = {predictor}",
        "ordinal": f"logit P(y ≥ k) = threshold k + {predictor}, with thresholds "
        + _number(item.thresholds),
        "continuous": f"y = {predictor}, plus a normal residual of variance "
        + _number(item.residual_variance),
        "count": f"Poisson, with log mean {predictor}",
    }[item.family]
    if shifts := [
        f"{_linear(table)} to the {part}" for part, table in item.dif.tables().items() if table
    ]:
        yield f"DIF adds {', and '.join(shifts)}".replace(
            "the residual", "the log residual variance"
        )
    for name, values in item.asked.items():
        yield f"Asked only where {name} is {' or '.join(map(_number, values))}"
    if item.missing:
        yield f"Missing with probability {_number(item.missing)}"


def _scoring(scoring: Scoring) -> str:
    if scoring.scale is None:
        return "The true value of eta, as a control"
    if not scoring.has_model:
        rule = _SCALES[scoring.scale].replace("eta", "it")
        return f"The mean of the answers given, scaled so that {rule}"
    moderated = [
        f"{part} on {formula}"
        for part, formula in [
            ("eta's mean", scoring.mean),
            ("eta's log variance", scoring.variance),
            *((f"{item}'s intercept", formula) for item, formula in scoring.intercept_dif.items()),
            *((f"{item}'s loading", formula) for item, formula in scoring.loading_dif.items()),
        ]
        if formula
    ]
    moderated += ["the DIF terms that generated the data"] * (scoring.dif == "population")
    plain = "a bifactor model" if scoring.subdomains else "a model with no covariates"
    model = f"an MNLFA with {'; '.join(moderated)}" if moderated else plain
    kind, remark = _KINDS[scoring.method]
    return (
        f"{kind} from {model}. It is fitted by marginal maximum likelihood, and scaled so that "
        f"{_SCALES[scoring.scale]}{remark.format(scoring.draws)}"
    )


def _linear(coefficients: Mapping[str, float]) -> str:
    terms = [
        _number(value) + ("" if term == INTERCEPT else f" {term.replace(':', '·')}")
        for term, value in coefficients.items()
    ]
    return " + ".join(terms).replace("+ \N{MINUS SIGN}", "\N{MINUS SIGN} ") or "0"


def _number(value: object) -> str:
    if not isinstance(value, int | float):
        return f"({', '.join(map(_number, value))})" if isinstance(value, list) else str(value)
    return f"{value:.12g}".replace("-", "\N{MINUS SIGN}")
