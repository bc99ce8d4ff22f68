"""The keys of a design file that shape its report."""

from typing import Literal, Self

from pydantic import Field

from mnlfa.errors import InputError
from mnlfa.settings import Section, at
from simulation.design_file import Name
from simulation.report_plan.claims import Claim
from simulation.report_plan.slices import FigureSpec, Scope, TableSpec

_OWN_TABLES = (
    "headline",
    "claims",
    "failures",
    "failures_by_cell",
    "differences",
    "meta_models",
    "messages",
)


class Settings(Section):
    """The ``[report]`` table."""

    title: str = ""
    aims: str = ""
    notes: str = ""
    usable: Literal["own", "common"] = "own"
    published_replications: int | None = Field(default=None, ge=1)


class ReportPlan(Section):
    report: Settings = Settings()
    figures: dict[Name, FigureSpec] = {}
    tables: dict[Name, TableSpec] = {}
    claims: list[Claim] = []
    labels: dict[str, str] = {}

    def checked(self, scope: Scope) -> Self:
        """Return the plan with every name checked, and every default spelt out."""
        figures, tables, claims = {}, {}, []
        for name, figure in self.figures.items():
            with at("figures", name):
                figures[name] = figure.checked(scope)
        for name, table in self.tables.items():
            with at("tables", name):
                if name.lower() in _OWN_TABLES:
                    raise InputError("every report has a table of this name. Rename yours.")
                tables[name] = table.checked(scope)
        for index, claim in enumerate(self.claims):
            with at("claims", index):
                claims.append(claim.checked(scope))
        return self.model_copy(update={"figures": figures, "tables": tables, "claims": claims})
