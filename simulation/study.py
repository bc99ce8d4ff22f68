"""What the runner needs from a study of any kind: cells, and a way to replicate each."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from mnlfa.arrays import FloatArray
    from simulation.streams import Streams

Level = int | float | str
Levels = Mapping[str, Level]
Factors = Mapping[str, Sequence[Level]]

CONVERGED = "converged"
CRASHED = "crashed"  # the replication ended every worker process that tried it
CODE = "code"  # the section of a cell's settings that marks a study in Python


class MethodResult(NamedTuple):
    """What one method made of one replication's data."""

    status: str
    loglik: float | None = None
    iterations: int | None = None
    true_score_r: float | None = None
    # (5, n_estimands), in the order of Cell.estimands: estimate, se, ci_low, ci_high and p_value.
    # None after a failed fit. An estimate that is NaN is not stored.
    estimates: FloatArray | None = None
    message: str | None = None  # what a user's own code raised, or warned of


# Runs the named methods on the data that the streams give, and returns their results in order.
Replicator = Callable[["Streams", Sequence[str]], list[MethodResult]]


class Inspection(NamedTuple):
    """One replication, laid open."""

    data: Mapping[str, Any]  # an array for each column
    parameters: Callable[
        [], dict[str, dict[str, float]]
    ]  # fits each method, and names its estimates


@dataclass(frozen=True)
class Cell:
    """One combination of factor levels, as a results folder records it."""

    levels: Levels
    methods: Sequence[str]
    truths: Mapping[str, Mapping[str, float]]  # by analysis, then by term
    # All that decides the rows, as JSON in named sections. A stored section may never change.
    # A new one may join, so it must not alter what the others give.
    settings: Mapping[str, Any]
    seconds: float  # a rough guess at one replication's cost, for sharing out the work

    @cached_property
    def key(self) -> str:
        """A name that depends on the factor values alone, not on their order or position."""
        values = {k: v if isinstance(v, str) else float(v) for k, v in self.levels.items()}
        return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]

    @property
    def runs_code(self) -> bool:
        return CODE in self.settings

    @property
    def estimands(self) -> list[tuple[str, str, float]]:
        """The analysis, term and true value of everything that a method estimates."""
        return [(name, *term) for name, terms in self.truths.items() for term in terms.items()]


@dataclass(frozen=True)
class Study:
    """A grid of cells, and the function that replicates them."""

    name: str
    seed: int
    replications: int
    factors: Factors
    cells: Sequence[Cell]
    prepare: Callable[[Cell], Replicator]  # called in the workers, so it must pickle
    inspect: Callable[[Cell, Streams], Inspection | None] | None = None
    describe_population: Callable[[Cell], dict[str, str]] | None = None
    source: str = ""  # the design file's text
    report: Mapping[str, Any] = field(default_factory=dict)  # JSON that is passed on to analysis


def describe(levels: Levels) -> str:
    return ", ".join(f"{factor}={level}" for factor, level in levels.items())


def describe_extent(n_cells: int, replications: int) -> str:
    cells = "1 cell" if n_cells == 1 else f"{n_cells:,} cells"
    return f"{cells} x {replications:,} replication{'' if replications == 1 else 's'}"
