"""One replication: generate data, score it in each way, and regress the outcomes on the scores."""

from collections.abc import Sequence

import numpy as np

from mnlfa.arrays import FloatArray
from mnlfa.estimation.fitting import Estimator, Fit
from mnlfa.estimation.optimiser import Status
from mnlfa.estimation.scorer import Scorer
from mnlfa.estimation.specification import Specification
from mnlfa.proportions import proportion_scores
from mnlfa.regression import Regressions
from mnlfa.terms import design_columns, sorted_terms, term_values
from simulation.factor_scores.conditions import ETA, SCORE, Conditions
from simulation.factor_scores.models import Models, as_observed, specify
from simulation.factor_scores.population import Population, Sample
from simulation.factor_scores.scales import Scales
from simulation.factor_scores.two_step import TwoStep, measure
from simulation.streams import Streams
from simulation.study import CONVERGED, Inspection, MethodResult

CONSTANT_ITEM = "constant_item"


class Replication:
    """Replicates one cell. All that is the same in every replication is worked out here, once."""

    def __init__(self, conditions: Conditions) -> None:
        self._conditions, self._are_plain = conditions, conditions.items.are_plain
        self.population = Population(conditions)
        self.terms, self.specifications = specify(conditions, self.population.answers)
        self._scales, self._two_step = (
            Scales(conditions, self.terms),
            TwoStep(conditions, self.terms),
        )

        models = [conditions.regression(name) for name in conditions.regressions]
        by_model = [[*predictors.values(), (outcome,)] for outcome, predictors in models]
        self._regression_terms = sorted_terms(by_model)
        self._regressions = Regressions(
            [[self._regression_terms.index(term) for term in terms] for terms in by_model],
            conditions.sample.size,
        )

    def __call__(self, streams: Streams, scorings: Sequence[str]) -> list[MethodResult]:
        sample = self.population.draw(streams)
        (estimator, models), eta = self.estimator(sample), sample.variables[ETA]
        centred_eta, results = eta - eta.sum() / eta.size, []
        for name in scorings:
            scoring = self._conditions.scorings[name]
            if scoring.method == "true_score":
                results.append(MethodResult(CONVERGED, None, None, 1.0, self._regress(sample, eta)))
            elif not scoring.has_model:
                score = self._scales.standardise(str(scoring.scale), self._proportions(sample))
                found = _correlation(score, centred_eta), self._regress(sample, score)
                results.append(MethodResult(CONVERGED, None, None, *found))
            elif name not in models:
                results.append(MethodResult(CONSTANT_ITEM))
            elif (fit := estimator.fit(models[name])).status is not Status.CONVERGED:
                results.append(MethodResult(fit.status.value, fit.loglik, fit.iterations))
            else:
                shared, estimates = self._use(name, estimator, models[name], fit, sample, streams)
                correlation = None if shared is None else _correlation(shared, centred_eta)
                results.append(
                    MethodResult(CONVERGED, fit.loglik, fit.iterations, correlation, estimates)
                )
        return results

    def inspect(self, streams: Streams) -> Inspection:
        sample, items = self.population.draw(streams), self._conditions.items.names
        order = [*self._conditions.covariates, ETA, *self._conditions.outcomes]
        data = dict(zip(items, sample.responses.T, strict=True))
        data |= {name: sample.variables[name] for name in order}

        def parameters() -> dict[str, dict[str, float]]:
            (estimator, models), columns = self.estimator(sample), ["1", *map(":".join, self.terms)]
            return {
                name: dict(
                    zip(model.names(items, columns), estimator.fit(model).parameters, strict=True)
                )
                for name, model in models.items()
            }

        return Inspection(data, parameters)

    def estimator(self, sample: Sample) -> tuple[Estimator, Models]:
        responses, models = sample.responses, self.specifications
        if not self._are_plain:
            responses, models = as_observed(responses, models)
        design, anchor = (
            design_columns(self.terms, sample.variables, len(responses)),
            self._scales.anchor,
        )
        design[1:] -= anchor[:, None]
        return Estimator(responses, design.T, 0 * anchor), models

    def _use(
        self,
        name: str,
        estimator: Estimator,
        model: Specification,
        fit: Fit,
        sample: Sample,
        streams: Streams,
    ) -> tuple[FloatArray | None, FloatArray | None]:
        """Return a fit's scores, where all the regressions share them, and the estimates."""
        scoring, scale = self._conditions.scorings[name], self._scale(name, fit, sample)
        if not scoring.is_two_step:
            data, scorer = estimator.data, Scorer(model, fit.parameters)
            own = fit.eap if scoring.method == "eap" else scorer.map(data.floats, data.design)[0]
            score = scale[1] * own + scale[0]
            return score, self._regress(sample, score)
        if (measurement := measure(estimator, model)) is None:
            return None, None
        if scoring.method == "corrected":
            return None, self._two_step.corrected(measurement, sample.variables, scale)
        return None, self._two_step.plausible(
            measurement, sample.variables, scale, scoring.draws, streams
        )

    def _scale(self, name: str, fit: Fit, sample: Sample) -> tuple[float, float]:
        rule = str(self._conditions.scorings[name].scale)
        return self._scales.of_fit(rule, fit, sample.variables[ETA])

    def _proportions(self, sample: Sample) -> FloatArray:
        """A person with no answers gets the mean of all the answers."""
        is_reversed = [item.loading < 0 for item in self.population.answers.items]
        scores = proportion_scores(sample.responses.astype(float), is_reversed)
        counts = (~np.isnan(sample.responses)).sum(axis=1)
        return np.where(counts, scores, np.nansum(counts * scores) / max(counts.sum(), 1))

    def _regress(self, sample: Sample, score: FloatArray) -> FloatArray:
        data = sample.variables | {SCORE: score}
        return self._regressions.fit(
            np.array([term_values(t, data) for t in self._regression_terms])
        )


def _correlation(score: FloatArray, centred: FloatArray) -> float:
    score = score - score.sum() / score.size
    return float(score.dot(centred) / (np.sqrt(score.dot(score) * centred.dot(centred)) or np.nan))
