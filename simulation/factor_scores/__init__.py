"""The study of factor scores: generate items, score them, and regress outcomes on the scores."""

from simulation.factor_scores.conditions import Conditions
from simulation.study import Cell, Levels, Replicator


def make_cell(levels: Levels, conditions: Conditions) -> Cell:
    n_answers = conditions.sample.size * conditions.items.count
    return Cell(
        levels=levels,
        methods=list(conditions.scorings),
        truths=conditions.truths(),
        settings=conditions.as_sections(),
        seconds=2e-3 + 1.5e-7 * n_answers,
    )


def prepare(cell: Cell) -> Replicator:
    # Imported here so that reading a design does not load the compiled estimator.
    from simulation.factor_scores.replication import Replication

    return Replication(Conditions.from_sections(cell.settings))
