"""A study's summaries, tables and figures, for scripts and notebooks."""

from numbers import Integral
from typing import TYPE_CHECKING, Any, TypeVar

import pandas as pd

from analysis.claims import check_claims
from analysis.headline import headline
from analysis.meta_models import fit_meta_models
from analysis.source import Source
from analysis.tables import measure_table
from mnlfa.errors import InputError
from mnlfa.reporting.tables import Table
from mnlfa.settings import naming_keys
from simulation.report_plan.slices import FigureSpec, TableSpec

if TYPE_CHECKING:
    from mnlfa.reporting.chart import Chart

Spec = TypeVar("Spec", FigureSpec, TableSpec)


class Analysis(Source):
    """What ``analysis.load`` returns. The rows are read once, when they are first needed."""

    @property
    def headline(self) -> Table:
        """Each scoring's main results over all stored cells."""
        return headline(self)

    @property
    def claims(self) -> pd.DataFrame:
        """The design's published findings, each with our value and a verdict."""
        return check_claims(self).numbers

    def meta_models(self, order: int = 3) -> pd.DataFrame:
        """Return the effects of the factors, and of interactions of up to ``order`` of them."""
        if not (isinstance(order, Integral) and int(order) >= 1):
            raise InputError(f"order is {order!r}. Give a whole number, 1 or more.")
        return fit_meta_models(self.summary, self.factors, order)

    def table(self, measure: str, **keys: Any) -> Table:
        """Tabulate a measure. ``keys`` are regression, terms, scorings, where and by."""
        return measure_table(self, self._read(TableSpec, "table", {"measure": measure} | keys))

    def plot(self, kind: str = "bars", **keys: Any) -> "Chart":
        """Draw "bars", "nested_loop", "type_i_error", "lollipop" or "zip" as a matplotlib figure.

        ``keys`` are measure, regression, terms, scorings, where and x. The figure's ``numbers`` are
        a DataFrame, and its ``save(stem)`` writes PNG, PDF and CSV.
        """
        spec = self._read(FigureSpec, "plot", {"kind": kind} | keys)
        from analysis.figures.drawing import draw, view_of  # slow to import

        return draw(view_of(self, spec))

    def __repr__(self) -> str:
        return f"<Analysis of {self.manifest.name} in {self.results.path}>"

    def _read(self, spec: type[Spec], caller: str, keys: dict[str, Any]) -> Spec:
        with naming_keys(caller):
            return spec.model_validate(keys).checked(self.scope)
