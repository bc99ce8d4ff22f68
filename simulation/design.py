"""Turn a design file into a study. This module holds what every design has: a grid and a report."""

import math
import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from mnlfa.errors import InputError, suggest
from mnlfa.settings import Section, SettingError, naming_keys
from simulation import factor_scores
from simulation.design_file import CellReader, Name, read_design
from simulation.factor_scores.conditions import Conditions
from simulation.factor_scores.passages import passages
from simulation.grid import cross
from simulation.report_plan.passages import describe_design
from simulation.report_plan.plan import ReportPlan
from simulation.report_plan.slices import Scope
from simulation.storage.columns import RESERVED_COLUMNS
from simulation.study import Level, Study

MAX_CELLS = 10_000


def load_study(path_or_name: str | Path) -> Study:
    """Read a design file, or a shipped design by its name, and check every cell of it."""
    path, source, tables = read_design(path_or_name)
    with naming_keys(path):
        known = [*Grid.model_fields, *Conditions.model_fields, *ReportPlan.model_fields]
        for key in tables.keys() - known:
            raise SettingError((key,), f"there is no such key. {suggest(key, known)}")
        grid_tables, model_tables, report_tables = (
            {key: table for key, table in tables.items() if key in section.model_fields}
            for section in (Grid, Conditions, ReportPlan)
        )
        grid = Grid.model_validate(grid_tables)

        cells, wording, unused = [], [], set(grid.factors)
        for levels in cross(grid.factors):
            cell_reader = CellReader(path, grid.factors, levels)
            conditions = cell_reader.read(Conditions, model_tables)
            cells.append(factor_scores.make_cell(levels, conditions))
            wording.append((levels, passages(conditions)))
            unused -= cell_reader.factors_used
        for factor in sorted(unused):
            remedy = f'Use it, with {{ factor = "{factor}" }} or by = "{factor}", or remove it.'
            raise SettingError(("factors", factor), f"nothing depends on this factor. {remedy}")
        ReportPlan.model_validate(report_tables).checked(Scope.of(grid.factors, cells))
    about = {"passages": describe_design(wording), "replications": grid.replications}
    return Study(
        name=grid.name,
        seed=grid.seed,
        replications=grid.replications,
        factors=grid.factors,
        cells=cells,
        prepare=factor_scores.prepare,
        inspect=factor_scores.inspect,
        describe_population=factor_scores.describe_population,
        source=source,
        report=report_tables | {"design": about},
    )


def _check_levels(levels: list[Any]) -> list[Level]:
    if not levels:
        raise InputError("it has no levels. Give it at least one, or remove it.")
    seen = set()
    for level in levels:
        if isinstance(level, str) != isinstance(levels[0], str):
            raise InputError(f"it mixes {levels[0]!r} with {level!r}. Use all numbers or all text.")
        if isinstance(level, str):
            # Spreadsheets run text that starts with = + - or @, and --where splits at commas.
            if not re.fullmatch(r"\w([\w .%/+-]*[\w%+])?", level):
                raise InputError(
                    f'"{level}" cannot be a level. Start with a letter or digit, and use only '
                    "letters, digits, spaces and _ . % / + -"
                )
        elif type(level) not in (int, float) or not abs(level) < 2**53:
            raise InputError(f"{level!r} cannot be a level. Use a finite number, or text.")
        if level in seen:
            raise InputError(f"{level!r} is there twice. Keep one.")
        seen.add(level)
    return [float(level) for level in levels] if float in map(type, levels) else levels


def _check_factors(factors: dict[str, list[Level]]) -> dict[str, list[Level]]:
    for factor in factors:
        # DuckDB, among others, ignores letter case in column names.
        if factor.lower() in RESERVED_COLUMNS:
            raise SettingError(
                (factor,), "the results have a column of this name. Rename the factor."
            )
    n_cells = math.prod(map(len, factors.values()))
    if n_cells > MAX_CELLS:
        raise InputError(f"they cross into {n_cells:,} cells. Use at most {MAX_CELLS:,}.")
    return factors


class Grid(Section):
    """The keys that make the cells."""

    name: Name
    replications: int = Field(ge=1)
    seed: int
    factors: Annotated[
        dict[Name, Annotated[list[Any], AfterValidator(_check_levels)]],
        AfterValidator(_check_factors),
    ] = {}
