"""Turn a design file into a study. This module holds what every design has: a grid and a report."""

import math
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from inspect import getdoc
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from mnlfa.errors import InputError, suggest
from mnlfa.settings import Section, SettingError, as_list, at, naming_keys, read_text
from simulation import factor_scores
from simulation.design_file import CellReader, Name, find_design, read_design
from simulation.factor_scores.conditions import Conditions
from simulation.factor_scores.passages import passages
from simulation.grid import cross, find_level, meets
from simulation.own_code import loading, replicating
from simulation.report_plan.passages import Passages, describe_design
from simulation.report_plan.plan import ReportPlan
from simulation.report_plan.slices import Scope
from simulation.storage.columns import RESERVED_COLUMNS
from simulation.study import Cell, Level, Levels, Replicator, Study

MAX_CELLS = 10_000


def load_study(path_or_name: str | Path) -> Study:
    """Read a design file, or a shipped design by its name, and check every cell of it.

    A Python file is run. A TOML file is only read.
    """
    path = find_design(path_or_name)
    with naming_keys(path):
        return _from_python(path) if is_code(path) else _from_toml(path)


def is_code(path: Path) -> bool:
    return path.suffix.lower() == ".py"


def _from_toml(path: Path) -> Study:
    _, source, tables = read_design(path)
    known = [*Grid.model_fields, *Conditions.model_fields, *ReportPlan.model_fields, "extends"]
    for key in tables.keys() - known:
        raise SettingError((key,), f"there is no such key. {suggest(key, known)}")
    grid = Grid.model_validate(_only(tables, Grid))
    cells, wording, unused = [], [], set(grid.factors)
    for levels in grid.cells():
        cell_reader = CellReader(path, grid.factors, levels)
        conditions = cell_reader.read(Conditions, _only(tables, Conditions))
        cells.append(factor_scores.make_cell(levels, conditions))
        wording.append((levels, passages(conditions)))
        unused -= cell_reader.factors_used
    for factor in sorted(unused):
        remedy = f'Use it, with {{ factor = "{factor}" }} or by = "{factor}", or remove it.'
        raise SettingError(("factors", factor), f"nothing depends on this factor. {remedy}")
    study = _study(grid, cells, factor_scores.prepare, source, tables, wording)
    return replace(
        study, inspect=factor_scores.inspect, describe_population=factor_scores.describe_population
    )


def _from_python(path: Path) -> Study:
    source, keys = read_text(path), [*Grid.model_fields, *ReportPlan.model_fields, "methods"]
    module = loading.load_module(source)
    loading.check_unused_names(source, keys)
    tables = loading.settings_of(module, keys)
    grid = Grid.model_validate(_only(tables, Grid))
    methods = list(
        dict.fromkeys(loading.Methods.model_validate(_only(tables, loading.Methods)).methods)
    )
    code = loading.digest_code(source, keys)
    cells = [loading.make_cell(module, levels, methods, code) for levels in grid.cells()]
    if isinstance(report := tables.get("report", {}), dict):
        tables["report"] = {"aims": getdoc(module) or ""} | report
    words: Passages = {
        ("data", "Data"): getdoc(module.generate) or "From the function generate",
        ("estimands", loading.ANALYSIS): getdoc(module.truth) or "From the function truth",
        **{("methods", m): getdoc(module.analyse) or "From the function analyse" for m in methods},
    }
    prepare = partial(replicating.Replication, source)
    study = _study(grid, cells, prepare, source, tables, [(cells[0].levels, words)])
    return replace(study, inspect=partial(replicating.inspect, source))


def _study(
    grid: "Grid",
    cells: list[Cell],
    prepare: Callable[[Cell], Replicator],
    source: str,
    tables: dict[str, Any],
    wording: list[tuple[Levels, Passages]],
) -> Study:
    used = {
        f: [v for v in levels if any(c.levels[f] == v for c in cells)]
        for f, levels in grid.factors.items()
    }
    report = _only(tables, ReportPlan)
    ReportPlan.model_validate(report).checked(Scope.of(used, cells))
    report["design"] = {"passages": describe_design(wording), "replications": grid.replications}
    return Study(
        grid.name, grid.seed, grid.replications, used, cells, prepare, source=source, report=report
    )


def _only(tables: dict[str, Any], section: type[Section]) -> dict[str, Any]:
    return {key: table for key, table in tables.items() if key in section.model_fields}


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
    exclude: list[dict[str, Annotated[list[Any], BeforeValidator(as_list)]]] = []

    def cells(self) -> list[Levels]:
        unwanted = []
        for number, table in enumerate(self.exclude):
            with at("exclude", number):
                unwanted.append(
                    {
                        f: [find_level(self.factors, f, str(v)) for v in found]
                        for f, found in table.items()
                    }
                )
        cells = [c for c in cross(self.factors) if not any(meets(c, table) for table in unwanted)]
        if not cells:
            raise SettingError(("exclude",), "it leaves no cell. Exclude fewer.")
        return cells
