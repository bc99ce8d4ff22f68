"""A results folder, summarised, with what its design asks of a report."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import pandas as pd

from analysis.summary import Summaries, summarise
from analysis.wording import Labels
from mnlfa.settings import naming_keys
from simulation.report_plan.plan import ReportPlan
from simulation.report_plan.slices import Scope, Slice
from simulation.status import status_of
from simulation.storage.folder import MANIFEST, Results
from simulation.study import Cell, Level


class Source:
    """All that figures, tables and the page are made from."""

    def __init__(self, results: Results) -> None:
        self.results, self.manifest = results, results.manifest
        self.factors = list(self.manifest.factors)
        self.scope = Scope.of(self.manifest.factors, self.manifest.cells)
        tables = dict(self.manifest.report)
        self.design: dict[str, Any] = tables.pop("design", {})
        with naming_keys(results.path / MANIFEST):
            self.plan = ReportPlan.model_validate(tables).checked(self.scope)
        self.usable, self.label = self.plan.report.usable, Labels(self.plan.labels)
        # Before the rows are read, so that a run which ends meanwhile cannot hide a gap.
        self.status = status_of(results, results.survey())
        self.is_partial = self.status.missing > 0

    @cached_property
    def _summaries(self) -> Summaries:
        return summarise(self.results, self.usable, is_partial=self.is_partial)

    @property
    def summary(self) -> pd.DataFrame:
        """The performance measures, for each cell, scoring, regression and term."""
        return self._summaries.summary

    @property
    def differences(self) -> pd.DataFrame:
        """Paired differences, ``scoring`` less ``versus``, for each cell, regression and term."""
        return self._summaries.differences

    @property
    def failures(self) -> pd.DataFrame:
        """The replications run and failed, by status, for each cell and scoring."""
        return self._summaries.failures

    @property
    def caveats(self) -> str:
        """Sentences that must go wherever a number goes, each after a space."""
        common = " Only replications that every scoring could use are counted."
        return common * (self.usable == "common") + " The study is partial." * self.is_partial

    def rows(self, part: Slice, **where: Iterable[Any]) -> pd.DataFrame:
        """Return the summary's rows in a slice, narrowed further by any columns in ``where``."""
        wanted = {"scoring": part.scorings, "term": part.terms, **part.where, **where}
        wanted["regression"] = [part.regression] if part.regression else []
        keep = pd.Series(True, self.summary.index)
        for column, values in wanted.items():
            if values:
                keep &= self.summary[column].isin(list(values))
        return self.summary[keep]

    def cells(self, where: Mapping[str, list[Level]]) -> list[Cell]:
        """Return the design's cells in a slice, stored or not, with the last factor fastest."""
        order = {f: {v: n for n, v in enumerate(found)} for f, found in self.scope.factors.items()}
        cells = [c for c in self.manifest.cells if all(c.levels[f] in where[f] for f in where)]
        return sorted(cells, key=lambda cell: [order[f][cell.levels[f]] for f in order])

    def cell_of(self, row: "pd.Series[Any]") -> str:
        """Say where a row is, after a space, unless the design has no factors."""
        varied = [factor for factor in self.factors if len(self.scope.factors[factor]) > 1]
        return f" at {self.label.where({f: row[f] for f in varied})}" if varied else ""
