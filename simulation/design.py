"""Turn a design file into a study. This module holds what every design has: a grid and a report."""

import math
import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from mnlfa.errors import InputError, suggest
from simulation import factor_scores
from simulation.design_file import CellReader, DesignError, Name, Section, at, read_design
from simulation.factor_scores.conditions import Conditions
from simulation.grid import cross, find_level, levels_of
from simulation.storage.columns import RESERVED_COLUMNS
from simulation.study import Cell, Factors, Level, Study

MAX_CELLS = 10_000


def load_study(path_or_name: str | Path) -> Study:
    """Read a design file, or a shipped design by its name, and check every cell of it."""
    path, source, tables = read_design(path_or_name)
    reader = CellReader(path, {}, {})
    with reader.naming_keys():
        known = [*Grid.model_fields, *Conditions.model_fields]
        for key in tables.keys() - known:
            raise DesignError((key,), f"there is no such key. {suggest(key, known)}")
        grid = Grid.model_validate({k: v for k, v in tables.items() if k in Grid.model_fields})
        model_tables = {k: v for k, v in tables.items() if k not in Grid.model_fields}

        cells, unused = [], set(grid.factors)
        for levels in cross(grid.factors):
            cell_reader = CellReader(path, grid.factors, levels)
            cells.append(
                factor_scores.make_cell(levels, cell_reader.read(Conditions, model_tables))
            )
            unused -= cell_reader.factors_used
        for factor in sorted(unused):
            remedy = f'Use it, with {{ factor = "{factor}" }} or by = "{factor}", or remove it.'
            raise DesignError(("factors", factor), f"nothing depends on this factor. {remedy}")
        figures = {}
        for name, figure in grid.figures.items():
            with at("figures", name):
                figures[name] = figure.checked(grid.factors, cells[0]).model_dump()
    report = {"figures": figures, "labels": grid.labels}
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
        report=report,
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
            raise DesignError(
                (factor,), "the results have a column of this name. Rename the factor."
            )
    n_cells = math.prod(map(len, factors.values()))
    if n_cells > MAX_CELLS:
        raise InputError(f"they cross into {n_cells:,} cells. Use at most {MAX_CELLS:,}.")
    return factors


class Figure(Section):
    """A bar chart of one measure: a panel for each scoring, and a bar for each coefficient."""

    measure: Literal["bias", "relative_bias", "rmse", "coverage", "rejection_rate"]
    regression: str
    x: str
    where: dict[str, Any] = {}
    scorings: list[str] = []

    def checked(self, factors: Factors, cell: Cell) -> "Figure":
        """Return the figure with its names checked, and its slice and scorings spelt out."""
        with at("x"):
            levels_of(factors, self.x)
        where = {factor: levels[0] for factor, levels in factors.items() if factor != self.x}
        for factor, spelling in self.where.items():
            with at("where", factor):
                if factor == self.x:
                    raise InputError("this factor is on the x axis. Remove it here.")
                where[factor] = find_level(factors, factor, str(spelling))
        for key, names, known in [
            ("regression", [self.regression], cell.truths),
            ("scorings", self.scorings, cell.methods),
        ]:
            for name in set(names) - set(known):
                raise DesignError((key,), f'"{name}" is not in the design. {suggest(name, known)}')
        scorings = list(dict.fromkeys(self.scorings or cell.methods))
        return self.model_copy(update={"where": where, "scorings": scorings})


class Grid(Section):
    """The keys that do not vary over cells."""

    name: Name
    replications: int = Field(ge=1)
    seed: int
    factors: Annotated[
        dict[Name, Annotated[list[Any], AfterValidator(_check_levels)]],
        AfterValidator(_check_factors),
    ] = {}
    figures: dict[Name, Figure] = {}
    labels: dict[str, str] = {}
