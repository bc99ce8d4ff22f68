"""What a cell's population implies, for checking a design before it is run."""

from functools import lru_cache

import numpy as np

from simulation.factor_scores.conditions import Conditions, Sample
from simulation.factor_scores.moments import eta_moments, linear_predictor
from simulation.factor_scores.population import Population
from simulation.streams import Streams

# Rates and R-squared come from one sample of this size, which is good to about .002.
PERSONS = 100_000


def describe(conditions: Conditions) -> dict[str, str]:
    # The sample size is no part of the population, so cells that differ only in it share the work.
    return _describe(
        conditions.model_copy(update={"sample": Sample(size=PERSONS)}).model_dump_json()
    )


@lru_cache(maxsize=1000)
def _describe(conditions_json: str) -> dict[str, str]:
    conditions = Conditions.model_validate_json(conditions_json)
    eta = eta_moments(
        conditions.covariates, *conditions.impact_effects(), conditions.impact.baseline
    )
    sample = Population(conditions).draw(Streams(0, "description", 0))
    rates, is_binary = np.nanmean(sample.responses, axis=0), np.nanmax(sample.responses) <= 1
    description = {
        "eta mean": f"{conditions.impact.intercept + eta.mean:z.2f}",
        "eta var": f"{eta.variance:.2f}",
        "endorsed" if is_binary else "item means": f"{rates.min():.2f}-{rates.max():.2f}",
    }
    for name, outcome in conditions.outcomes.items():
        explained = linear_predictor(
            conditions.outcome_effects(name), sample.variables, PERSONS
        ).var()
        description[f"R² {name}"] = f"{explained / (explained + outcome.residual_variance):.2f}"
    return description
