"""Count the fits, in the study's hardest cells, that a random restart improves on."""

from collections import Counter
from functools import partial

import numpy as np

from mnlfa.estimation.binary_pooled.likelihood import evaluate
from mnlfa.estimation.binary_pooled.pooling import pool
from mnlfa.estimation.optimiser import maximise
from mnlfa.terms import design_columns
from simulation.design import load_study
from simulation.grid import select
from simulation.streams import Streams

REPS, RESTARTS = 200, 3


def main() -> None:
    study, rng = load_study("curran2018"), np.random.default_rng(1)
    outcomes: Counter[str] = Counter()
    for cell in select(study.cells, study.factors, ["n=500", "items=6", "dif_size=large"]):
        replication = study.prepare(cell)
        for rep in range(1, REPS + 1):
            sample = replication.population.draw(Streams(study.seed, cell.key, rep))
            design = design_columns(
                replication.terms, sample.variables, len(sample.responses)
            ).T.copy()
            estimator, _ = replication.estimator(sample)
            for model in replication.specifications.values():
                fit, gain = estimator.fit(model), 0.0
                objective = partial(
                    evaluate, model, pool(sample.responses, design, model.columns_used)
                )
                for _ in range(RESTARTS):
                    start = rng.normal(0, 0.2, (design.shape[1], model.n_slots))
                    start[0, model.loadings] += 1.3
                    start[0, model.intercepts] -= 1
                    other = maximise(
                        objective,
                        model.parameters(start),
                        model.metric(design.T @ design / len(design)),
                        lambda p: abs(p).max() / 20,
                    )
                    gain = max(gain, other.evaluation.loglik - fit.loglik)
                improved = fit.status == "converged" and gain > 0.01
                outcomes[f"converged, but {gain:.2f} too low" if improved else fit.status] += 1
    for outcome, count in outcomes.most_common():
        print(count, outcome)


if __name__ == "__main__":
    main()
