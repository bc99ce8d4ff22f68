"""One replication: generate data, score it in each way, and regress the outcomes on the scores."""

from collections.abc import Iterable, Sequence

import numpy as np

from mnlfa.arrays import FloatArray
from mnlfa.estimation.fitting import Estimator, Fit
from mnlfa.estimation.optimiser import Status
from mnlfa.estimation.specification import Columns, Specification, without_dif
from mnlfa.regression import Regressions
from mnlfa.terms import Term, parse_formula, term_values
from simulation.factor_scores.conditions import ETA, SCORE, Conditions
from simulation.factor_scores.population import Population, Sample, design_columns, sorted_terms
from simulation.factor_scores.scales import Scales
from simulation.streams import Streams
from simulation.study import CONVERGED, Inspection, MethodResult


class Replication:
    """Replicates one cell. All that is the same in every replication is worked out here, once."""

    def __init__(self, conditions: Conditions) -> None:
        self._conditions = conditions
        self.population = Population(conditions)
        self.terms, self.specifications = _specify(conditions, self.population)
        self._scales = Scales(conditions, self.terms)

        models = [conditions.regression(name) for name in conditions.regressions]
        by_model = [[*predictors.values(), (outcome,)] for outcome, predictors in models]
        self._regression_terms = sorted_terms(by_model)
        self._regressions = Regressions(
            [[self._regression_terms.index(term) for term in terms] for terms in by_model],
            conditions.sample.size,
        )

    def __call__(self, streams: Streams, scorings: Sequence[str]) -> list[MethodResult]:
        sample = self.population.draw(streams)
        estimator = self.estimator(sample)
        eta = sample.variables[ETA]
        centred_eta = eta - eta.sum() / eta.size
        results = []
        for name in scorings:
            if name not in self.specifications:
                results.append(MethodResult(CONVERGED, None, None, 1.0, self._regress(sample, eta)))
                continue
            fit = estimator.fit(self.specifications[name])
            if fit.status is not Status.CONVERGED:
                results.append(MethodResult(fit.status.value, fit.loglik, fit.iterations))
                continue
            score = self.scores(name, fit, sample)
            estimates, correlation = self._regress(sample, score), _correlation(score, centred_eta)
            results.append(
                MethodResult(CONVERGED, fit.loglik, fit.iterations, correlation, estimates)
            )
        return results

    def inspect(self, streams: Streams) -> Inspection:
        sample = self.population.draw(streams)
        items = [f"y{number}" for number in range(1, sample.responses.shape[1] + 1)]
        order = [*self._conditions.covariates, ETA, *self._conditions.outcomes]
        data = dict(zip(items, sample.responses.T, strict=True)) | {
            v: sample.variables[v] for v in order
        }

        def parameters() -> dict[str, dict[str, float]]:
            estimator, columns = self.estimator(sample), ["1", *map(":".join, self.terms)]
            return {
                name: dict(
                    zip(model.names(items, columns), estimator.fit(model).parameters, strict=True)
                )
                for name, model in self.specifications.items()
            }

        return Inspection(data, parameters)

    def estimator(self, sample: Sample) -> Estimator:
        design = design_columns(self.terms, sample.variables, len(sample.responses))
        return Estimator(sample.responses, design.T, self._scales.anchor)

    def scores(self, scoring: str, fit: Fit, sample: Sample) -> FloatArray:
        rule = str(self._conditions.scorings[scoring].scale)
        return self._scales.apply(rule, fit, sample.variables[ETA])

    def _regress(self, sample: Sample, score: FloatArray) -> FloatArray:
        data = sample.variables | {SCORE: score}
        return self._regressions.fit(
            np.array([term_values(t, data) for t in self._regression_terms])
        )


def _specify(
    conditions: Conditions, population: Population
) -> tuple[list[Term], dict[str, Specification]]:
    """Return the terms that the scoring models use, and each model in columns of those terms."""
    fitted = {name: s for name, s in conditions.scorings.items() if s.method != "true_score"}
    formulas = {
        formula: parse_formula(formula, conditions.covariates).values()
        for scoring in fitted.values()
        for formula in (scoring.mean, scoring.variance)
    }
    terms = sorted_terms([*formulas.values(), *population.intercept_dif, *population.loading_dif])

    def columns(used: Iterable[Term]) -> Columns:
        return tuple(sorted(1 + terms.index(term) for term in used))

    dif = tuple(map(columns, population.intercept_dif)), tuple(map(columns, population.loading_dif))
    specifications = {}
    for name, scoring in fitted.items():
        impact = columns(formulas[scoring.mean]), columns(formulas[scoring.variance])
        specifications[name] = (
            Specification(*dif, *impact)
            if scoring.dif == "population"
            else without_dif(conditions.items.count, *impact)
        )
    return terms, specifications


def _correlation(score: FloatArray, centred: FloatArray) -> float:
    score = score - score.sum() / score.size
    return float(score.dot(centred) / np.sqrt(score.dot(score) * centred.dot(centred)))
