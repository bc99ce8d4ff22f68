"""The moments of eta that a population implies, found by summing over its covariates."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from mnlfa.arrays import FloatArray
from mnlfa.settings import SettingError
from mnlfa.terms import Term, term_values
from simulation.factor_scores.covariates import Covariate, Drawn, drawing_order, grouper

MAX_COMBINATIONS = 1_000_000
# Beyond this a variance is no longer a population of anything, and exp() soon overflows.
_MAX_LOGVAR = 50.0

Covariates = Mapping[str, Covariate]
Effects = Mapping[Term, float]


class EtaMoments(NamedTuple):
    """Marginal moments of eta, less the mean's intercept."""

    mean: float
    variance: float
    mean_conditional_sd: float


def linear_predictor(effects: Effects, data: Drawn, size: int) -> FloatArray:
    total = np.zeros(size)
    for term, coefficient in effects.items():
        total += coefficient * term_values(term, data)
    return total


def eta_moments(
    covariates: Covariates, mean: Effects, logvar: Effects, baseline: float
) -> EtaMoments:
    values, mass = joint_support(covariates, {name for term in (*mean, *logvar) for name in term})
    means, logvars = (linear_predictor(effects, values, mass.size) for effects in (mean, logvar))
    if abs(logvars).max() > _MAX_LOGVAR:
        raise SettingError(
            ("impact", "variance"),
            f"the log variance reaches {logvars[abs(logvars).argmax()]:.0f} for some persons. "
            "Centre the covariates, or use smaller coefficients.",
        )
    variances, overall = baseline * np.exp(logvars), float(mass @ means)
    variance = float(mass @ (variances + (means - overall) ** 2))
    return EtaMoments(overall, variance, float(mass @ variances**0.5))


def disturbance_correlations(
    covariates: Covariates, mean: Effects, logvar: Effects, baseline: float
) -> dict[str, float]:
    """Return the correlations with eta's disturbance that give the stated ones with eta."""
    stated = {name: c.eta_correlation for name, c in covariates.items() if c.eta_correlation}
    moments = eta_moments(covariates, mean, logvar, baseline)
    highest = moments.mean_conditional_sd / moments.variance**0.5
    for name, correlation in stated.items():
        if abs(correlation) >= highest:
            raise SettingError(
                ("covariates", name, "correlation_with_eta"),
                f"{correlation} cannot be reached with this impact. Keep it under {highest:.3f}.",
            )
    return {name: correlation / highest for name, correlation in stated.items()}


def joint_support(covariates: Covariates, names: Collection[str]) -> tuple[Drawn, FloatArray]:
    """Return every combination of values of the named covariates, and its probability."""
    order, needed = drawing_order(covariates), {name.partition("[")[0] for name in names}
    for name in reversed(order):
        if name in needed and (parent := covariates[name].parent):
            needed.add(parent)
    values: dict[str, FloatArray] = {}
    mass = np.ones(1)
    for name in filter(needed.__contains__, order):
        covariate = covariates[name]
        groups = np.broadcast_to(grouper(name, covariates)(values), mass.shape).tolist()
        supports = {group: covariate.support(group) for group in set(groups)}
        sizes = [supports[group][0].size for group in groups]
        if sum(sizes) > MAX_COMBINATIONS:
            raise SettingError(
                ("impact",),
                f"its covariates have over {MAX_COMBINATIONS:,} combinations of values. Use fewer.",
            )
        values = {earlier: np.repeat(column, sizes) for earlier, column in values.items()}
        values[name] = np.concatenate([supports[group][0] for group in groups])
        values |= covariate.indicators(name, values[name])
        mass = np.repeat(mass, sizes) * np.concatenate([supports[group][1] for group in groups])
    return values, mass
