"""Describe a study before it is run: its populations, and what a short pilot predicts."""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from rich.console import Console
from rich.table import Table

from simulation.display import plain_table
from simulation.progress import spell_duration
from simulation.storage.columns import MESSAGE
from simulation.storage.manifest import REPS_PER_PART, package_versions
from simulation.storage.parts import Footer, Part, encode_part
from simulation.storage.rows import Rows
from simulation.study import CONVERGED, Cell, Level, Study, describe_extent
from simulation.tasks import Task, carry_out

PILOT_SECONDS = 4.0
MAX_PILOT_CELLS = 20
MAX_POPULATIONS = 200


@dataclass(frozen=True)
class Pilot:
    """A few replications of a spread of cells."""

    rows: list[Rows]
    pace: float  # seconds taken, for each second that the cells' own costs predict
    bytes_per_replication: float
    bytes_per_part: float


def show_plan(
    study: Study, cells: Sequence[Cell], replications: int, jobs: int, console: Console
) -> None:
    console.print(f"{study.name}: {describe_extent(len(cells), replications)}")
    for factor, levels in study.factors.items():
        used = {cell.levels[factor] for cell in cells}
        console.print(f"  {factor}: {', '.join(str(level) for level in levels if level in used)}")
    console.print(f"  scorings: {', '.join(cells[0].methods)}\n")
    if study.describe_population:
        shown = cells[:: math.ceil(len(cells) / MAX_POPULATIONS)]
        console.print(_populations(shown, [study.describe_population(cell) for cell in shown]))
        console.print("Factors that change none of these are left out.")
        if len(shown) < len(cells):
            console.print(f"These are of {len(shown)} of the cells. --where picks others.")

    pilot = run_pilot(study, cells)
    statuses = [status for rows in pilot.rows for status in rows.fits["status"].to_pylist()]
    failed = sum(status != CONVERGED for status in statuses)
    seconds = pilot.pace * replications * sum(cell.seconds for cell in cells)
    parts = math.ceil(replications / REPS_PER_PART)
    size = len(cells) * (replications * pilot.bytes_per_replication + parts * pilot.bytes_per_part)
    messages = Counter(
        text
        for rows in pilot.rows
        if cells[0].runs_code
        for text in rows.fits[MESSAGE].drop_null().to_pylist()
    )
    console.print(
        *(f"{count:,} times: {text}" for text, count in messages.most_common(5)), sep="\n", end=""
    )
    console.print(f"\nIn a pilot, {failed:,} of {len(statuses):,} fits failed. It predicts:")
    console.print(f"Time      {spell_duration(seconds / jobs)} with --jobs {jobs}")
    console.print(f"Disk      {size / 1e6:,.1f} MB, in {2 * parts * len(cells):,} files")
    console.print("\nMonte Carlo standard errors in one cell")
    console.print(
        f"A rejection rate of .05, or coverage of .95: {math.sqrt(0.05 * 0.95 / replications):.4f}"
    )
    console.print(_monte_carlo_errors(pilot.rows, replications))


def run_pilot(study: Study, cells: Sequence[Cell]) -> Pilot:
    def replicate(cell: Cell, count: int) -> Rows:
        task = Task(Part(cell, range(1, count + 1)), range(1, count + 1), cell.methods)
        return carry_out(task, study.prepare, study.seed, package_versions())

    by_cost = sorted(cells, key=lambda cell: (cell.seconds, cell.key))
    first = replicate(by_cost[0], 1)  # loads the estimator, which a run does only once
    budget = PILOT_SECONDS
    if by_cost[0].runs_code:  # whose stated cost means nothing
        budget *= by_cost[0].seconds / first.seconds
    affordable = int(budget / np.mean([cell.seconds for cell in cells]))
    places = np.linspace(0, len(cells) - 1, max(1, min(MAX_PILOT_CELLS, len(cells), affordable)))
    chosen = [by_cost[round(place)] for place in places]
    cost = sum(cell.seconds for cell in chosen)
    count = min(REPS_PER_PART, math.ceil(budget / cost))

    started = time.perf_counter()
    rows = [replicate(cell, count) for cell in chosen]
    pace = (time.perf_counter() - started) / (count * cost)
    full = np.mean(
        [sum(len(encode_part(table, Footer())) for table in found[:2]) for found in rows]
    )
    empty = sum(len(encode_part(table.slice(0, 1), Footer())) for table in rows[0][:2])
    return Pilot(rows, pace, max(0.0, float(full - empty) / count), 2 * empty)


def _populations(cells: Sequence[Cell], descriptions: list[dict[str, str]]) -> Table:
    """Tabulate the descriptions by those factors that make a difference to them."""
    factors = list(cells[0].levels)
    for factor in list(factors):
        others = [other for other in factors if other != factor]
        groups = defaultdict(set)
        for cell, description in zip(cells, descriptions, strict=True):
            groups[tuple(cell.levels[other] for other in others)].add(tuple(description.values()))
        if all(len(group) == 1 for group in groups.values()):
            factors = others
    rows: dict[tuple[Level, ...], dict[str, str]] = {
        tuple(cell.levels[factor] for factor in factors): description
        for cell, description in zip(cells, descriptions, strict=True)
    }
    headings = list(dict.fromkeys(name for description in descriptions for name in description))
    table = plain_table(factors, headings)
    for levels, description in rows.items():
        table.add_row(*map(str, levels), *(description.get(name, "") for name in headings))
    return table


def _monte_carlo_errors(pilot: Sequence[Rows], replications: int) -> Table:
    """Give the range over cells and scorings, taking the models' standard errors as true."""
    errors, relative = (defaultdict[tuple[str, str], list[float]](list) for _ in range(2))
    for rows in pilot:
        by_estimand = defaultdict(list)
        for row in rows.estimates.select(
            ["scoring", "regression", "term", "truth", "se"]
        ).to_pylist():
            *estimand, se = row.values()
            if se is not None:
                by_estimand[tuple(estimand)].append(se)
        for (_, regression, term, truth), ses in by_estimand.items():
            error = float(np.median(ses)) / math.sqrt(replications)
            errors[regression, term].append(error)
            relative[regression, term] += [100 * error / abs(truth)] if truth else []
    table = plain_table(["regression", "term"], ["bias", "relative bias"])
    for key, found in errors.items():
        percent = f"{min(relative[key]):.1f}-{max(relative[key]):.1f}%" if relative[key] else "-"
        table.add_row(*key, f"{min(found):.4f}-{max(found):.4f}", percent)
    return table
