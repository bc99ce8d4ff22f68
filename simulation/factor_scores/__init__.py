"""The study of factor scores: generate items, score them, and regress outcomes on the scores."""

from simulation.factor_scores.conditions import Conditions
from simulation.streams import Streams
from simulation.study import Cell, Inspection, Levels, Replicator


def make_cell(levels: Levels, conditions: Conditions) -> Cell:
    n_persons, n_items = conditions.sample.size, conditions.items.count
    return Cell(
        levels=levels,
        methods=list(conditions.scorings),
        truths=conditions.truths(),
        settings=conditions.as_sections(),
        seconds=(1.5e-3 + n_items * (8e-5 + 8e-8 * n_persons)) * _cost_ratio(conditions),
    )


def _cost_ratio(conditions: Conditions) -> float:
    """Against three binary fits, which take the estimator's shortcut."""
    n_two_step = sum(scoring.is_two_step for scoring in conditions.scorings.values())
    return (1 if conditions.items.are_plain else 8) + 1.5 * n_two_step * len(conditions.regressions)


# These import as they go, so that reading a design does not load the compiled estimator.


def prepare(cell: Cell) -> Replicator:
    from simulation.factor_scores.replication import Replication

    return Replication(Conditions.from_sections(cell.settings))


def inspect(cell: Cell, streams: Streams) -> Inspection:
    from simulation.factor_scores.replication import Replication

    return Replication(Conditions.from_sections(cell.settings)).inspect(streams)


def describe_population(cell: Cell) -> dict[str, str]:
    from simulation.factor_scores.description import describe

    return describe(Conditions.from_sections(cell.settings))
